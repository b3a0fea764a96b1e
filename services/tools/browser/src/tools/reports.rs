//! The tools that only tell.

use rmcp::model::{CallToolResult, ContentBlock};
use serde_json::{Value, json};
use tokio::io::AsyncReadExt;

use super::{
    catalogue,
    request::{Format, SnapshotOptions},
};
use crate::{
    config::Settings,
    context::{MAX_TABS, Progress},
    failure::{Code, Result},
    page::{
        predicate,
        snapshot::{DEFAULT_LIMIT, Snapshot},
    },
    session::Session,
};

const MAX_DOWNLOAD_CHARACTERS: usize = 20_000;

pub(super) async fn snapshot(session: &Session, options: &SnapshotOptions) -> Result<CallToolResult> {
    let samples = if options.sampled { session.sample().await? } else { Vec::new() };
    let page = session.read().await?;
    let (selector, limit) = (options.selector.as_ref(), options.limit.unwrap_or(DEFAULT_LIMIT));
    let snapshot = match options.sampled {
        true => Snapshot::sampled(&page, &samples, selector, limit),
        false => Snapshot::of(&page, selector, limit, options.order),
    };
    // Never both forms, since a model would be sent both.
    Ok(match options.format {
        Format::Json => CallToolResult::structured(snapshot.json()),
        Format::Text => {
            let lines: Vec<_> = session.take_notes().into_iter().chain([snapshot.text()]).collect();
            CallToolResult::success(vec![ContentBlock::text(lines.join("\n"))])
        }
    })
}

pub(super) async fn tabs(session: &Session) -> Result<CallToolResult> {
    session.context().refresh_tabs().await?;
    let tabs: Vec<_> = session.context().look(|state| {
        let tabs = state.tabs.iter();
        tabs.map(|tab| (tab.number, tab.title.clone(), tab.url.clone(), tab.number == state.current)).collect()
    });
    let describe = |(tab, title, url, current): (u32, String, String, bool)| json!({"tab": tab, "title": session.show(&title, 200), "url": session.show(&url, 500), "current": current});
    Ok(CallToolResult::structured(json!({"tabs": tabs.into_iter().map(describe).collect::<Vec<_>>()})))
}

pub(super) async fn downloads(session: &Session, read: Option<&str>) -> Result<CallToolResult> {
    let downloads = session.context().look(|state| state.downloads.clone());
    let Some(name) = read else { return Ok(CallToolResult::structured(json!({"downloads": downloads}))) };

    let download = downloads.iter().rfind(|each| each.name == name && each.state == Progress::Completed);
    let download = download.ok_or_else(|| Code::NoMatch.because("No completed download has that name."))?;
    let mut start = Vec::new();
    let limit = 4 * (MAX_DOWNLOAD_CHARACTERS as u64 + 2);
    let reading = async { tokio::fs::File::open(&download.path).await?.take(limit).read_to_end(&mut start).await };
    let unsupported = |why: String| Code::UnsupportedCapability.because(why);
    reading.await.map_err(|error| unsupported(format!("The file cannot be read on this machine: {error}.")))?;
    let text = decode(&start).ok_or_else(|| unsupported("The file is not text.".to_owned()))?;
    Ok(CallToolResult::success(vec![ContentBlock::text(session.show(&text, MAX_DOWNLOAD_CHARACTERS))]))
}

/// UTF-8, or UTF-16 with its mark, which spreadsheets export.
fn decode(bytes: &[u8]) -> Option<String> {
    let (text, ..) = encoding_rs::UTF_8.decode(bytes);
    (!text.contains('\0') && !text.starts_with("%PDF-")).then(|| text.into_owned())
}

pub(super) fn capabilities(settings: &Settings) -> CallToolResult {
    let hosts = Some(settings.rules.patterns()).filter(|patterns| !patterns.is_empty());
    let mut unsupported = vec!["file upload", "drag and drop", "content of cross-origin frames", "closed shadow roots"];
    unsupported.extend((!settings.allow_evaluate).then_some("evaluate"));
    CallToolResult::structured(json!({
        "tools": catalogue::offered(settings.allow_evaluate).map(|entry| entry.name).collect::<Value>(),
        "predicates": predicate::names().collect::<Value>(),
        "unsupported": unsupported,
        "allowed_hosts": hosts.unwrap_or_else(|| vec!["*".to_owned()]),
        "captcha": settings.captcha.as_ref().map(|captcha| captcha.policy),
        "artifacts": settings.artifacts.is_some(),
        "max_tabs": MAX_TABS,
        "idle_timeout_seconds": settings.idle_timeout.as_secs(),
    }))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_download_is_read_in_the_encodings_that_exports_use() {
        for bytes in
            [&b"\xc3\xa5,1"[..], b"\xef\xbb\xbf\xc3\xa5,1", b"\xff\xfe\xe5\0,\x001\0", b"\xfe\xff\0\xe5\0,\x001"]
        {
            assert_eq!(super::decode(bytes).as_deref(), Some("å,1"));
        }
        assert_eq!(super::decode(b"PK\x03\x04\0\0"), None);
    }
}
