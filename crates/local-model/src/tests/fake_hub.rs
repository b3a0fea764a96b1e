//! A hub on loopback. Like the real one, it serves small files itself and redirects large ones to another origin.

use std::collections::HashMap;
use std::sync::Arc;

use aws_lc_rs::digest::{SHA1_FOR_LEGACY_USE_ONLY, SHA256, digest};
use axum::Router;
use axum::extract::{Path, State};
use axum::http::{HeaderMap, Method, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use parking_lot::Mutex;
use tokio::net::TcpListener;

use super::tiny::Tiny;

pub(super) const COMMIT: &str = "0123456789abcdef0123456789abcdef01234567";

pub(super) struct FakeHub {
    pub(super) endpoint: String,
    store: String,
    pub(super) files: HashMap<String, Vec<u8>>,
    pub(super) faults: Mutex<Faults>,
    pub(super) seen: Mutex<Vec<Seen>>,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Faults {
    pub(super) status: Option<StatusCode>,
    /// The store ends each reply after this many bytes.
    pub(super) cut_after: Option<usize>,
    pub(super) ignore_range: bool,
    pub(super) corrupt: bool,
}

#[derive(Clone, Debug)]
pub(super) struct Seen {
    pub(super) at_store: bool,
    pub(super) method: Method,
    pub(super) offset: usize,
    pub(super) authorization: Option<String>,
}

impl FakeHub {
    pub(super) async fn serve(tiny: &Tiny) -> Arc<Self> {
        let folder = tiny.save();
        let files = std::fs::read_dir(folder.path()).unwrap().map(Result::unwrap);
        let files = files.map(|file| (file.file_name().into_string().unwrap(), std::fs::read(file.path()).unwrap()));
        let listeners =
            [TcpListener::bind("127.0.0.1:0").await.unwrap(), TcpListener::bind("127.0.0.1:0").await.unwrap()];
        let [endpoint, store] =
            listeners.each_ref().map(|listener| format!("http://{}", listener.local_addr().unwrap()));
        let hub = Arc::new(Self {
            endpoint,
            store,
            files: files.collect(),
            faults: Mutex::default(),
            seen: Mutex::default(),
        });
        let routes = Router::new()
            .route("/{owner}/{repo}/resolve/{revision}/{file}", get(resolve))
            .route("/store/{file}", get(stored))
            .with_state(Arc::clone(&hub));
        for listener in listeners {
            tokio::spawn(axum::serve(listener, routes.clone()).into_future());
        }
        hub
    }

    pub(super) fn tag(&self, file: &str) -> String {
        let bytes = &self.files[file];
        let hash = if file.ends_with(".safetensors") {
            digest(&SHA256, bytes)
        } else {
            digest(&SHA1_FOR_LEGACY_USE_ONLY, &[format!("blob {}\0", bytes.len()).as_bytes(), bytes].concat())
        };
        hash.as_ref().iter().map(|byte| format!("{byte:02x}")).collect()
    }

    /// Where each download of a large file began.
    pub(super) fn store_offsets(&self) -> Vec<usize> {
        self.seen
            .lock()
            .iter()
            .filter(|seen| seen.at_store && seen.method == Method::GET)
            .map(|seen| seen.offset)
            .collect()
    }

    fn note(&self, at_store: bool, method: Method, headers: &HeaderMap) -> usize {
        let text = |name| headers.get(name).map(|value| value.to_str().unwrap().to_owned());
        let offset =
            text("range").map_or(0, |range| range.trim_matches(|c: char| !c.is_ascii_digit()).parse().unwrap());
        self.seen.lock().push(Seen { at_store, method, offset, authorization: text("authorization") });
        offset
    }
}

type Hub = State<Arc<FakeHub>>;

async fn resolve(State(hub): Hub, Path([.., file]): Path<[String; 4]>, method: Method, headers: HeaderMap) -> Response {
    hub.note(false, method, &headers);
    if let Some(status) = hub.faults.lock().status {
        return status.into_response();
    }
    let commit = [("x-repo-commit", COMMIT)];
    let Some(bytes) = hub.files.get(&file) else { return (StatusCode::NOT_FOUND, commit).into_response() };
    let tag = format!("\"{}\"", hub.tag(&file));
    if !file.ends_with(".safetensors") {
        return (commit, [("etag", tag)], bytes.clone()).into_response();
    }
    let location = format!("{}/store/{file}", hub.store);
    let link = [("location", location), ("x-linked-etag", tag), ("x-linked-size", bytes.len().to_string())];
    (StatusCode::FOUND, commit, link).into_response()
}

async fn stored(State(hub): Hub, Path(file): Path<String>, method: Method, headers: HeaderMap) -> Response {
    let (asked, faults) = (hub.note(true, method, &headers), *hub.faults.lock());
    let offset = if faults.ignore_range { 0 } else { asked };
    let mut bytes = hub.files[&file][offset..].to_vec();
    bytes[0] ^= u8::from(faults.corrupt);
    bytes.truncate(faults.cut_after.unwrap_or(usize::MAX));
    let status = if offset > 0 { StatusCode::PARTIAL_CONTENT } else { StatusCode::OK };
    (status, [("etag", "f".repeat(64))], bytes).into_response()
}
