//! A peer or a webhook receiver that the test plays itself: each post waits until the test answers it.

use axum::http::{HeaderMap, Method, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use axum::{Json, Router};
use serde_json::{Value, json};
use tokio::sync::{Mutex, mpsc, oneshot};

use super::cluster::Cluster;
use super::net::HttpServer;
use super::wait;

pub(crate) struct Receiver {
    server: HttpServer,
    posts: Mutex<mpsc::UnboundedReceiver<Post>>,
}

pub(crate) struct Post {
    pub(crate) path: String,
    pub(crate) text: String,
    pub(crate) body: Value,
    headers: HeaderMap,
    response: oneshot::Sender<Response>,
}

impl Receiver {
    pub(crate) async fn start() -> Self {
        let (sender, posts) = mpsc::unbounded_channel();
        let take = move |method: Method, uri: Uri, headers: HeaderMap, text: String| async move {
            if method != Method::POST {
                return StatusCode::NOT_FOUND.into_response();
            }
            let (response, answered) = oneshot::channel();
            let (path, body) = (uri.to_string(), serde_json::from_str(&text).unwrap());
            _ = sender.send(Post { path, text, body, headers, response });
            answered.await.unwrap_or_else(|_| StatusCode::INTERNAL_SERVER_ERROR.into_response())
        };
        Self { server: HttpServer::start(Router::new().fallback(take)).await, posts: Mutex::new(posts) }
    }

    pub(crate) fn url(&self) -> String {
        format!("http://{}", self.server.address)
    }

    /// The oldest post that the test has not seen yet.
    #[track_caller]
    pub(crate) fn post(&self) -> impl Future<Output = Post> {
        wait::expect("a post", async { self.posts.lock().await.recv().await.unwrap() })
    }

    /// Runs `work`, and meanwhile gives every post to `respond`.
    pub(crate) async fn responding<T>(&self, mut respond: impl FnMut(Post), work: impl Future<Output = T>) -> T {
        let (mut work, mut posts) = (std::pin::pin!(work), self.posts.lock().await);
        loop {
            tokio::select! {
                outcome = &mut work => return outcome,
                post = posts.recv() => respond(post.unwrap()),
            }
        }
    }

    /// Waits until the outbox is empty, and checks that nothing more was posted.
    pub(crate) async fn assert_no_more(&self, cluster: &Cluster) {
        self.responding(|post| panic!("one post too many: {}", post.text), nothing_pending(cluster)).await;
    }
}

impl Post {
    pub(crate) fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }

    pub(crate) fn answer(self, status: u16, body: Value) {
        _ = self.response.send((StatusCode::from_u16(status).unwrap(), Json(body)).into_response());
    }

    /// Acknowledges it, and gives its body.
    pub(crate) fn accept(self) -> Value {
        let body = self.body.clone();
        self.answer(200, json!({"ok": true}));
        body
    }

    /// Waits until the sender has hung up.
    pub(crate) async fn closed(&mut self) {
        wait::expect("the post to be closed", self.response.closed()).await;
    }
}

/// Waits until no post is left to send, and no call waits.
pub(crate) async fn nothing_pending(cluster: &Cluster) {
    let query =
        "select (select count(*) from cogwheel.outbox) + (select count(*) from cogwheel.calls where awaits <> 'proxy')";
    wait::until("the outbox and the waits to empty", async || cluster.database.number(query).await == 0).await;
}
