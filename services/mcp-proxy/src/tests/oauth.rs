use std::collections::HashMap;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Form, Json, Router};
use cogwheel_proto::v1::CallStatus;
use futures::future::join_all;
use http::{HeaderMap, StatusCode};
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::rig::{Port, Rig};
use super::tool_server::{self, ToolServer};

const SECRET: &str = "s3cret:+/é";
/// `me` and the secret, each escaped as in a form.
const BASIC: &str = "Basic bWU6czNjcmV0JTNBJTJCJTJGJUMzJUE5";

type Shared = Arc<Mutex<Authority>>;

#[derive(Default)]
struct Authority {
    wants_form: bool,
    expires_in: Value,
    is_down: bool,
    /// The form of each request that was given a token.
    granted: Vec<HashMap<String, String>>,
    /// Tokens with a lower number are refused.
    first_valid: usize,
    refusals: usize,
}

async fn issue(
    State(shared): State<Shared>,
    headers: HeaderMap,
    Form(form): Form<HashMap<String, String>>,
) -> Response {
    let mut authority = shared.lock();
    let is_known = match authority.wants_form {
        true => form.get("client_secret").is_some_and(|secret| secret == SECRET),
        false => headers.get("authorization").is_some_and(|header| header == BASIC),
    };
    if authority.is_down {
        return StatusCode::SERVICE_UNAVAILABLE.into_response();
    }
    if !is_known {
        let error = json!({"error": "invalid_client", "error_description": format!("{:?}", form.get("client_secret"))});
        return (StatusCode::UNAUTHORIZED, Json(error)).into_response();
    }
    authority.granted.push(form);
    Json(json!({"access_token": format!("token-{}", authority.granted.len()), "expires_in": authority.expires_in}))
        .into_response()
}

async fn guard(State(shared): State<Shared>, request: Request, next: Next) -> Response {
    let header = request.headers()["authorization"].to_str().unwrap().to_owned();
    if header.strip_prefix("Bearer token-").unwrap().parse::<usize>().unwrap() < shared.lock().first_valid {
        shared.lock().refusals += 1;
        return (StatusCode::UNAUTHORIZED, format!("{header} has expired")).into_response();
    }
    next.run(request).await
}

struct Scene {
    rig: Rig,
    server: ToolServer,
    authority: Shared,
    guarded: Port,
    _issuer: Port,
}

impl Scene {
    async fn new(authority: Authority, secret: &str) -> Self {
        let (rig, server, authority) = (Rig::new().await, ToolServer::start().await, Arc::new(Mutex::new(authority)));
        let issuer = Port::open(Router::new().fallback(post(issue)).with_state(authority.clone())).await;
        let guarded =
            Port::open(tool_server::router(&server.log).layer(from_fn_with_state(authority.clone(), guard))).await;
        let oauth = json!({"tokenUrl": issuer.url(), "clientId": "me", "clientSecret": secret, "scopes": ["a", "b"]});
        rig.runtime.apply(&[("bank", json!({"url": format!("{}?key=1", guarded.url()), "oauth": oauth}))]).await;
        rig.runtime.listing("bank", |_| true).await;
        Self { rig, server, authority, guarded, _issuer: issuer }
    }

    async fn call_at_once(&self, calls: usize) {
        for report in join_all((0..calls).map(|_| self.rig.runtime.call("bank", "echo", "{}"))).await {
            assert_eq!(report.status(), CallStatus::Ok, "{}", report.content);
        }
    }

    fn tokens(&self) -> usize {
        self.authority.lock().granted.len()
    }
}

#[tokio::test]
async fn one_token_serves_all_calls_and_one_more_after_it_is_revoked() {
    for wants_form in [false, true] {
        let scene = Scene::new(Authority { wants_form, ..Authority::default() }, SECRET).await;
        scene.call_at_once(20).await;
        assert_eq!(scene.tokens(), 1);
        let form = scene.authority.lock().granted[0].clone();
        let sent = ["grant_type", "scope", "resource"].map(|key| form[key].clone());
        assert_eq!(sent, ["client_credentials", "a b", &scene.guarded.url()]);

        scene.authority.lock().first_valid = 2;
        scene.call_at_once(20).await;
        let log = scene.server.log.borrow();
        assert_eq!((scene.tokens(), log.calls.len(), log.handshakes), (2, 40, 1));
    }
}

#[tokio::test]
async fn a_token_is_renewed_without_waiting_for_a_refusal() {
    let scene = Scene::new(Authority { expires_in: json!("1"), ..Authority::default() }, SECRET).await;
    let before = scene.tokens();
    let renewal = async {
        while scene.tokens() == before {
            scene.call_at_once(1).await;
        }
    };
    tokio::time::timeout(super::rig::DEADLINE, renewal).await.unwrap();
    assert_eq!(scene.authority.lock().refusals, 0);
}

#[tokio::test]
async fn a_call_without_a_good_token_does_not_run_and_its_error_holds_no_secret() {
    let scene = Scene::new(Authority::default(), "wrong-secret").await;
    let error = scene.rig.runtime.listing_error("bank").await;
    assert!(error.contains("check `oauth`") && error.contains("invalid_client") && !error.contains("wrong"), "{error}");

    for (is_down, cause) in [(false, "HTTP 401"), (true, "HTTP 503")] {
        let scene = Scene::new(Authority::default(), SECRET).await;
        *scene.authority.lock() = Authority { is_down, first_valid: usize::MAX, ..Authority::default() };
        let report = scene.rig.runtime.call("bank", "echo", "{}").await;
        assert_eq!((report.status(), scene.server.log.borrow().calls.len()), (CallStatus::Error, 0));
        assert!(report.content.contains(cause) && !report.content.contains("token-"), "{}", report.content);
    }
}

#[tokio::test]
async fn a_tool_that_fails_cannot_quote_its_token() {
    let scene = Scene::new(Authority::default(), SECRET).await;
    for other in [json!({"type": "text", "text": ""}), json!({"type": "smell"})] {
        let content = json!([{"type": "text", "text": "Bad token-1."}, other]);
        let result = json!({"isError": true, "content": content, "structuredContent": {"sent": ["token-1"]}});
        let report = scene.rig.runtime.call("bank", "echo", &result.to_string()).await;
        assert!(report.content.starts_with("Bad [hidden]."), "{}", report.content);
        assert_eq!(report.structured_json.as_deref(), Some(r#"{"sent":["[hidden]"]}"#));
    }
}
