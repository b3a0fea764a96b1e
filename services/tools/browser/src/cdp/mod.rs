//! A client of the Chrome DevTools Protocol: commands with replies, and events.

mod transport;

use std::{
    collections::HashMap,
    pin::pin,
    sync::{
        Arc, LazyLock, Weak,
        atomic::{AtomicU64, Ordering},
    },
};

use futures::{Sink, SinkExt, Stream, StreamExt};
use parking_lot::Mutex;
use regex::Regex;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::CancellationToken;

const MAX_QUEUED_COMMANDS: usize = 4096;

#[derive(Debug)]
pub(crate) enum Error {
    Closed,
    Refused(String),
}

pub(crate) struct Event {
    pub method: String,
    /// The tab's session, or none for an event of the whole browser.
    pub session: Option<String>,
    pub params: Value,
}

/// It is called in the order of arrival, so whoever gets a reply can count on the events before it having been seen.
pub(crate) trait Listener: Send + Sync {
    fn on_event(&self, event: &Event);
}

pub(crate) struct Connection {
    outgoing: mpsc::Sender<String>,
    next_id: AtomicU64,
    pending: Mutex<HashMap<u64, oneshot::Sender<Result<Value, Error>>>>,
    listeners: Mutex<Vec<Weak<dyn Listener>>>,
    closed: CancellationToken,
}

#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase")]
struct Message {
    id: Option<u64>,
    result: Value,
    error: Value,
    method: String,
    session_id: Option<String>,
    params: Value,
}

impl Connection {
    fn open(
        sink: impl Sink<String> + Send + 'static,
        stream: impl Stream<Item = String> + Send + 'static,
    ) -> Arc<Self> {
        let (outgoing, mut queued) = mpsc::channel(MAX_QUEUED_COMMANDS);
        let connection = Arc::new(Self {
            outgoing,
            next_id: AtomicU64::new(1),
            pending: Mutex::default(),
            listeners: Mutex::default(),
            closed: CancellationToken::new(),
        });
        let this = connection.clone();
        tokio::spawn(async move {
            let write = async {
                let mut sink = pin!(sink);
                while let Some(command) = queued.recv().await
                    && sink.send(command).await.is_ok()
                {}
            };
            let read = stream.for_each(|text| {
                this.receive(&text);
                std::future::ready(())
            });
            tokio::select! {
                () = write => {}
                () = read => {}
                () = this.closed() => {}
            }
            this.close();
        });
        connection
    }

    pub(crate) async fn call(&self, session: Option<&str>, method: &str, params: Value) -> Result<Value, Error> {
        let id = self.next_id.fetch_add(1, Ordering::Relaxed);
        let (sender, reply) = oneshot::channel();
        {
            let mut pending = self.pending.lock();
            // A tab that has hung or closed never answers, and its callers have given up.
            pending.retain(|_, caller| !caller.is_closed());
            pending.insert(id, sender);
        }
        self.enqueue(id, session, method, params);
        self.closed.run_until_cancelled(reply).await.and_then(Result::ok).unwrap_or(Err(Error::Closed))
    }

    /// A command whose reply does not matter. Commands to one session are carried out in order.
    pub(crate) fn send(&self, session: Option<&str>, method: &str, params: Value) {
        self.enqueue(self.next_id.fetch_add(1, Ordering::Relaxed), session, method, params);
    }

    pub(crate) fn listen(&self, listener: Weak<dyn Listener>) {
        let mut listeners = self.listeners.lock();
        listeners.retain(|listener| listener.strong_count() > 0);
        listeners.push(listener);
    }

    pub(crate) fn close(&self) {
        self.closed.cancel();
    }

    pub(crate) async fn closed(&self) {
        self.closed.cancelled().await;
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.closed.is_cancelled()
    }

    fn enqueue(&self, id: u64, session: Option<&str>, method: &str, params: Value) {
        let mut command = json!({"id": id, "method": method});
        command["params"] = params;
        if let Some(session) = session {
            command["sessionId"] = session.into();
        }
        // A browser that has left this many commands unread is beyond help.
        if self.outgoing.try_send(command.to_string()).is_err() {
            self.close();
        }
    }

    fn receive(&self, text: &str) {
        let message: Message = match parse(text) {
            Ok(message) => message,
            Err(error) => return tracing::warn!("the browser sent a message that cannot be read: {error}"),
        };
        let Some(id) = message.id else {
            let event = Event { method: message.method, session: message.session_id, params: message.params };
            let listeners: Vec<_> = self.listeners.lock().iter().filter_map(Weak::upgrade).collect();
            return listeners.iter().for_each(|listener| listener.on_event(&event));
        };
        if let Some(caller) = self.pending.lock().remove(&id) {
            let refusal = message.error["message"].as_str().map(|why| Error::Refused(why.to_owned()));
            _ = caller.send(refusal.map_or(Ok(message.result), Err));
        }
    }
}

/// JSON from a page, whose strings may hold half of a surrogate pair. That is not Unicode, so it is replaced.
pub(crate) fn parse<T: serde::de::DeserializeOwned>(json: &str) -> serde_json::Result<T> {
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(\\\\|\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2})|\\ud[89a-f][0-9a-f]{2}").expect("it is valid")
    });
    serde_json::from_str(json).or_else(|_| {
        let keep_whole = |found: &regex::Captures<'_>| found.get(1).map_or("\u{fffd}", |kept| kept.as_str()).to_owned();
        serde_json::from_str(&ESCAPE.replace_all(json, keep_whole))
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn half_a_surrogate_pair_is_replaced() {
        assert_eq!(super::parse::<String>(r#""\ud83d \ud83d\ude00 \\ud83d""#).unwrap(), "\u{fffd} 😀 \\ud83d");
    }
}
