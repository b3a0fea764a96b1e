//! Writes a message. rmcp first copies a request's parameters and its `_meta`, in order to merge them.

use reqwest::RequestBuilder;
use rmcp::model::{
    CallToolRequestMethod, CallToolRequestParams, ClientJsonRpcMessage, ClientRequest, JsonRpcRequest,
    JsonRpcVersion2_0, MetaObject, RequestId, RequestMetaObject,
};
use serde::Serialize;

#[derive(Serialize)]
struct ToolCall<'a> {
    jsonrpc: &'a JsonRpcVersion2_0,
    id: &'a RequestId,
    method: &'a CallToolRequestMethod,
    params: Params<'a>,
}

#[derive(Serialize)]
struct Params<'a> {
    #[serde(rename = "_meta")]
    meta: &'a RequestMetaObject,
    #[serde(flatten)]
    rest: &'a CallToolRequestParams,
}

pub(super) fn with_body(post: RequestBuilder, message: &ClientJsonRpcMessage) -> RequestBuilder {
    match tool_call(message) {
        Some(call) => post.json(&call),
        None => post.json(message),
    }
}

/// `None` for any other message, and for a call that has `_meta` in several places.
fn tool_call(message: &ClientJsonRpcMessage) -> Option<ToolCall<'_>> {
    let ClientJsonRpcMessage::Request(JsonRpcRequest { jsonrpc, id, request }) = message else { return None };
    let ClientRequest::CallToolRequest(call) = request else { return None };
    let params = Params { meta: call.extensions.get()?, rest: &call.params };
    let has_one_meta = call.params.meta.is_none() && call.extensions.get::<MetaObject>().is_none();
    has_one_meta.then_some(ToolCall { jsonrpc, id, method: &call.method, params })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_call_is_written_as_rmcp_writes_it() {
        for rest in [
            r#""name": "add""#,
            r#""name": "add", "arguments": {"b": [1.10, 12345678901234567890], "a": null, "_meta": {}}"#,
            r#""name": "add", "arguments": {}, "inputResponses": {"a": {"action": "decline"}}, "requestState": "s""#,
        ] {
            let params = format!(r#"{{"_meta": {{"z": 1, "progressToken": 2}}, {rest}}}"#);
            let json = format!(r#"{{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {params}}}"#);
            let message: ClientJsonRpcMessage = serde_json::from_str(&json).unwrap();
            let ours = serde_json::to_string(&tool_call(&message).unwrap()).unwrap();
            assert_eq!(ours, serde_json::to_string(&message).unwrap());
        }
    }
}
