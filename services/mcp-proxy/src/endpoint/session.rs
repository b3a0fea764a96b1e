//! Sessions, for clients of the revisions before 2026-07-28.
//!
//! A session is its id, so none can be forgotten. A replica keeps only what a client can lose without an error.

use std::collections::{BTreeSet, HashMap};

use cogwheel_proto::v1::Caller;
use cogwheel_server::Problem;
use http::{HeaderMap, HeaderName};
use parking_lot::Mutex;
use rmcp::ErrorData;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::sync::{oneshot, watch};
use tokio::time::Instant;
use uuid::Uuid;

use super::Door;
use super::visit::{Abilities, LogLevel, owner};

pub(super) const SESSION_HEADER: HeaderName = HeaderName::from_static("mcp-session-id");
const MAX_ID_BYTES: usize = 4096;
/// Sessions whose settings one replica keeps.
const MAX_SETTINGS: usize = 20_000;

#[derive(Clone)]
pub(super) struct Session {
    /// It names the caller too, so that nobody else can reach what is kept under it.
    pub(super) key: String,
    pub(super) abilities: Abilities,
}

impl Session {
    pub(super) fn new(caller: &Caller, id: &str, abilities: Abilities) -> Self {
        Self { key: json!([owner(caller), id]).to_string(), abilities }
    }
}

/// The content of a session id.
#[derive(Serialize, Deserialize)]
struct Ticket {
    id: String,
    namespace: String,
    name: String,
    abilities: Abilities,
}

fn scope() -> Value {
    json!("mcp-session")
}

impl Door {
    pub(super) fn issue_session(&self, caller: &Caller, abilities: Abilities) -> String {
        let (namespace, name) = (caller.namespace.clone(), caller.name.clone());
        self.seal(&scope(), &Ticket { id: Uuid::new_v4().simple().to_string(), namespace, name, abilities })
    }

    pub(super) fn session(&self, caller: &Caller, headers: &HeaderMap) -> Result<Option<Session>, Problem> {
        let Some(id) = headers.get(SESSION_HEADER) else { return Ok(None) };
        let refusal = || Problem::new(404, "session_not_found", "This is not a session of yours. Initialize again.");
        let id = id.to_str().ok().filter(|id| id.len() <= MAX_ID_BYTES).ok_or_else(refusal)?;
        let session = match self.unseal::<Ticket>(&scope(), id) {
            Some(ticket) if (&ticket.namespace, &ticket.name) != (&caller.namespace, &caller.name) => {
                return Err(refusal());
            }
            Some(ticket) => Session::new(caller, &ticket.id, ticket.abilities),
            // The cluster token has changed, as it may when `dev` restarts. Clients do not recover from a refusal,
            // and the id grants nothing.
            None => Session::new(caller, id, Abilities::default()),
        };
        if self.sessions.read(&session, |settings| settings.has_ended) { Err(refusal()) } else { Ok(Some(session)) }
    }
}

#[derive(Default)]
pub(super) struct Settings {
    pub(super) log_level: Option<LogLevel>,
    /// The URIs of the resources that the client has subscribed to.
    pub(super) resources: BTreeSet<String>,
    /// The client has said that it is done.
    pub(super) has_ended: bool,
}

#[derive(Default)]
pub(super) struct Sessions {
    settings: Mutex<HashMap<String, (watch::Sender<Settings>, Instant)>>,
    /// Running requests, which wait for `notifications/cancelled`.
    pub(super) cancels: Mailboxes<()>,
    /// Our requests to clients, which wait for their answers.
    pub(super) answers: Mailboxes<Result<Value, ErrorData>>,
}

impl Sessions {
    pub(super) fn log_level(&self, session: &Session) -> Option<LogLevel> {
        self.read(session, |settings| settings.log_level)
    }

    fn read<T: Default>(&self, session: &Session, read: impl FnOnce(&Settings) -> T) -> T {
        self.settings.lock().get(&session.key).map(|(settings, _)| read(&settings.borrow())).unwrap_or_default()
    }

    /// The settings, to change or to watch. Those that have been left alone longest make room.
    pub(super) fn settings(&self, session: &Session) -> watch::Sender<Settings> {
        let mut all = self.settings.lock();
        if all.len() >= MAX_SETTINGS && !all.contains_key(&session.key) {
            let unwatched = all.iter().filter(|(_, (settings, _))| settings.is_closed());
            if let Some(oldest) = unwatched.min_by_key(|(_, (_, used))| *used).map(|(key, _)| key.clone()) {
                all.remove(&oldest);
            }
        }
        let (settings, used) = all.entry(session.key.clone()).or_insert_with(|| (Default::default(), Instant::now()));
        *used = Instant::now();
        settings.clone()
    }
}

/// Lets one HTTP request wait for something that another request of the same session brings.
pub(super) struct Mailboxes<T>(Mutex<HashMap<Address, oneshot::Sender<T>>>);

/// A session's key and a JSON-RPC id.
type Address = (String, String);

impl<T> Default for Mailboxes<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

pub(super) struct Mailbox<'a, T> {
    all: &'a Mailboxes<T>,
    address: Address,
    letter: oneshot::Receiver<T>,
}

impl<T> Mailboxes<T> {
    pub(super) fn open(&self, session: &Session, id: &Value) -> Mailbox<'_, T> {
        let (address, (sender, letter)) = ((session.key.clone(), id.to_string()), oneshot::channel());
        self.0.lock().insert(address.clone(), sender);
        Mailbox { all: self, address, letter }
    }

    /// Says whether anybody was waiting.
    pub(super) fn deliver(&self, session: &Session, id: &Value, letter: T) -> bool {
        let sender = self.0.lock().remove(&(session.key.clone(), id.to_string()));
        sender.is_some_and(|sender| sender.send(letter).is_ok())
    }
}

impl<T> Mailbox<'_, T> {
    pub(super) async fn receive(&mut self) -> T {
        match (&mut self.letter).await {
            Ok(letter) => letter,
            // The client has used the id again, and the address is now the later request's.
            Err(_) => std::future::pending().await,
        }
    }
}

impl<T> Drop for Mailbox<'_, T> {
    fn drop(&mut self) {
        self.letter.close();
        let mut all = self.all.0.lock();
        if all.get(&self.address).is_some_and(oneshot::Sender::is_closed) {
            all.remove(&self.address);
        }
    }
}
