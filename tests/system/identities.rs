//! Tokens that are limited to agents, and JWTs from an OIDC issuer.

use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair};
use axum::http::HeaderMap;
use axum::routing::get;
use axum::{Json, Router};
use jsonwebtoken::jwk::Jwk;
use jsonwebtoken::{Algorithm, EncodingKey, Header};
use serde_json::{Value, json};

use crate::harness::api::column;
use crate::harness::cluster::{Cluster, Setup, token};
use crate::harness::mcp::McpClient;
use crate::harness::net::HttpServer;
use crate::harness::resources::{bank_spec, resource};
use crate::harness::wait;

/// A second token of `alice`, for the agent `looper` and one that does not exist.
const LIMITED: &str = "secret-of-the-limited-token";

async fn with_limited_token() -> Cluster {
    let tokens = format!("{},default:alice:user=looper+planned:{LIMITED}", token::all());
    Cluster::with(Setup { env: vec![("COGWHEEL_TOKENS", tokens)], ..Setup::default() }).await
}

#[tokio::test]
async fn a_limited_token_reaches_nothing_of_another_agent() {
    let cluster = with_limited_token().await;
    let (full, limited) = (cluster.api_as(token::ALICE), cluster.api_as(LIMITED));
    let other = full.send_with(json!({"thread": "other", "text": "Private."})).await;
    cluster.model.answering("Noted.", full.response(&other)).await;

    assert_eq!(column(&limited.get("/api/agents").await.json()["items"], "name"), ["looper"]);
    let elsewhere = [
        json!({"agent": "default"}),
        json!({"agent": "nobody"}),
        json!({}),
        json!({"thread": "other"}),
        json!({"thread": "other", "agent": "looper"}),
    ];
    for mut message in elsewhere {
        message["text"] = json!("Hello.");
        assert_eq!(limited.post("/api/send/check", message.clone()).await.json()["ready"], false, "{message}");
        assert_eq!(limited.post("/api/send", message).await.problem(403), "agent_forbidden");
    }
    for path in ["/api/graph?agent=default", "/api/graph?thread=other", "/api/state?thread=other"] {
        limited.get(path).await.problem(403);
    }
    limited.post("/api/clear", json!({"thread": "other"})).await.problem(403);
    limited.delete("/api/threads/other").await.problem(403);
    for path in ["result?run_id=RUN", "result?thread=other", "trace?run_id=RUN", "runs/RUN/events"] {
        limited.get(&format!("/api/{}", path.replace("RUN", &other))).await.problem(404);
    }
    limited.post(&format!("/api/runs/{other}/cancel"), json!({})).await.problem(404);
    let missing = limited.post("/api/send", json!({"agent": "planned", "text": "Hello."})).await;
    assert!(missing.problem(404) == "agent_not_found" && !missing.text.contains("default"), "{}", missing.text);

    // The second message names no agent, and gets the thread's.
    for message in [json!({"agent": "looper", "thread": "own", "text": "Hi."}), json!({"thread": "own", "text": "Hi."})]
    {
        let run = limited.send_with(message).await;
        assert_eq!(cluster.model.answering("Hello.", limited.response(&run)).await, "Hello.");
    }
    assert_eq!(column(&limited.get("/api/threads").await.json()["items"], "name"), ["own"]);
    assert_eq!(column(&limited.get("/api/runs").await.json()["items"], "agent"), ["looper", "looper"]);

    let mixed = full.send_with(json!({"thread": "other", "agent": "looper", "text": "Shared."})).await;
    cluster.model.answering("Noted.", full.response(&mixed)).await;
    assert_eq!(limited.history("other").await, ["Shared.", "Noted."]);
}

#[tokio::test]
async fn a_limited_token_is_offered_no_exposed_tool() {
    let cluster = with_limited_token().await;
    let mut spec = bank_spec(&cluster.bank);
    spec["expose"] = json!(true);
    cluster.apply(&resource("ToolServer", "bank", spec)).await.success();
    let proxy = &cluster.proxies[0];
    let full = McpClient::connect(proxy, Some(token::ALICE)).await;
    wait::until("the tools to be exposed", async || full.tool_names().await.contains(&"bank__echo".into())).await;

    let limited = McpClient::connect(proxy, Some(LIMITED)).await;
    assert!(limited.tool_names().await.iter().all(|tool| !tool.starts_with("bank")));
    assert!(limited.error("send", json!({"text": "Hello."})).await.contains("agent_forbidden"));

    let call = |tool| {
        let params = json!({"name": tool, "arguments": {"value": 1}});
        json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params})
    };
    let raw = proxy.api.with_header("accept", "application/json, text/event-stream");
    raw.with_token(LIMITED).post("/mcp/bank", call("echo")).await.problem(404);
    raw.with_token(LIMITED).post("/mcp", call("bank__echo")).await;
    assert_eq!(cluster.bank.count("echo"), 0);
    raw.with_token(token::ALICE).post("/mcp", call("bank__echo")).await;
    assert_eq!(cluster.bank.count("echo"), 1);
}

struct Issuer {
    server: HttpServer,
    key: EncodingKey,
}

impl Issuer {
    async fn start() -> Self {
        let key = EcdsaKeyPair::generate_pkcs8(&ECDSA_P256_SHA256_FIXED_SIGNING, &SystemRandom::new()).unwrap();
        let key = EncodingKey::from_ec_der(key.as_ref());
        let keys = Json(json!({"keys": [Jwk::from_encoding_key(&key, Algorithm::ES256).unwrap()]}));
        let discovery = async |headers: HeaderMap| {
            let url = format!("http://{}", headers["host"].to_str().unwrap());
            Json(json!({"issuer": url, "jwks_uri": format!("{url}/keys")}))
        };
        let routes = Router::new().route("/.well-known/openid-configuration", get(discovery)).route("/keys", get(keys));
        Self { server: HttpServer::start(routes).await, key }
    }

    fn url(&self) -> String {
        format!("http://{}", self.server.address)
    }

    fn token(&self, audience: &str, agents: Value) -> String {
        let expires = jsonwebtoken::get_current_timestamp() + 3600;
        let claims = json!({"iss": self.url(), "aud": audience, "exp": expires, "sub": "alice", "agents": agents});
        jsonwebtoken::encode(&Header::new(Algorithm::ES256), &claims, &self.key).unwrap()
    }
}

#[tokio::test]
async fn a_jwt_is_one_identity_on_both_ports_and_never_that_of_a_static_token() {
    let issuer = Issuer::start().await;
    let env = vec![
        ("COGWHEEL_OIDC_ISSUER", issuer.url()),
        ("COGWHEEL_OIDC_AUDIENCE", "cogwheel".into()),
        ("COGWHEEL_OIDC_AGENTS_CLAIM", "agents".into()),
    ];
    let cluster = Cluster::with(Setup { env, ..Setup::default() }).await;
    let jwt = issuer.token("cogwheel", json!("*"));
    let api = cluster.api_as(&jwt);
    let run = api.send("Hello.").await;
    assert_eq!(cluster.model.answering("Hi.", api.response(&run)).await, "Hi.");

    let mcp = McpClient::connect(&cluster.proxies[0], Some(&jwt)).await;
    let result = mcp.call("result", json!({"run_id": run})).await;
    assert_eq!(result["response"], "Hi.");
    let events = cluster.frontend.api.stream(result["events_url"].as_str().unwrap()).await.until_end().await;
    assert_eq!(events.result()["response"], "Hi.");

    assert!(cluster.api_as(token::ALICE).history("default").await.is_empty());
    api.get("/api/resources").await.problem(403);
    let limited = cluster.api_as(&issuer.token("cogwheel", json!(["looper"])));
    assert_eq!(limited.post("/api/send", json!({"text": "Hello."})).await.problem(403), "agent_forbidden");

    let for_mail = issuer.token("mail", json!("*"));
    cluster.api_as(&for_mail).get("/api/agents").await.problem(401);
    cluster.proxies[0].api.with_token(&for_mail).post("/mcp", json!({})).await.problem(401);
    assert!(!cluster.frontend.log().contains(&jwt));
}
