//! A `send` over MCP, while runtimes and proxies die. These tests read the wire, to cut it exactly where they mean to.

use reqwest::{Method, RequestBuilder, Response, StatusCode};
use serde_json::{Value, json};

use crate::harness::api::http_client;
use crate::harness::cluster::{Cluster, SHORT_LEASE, Setup, token};
use crate::harness::service::Service;
use crate::harness::wait;

const NEW: &str = "2026-07-28";

fn request(proxy: &Service, method: Method, token: &str, revision: &str) -> RequestBuilder {
    let request = http_client().request(method, format!("{}/mcp", proxy.api.url)).bearer_auth(token);
    request.header("accept", "application/json, text/event-stream").header("mcp-protocol-version", revision)
}

fn message(method: &str, params: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": "first", "method": method, "params": params})
}

/// It has no `wait`.
fn send() -> Value {
    json!({"name": "send", "arguments": {"text": "Hello."}, "_meta": {"progressToken": "p"}})
}

/// The reply to a request of a client that declares tasks.
async fn ask(proxy: &Service, token: &str, method: &str, mut params: Value) -> Value {
    let capabilities = json!({"extensions": {"io.modelcontextprotocol/tasks": {}}});
    params["_meta"]["io.modelcontextprotocol/protocolVersion"] = NEW.into();
    params["_meta"]["io.modelcontextprotocol/clientCapabilities"] = capabilities;
    let name = params["name"].as_str().or(params["taskId"].as_str()).unwrap().to_owned();
    let request = request(proxy, Method::POST, token, NEW).header("mcp-method", method).header("mcp-name", name);
    Stream::new(request.json(&message(method, params)).send().await.unwrap()).reply().await
}

struct Stream {
    response: Response,
    text: String,
}

impl Stream {
    fn new(response: Response) -> Self {
        Self { response, text: String::new() }
    }

    async fn until(&mut self, text: &str) {
        while !(self.text.contains(text) && self.text.ends_with(['\n', '}'])) {
            let chunk = wait::expect(text, self.response.chunk()).await.unwrap();
            self.text += std::str::from_utf8(&chunk.unwrap_or_else(|| panic!("no {text} in {}", self.text))).unwrap();
        }
    }

    fn field(&self, name: &str) -> Vec<&str> {
        self.text.lines().filter_map(|line| line.strip_prefix(name)?.strip_prefix(": ")).collect()
    }

    fn progress(&self) -> Vec<u64> {
        let progress = |data| serde_json::from_str::<Value>(data).ok()?["params"]["progress"].as_u64();
        self.field("data").into_iter().filter_map(progress).collect()
    }

    async fn reply(&mut self) -> Value {
        self.until(r#""id":"first""#).await;
        serde_json::from_str(self.field("data").last().unwrap_or(&self.text.as_str())).unwrap()
    }
}

#[tokio::test]
async fn another_proxy_resumes_a_cut_send() {
    let Cluster { proxies, model, .. } = &mut Cluster::with(Setup { proxies: 2, ..Setup::default() }).await;
    let info = json!({"name": "test", "version": "1"});
    for revision in ["2025-06-18", "2025-11-25"] {
        let handshake =
            message("initialize", json!({"protocolVersion": revision, "capabilities": {}, "clientInfo": info}));
        let response =
            request(&proxies[0], Method::POST, token::ALICE, revision).json(&handshake).send().await.unwrap();
        let session = response.headers()["mcp-session-id"].clone();
        let call = request(&proxies[0], Method::POST, token::ALICE, revision).header("mcp-session-id", &session);
        let mut cut = Stream::new(call.json(&message("tools/call", send())).send().await.unwrap());
        let thinking = model.request().await;
        cut.until("Thinking").await;
        proxies[0].kill();

        let last = *cut.field("id").last().unwrap();
        let resume = |token| request(&proxies[1], Method::GET, token, revision).header("last-event-id", last);
        assert_eq!(resume(token::BOB).send().await.unwrap().status(), StatusCode::BAD_REQUEST);
        let mut resumed = Stream::new(resume(token::ALICE).header("mcp-session-id", session).send().await.unwrap());
        resumed.until("progress").await;
        thinking.answer("Hi.");
        let reply = model.answering("Hi.", resumed.reply()).await;
        assert_eq!(reply["result"]["structuredContent"]["response"], "Hi.");
        assert!([cut.progress(), resumed.progress()].concat().is_sorted_by(|a, b| a < b));
        proxies[0].start_again().await;
    }
    let log = proxies[1].log();
    assert!(log.lines().any(|line| ["alice", "tools/call", "result"].iter().all(|word| line.contains(word))), "{log}");
}

#[tokio::test]
async fn a_task_outlives_its_proxy_and_is_its_callers_alone() {
    let Cluster { proxies, model, .. } = &mut Cluster::start().await;
    let task = ask(&proxies[0], token::ALICE, "tools/call", send()).await["result"].take();
    assert_eq!((&task["resultType"], &task["status"]), (&json!("task"), &json!("working")), "{task}");
    proxies[0].kill();
    proxies[0].start_again().await;

    let (proxy, id) = (&proxies[0], json!({"taskId": task["taskId"]}));
    for method in ["tasks/get", "tasks/cancel"] {
        assert_eq!(ask(proxy, token::BOB, method, id.clone()).await["error"]["code"], -32602);
    }
    let get = async |id: &Value| ask(proxy, token::ALICE, "tasks/get", id.clone()).await["result"].take();
    model.answering("Hi.", wait::until("the task to end", async || get(&id).await["status"] == "completed")).await;
    assert_eq!(get(&id).await["result"]["structuredContent"]["response"], "Hi.");

    let id = json!({"taskId": ask(proxy, token::ALICE, "tools/call", send()).await["result"]["taskId"]});
    let thinking = model.request().await;
    ask(proxy, token::ALICE, "tasks/cancel", id.clone()).await;
    thinking.closed().await;
    wait::until("the task to be cancelled", async || get(&id).await["status"] == "cancelled").await;
}

#[tokio::test]
async fn a_send_on_the_old_transport_outlasts_an_outage_longer_than_the_hold() {
    let setup = Setup { runtime_flags: SHORT_LEASE, proxy_flags: &["--hold", "1"], ..Setup::default() };
    let Cluster { proxies, runtimes, model, .. } = &mut Cluster::with(setup).await;
    let url = &proxies[0].api.url;
    let mut stream =
        Stream::new(http_client().get(format!("{url}/sse")).bearer_auth(token::ALICE).send().await.unwrap());
    stream.until("endpoint").await;
    let mut call = send();
    call["arguments"]["wait"] = 600.into();
    let post = http_client().post(format!("{url}{}", stream.field("data")[0])).bearer_auth(token::ALICE);
    assert_eq!(post.json(&message("tools/call", call)).send().await.unwrap().status(), StatusCode::ACCEPTED);

    let _unanswered = model.request().await;
    stream.until("Thinking").await;
    runtimes[0].kill();
    // A heartbeat follows five seconds of silence.
    stream.text.clear();
    stream.until(": waiting").await;
    runtimes[0].start_again().await;
    let reply = model.answering("Hi.", stream.reply()).await;
    assert_eq!(reply["result"]["structuredContent"]["response"], "Hi.");
}
