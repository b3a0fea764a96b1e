//! Turns what a tool server answered into what a model reads, and files.

use cogwheel_proto::v1::CallStatus;
use rmcp::model::{CallToolResult, ContentBlock, ServerResult};
use serde_json::Value;

use crate::dense;
use crate::executor::Outcome;
use crate::files::Files;
use crate::upstream::Failure;

/// The most that a report may hold, text and structured result together.
const MAX_RESULT_BYTES: usize = 16 << 20;
/// Room for the notes that say what was cut.
const NOTE_BYTES: usize = 256;

pub(crate) fn outcome(reply: Result<ServerResult, Failure>) -> Outcome {
    match reply {
        Ok(ServerResult::InputRequiredResult(_)) => {
            Outcome::new(CallStatus::Error, "The tool asked for more input, which nobody can give in this call.")
        }
        Ok(ServerResult::CreateTaskResult(_)) => Outcome::new(
            CallStatus::Unknown,
            "The tool started a background task instead of answering. It may have run, or may still be running.",
        ),
        Ok(ServerResult::CallToolResult(result)) if result.content.iter().all(|block| block.as_text().is_some()) => {
            from_texts(result)
        }
        // As plain JSON, a result also keeps the kinds of content that rmcp does not know.
        Ok(result) => from_result(serde_json::to_value(result).unwrap_or_default()),
        Err(failure) => from_failure(&failure),
    }
}

/// Roughly: only the long texts of a usual result count.
pub(crate) fn bytes_in(reply: &Result<ServerResult, Failure>) -> usize {
    let Ok(ServerResult::CallToolResult(result)) = reply else { return 0 };
    let fields = result.structured_content.iter().filter_map(Value::as_object).flat_map(|fields| fields.values());
    let texts = result.content.iter().filter_map(|block| Some(&*block.as_text()?.text));
    texts.chain(fields.filter_map(Value::as_str)).map(str::len).sum()
}

pub(crate) fn from_failure(failure: &Failure) -> Outcome {
    let (status, text) = match failure {
        Failure::Stale(_)
        | Failure::NotRun(_)
        | Failure::Unreachable { .. }
        | Failure::Refused(_)
        | Failure::Challenged(_) => (CallStatus::Error, format!("The tool did not run: {failure}")),
        Failure::Answered(error) => match &error.data {
            Some(data) => (CallStatus::Error, format!("{failure}: {data}")),
            None => (CallStatus::Error, failure.to_string()),
        },
        Failure::Faulted(_) | Failure::Unknown(_) => {
            (CallStatus::Unknown, format!("The tool may or may not have run: {failure}"))
        }
    };
    bounded(status, text, None)
}

/// As [`from_result`], for the usual result, whose texts need no copying.
fn from_texts(result: CallToolResult) -> Outcome {
    let text = |block| if let ContentBlock::Text(block) = block { Some(block.text) } else { None };
    let parts: Vec<String> = result.content.into_iter().filter_map(text).collect();
    let has_text = parts.iter().any(|part| !part.is_empty());
    from_parts(parts, has_text, result.structured_content.as_ref(), result.is_error == Some(true))
}

fn from_result(result: Value) -> Outcome {
    let mut files = Files::default();
    let (parts, has_text) = match &result["content"] {
        Value::Array(blocks) => {
            let has_text = blocks.iter().any(|block| block["text"].as_str().is_some_and(|text| !text.is_empty()));
            (blocks.iter().map(|block| describe(block, &mut files)).collect(), has_text)
        }
        Value::Null => (unexpected_fields(&result).into_iter().collect(), false),
        Value::String(text) => (vec![text.clone()], true),
        other => (vec![other.to_string()], true),
    };
    Outcome {
        files: files.0,
        ..from_parts(parts, has_text, result.get("structuredContent"), result["isError"] == true)
    }
}

fn from_parts(mut parts: Vec<String>, has_text: bool, structured: Option<&Value>, is_error: bool) -> Outcome {
    let structured = structured.filter(|value| !value.is_null()).map(as_text);
    if !has_text {
        parts.extend(structured.clone());
    }
    parts.retain(|part| !part.is_empty());
    if parts.is_empty() && is_error {
        parts.push("The tool reported an error, and gave no reason.".to_owned());
    }
    let content = if parts.len() == 1 { parts.remove(0) } else { parts.join("\n") };
    bounded(if is_error { CallStatus::Error } else { CallStatus::Ok }, content, structured)
}

/// The result itself, if the server put its answer somewhere other than `content`.
fn unexpected_fields(result: &Value) -> Option<String> {
    let is_usual = |key: &String| ["content", "structuredContent", "isError", "resultType", "_meta"].contains(&&**key);
    let is_all_usual = result.as_object().is_some_and(|fields| fields.keys().all(is_usual));
    (!is_all_usual).then(|| as_text(result))
}

fn as_text(value: &Value) -> String {
    dense::unfold(&value.to_string()).into_owned()
}

fn describe(block: &Value, files: &mut Files) -> String {
    let resource = &block["resource"];
    match (block["type"].as_str(), block["text"].as_str(), resource["text"].as_str()) {
        (Some("text"), Some(text), _) => text.to_owned(),
        (Some(kind @ ("image" | "audio")), ..) => files.take(kind, block, &block["data"]),
        (Some("resource"), _, Some(text)) => format!("[resource: {}]\n{text}", facts(resource, &["uri", "mimeType"])),
        (Some(kind @ "resource"), ..) => files.take(kind, resource, &resource["blob"]),
        (Some("resource_link"), ..) => format!("[link: {}]", facts(block, &["uri", "name", "mimeType", "description"])),
        _ => format!("[content of an unknown kind: {block}]"),
    }
}

fn facts(object: &Value, keys: &[&str]) -> String {
    keys.iter().filter_map(|&key| object[key].as_str()).collect::<Vec<_>>().join(", ")
}

/// Text can be cut and still be of use. JSON cannot, so it is kept whole or not at all.
fn bounded(status: CallStatus, mut content: String, mut structured_json: Option<String>) -> Outcome {
    let size = |json: &Option<String>| json.as_ref().map_or(0, String::len);
    if content.len() + size(&structured_json) > MAX_RESULT_BYTES {
        let dropped = structured_json.take_if(|json| json.len() > MAX_RESULT_BYTES / 2);
        // A text so much shorter is a summary, and no copy of the data.
        if let Some(json) = dropped.as_ref().filter(|json| content.len() < json.len() / 2) {
            content.extend(["\n", json.as_str()]);
        }
        let (whole, room) = (content.len(), MAX_RESULT_BYTES - NOTE_BYTES - size(&structured_json));
        if whole > room {
            content.truncate(content.floor_char_boundary(room));
            content += &format!("\n[cut: the whole text has {whole} bytes]");
        }
        if let Some(json) = dropped {
            content += &format!("\n[left out: a structured result of {} bytes]", json.len());
        }
    }
    Outcome { structured_json, ..Outcome::new(status, content) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_result_of_16_mib_is_whole() {
        let is_cut = |bytes| bounded(CallStatus::Ok, "x".repeat(bytes), None).content.ends_with("bytes]");
        assert_eq!([16 << 20, (16 << 20) + 1].map(is_cut), [false, true]);
    }

    #[test]
    fn an_oversized_result_is_cut_and_says_so() {
        let text = "é".repeat(MAX_RESULT_BYTES / 2);
        for (json_bytes, keeps_json) in [(MAX_RESULT_BYTES / 2, true), (MAX_RESULT_BYTES / 2 + 1, false)] {
            let Outcome { content, structured_json, .. } =
                bounded(CallStatus::Ok, text.clone(), Some("1".repeat(json_bytes)));
            assert_eq!(structured_json.is_some(), keeps_json);
            assert_eq!(content.contains("[left out: a structured result"), !keeps_json);
            assert!(content.contains("[cut: the whole text has 16777216 bytes]"));
            assert!(content.len() + structured_json.map_or(0, |json| json.len()) <= MAX_RESULT_BYTES);
        }
    }

    #[test]
    fn a_summary_keeps_the_start_of_data_that_is_too_large() {
        let json = format!("[{}0]", "1234567,".repeat(MAX_RESULT_BYTES / 8));
        let Outcome { content, .. } = bounded(CallStatus::Ok, "Found many.".into(), Some(json));
        assert!(content.starts_with("Found many.\n[1234567,") && content.len() <= MAX_RESULT_BYTES, "{content:.50}");
    }

    #[test]
    fn texts_read_the_same_typed_and_as_json() {
        for json in [
            r#"{"content": [{"type": "text", "text": "a"}], "structuredContent": null}"#,
            r#"{"content": [{"type": "text", "text": "a"}, {"type": "text", "text": "b"}], "structuredContent": [1]}"#,
            r#"{"content": [{"type": "text", "text": ""}], "structuredContent": {"a": 1}}"#,
            r#"{"content": [], "isError": true}"#,
        ] {
            let (typed, plain) = (serde_json::from_str(json).unwrap(), serde_json::from_str(json).unwrap());
            assert_eq!(from_texts(typed), from_result(plain), "{json}");
        }
    }

    #[test]
    fn an_answer_outside_content_is_not_lost() {
        assert_eq!(from_result(serde_json::json!({"toolResult": 7})).content, r#"{"toolResult":7}"#);
        assert_eq!(from_result(serde_json::json!({"_meta": {}})).content, "");
    }
}
