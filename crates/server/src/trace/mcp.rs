//! Spans for MCP requests, whose trace context travels in `_meta`.

use http::HeaderMap;

use super::{Span, SpanKind, names, requests};

pub const CALL_TOOL: &str = "tools/call";
/// The error type of a result with `isError`.
pub const TOOL_ERROR: &str = "tool_error";

/// For a client's request. It continues the trace in `_meta`, or else the one in the HTTP headers.
pub fn serving<'a>(
    method: &str,
    tool: Option<&str>,
    meta: impl Fn(&str) -> Option<&'a str>,
    headers: &HeaderMap,
) -> Span {
    let parent = Some(Span::received(meta)).filter(|parent| !parent.is_none());
    start(&parent.unwrap_or_else(|| requests::parent(headers)), SpanKind::Server, method, tool)
}

/// For a request to a tool server, under the current span. Put its [`Span::fields`] in `_meta`.
pub fn calling(method: &str, tool: Option<&str>) -> Span {
    start(&Span::current(), SpanKind::Client, method, tool)
}

fn start(parent: &Span, kind: SpanKind, method: &str, tool: Option<&str>) -> Span {
    let span = match tool {
        Some(tool) => parent.child(kind, format_args!("{method} {tool}")),
        None => parent.child(kind, method),
    };
    span.set(names::MCP_METHOD, method);
    if let Some(tool) = tool {
        span.set(names::OPERATION, names::operation::EXECUTE_TOOL).set(names::TOOL, tool);
    }
    span
}
