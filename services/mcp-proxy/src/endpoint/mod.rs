//! The server side: `/mcp` and `/mcp/NAME`.
//!
//! No session id is issued and each request stands alone, so any replica can serve any client at any time.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::{Body, Bytes};
use axum::extract::{DefaultBodyLimit, FromRequest, Path, Request, State};
use axum::response::Response;
use axum::routing::any;
use cogwheel_api::Gateway;
use cogwheel_api::limits::MAX_BODY_BYTES;
use cogwheel_proto::v1::Caller;
use cogwheel_server::{Access, Drain, Problem};
use http::header::{RETRY_AFTER, WWW_AUTHENTICATE};
use http::request::Parts;
use rmcp::model::{
    CacheScope, CallToolRequestParams, CallToolResponse, Implementation, ListToolsResult, PaginatedRequestParams,
    ServerCapabilities, ServerConfig,
};
use rmcp::service::RequestContext;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use rmcp::{ErrorData, RoleServer, ServerHandler};
use tokio::time::timeout;
use tower_http::cors::{AllowHeaders, AllowOrigin, CorsLayer};

use self::exposed::{Exposed, SEPARATOR};
use self::keep_alive::keep_alive;
use crate::catalogue::Catalogue;

mod agent_tools;
mod exposed;
mod keep_alive;
mod schema;

const BODY_TIMEOUT: Duration = Duration::from_secs(60);

pub(crate) struct Endpoint {
    pub(crate) access: Access,
    pub(crate) gateway: Gateway,
    pub(crate) catalogue: Arc<Catalogue>,
    pub(crate) drain: Drain,
    /// How long a request waits for the first catalogue.
    pub(crate) hold: Duration,
    pub(crate) max_calls: usize,
}

struct Door {
    access: Access,
    catalogue: Arc<Catalogue>,
    drain: Drain,
    hold: Duration,
    exposed: Arc<Exposed>,
    mcp: StreamableHttpService<Handler, NeverSessionManager>,
}

/// Who is asking, and at which path.
#[derive(Clone)]
struct Visit {
    caller: Caller,
    /// The `NAME` of `/mcp/NAME`.
    server: Option<String>,
}

impl Endpoint {
    pub(crate) fn into_router(self) -> Router {
        let Self { access, gateway, catalogue, drain, hold, max_calls } = self;
        let exposed = Arc::new(Exposed::new(catalogue.clone(), max_calls, drain.clone()));
        let handler = Handler { gateway, exposed: exposed.clone() };
        let config = StreamableHttpServerConfig::default()
            .with_legacy_session_mode(false)
            .with_json_response(true)
            .with_max_request_body_bytes(MAX_BODY_BYTES)
            // `Access` checks the host, by the same rule as on our other routes.
            .disable_allowed_hosts();
        let mcp = StreamableHttpService::new(move || Ok(handler.clone()), Arc::default(), config);
        Router::new()
            .route("/mcp", any(enter))
            .route("/mcp/", any(enter))
            .route("/mcp/{name}", any(enter))
            .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
            .layer(cors(access.clone()))
            .with_state(Arc::new(Door { access, catalogue, drain, hold, exposed, mcp }))
    }
}

/// Lets the pages of `--allow-origin` read our replies.
fn cors(access: Access) -> CorsLayer {
    let is_allowed = move |origin: &_, _: &_| access.allowed_origins().iter().any(|allowed| allowed.matches(origin));
    CorsLayer::new()
        .allow_origin(AllowOrigin::predicate(is_allowed))
        // A client's `Mcp-Param-*` headers cannot be listed in advance.
        .allow_headers(AllowHeaders::mirror_request())
        .expose_headers([RETRY_AFTER, WWW_AUTHENTICATE])
}

async fn enter(
    State(door): State<Arc<Door>>,
    name: Option<Path<String>>,
    request: Request,
) -> Result<Response, Problem> {
    let (mut parts, body) = request.into_parts();
    let visit = door.admit(&parts, name.map(|Path(name)| name)).await?;
    let body = read(Request::from_parts(parts.clone(), body)).await?;
    parts.extensions.insert(visit);
    let request = Request::from_parts(parts, Body::from(body));
    Ok(keep_alive(async move { door.mcp.handle(request).await.map(Body::new) }).await)
}

async fn read(request: Request) -> Result<Bytes, Problem> {
    match timeout(BODY_TIMEOUT, Bytes::from_request(request, &())).await {
        Ok(Ok(body)) => Ok(body),
        Ok(Err(rejection)) if rejection.status() == http::StatusCode::PAYLOAD_TOO_LARGE => {
            Err(Problem::new(413, "too_large", format!("A request may have at most {} MiB.", MAX_BODY_BYTES >> 20)))
        }
        Ok(Err(_)) | Err(_) => Err(Problem::invalid("The request's body did not arrive in full. Send it again.")),
    }
}

impl Door {
    async fn admit(&self, parts: &Parts, server: Option<String>) -> Result<Visit, Problem> {
        // MCP asks for this check even where there are tokens.
        self.access.check_origin(&parts.uri, &parts.headers)?;
        let caller = self.access.authenticate(&parts.uri, &parts.headers)?;
        if !self.catalogue.is_loaded() {
            // Clients keep the first list that they get, so an incomplete one is worse than a wait.
            tokio::select! {
                biased;
                Ok(()) = timeout(self.hold, self.catalogue.loaded()) => {}
                () = async { _ = timeout(self.hold, self.drain.draining()).await } => {
                    let detail = "This proxy has not reached a runtime yet. Try again shortly.";
                    return Err(Problem::new(503, "runtime_unavailable", detail).retry_after(2));
                }
            }
        }
        if let Some(name) = &server
            && self.exposed.server(&caller.namespace, name).await.is_none()
        {
            let detail = "No tool server of that name is exposed. Check the name, and that it has `expose: true`.";
            return Err(Problem::new(404, "tool_server_not_found", detail));
        }
        Ok(Visit { caller, server })
    }
}

#[derive(Clone)]
struct Handler {
    gateway: Gateway,
    exposed: Arc<Exposed>,
}

fn visit(context: &RequestContext<RoleServer>) -> Result<&Visit, ErrorData> {
    let visit = context.extensions.get::<Parts>().and_then(|parts| parts.extensions.get());
    visit.ok_or_else(|| ErrorData::internal_error("The request has no caller.", None))
}

impl ServerHandler for Handler {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("cogwheel", env!("CARGO_PKG_VERSION")))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        context: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let Visit { caller, server } = visit(&context)?;
        let tools = match server {
            None => [agent_tools::tools(), &self.exposed.all_tools(&caller.namespace).await].concat(),
            Some(name) => match self.exposed.server(&caller.namespace, name).await {
                Some(server) => Exposed::tools_of(&server).await?,
                None => return Err(ErrorData::internal_error("The tool server is no longer exposed.", None)),
            },
        };
        Ok(ListToolsResult::with_all_items(tools).with_cache_scope(CacheScope::Private))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let Visit { caller, server } = visit(&context)?;
        let (name, arguments) = (&*request.name, request.arguments.unwrap_or_default());
        let call = async {
            match server.as_deref().map(|server| (server, name)).or_else(|| name.split_once(SEPARATOR)) {
                Some((server, tool)) => self.exposed.call(caller, server, tool, arguments).await,
                None => agent_tools::call(&self.gateway, caller, name, arguments).await.map(Ok),
            }
        };
        // A client that has gone stops an exposed tool. An agent's run goes on, and only the wait for it ends.
        match context.ct.run_until_cancelled(call).await {
            Some(Some(result)) => result.map(CallToolResponse::Complete),
            Some(None) => {
                let name: String = name.chars().take(256).collect();
                Err(ErrorData::invalid_params(
                    format!("Unknown tool {name:?}. `tools/list` names those on offer."),
                    None,
                ))
            }
            None => Err(ErrorData::internal_error("The client has gone.", None)),
        }
    }
}
