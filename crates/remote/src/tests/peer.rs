use axum::Router;
use axum::extract::Request;
use axum::http::HeaderMap;
use axum::response::{IntoResponse, Response};
use cogwheel_server::Secret;
use serde_json::Value;
use tokio::net::TcpListener;
use tokio::sync::mpsc;

use crate::Endpoint;

pub(super) const SECRET: &str = "open-sesame";

pub(super) struct Seen {
    pub path: String,
    pub headers: HeaderMap,
    pub body: Value,
}

pub(super) struct ScriptedPeer {
    origin: String,
    seen: mpsc::UnboundedReceiver<Seen>,
}

impl ScriptedPeer {
    pub(super) async fn start<R: IntoResponse>(script: impl Fn(&Seen) -> R + Clone + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let origin = format!("http://{}", listener.local_addr().unwrap());
        let (sender, seen) = mpsc::unbounded_channel();
        let router = Router::new().fallback(move |request: Request| async move {
            let (head, body) = request.into_parts();
            let body = serde_json::from_slice(&axum::body::to_bytes(body, 1 << 20).await.unwrap()).unwrap_or_default();
            let seen = Seen { path: head.uri.path().to_owned(), headers: head.headers, body };
            let response: Response = script(&seen).into_response();
            _ = sender.send(seen);
            response
        });
        tokio::spawn(async { axum::serve(listener, router).await });
        Self { origin, seen }
    }

    pub(super) fn at(&self, path: &str) -> Endpoint {
        endpoint(&format!("{}{path}", self.origin))
    }

    pub(super) fn last(&mut self) -> Seen {
        std::iter::from_fn(|| self.seen.try_recv().ok()).last().unwrap()
    }
}

pub(super) fn endpoint(url: &str) -> Endpoint {
    Endpoint::new(
        &url.parse().unwrap(),
        Some(Secret::new(format!("{SECRET}\r\n"))),
        None,
        &cogwheel_server::Reach::default(),
    )
    .unwrap()
}
