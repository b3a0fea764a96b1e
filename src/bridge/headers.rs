//! Since 2026-07-28, a request over HTTP repeats parts of its body in headers. A stdio client knows nothing of that.

use std::collections::HashMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value;

use super::message::method;

pub(super) const VERSION: &str = "mcp-protocol-version";

/// The input schemas of the tools that the client has listed, which say what arguments to repeat.
#[derive(Default)]
pub(super) struct Mirror(HashMap<String, Value>);

impl Mirror {
    pub(super) fn learn(&mut self, listing: &Value) {
        let tools = listing["result"]["tools"].as_array().into_iter().flatten();
        self.0.extend(tools.filter_map(|tool| Some((tool["name"].as_str()?.to_owned(), tool["inputSchema"].clone()))));
    }

    /// None for a message of an older revision.
    pub(super) fn headers(&self, message: &Value) -> Vec<(String, String)> {
        let (method, params) = (method(message), &message["params"]);
        let Some(version) = params["_meta"]["io.modelcontextprotocol/protocolVersion"].as_str() else {
            return Vec::new();
        };
        let mut headers = vec![(VERSION.to_owned(), encode(version)), ("mcp-method".to_owned(), encode(method))];
        let name = match method {
            "tools/call" | "prompts/get" => params["name"].as_str(),
            "resources/read" => params["uri"].as_str(),
            _ => params["taskId"].as_str().filter(|_| method.starts_with("tasks/")),
        };
        headers.extend(name.map(|name| ("mcp-name".to_owned(), encode(name))));
        if let Some(schema) = name.filter(|_| method == "tools/call").and_then(|name| self.0.get(name)) {
            add_arguments(schema, &params["arguments"], &mut headers);
        }
        headers
    }
}

fn add_arguments(schema: &Value, arguments: &Value, headers: &mut Vec<(String, String)>) {
    for (key, schema) in schema["properties"].as_object().into_iter().flatten() {
        let text = match &arguments[key] {
            Value::String(text) => encode(text),
            value @ (Value::Bool(_) | Value::Number(_)) => value.to_string(),
            inner => {
                add_arguments(schema, inner, headers);
                continue;
            }
        };
        headers.extend(schema["x-mcp-header"].as_str().map(|name| (format!("mcp-param-{name}"), text)));
    }
}

fn encode(text: &str) -> String {
    let is_plain = text.chars().all(|c| c.is_ascii_graphic() || c == ' ') && text.trim() == text;
    if is_plain && !text.starts_with("=?base64?") {
        text.to_owned()
    } else {
        format!("=?base64?{}?=", BASE64_STANDARD.encode(text))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_call_repeats_its_name_and_its_marked_arguments() {
        let marked = |name| json!({"x-mcp-header": name});
        let properties = json!({"a": marked("A"), "b": {}, "c": {"properties": {"d": marked("D")}}, "e": marked("E")});
        let mut mirror = Mirror::default();
        mirror.learn(&json!({"result": {"tools": [{"name": "find", "inputSchema": {"properties": properties}}]}}));
        let arguments = json!({"a": "é\n", "b": 1, "c": {"d": true}});
        let mut call = json!({"method": "tools/call", "params": {"name": "find", "arguments": arguments}});
        assert_eq!(mirror.headers(&call), []);

        call["params"]["_meta"] = json!({"io.modelcontextprotocol/protocolVersion": "2026-07-28"});
        let headers: Vec<_> = mirror.headers(&call).iter().map(|(name, value)| format!("{name}: {value}")).collect();
        let expected = ["mcp-name: find", "mcp-param-A: =?base64?w6kK?=", "mcp-param-D: true"];
        assert_eq!(headers[..2], ["mcp-protocol-version: 2026-07-28", "mcp-method: tools/call"]);
        assert_eq!(headers[2..], expected);
    }
}
