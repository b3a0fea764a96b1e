//! One line in the log for each call, with who made it. Arguments and results stay out.

use std::fmt::Display;
use std::time::Instant;

use cogwheel_server::trace::{Span, mcp};
use rmcp::ErrorData;
use rmcp::model::ServerResult;

use super::visit::Visit;

const MAX_NAME_BYTES: usize = 256;

/// It writes when it is dropped, because that is also how a call is cancelled.
pub(super) struct Audit<'a> {
    visit: &'a Visit,
    method: String,
    name: String,
    outcome: &'static str,
    began: Instant,
}

impl<'a> Audit<'a> {
    /// `name` is that of the tool, prompt, resource or task.
    pub(super) fn start(visit: &'a Visit, method: &str, name: &str) -> Self {
        // A resource's query may hold a secret.
        let name = name.split('?').next().unwrap_or_default();
        let name = name[..name.floor_char_boundary(MAX_NAME_BYTES)].to_owned();
        Self { visit, method: method.to_owned(), name, outcome: "cancelled", began: Instant::now() }
    }

    pub(super) fn name(&self) -> &str {
        &self.name
    }

    pub(super) fn finish(mut self, reply: &Result<ServerResult, ErrorData>) {
        self.outcome = match reply {
            Ok(ServerResult::CallToolResult(result)) if result.is_error == Some(true) => "error",
            Ok(ServerResult::InputRequiredResult(_)) => "input_required",
            Ok(_) => "ok",
            Err(_) => "refused",
        };
    }
}

/// Marks the span of a call that went wrong.
pub(super) fn mark(span: &Span, reply: Result<&ServerResult, impl Display>) {
    match reply {
        Ok(ServerResult::CallToolResult(result)) if result.is_error == Some(true) => span.fail(mcp::TOOL_ERROR),
        Ok(_) => {}
        Err(kind) => span.fail(kind),
    }
}

impl Drop for Audit<'_> {
    fn drop(&mut self) {
        let Visit { caller, server, .. } = self.visit;
        tracing::info!(
            namespace = caller.namespace,
            identity = caller.name,
            end_user = Some(caller.end_user.as_str()).filter(|user| !user.is_empty()),
            method = self.method,
            server = server.as_deref(),
            name = self.name,
            outcome = self.outcome,
            ms = self.began.elapsed().as_millis(),
            "an MCP client's call"
        );
    }
}
