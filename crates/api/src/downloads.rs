//! A run's files and tables, and how they are served so that none can run as a page.

use http::header::{CONTENT_DISPOSITION, CONTENT_SECURITY_POLICY, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{BINARY_TYPES, csv, safe_file_name};

const ESCAPED_IN_NAME: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

/// A file that a tool returned.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema, ToSchema)]
pub struct FileSummary {
    pub id: String,
    pub name: String,
    pub media_type: String,
    pub bytes: u64,
    /// A path from which it can be fetched without a token, for at least 24 hours.
    pub url: String,
}

impl FileSummary {
    /// Whether it is served so that a page can show it.
    pub fn is_picture(&self) -> bool {
        is_picture(&self.media_type)
    }
}

/// SVG is none: it can hold scripts.
fn is_picture(media_type: &str) -> bool {
    media_type.starts_with("image/") && BINARY_TYPES.contains(&media_type)
}

/// Something of a run's that can be fetched.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Download {
    /// By its id.
    File(String),
    /// By its place among those that the run showed.
    Table(usize),
}

impl Download {
    pub fn path(&self, run_id: &str) -> String {
        match self {
            Self::File(id) => format!("/api/runs/{run_id}/files/{id}"),
            Self::Table(index) => format!("/api/runs/{run_id}/tables/{index}"),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FileContent {
    pub name: String,
    pub media_type: String,
    pub data: Vec<u8>,
}

impl FileContent {
    /// It comes from the console's origin, so it keeps its type only if no browser runs that as a page, script or style.
    pub fn headers(&self) -> [(http::HeaderName, String); 4] {
        let claimed = self.media_type.as_str();
        let is_media = claimed.split_once('/').is_some_and(|(kind, subtype)| {
            ["audio", "video"].contains(&kind) && subtype.bytes().all(|it| it.is_ascii_alphanumeric() || it == b'-')
        });
        let is_inert =
            is_media || BINARY_TYPES.contains(&claimed) || ["text/plain", csv::MEDIA_TYPE].contains(&claimed);
        let place = if is_picture(claimed) { "inline" } else { "attachment" };
        // Clients that do not know the encoded form take the first.
        let name = safe_file_name(&self.name);
        let (plain, encoded) =
            (name.replace(|it: char| !it.is_ascii(), "_"), utf8_percent_encode(&name, ESCAPED_IN_NAME));
        [
            (CONTENT_TYPE, if is_inert { claimed } else { "application/octet-stream" }.into()),
            (CONTENT_DISPOSITION, format!("{place}; filename=\"{plain}\"; filename*=UTF-8''{encoded}")),
            (CONTENT_SECURITY_POLICY, "sandbox; default-src 'none'; style-src 'unsafe-inline'".into()),
            (X_CONTENT_TYPE_OPTIONS, "nosniff".into()),
        ]
    }
}
