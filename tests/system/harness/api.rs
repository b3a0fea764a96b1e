//! A client for the HTTP API.

use std::fmt::Display;

use reqwest::header::{HeaderMap, HeaderName};
use reqwest::{Method, RequestBuilder, StatusCode};
use serde_json::{Value, json};

use super::sse::{Events, Stream};
use super::wait;

#[derive(Clone)]
pub(crate) struct Api {
    pub(crate) url: String,
    headers: HeaderMap,
    http: reqwest::Client,
}

#[derive(Debug)]
pub(crate) struct Reply {
    pub(crate) request: String,
    pub(crate) status: StatusCode,
    pub(crate) headers: HeaderMap,
    pub(crate) text: String,
}

impl Reply {
    /// The body, given that the request succeeded.
    #[track_caller]
    pub(crate) fn json(&self) -> Value {
        assert!(self.status.is_success(), "{self:#?}");
        serde_json::from_str(&self.text).unwrap()
    }

    /// The problem's code, given that the request was refused properly and with this status.
    #[track_caller]
    pub(crate) fn problem(&self, status: u16) -> String {
        assert_eq!(self.status, status, "{}: {:.500}", self.request, self.text);
        assert_eq!(self.headers["content-type"], "application/problem+json", "{self:#?}");
        let problem: Value = serde_json::from_str(&self.text).unwrap();
        assert!(problem["detail"].as_str().is_some_and(|detail| !detail.is_empty()), "{self:#?}");
        problem["code"].as_str().unwrap().to_owned()
    }

    #[track_caller]
    pub(crate) fn run_id(&self) -> String {
        self.json()["run_id"].as_str().unwrap().to_owned()
    }
}

impl Api {
    pub(crate) fn at(address: impl Display) -> Self {
        Self { url: format!("http://{address}"), headers: HeaderMap::new(), http: http_client() }
    }

    pub(crate) fn with_header(&self, name: &'static str, value: &str) -> Self {
        let mut api = self.clone();
        api.headers.insert(HeaderName::from_static(name), value.parse().unwrap());
        api
    }

    pub(crate) fn with_token(&self, token: &str) -> Self {
        self.with_header("authorization", &format!("Bearer {token}"))
    }

    fn build(&self, method: Method, path: &str) -> RequestBuilder {
        self.http.request(method, format!("{}{path}", self.url)).headers(self.headers.clone())
    }

    pub(crate) async fn request(&self, method: Method, path: &str, body: impl Into<reqwest::Body>) -> Reply {
        let request = format!("{method} {path}");
        let exchange = async {
            let response =
                self.build(method, path).header("content-type", "application/json").body(body).send().await?;
            reqwest::Result::Ok((response.status(), response.headers().clone(), response.text().await?))
        };
        let outcome = wait::expect(&request, exchange).await;
        let (status, headers, text) = outcome.unwrap_or_else(|error| panic!("{request}: {error:?}"));
        Reply { request, status, headers, text }
    }

    pub(crate) async fn get(&self, path: &str) -> Reply {
        self.request(Method::GET, path, "").await
    }

    pub(crate) async fn post(&self, path: &str, body: Value) -> Reply {
        self.request(Method::POST, path, body.to_string()).await
    }

    pub(crate) async fn delete(&self, path: &str) -> Reply {
        self.request(Method::DELETE, path, "").await
    }

    /// The status of a GET, or `None` if nothing listens.
    pub(crate) async fn probe(&self, path: &str) -> Option<StatusCode> {
        self.build(Method::GET, path).send().await.ok().map(|response| response.status())
    }

    /// Sends `text` to the default thread, and gives the run's id.
    pub(crate) async fn send(&self, text: &str) -> String {
        self.send_with(json!({"text": text})).await
    }

    /// Sends `text` to `agent`, in a thread of that name.
    pub(crate) async fn send_to(&self, agent: &str, text: &str) -> String {
        self.send_with(json!({"text": text, "agent": agent, "thread": agent})).await
    }

    pub(crate) async fn send_with(&self, body: Value) -> String {
        self.post("/api/send", body).await.run_id()
    }

    pub(crate) async fn cancel(&self, run: &str) -> Value {
        self.post(&format!("/api/runs/{run}/cancel"), json!({})).await.json()
    }

    pub(crate) async fn result(&self, run: &str) -> Value {
        self.get(&format!("/api/result?run_id={run}")).await.json()
    }

    /// The result, once the run has ended in any way.
    pub(crate) async fn ended(&self, run: &str) -> Value {
        wait::find("the run to end", async || {
            let result = self.get(&format!("/api/result?run_id={run}&wait=10")).await.json();
            matches!(result["status"].as_str(), Some("done" | "failed" | "cancelled")).then_some(result)
        })
        .await
    }

    /// The response, given that the run ends well.
    pub(crate) async fn response(&self, run: &str) -> String {
        let result = self.ended(run).await;
        assert_eq!(result["status"], "done", "{result:#}");
        result["response"].as_str().unwrap().to_owned()
    }

    /// A whole turn: sends `body`, and gives the response.
    pub(crate) async fn ask(&self, body: Value) -> String {
        self.response(&self.send_with(body).await).await
    }

    pub(crate) async fn state(&self, thread: &str) -> Value {
        self.get(&format!("/api/state?thread={thread}")).await.json()
    }

    /// The texts of a thread's latest messages.
    pub(crate) async fn history(&self, thread: &str) -> Vec<String> {
        column(&self.state(thread).await["messages"], "text")
    }

    /// The run's events so far that have this name.
    pub(crate) async fn traced(&self, run: &str, event: &str) -> Vec<Value> {
        let trace = self.get(&format!("/api/trace?run_id={run}")).await.json();
        trace["lines"].as_array().unwrap().iter().filter(|line| line["event"] == event).cloned().collect()
    }

    pub(crate) async fn stream(&self, path: &str) -> Stream {
        Stream::open(wait::expect(path, self.build(Method::GET, path).send()).await.unwrap()).await
    }

    pub(crate) async fn follow(&self, run: &str) -> Stream {
        self.stream(&format!("/api/runs/{run}/events")).await
    }

    /// Reconnects as `EventSource` does, after a client has seen `seen`.
    pub(crate) async fn resume(&self, run: &str, seen: &Events) -> Stream {
        let mut stream = self.with_header("last-event-id", seen.last_id()).follow(run).await;
        stream.seen = seen.clone();
        stream
    }

    /// All of a run's events, once it has ended.
    pub(crate) async fn events(&self, run: &str) -> Events {
        self.follow(run).await.until_end().await
    }
}

pub(crate) fn http_client() -> reqwest::Client {
    // Loading the system's certificates for each client would take longer than most tests.
    reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap()
}

/// One text field of each object in an array.
#[track_caller]
pub(crate) fn column(objects: &Value, field: &str) -> Vec<String> {
    let text = |object: &Value| object[field].as_str().unwrap_or_else(|| panic!("no {field} in {object}")).to_owned();
    objects.as_array().unwrap_or_else(|| panic!("not an array: {objects}")).iter().map(text).collect()
}
