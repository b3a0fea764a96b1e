//! Serves the tools on standard input and output, or over HTTP.

use std::{net::SocketAddr, sync::Arc};

use axum::{
    Router,
    extract::{Request, State},
    middleware::{Next, from_fn, from_fn_with_state},
    response::Response,
};
use cogwheel_server::{Access, Drain, Problem, Secret, ServerTls, Tokens, health};
use rmcp::{
    ServerHandler, ServiceExt,
    service::ServerInitializeError,
    transport::streamable_http_server::{
        StreamableHttpServerConfig, StreamableHttpService, session::never::NeverSessionManager,
    },
};
use tokio::net::TcpListener;

use crate::Error;

pub(crate) async fn serve_stdio(tools: impl ServerHandler) -> Result<(), Error> {
    match tools.serve(rmcp::transport::stdio()).await {
        Ok(service) => service.waiting().await.map(drop).map_err(|error| Error(format!("the server failed: {error}"))),
        Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
        Err(error) => Err(Error(format!("standard input must come from an MCP client: {error}"))),
    }
}

/// Who may call a server on `address`.
pub fn access(address: SocketAddr, token: Option<&Secret>) -> Result<Access, Error> {
    const REMEDY: &str = "Set COGWHEEL_TOKEN to a secret, such as the output of `openssl rand -hex 32`";
    match token {
        Some(_) => {
            Tokens::parse(token).map(Access::tokens).map_err(|_| Error(format!("--token is not valid. {REMEDY}")))
        }
        None if address.ip().to_canonical().is_loopback() => Ok(Access::local()),
        None => Err(Error(format!("{address} is not a loopback address, so it needs a token. {REMEDY}"))),
    }
}

/// Serves `/mcp` and the health routes until `drain` is over.
pub async fn serve_http(
    tools: impl ServerHandler + Clone,
    listener: TcpListener,
    tls: Option<ServerTls>,
    access: Access,
    drain: Drain,
) {
    // Without sessions any replica can answer, and a restart goes unnoticed. `access` checks Host and Origin.
    let config = StreamableHttpServerConfig::default()
        .with_legacy_session_mode(false)
        .with_json_response(true)
        .disable_allowed_hosts();
    let mcp = StreamableHttpService::new(move || Ok(tools.clone()), Arc::new(NeverSessionManager::default()), config);
    let readiness = {
        let drain = drain.clone();
        move || drain.readiness()
    };
    let router = Router::new()
        .route_service("/mcp", mcp)
        .route_layer(from_fn_with_state(access.clone(), admit))
        .layer(from_fn(health::measure))
        .merge(health::routes(readiness));

    cogwheel_server::serve_with_tls(listener, tls, access.guard(router), &drain, drain.draining()).await;
}

async fn admit(State(access): State<Access>, request: Request, next: Next) -> Result<Response, Problem> {
    access.check_origin(request.uri(), request.headers())?;
    access.authenticate(request.uri(), request.headers()).await?;
    Ok(next.run(request).await)
}
