//! A small shop, and pages that are hard on a browser agent.

use std::{net::SocketAddr, sync::Arc};

use axum::{
    Router,
    extract::{Query, Request, State},
    http::{HeaderMap, header},
    middleware::{Next, from_fn_with_state},
    response::{Html, IntoResponse, Redirect, Response},
    routing::{get, post},
};
use parking_lot::Mutex;
use tokio::{net::TcpListener, sync::watch};
use tokio_util::task::AbortOnDropHandle;

pub(crate) const EMAIL: &str = "ada@example.com";
pub(crate) const PASSWORD: &str = "correct-horse";

pub(crate) struct Site {
    pub(crate) address: SocketAddr,
    shared: Arc<Shared>,
    _server: AbortOnDropHandle<()>,
}

#[derive(Default)]
struct Shared {
    paths: watch::Sender<Vec<String>>,
    orders: Mutex<Vec<String>>,
    is_held: watch::Sender<bool>,
}

type Shop = State<Arc<Shared>>;
type Parameters = Query<std::collections::HashMap<String, String>>;

impl Site {
    pub(crate) async fn start() -> Self {
        Self::with(Router::new()).await
    }

    pub(crate) async fn with(more: Router) -> Self {
        let shared = Arc::new(Shared::default());
        let receipt = [(header::CONTENT_DISPOSITION, "attachment; filename=receipt.csv")];
        let router = Router::new()
            .route("/sign-in", get(Html(include_str!("pages/sign-in.html"))))
            .route("/hazards", get(Html(include_str!("pages/hazards.html"))))
            .route("/parts", get(Html(include_str!("pages/parts.html"))))
            .route("/challenge", get(Html(include_str!("pages/challenge.html"))))
            .route("/session", post(sign_in))
            .route("/checkout", get(checkout))
            .route("/orders", post(place_order))
            .route("/receipt", get((receipt, "item,price\nmug,12.50\n")))
            .route("/slow", get(async |State(shared): Shop| shared.released().await))
            .route("/echo", get(async |Query(query): Parameters| Html(query["html"].clone())))
            .route("/redirect", get(async |Query(query): Parameters| Redirect::to(&query["to"])))
            .with_state(shared.clone())
            .merge(more)
            .layer(from_fn_with_state(shared.clone(), record));
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        let server = tokio::spawn(async { axum::serve(listener, router).await.unwrap() });
        Self { address, shared, _server: AbortOnDropHandle::new(server) }
    }

    pub(crate) fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.address)
    }

    /// The URL of a page with this HTML.
    pub(crate) fn page(&self, html: &str) -> String {
        url::Url::parse_with_params(&self.url("/echo"), [("html", html)]).unwrap().into()
    }

    /// While it is held, neither `/slow` nor an order is answered.
    pub(crate) fn hold(&self, is_held: bool) {
        self.shared.is_held.send_replace(is_held);
    }

    pub(crate) fn orders(&self) -> Vec<String> {
        self.shared.orders.lock().clone()
    }

    pub(crate) fn requests(&self) -> Vec<String> {
        self.shared.paths.borrow().clone()
    }

    pub(crate) async fn requested(&self, path: &str) {
        self.shared.paths.subscribe().wait_for(|paths| paths.iter().any(|each| each == path)).await.unwrap();
    }
}

impl Shared {
    async fn released(&self) {
        self.is_held.subscribe().wait_for(|is_held| !is_held).await.unwrap();
    }
}

async fn record(State(shared): Shop, request: Request, next: Next) -> Response {
    shared.paths.send_modify(|paths| paths.push(request.uri().path().to_owned()));
    next.run(request).await
}

async fn sign_in(form: String) -> Response {
    if form.contains(PASSWORD) {
        ([(header::SET_COOKIE, "customer=ada")], Redirect::to("/checkout")).into_response()
    } else {
        Html("<p role=alert>Wrong password").into_response()
    }
}

async fn checkout(headers: HeaderMap) -> Response {
    match headers.get(header::COOKIE) {
        Some(_) => Html(include_str!("pages/checkout.html")).into_response(),
        None => Redirect::to("/sign-in").into_response(),
    }
}

async fn place_order(State(shared): Shop, form: String) -> Html<&'static str> {
    shared.orders.lock().push(form);
    shared.released().await;
    Html("<title>Thank you</title><h1>Order placed</h1><a href=/receipt>Receipt</a>")
}

/// Serves the files in `folder`.
pub(crate) fn files(folder: &'static str) -> Router {
    let file = async move |axum::extract::Path(path): axum::extract::Path<String>| {
        let media_type = match path.rsplit('.').next() {
            Some("html") => "text/html",
            Some("css") => "text/css",
            Some("js") => "text/javascript",
            Some("svg") => "image/svg+xml",
            _ => "application/octet-stream",
        };
        let bytes = std::fs::read(format!("{folder}/{}", path.replace("..", "")));
        bytes.map(|bytes| ([(header::CONTENT_TYPE, media_type)], bytes)).map_err(|_| axum::http::StatusCode::NOT_FOUND)
    };
    Router::new().route("/{*path}", get(file))
}
