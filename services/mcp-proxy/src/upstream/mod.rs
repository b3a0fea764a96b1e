//! The client side: one task per tool server keeps it connected and listed, so no server waits for another.

use std::sync::Arc;
use std::time::Duration;

use cogwheel_api::Shape;
use cogwheel_server::Hold;
use rmcp::model::{ClientRequest, GetExtensions, ServerPeerInfo, ServerResult, Tool};
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, sleep, timeout, timeout_at};
use tokio_util::task::{AbortOnDropHandle, TaskTracker};
use tracing::Instrument;

use self::allotment::Allotment;
pub(crate) use self::allotment::Listed;
pub(crate) use self::bearer::Challenge;
use self::connection::{Connection, Connector};
pub(crate) use self::failure::Failure;
pub(crate) use self::guests::Guest;
use self::guests::Guests;
use self::notices::Bulletin;
pub(crate) use self::notices::{Notice, Watch};
pub(crate) use self::outage::Wait;
pub(crate) use self::relay::{Aside, Question, Relay};
pub(crate) use self::session::Session;
pub use self::target::Programs;
pub(crate) use self::target::Target;

mod allotment;
mod bearer;
mod child;
mod client;
mod connection;
mod failure;
mod guests;
mod http;
mod inflow;
mod listing;
mod notices;
mod oauth;
mod outage;
mod redact;
mod relay;
mod repair;
mod reply;
mod request;
mod session;
mod sieve;
mod sse;
mod target;

/// The largest message that a tool server may send.
const MAX_REPLY_BYTES: usize = 32 << 20;
const MAX_ERROR_BYTES: usize = 2 << 10;
const MAX_INSTRUCTIONS_BYTES: usize = 16 << 10;

/// How long anyone waits for a server's connection or first listing. After that it is reported as slow.
pub(crate) const PATIENCE: Duration = Duration::from_secs(10);
const LISTING_TIMEOUT: Duration = Duration::from_secs(20);
const RELIST_EVERY: Duration = Duration::from_secs(30);
const MIN_RELIST_PAUSE: Duration = Duration::from_millis(250);
const MIN_RETRY_PAUSE: Duration = Duration::from_millis(20);
const MAX_RETRY_PAUSE: Duration = Duration::from_secs(30);
/// How many MCP clients may have a connection of their own to one server. Each of a program's is a process.
const MAX_REMOTE_GUESTS: usize = 256;
const MAX_PROGRAM_GUESTS: usize = 16;
/// How many accounts may have a session with one server.
const MAX_SESSIONS: usize = 1024;

fn too_large() -> String {
    format!("the reply is over {} MiB", MAX_REPLY_BYTES >> 20)
}

/// What a server has to offer.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Offer {
    /// The last good list, ordered by name.
    pub(crate) tools: Arc<[Tool]>,
    /// The tool that is called when threads are erased. It is not among `tools`, so nobody is offered it.
    pub(crate) forget_tool: Option<String>,
    /// How to use them, from the same handshake.
    pub(crate) instructions: String,
    /// Why the server cannot be used now.
    pub(crate) error: Option<String>,
    /// The error only says that it is slow to start.
    pub(crate) is_starting: bool,
    /// Present if it lists its tools only to a user who has signed in.
    pub(crate) challenge: Option<Challenge>,
}

impl Offer {
    fn of(tools: Vec<Tool>, info: Option<&ServerPeerInfo>) -> Self {
        let (marked, tools): (Vec<_>, Vec<_>) = tools.into_iter().partition(crate::meta::forgets);
        let forget_tool = marked.first().map(|tool| tool.name.to_string());
        let mut instructions = info.and_then(|info| info.instructions.clone()).unwrap_or_default();
        instructions.truncate(instructions.floor_char_boundary(MAX_INSTRUCTIONS_BYTES));
        Self { tools: tools.into(), forget_tool, instructions, ..Self::default() }
    }

    pub(crate) fn tool(&self, name: &str) -> Option<&Tool> {
        self.tools.get(self.tools.binary_search_by(|listed| listed.name.as_ref().cmp(name)).ok()?)
    }
}

/// What all upstreams share.
#[derive(Clone, Default)]
pub(crate) struct Surroundings {
    /// Marked whenever an offer changes.
    pub(crate) changes: watch::Sender<()>,
    /// The tasks that close connections in order.
    pub(crate) tasks: TaskTracker,
    /// It stays empty, and only says whose budget replies count against.
    pub(crate) hold: Hold,
    pub(crate) listed: Listed,
}

/// A tool server. Dropping it closes the connection.
pub(crate) struct Upstream {
    shared: Arc<Shared>,
    _keeper: AbortOnDropHandle<()>,
}

struct Shared {
    target: Target,
    connector: Connector,
    state: watch::Sender<State>,
    changes: watch::Sender<()>,
    /// Told when a request is waiting for a connection, which cuts a back-off short.
    wanted: Notify,
    requests: TaskTracker,
    guests: Guests<Upstream>,
    /// By account.
    sessions: Guests<Session>,
    allotment: Allotment,
    span: tracing::Span,
}

#[derive(Default)]
struct State {
    connection: Option<Arc<Connection>>,
    /// Absent until the first try has ended, or has taken too long.
    offer: Option<Arc<Offer>>,
    /// What the server said of itself in the last handshake.
    info: Option<Arc<ServerPeerInfo>>,
    failed_tries: u64,
    /// Present if the last try found nobody listening.
    unreachable_since: Option<Instant>,
}

impl State {
    fn usable_connection(&self) -> Option<Arc<Connection>> {
        self.connection.clone().filter(|connection| connection.is_usable())
    }
}

impl Upstream {
    pub(crate) fn start(target: Target, surroundings: &Surroundings, span: tracing::Span) -> Self {
        Self::start_for(None, target, surroundings, span)
    }

    fn start_for(guest: Option<Guest>, target: Target, surroundings: &Surroundings, span: tracing::Span) -> Self {
        let connector = Connector::new(&target, guest, surroundings.tasks.clone(), surroundings.hold.clone());
        let shared = Arc::new(Shared {
            target,
            connector,
            state: watch::Sender::default(),
            changes: surroundings.changes.clone(),
            wanted: Notify::new(),
            requests: TaskTracker::new(),
            guests: Guests::default(),
            sessions: Guests::default(),
            allotment: Allotment::of(&surroundings.listed),
            span: span.clone(),
        });
        let kept = shared.clone();
        let keeper =
            async move { _ = tokio::join!(kept.clone().keep_connected(), kept.guests.sweep(), kept.sessions.sweep()) };
        Self { shared, _keeper: AbortOnDropHandle::new(tokio::spawn(keeper.instrument(span))) }
    }

    /// The same server, on a connection that belongs to the client with this `key`. `None` if there are too many.
    pub(crate) fn for_guest(&self, key: &str, guest: Guest) -> Option<Arc<Self>> {
        let Shared { target, connector, guests, span, .. } = &*self.shared;
        let limit = if matches!(target, Target::Program(_)) { MAX_PROGRAM_GUESTS } else { MAX_REMOTE_GUESTS };
        guests.admit(key, limit, || {
            // What a guest is offered is no news for the runtimes.
            let (tasks, hold) = (connector.tasks.clone(), connector.hold.clone());
            let surroundings = Surroundings { tasks, hold, ..Surroundings::default() };
            Self::start_for(Some(guest), target.clone(), &surroundings, tracing::warn_span!(parent: span, "guest"))
        })
    }

    /// The session that belongs to this account alone.
    pub(crate) async fn session(&self, account_id: &str) -> Result<Arc<Session>, Failure> {
        let new = Session::new(&self.shared.target, &self.shared.connector).await?;
        let crowded = || Failure::NotRun("too many users are calling this server; try again shortly".into());
        self.shared.sessions.admit(account_id, MAX_SESSIONS, || new).ok_or_else(crowded)
    }

    pub(crate) fn dismiss(&self, key: &str) {
        self.shared.guests.dismiss(key);
    }

    pub(crate) fn is_guest(&self) -> bool {
        self.shared.connector.guest.is_some()
    }

    pub(crate) fn info(&self) -> Option<Arc<ServerPeerInfo>> {
        self.shared.state.borrow().info.clone()
    }

    pub(crate) fn bulletin(&self) -> &Arc<Bulletin> {
        &self.shared.connector.bulletin
    }

    /// The server's error, if it has refused to report on the resource.
    pub(crate) fn refusal_of(&self, watch: &Watch) -> Option<Failure> {
        Some(watch.refusal()?.map_text(|text| self.shared.connector.redactor.redact(text)))
    }

    pub(crate) fn target(&self) -> &Target {
        &self.shared.target
    }

    pub(crate) fn offer(&self) -> Option<Arc<Offer>> {
        self.shared.state.borrow().offer.clone()
    }

    /// The offer, which exists at most [`PATIENCE`] after the start.
    pub(crate) async fn first_offer(&self) -> Arc<Offer> {
        let _ = self.shared.state.subscribe().wait_for(|state| state.offer.is_some()).await;
        self.offer().unwrap_or_default()
    }

    /// As [`Self::first_offer`], for a call. A proxy that started while the server was away or slow has no list to
    /// judge it by.
    pub(crate) async fn offer_after(&self, wait: Wait) -> Arc<Offer> {
        if let Some(offer) = self.offer().filter(|offer| !offer.tools.is_empty()) {
            return offer;
        }
        let has_started =
            |state: &State| state.offer.as_ref().is_some_and(|it| !it.is_starting || !it.tools.is_empty());
        let mut states = self.shared.state.subscribe();
        let _ = timeout_at(wait.end(), states.wait_for(has_started)).await;
        if self.first_offer().await.tools.is_empty() && self.shared.state.borrow().unreachable_since.is_some() {
            _ = wait.ride_out(|| self.shared.connection()).await;
        }
        self.first_offer().await
    }

    /// Has the server act on the request at most once. Dropping the future cancels it. Each try has `make` give the
    /// request anew, so that no copy is kept for a second try, which is rare.
    pub(crate) async fn request(&self, make: impl Fn() -> ClientRequest, wait: Wait) -> Result<ServerResult, Failure> {
        let _in_flight = self.shared.requests.token();
        let send = || wait.ride_out(|| self.shared.try_request(&make));
        let reply = match send().await {
            Err(Failure::Stale(_)) => send().await,
            reply => reply,
        };
        let redactor = &self.shared.connector.redactor;
        reply
            .map(|result| redactor.redact_tool_error(result))
            .map_err(|failure| failure.map_text(|text| redactor.redact(text)))
    }
}

impl Shared {
    async fn try_request(&self, make: &impl Fn() -> ClientRequest) -> Result<ServerResult, Failure> {
        let connection = self.connection().await?;
        let mut request = make();
        request.extensions_mut().insert(Hold::current());
        connection.request(request).await.inspect_err(|failure| match failure {
            Failure::Stale(_) => connection.retire(),
            // A listing shows whether the whole server is down.
            Failure::NotRun(_) | Failure::Unreachable { .. } | Failure::Faulted(_) | Failure::Unknown(_) => {
                self.connector.bulletin.relist.notify_one()
            }
            Failure::Refused(_) | Failure::Challenged(_) | Failure::Answered(_) => {}
        })
    }

    /// However many requests wait here, they share the keeper's one handshake.
    async fn connection(&self) -> Result<Arc<Connection>, Failure> {
        let failed_before = {
            let state = self.state.borrow();
            match state.usable_connection() {
                Some(connection) => return Ok(connection),
                None => state.failed_tries,
            }
        };
        self.wanted.notify_one();
        let mut states = self.state.subscribe();
        let settled = |state: &State| state.usable_connection().is_some() || state.failed_tries > failed_before;
        let _ = timeout(PATIENCE, states.wait_for(settled)).await;
        let state = states.borrow();
        state.usable_connection().ok_or_else(|| match state.offer.as_deref() {
            Some(Offer { challenge: Some(challenge), .. }) => Failure::Challenged(challenge.clone()),
            offer => {
                let text = offer.and_then(|offer| offer.error.clone()).unwrap_or_else(slow);
                match state.unreachable_since {
                    Some(since) => Failure::Unreachable { text, since },
                    None => Failure::NotRun(text),
                }
            }
        })
    }

    async fn keep_connected(self: Arc<Self>) {
        let mut troubled_since = Instant::now();
        loop {
            let began = Instant::now();
            let ending = match self.connect().await {
                Ok(connection) => {
                    let ending = self.keep_listed(&connection).await;
                    if began.elapsed() > PATIENCE {
                        troubled_since = Instant::now();
                    }
                    ending
                }
                Err(error) => Err(error),
            };
            // Before the error is announced, so that whoever sees that knows whether to wait.
            self.state.send_modify(|state| {
                state.unreachable_since = match ending {
                    Err(Failure::Unreachable { since, .. }) => Some(since),
                    _ => None,
                };
            });
            match &ending {
                Ok(()) => {}
                Err(Failure::Challenged(it)) => {
                    self.announce(Offer { challenge: Some(it.clone()), ..Offer::default() })
                }
                Err(failure) => self.announce_error(&failure.to_string(), false),
            }
            self.state.send_modify(|state| {
                state.connection = None;
                state.failed_tries += u64::from(ending.is_err());
            });
            // A server that is a little late is found soon, and one that is long gone is seldom bothered.
            sleep(MIN_RETRY_PAUSE).await;
            let pause = match ending {
                Err(Failure::Challenged(_)) => MAX_RETRY_PAUSE,
                _ => (troubled_since.elapsed() / 10).clamp(MIN_RELIST_PAUSE, MAX_RETRY_PAUSE),
            };
            let _ = timeout(pause, self.wanted.notified()).await;
        }
    }

    /// Connects and lists. Requests get the connection only then: rmcp takes some headers from the tools' schemas.
    async fn connect(&self) -> Result<Arc<Connection>, Failure> {
        let limit = self.target.start_timeout();
        let mut first_listing = std::pin::pin!(timeout(limit, async {
            let connection = self.connector.connect(&self.target).await?;
            let tools = listing::list_tools(&connection).await?;
            Ok::<_, Failure>((connection, tools))
        }));
        let listed = match timeout(PATIENCE, &mut first_listing).await {
            Ok(listed) => listed,
            Err(_) => {
                self.announce_error(&slow(), true);
                first_listing.await
            }
        };
        let (connection, tools) = listed.map_err(|_| Failure::NotRun(slow()))??;
        self.state.send_modify(|state| state.info = connection.info());
        // First, so that a call which has waited for the connection is judged by this list.
        self.publish(tools, false)?;
        self.state.send_modify(|state| (state.connection, state.unreachable_since) = (Some(connection.clone()), None));
        Ok(connection)
    }

    /// Ends when the connection has to be replaced, with an error if that is because the server is unwell.
    async fn keep_listed(&self, connection: &Arc<Connection>) -> Result<(), Failure> {
        let relisting = async {
            loop {
                sleep(MIN_RELIST_PAUSE).await;
                let _ = timeout(RELIST_EVERY, self.connector.bulletin.relist.notified()).await;
                let was_announced = self.connector.bulletin.take_tools_notice();
                match timeout(LISTING_TIMEOUT, listing::list_tools(connection)).await {
                    Ok(Ok(tools)) => self.publish(tools, was_announced)?,
                    Ok(Err(Failure::Stale(_))) => return Ok(()),
                    Ok(Err(failure)) => return Err(failure),
                    // A server that does one thing at a time is busy with a call, not broken.
                    Err(_) if !self.requests.is_empty() => {}
                    Err(_) => return Err(Failure::NotRun(slow())),
                }
            }
        };
        tokio::select! {
            biased;
            () = connection.retired() => Ok(()),
            ending = relisting => ending,
        }
    }

    fn publish(&self, tools: Vec<Tool>, was_announced: bool) -> Result<(), Failure> {
        self.allotment.resize(serde_json::to_vec(&tools).map_or(0, |json| Shape::of(&json).weight()))?;
        let info = self.state.borrow().info.clone();
        let offer = Offer::of(tools, info.as_deref());
        let has_changed = self.state.borrow().offer.as_ref().is_some_and(|last| last.tools != offer.tools);
        self.announce(offer);
        if has_changed || was_announced {
            self.connector.bulletin.post(Notice::Tools);
        }
        Ok(())
    }

    fn announce_error(&self, error: &str, is_starting: bool) {
        let mut error = self.connector.redactor.redact(error).replace(char::is_control, " ");
        error.truncate(error.floor_char_boundary(MAX_ERROR_BYTES));
        let last = self.state.borrow().offer.as_deref().cloned().unwrap_or_default();
        self.announce(Offer { error: Some(error), is_starting, ..last });
    }

    fn announce(&self, offer: Offer) {
        if self.state.borrow().offer.as_deref() == Some(&offer) {
            return;
        }
        match &offer.error {
            Some(error) => tracing::warn!("the tool server cannot be used: {error}"),
            None => tracing::info!(tools = offer.tools.len(), "listed the tool server"),
        }
        self.state.send_modify(|state| state.offer = Some(Arc::new(offer)));
        self.changes.send_replace(());
    }
}

fn slow() -> String {
    format!("the server has not answered within {} s", PATIENCE.as_secs())
}
