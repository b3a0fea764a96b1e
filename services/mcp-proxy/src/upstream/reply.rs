//! Reads the reply to a request. rmcp finds a message's kind by trying each in turn, and a tool's result is far down.

use rmcp::model::{CallToolResult, JsonRpcVersion2_0, RequestId, ServerJsonRpcMessage, ServerResult};
use serde::Deserialize;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ToolReply {
    #[serde(rename = "jsonrpc")]
    _version: JsonRpcVersion2_0,
    id: RequestId,
    result: CallToolResult,
}

pub(super) fn parse(json: &str, is_to_call: bool) -> serde_json::Result<ServerJsonRpcMessage> {
    if is_to_call && let Ok(ToolReply { id, result, .. }) = serde_json::from_str::<ToolReply>(json) {
        return Ok(ServerJsonRpcMessage::response(ServerResult::CallToolResult(result), id));
    }
    serde_json::from_str(json)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reply_to_a_call_is_read_as_rmcp_reads_it() {
        for rest in [
            r#""result": {"content": [{"type": "text", "text": "hi", "annotations": {"priority": 0.5}}]}"#,
            r#""result": {"resultType": "complete", "structuredContent": [1.10, 12345678901234567890], "_meta": {}}"#,
            r#""result": {"content": [], "isError": true, "other": 1}"#,
            r#""result": {"content": [{"type": "video"}]}"#,
            r#""result": {"resultType": "input_required", "content": [], "requestState": "s"}"#,
            r#""result": {}"#,
            r#""result": {"content": []}, "other": 1"#,
            r#""result": {"content": []}, "error": {"code": 1, "message": "no"}"#,
            r#""error": {"code": 1, "message": "no"}"#,
        ] {
            let json = format!(r#"{{"jsonrpc": "2.0", "id": 1, {rest}}}"#);
            let read = |is_to_call| format!("{:?}", parse(&json, is_to_call).ok());
            assert_eq!(read(true), read(false), "{json}");
        }
    }
}
