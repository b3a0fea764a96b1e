//! The files in a tool's result: its images, audio and binary resources.

use cogwheel_api::{BINARY_TYPES, binary_type, decode_base64, safe_file_name};
use cogwheel_proto::v1::File;
use percent_encoding::percent_decode_str;
use serde_json::Value;

const MAX_FILES: usize = 20;
const MAX_BYTES: usize = 24 << 20;
const MAX_TYPE_BYTES: usize = 127;
const UNKNOWN_TYPE: &str = "application/octet-stream";

#[derive(Default)]
pub(crate) struct Files(pub(crate) Vec<File>);

impl Files {
    /// Keeps the file if it can, and gives the line that stands for it in the result's text.
    pub(crate) fn take(&mut self, kind: &str, holder: &Value, base64: &Value) -> String {
        let data = base64.as_str().and_then(decode_base64);
        let media_type = true_type(holder["mimeType"].as_str().unwrap_or_default(), data.as_deref().unwrap_or(&[]));
        let name = self.name(holder["uri"].as_str().unwrap_or_default(), kind, &media_type);
        // A model may need a resource's address for its next call.
        let label = holder["uri"].as_str().unwrap_or(&name);
        let Some(data) = data else { return format!("[{kind}: {label}, left out because it is not base64]") };
        let facts = format!("{kind}: {label}, {media_type}, {} bytes", data.len());
        let kept_bytes: usize = self.0.iter().map(|file| file.data.len()).sum();
        if self.0.len() == MAX_FILES || kept_bytes + data.len() > MAX_BYTES {
            return format!("[{facts}, left out: a result may have {MAX_FILES} files, of {} MiB]", MAX_BYTES >> 20);
        }
        self.0.push(File { name, media_type, data });
        format!("[{facts}]")
    }

    /// The end of its address or, for want of one, its kind and its place.
    fn name(&self, uri: &str, kind: &str, media_type: &str) -> String {
        let path = uri.split(['?', '#']).next().unwrap_or_default();
        let last = path.rsplit(['/', ':']).next().unwrap_or_default();
        let mut name = safe_file_name(&percent_decode_str(last).decode_utf8_lossy());
        if name.is_empty() {
            name = if self.0.is_empty() { kind.to_owned() } else { format!("{kind}-{}", self.0.len() + 1) };
        }
        match extension(media_type).filter(|_| !name.contains('.')) {
            Some(extension) => format!("{name}.{extension}"),
            None => name,
        }
    }
}

/// Providers refuse a file whose bytes belie its type, so those that models read are told by their signatures.
fn true_type(claimed: &str, data: &[u8]) -> String {
    let claimed = claimed.split(';').next().unwrap_or_default().trim().to_ascii_lowercase();
    let is_word =
        |word: &str| !word.is_empty() && word.bytes().all(|it| it.is_ascii_alphanumeric() || b"+-._".contains(&it));
    let is_type =
        claimed.len() <= MAX_TYPE_BYTES && claimed.split_once('/').is_some_and(|(a, b)| is_word(a) && is_word(b));
    let is_doubtful = !is_type || claimed == UNKNOWN_TYPE || BINARY_TYPES.contains(&claimed.as_str());
    match binary_type(data) {
        Some(found) if is_doubtful || claimed.starts_with("image/") => found.into(),
        None if is_doubtful => UNKNOWN_TYPE.into(),
        _ => claimed,
    }
}

fn extension(media_type: &str) -> Option<&str> {
    Some(match media_type {
        "image/jpeg" => "jpg",
        "image/svg+xml" => "svg",
        "audio/mpeg" => "mp3",
        "audio/x-wav" => "wav",
        "text/plain" => "txt",
        _ => media_type.split_once('/').map(|(_, it)| it).filter(|it| it.len() <= 4 && !it.contains(['.', '+']))?,
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_file_is_named_and_typed_by_what_it_is() {
        let (jpeg, mut files) = (json!("/9j/AA=="), Files::default());
        for (kind, holder, data, line) in [
            ("image", json!({"mimeType": "image/png"}), &jpeg, "image.jpg, image/jpeg, 4 bytes"),
            ("image", json!({"mimeType": "image/png"}), &json!("AAAA"), "image-2, application/octet-stream, 3 bytes"),
            ("audio", json!({"mimeType": "Audio/WAV; rate=8"}), &json!("AAAA"), "audio-3.wav, audio/wav, 3 bytes"),
            (
                "resource",
                json!({"uri": "s3://b/..%2FM%C3%A4rz?key=1"}),
                &jpeg,
                "s3://b/..%2FM%C3%A4rz?key=1, image/jpeg, 4 bytes",
            ),
            (
                "resource",
                json!({"uri": "a:b.c", "mimeType": "a/b\nc"}),
                &json!(""),
                "a:b.c, application/octet-stream, 0 bytes",
            ),
            ("image", json!({}), &json!("?"), "image-6, left out because it is not base64"),
        ] {
            assert_eq!(files.take(kind, &holder, data), format!("[{kind}: {line}]"));
        }
        let names: Vec<_> = files.0.iter().map(|file| file.name.as_str()).collect();
        assert_eq!(names, ["image.jpg", "image-2", "audio-3.wav", "März.jpg", "b.c"]);
    }

    #[test]
    fn files_beyond_the_limits_are_only_named() {
        let is_kept = |files: &mut Files| !files.take("image", &json!({}), &json!("AAAA")).contains("left out");
        let of_size = |bytes| File { data: vec![0; bytes], ..File::default() };
        for mut files in [Files(vec![of_size(0); MAX_FILES - 1]), Files(vec![of_size(MAX_BYTES - 3)])] {
            assert_eq!([is_kept(&mut files), is_kept(&mut files)], [true, false]);
        }
    }
}
