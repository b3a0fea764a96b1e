//! Reads a server's list of tools.

use std::collections::HashSet;
use std::sync::Arc;

use rmcp::model::{ClientRequest, ErrorCode, ListToolsRequest, PaginatedRequestParams, ServerResult, Tool};
use serde::Deserialize;
use serde_json::Value;

use super::Failure;
use super::connection::Connection;

const MAX_PAGES: usize = 100;
const MAX_LISTING_BYTES: usize = 8 << 20;

/// Every tool, ordered by name, so that a server that shuffles its list does not seem to change.
pub(super) async fn list_tools(connection: &Arc<Connection>) -> Result<Vec<Tool>, Failure> {
    let (mut tools, mut bytes, mut cursor) = (Vec::new(), 0, None);
    for _ in 0..MAX_PAGES {
        let request = ListToolsRequest::with_param(PaginatedRequestParams::default().with_cursor(cursor));
        let (page, next) = match connection.request(ClientRequest::ListToolsRequest(request)).await {
            Ok(ServerResult::ListToolsResult(page)) => (page.tools, page.next_cursor),
            Ok(ServerResult::CustomResult(page)) => salvage(&page.0)?,
            Ok(_) => return Err(not_a_list()),
            // A server may offer only resources or prompts.
            Err(Failure::Answered(error)) if error.code == ErrorCode::METHOD_NOT_FOUND => (Vec::new(), None),
            Err(failure) => return Err(failure),
        };
        bytes += serde_json::to_vec(&page).map_or(0, |json| json.len());
        if bytes > MAX_LISTING_BYTES {
            return Err(Failure::NotRun(format!("its list of tools is over {} MiB", MAX_LISTING_BYTES >> 20)));
        }
        tools.extend(page);
        cursor = next.filter(|cursor| !cursor.is_empty());
        if cursor.is_none() {
            let mut names = HashSet::new();
            tools.retain(|tool| names.insert(tool.name.clone()));
            tools.sort_by(|a, b| a.name.cmp(&b.name));
            return Ok(tools);
        }
    }
    Err(Failure::NotRun(format!("its list of tools has over {MAX_PAGES} pages")))
}

/// One malformed tool should not cost a server its others.
fn salvage(page: &Value) -> Result<(Vec<Tool>, Option<String>), Failure> {
    let tools = page["tools"].as_array().ok_or_else(not_a_list)?.iter().filter_map(|tool| {
        let set_aside = |error: &_| tracing::warn!(tool = %tool["name"], %error, "a malformed tool is set aside");
        Tool::deserialize(tool).inspect_err(set_aside).ok()
    });
    Ok((tools.collect(), page["nextCursor"].as_str().map(str::to_owned)))
}

fn not_a_list() -> Failure {
    Failure::NotRun("its answer to `tools/list` is not a list of tools".to_owned())
}
