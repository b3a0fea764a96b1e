//! An MCP client with nothing between the test and the wire.

use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt, stream};
use http::Method;
use serde_json::{Value, json};
use sse_stream::{Sse, SseStream};
use tokio::time::timeout;

use super::endpoint::http;
use super::rig::DEADLINE;

pub(super) const OLD: &str = "2025-11-25";
pub(super) const NEW: &str = "2026-07-28";

#[derive(Clone)]
pub(super) struct Wire {
    pub(super) url: String,
    pub(super) token: &'static str,
    pub(super) session: Option<String>,
    revision: &'static str,
    capabilities: Value,
    /// The result of `initialize` or `server/discover`.
    pub(super) server: Value,
}

impl Wire {
    pub(super) async fn connect(url: &str, token: &'static str, revision: &'static str, capabilities: Value) -> Self {
        let mut wire = Self { url: url.to_owned(), token, session: None, revision, capabilities, server: Value::Null };
        if revision == NEW {
            wire.server = wire.ask("server/discover", json!({})).await;
            return wire;
        }
        let response = wire.post(&handshake(revision, &wire.capabilities)).await;
        wire.session = Some(response.headers()["mcp-session-id"].to_str().unwrap().to_owned());
        wire.server = Messages::of(response).await.next().await["result"].take();
        assert_eq!(wire.server["protocolVersion"], revision);
        wire
    }

    pub(super) fn http(&self, method: Method) -> reqwest::RequestBuilder {
        let request = http().request(method, &self.url).bearer_auth(self.token);
        let request = request.header("accept", "application/json, text/event-stream");
        let session = self.session.iter().map(|id| ("mcp-session-id", id.as_str()));
        session
            .chain([("mcp-protocol-version", self.revision)])
            .fold(request, |all, (name, value)| all.header(name, value))
    }

    pub(super) async fn post(&self, message: &Value) -> reqwest::Response {
        let (mut request, params) = (self.http(Method::POST), &message["params"]);
        let name = params["name"].as_str().or(params["uri"].as_str());
        for (header, value) in [("mcp-method", message["method"].as_str()), ("mcp-name", name)] {
            if let Some(value) = value.filter(|_| self.revision == NEW) {
                request = request.header(header, value);
            }
        }
        request.json(message).send().await.unwrap()
    }

    /// Sends a request, always with the id 7.
    pub(super) async fn start(&self, method: &str, mut params: Value) -> Messages {
        if self.revision == NEW {
            params["_meta"]["io.modelcontextprotocol/protocolVersion"] = NEW.into();
            params["_meta"]["io.modelcontextprotocol/clientCapabilities"] = self.capabilities.clone();
        }
        Messages::of(self.post(&json!({"jsonrpc": "2.0", "id": 7, "method": method, "params": params})).await).await
    }

    /// The result, which nothing may precede.
    pub(super) async fn ask(&self, method: &str, params: Value) -> Value {
        let mut reply = self.start(method, params).await.next().await;
        assert!(reply["result"].is_object(), "{reply}");
        reply["result"].take()
    }

    /// Opens a stream of notices: of all lists, and of one resource if there is one.
    pub(super) async fn listen(&self, resource: Option<&str>) -> Messages {
        if self.revision == NEW {
            let lists = json!({"toolsListChanged": true, "promptsListChanged": true});
            let mut params = json!({"notifications": lists});
            params["notifications"]["resourceSubscriptions"] = json!(Vec::from_iter(resource));
            let mut messages = self.start("subscriptions/listen", params).await;
            assert_eq!(messages.next().await["method"], "notifications/subscriptions/acknowledged");
            return messages;
        }
        if let Some(uri) = resource {
            self.ask("resources/subscribe", json!({"uri": uri})).await;
        }
        Messages::of(self.http(Method::GET).send().await.unwrap().error_for_status().unwrap()).await
    }
}

pub(super) fn handshake(revision: &str, capabilities: &Value) -> Value {
    let info = json!({"name": "test", "version": "1"});
    let params = json!({"protocolVersion": revision, "capabilities": capabilities, "clientInfo": info});
    json!({"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": params})
}

pub(super) struct Messages(BoxStream<'static, String>);

impl Messages {
    pub(super) async fn of(response: reqwest::Response) -> Self {
        if response.headers()["content-type"] != "text/event-stream" {
            return Self(stream::iter([response.text().await.unwrap()]).boxed());
        }
        let events = SseStream::from_bytes_stream(response.bytes_stream()).map_ok(|Sse { data, .. }| data);
        Self(events.filter_map(|data| std::future::ready(data.unwrap().filter(|data| !data.is_empty()))).boxed())
    }

    /// `None` at the end.
    pub(super) async fn data(&mut self) -> Option<String> {
        timeout(DEADLINE, self.0.next()).await.unwrap()
    }

    pub(super) async fn next(&mut self) -> Value {
        serde_json::from_str(&self.data().await.unwrap()).unwrap()
    }
}
