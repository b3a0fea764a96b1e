//! Runs the runtime's tool calls: grant, run, report.
//!
//! This module does no I/O, reads only tokio's clock and makes no random choice, so a simulation can replay it.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::Arc;
use std::time::Duration;

use cogwheel_api::Shape;
use cogwheel_api::limits::MAX_JSON_VALUES;
use cogwheel_proto::v1::{CallAttempt, CallStatus, Challenge, Dispatch, Elicitation, File, Offer, Verdict};
use cogwheel_server::{Backoff, Hold, Share};
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, sleep_until, timeout};
use tokio_util::task::AbortOnDropHandle;

use self::inbox::Inbox;
pub use self::parking::Asker;
use self::parking::Line;
use crate::fairness::{Budgets, Places};

mod inbox;
mod parking;
#[cfg(test)]
mod tests;

/// How long a replica gets to answer. It doubles, so that a slow database is not asked in vain for ever.
const FIRST_PATIENCE: Duration = Duration::from_secs(2);
const MAX_PATIENCE: Duration = Duration::from_secs(16);
const FIRST_PAUSE: Duration = Duration::from_millis(10);
const MAX_PAUSE: Duration = Duration::from_millis(250);
/// As they came, as they are parsed, as they are kept for a second try, and as they are sent.
const ARGUMENT_COPIES: usize = 4;
/// As it is kept for a second try, as the report, and as that is sent.
const OUTCOME_COPIES: usize = 3;
/// More than a request's, because arguments may hold another tool's whole result.
const MAX_ARGUMENT_VALUES: usize = 2 * MAX_JSON_VALUES;

/// The runtime's record of calls. Each method is one try: the executor times it out and repeats it.
pub trait Ledger: Send + Sync + 'static {
    /// Names the runtime replica that sent a dispatch.
    type Replica: Send + Sync + 'static;

    /// Asks the replica `via`, or any, whether this proxy may run the call.
    fn grant(
        &self,
        call: &CallAttempt,
        via: Option<&Self::Replica>,
    ) -> impl Future<Output = Result<bool, NoAnswer>> + Send;

    /// Asks the same of a call that was not committed when it was sent.
    fn take(
        &self,
        call: &CallAttempt,
        offer: Offer,
        via: Option<&Self::Replica>,
    ) -> impl Future<Output = Result<Verdict, NoAnswer>> + Send;

    /// Has the replica `via`, or any, commit the outcome. From then on the attempt is never granted again.
    fn report(
        &self,
        call: &CallAttempt,
        outcome: &Outcome,
        via: Option<&Self::Replica>,
    ) -> impl Future<Output = Result<(), NoAnswer>> + Send;
}

/// A request to the runtime that may or may not have taken effect.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct NoAnswer(pub String);

/// The tool servers.
pub trait Tools: Send + Sync + 'static {
    /// The tool's policy at this moment, or `None` if its server is not in the catalogue.
    fn permission(&self, call: &Dispatch) -> Option<Permission>;

    /// Runs the tool at most once. Dropping the future cancels the call.
    fn run(&self, call: &Dispatch, asker: Asker) -> impl Future<Output = Outcome> + Send;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Permission {
    Allow { timeout: Duration },
    Deny,
}

/// How a call ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Outcome {
    pub status: CallStatus,
    /// The result as text for a model, or why there is none.
    pub content: String,
    pub structured_json: Option<String>,
    /// What the result may change in its thread.
    pub state_command_json: Option<String>,
    pub files: Vec<File>,
    /// The tool has questions, and no result yet.
    pub elicitation: Option<Elicitation>,
    /// Whether the server itself gave this outcome.
    pub is_reply: bool,
    /// The tool did not run, and could once its user has signed in.
    pub challenge: Option<Box<Challenge>>,
}

impl Outcome {
    pub fn new(status: CallStatus, content: impl Into<String>) -> Self {
        Self {
            status,
            content: content.into(),
            structured_json: None,
            state_command_json: None,
            files: Vec::new(),
            elicitation: None,
            is_reply: false,
            challenge: None,
        }
    }

    /// The status and the text are for a runtime of an earlier release, which takes them for the result.
    pub(crate) fn asking(elicitation: Elicitation) -> Self {
        let content = "The tool asked its user a question, which could not be passed on.";
        Self { elicitation: Some(elicitation), ..Self::new(CallStatus::Unknown, content) }
    }

    fn bytes(&self) -> usize {
        let files: usize = self.files.iter().map(|file| file.data.len()).sum();
        self.content.len() + self.structured_json.as_ref().map_or(0, String::len) + files
    }

    fn too_many_values() -> Self {
        let content = format!("The tool did not run: its arguments have over {MAX_ARGUMENT_VALUES} JSON values.");
        Self::new(CallStatus::Error, content)
    }

    pub(crate) fn server_deleted() -> Self {
        Self::new(CallStatus::Error, "The tool did not run: its server was deleted.")
    }

    pub(crate) fn unapproved(argument: &str) -> Self {
        Self::new(
            CallStatus::Denied,
            format!("The tool did not run: `{argument}` needs an approval, and this call has none."),
        )
    }

    pub(crate) fn timed_out(limit: Duration) -> Self {
        let seconds = limit.as_secs_f64();
        let content = format!("The tool did not answer within {seconds} s. It may have run, or may still be running.");
        Self::new(CallStatus::Unknown, content)
    }
}

/// Whether the executor takes dispatches, and whether it holds any call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Load {
    pub accepting: bool,
    pub idle: bool,
}

/// Holds each call from its dispatch until its result is committed. Dropping it abandons them, as a crash would.
pub struct Executor<L, T> {
    shared: Arc<Shared<L, T>>,
}

struct Shared<L, T> {
    ledger: L,
    tools: T,
    max_calls: usize,
    places: Places,
    /// For the calls that stay open while they wait for a person.
    parking: Places,
    budgets: Budgets,
    table: Mutex<Table>,
    load: watch::Sender<Load>,
}

#[derive(Default)]
struct Table {
    calls: BTreeMap<(String, u32), Held>,
    /// How many of those each tool server has, by namespace and name.
    by_server: BTreeMap<(String, String), usize>,
    draining: bool,
}

struct Held {
    inbox: Arc<Inbox>,
    _place: Share,
    _task: AbortOnDropHandle<()>,
}

impl<L: Ledger, T: Tools> Executor<L, T> {
    pub fn new(ledger: L, tools: T, max_calls: usize, budgets: Budgets) -> Self {
        let load = watch::Sender::new(Load { accepting: max_calls > 0, idle: true });
        let (places, parking) = (Places::new(max_calls), Places::new(max_calls.div_ceil(4)));
        let table = Mutex::default();
        Self { shared: Arc::new(Shared { ledger, tools, max_calls, places, parking, budgets, table, load }) }
    }

    /// Takes up the call, or drops the hint, which is safe: the runtime repeats it while the call is open.
    pub fn dispatch(&self, mut dispatch: Dispatch, from: L::Replica) {
        let Some(call) = dispatch.call.clone() else { return };
        let key = (call.call_id.clone(), call.attempt);
        if let Some(answers) = dispatch.answers.take_if(|answers| answers.turn > 0) {
            if let Some(parked) = self.shared.table.lock().calls.get(&key) {
                parked.inbox.answer(answers);
            }
            return;
        }
        if self.shared.tools.permission(&dispatch).is_none() {
            return;
        }
        let server = (dispatch.namespace.clone(), dispatch.server.clone());
        let mut table = self.shared.table.lock();
        // A server that hangs must leave room for the others.
        let share = self.shared.max_calls - self.shared.max_calls / 4;
        let has_its_share = table.by_server.get(&server).is_some_and(|&held| held >= share);
        if table.draining || has_its_share || table.calls.contains_key(&key) {
            return;
        }
        let arguments = self.shared.budgets.requests.hold(&dispatch.namespace);
        let answer_bytes = dispatch.answers.as_ref().map_or(0, |answers| answers.responses_json.len());
        if !arguments.try_add((dispatch.args_json.len() + answer_bytes) * ARGUMENT_COPIES) {
            return;
        }
        let Some(place) = self.shared.places.take(&dispatch.namespace) else { return };

        *table.by_server.entry(server.clone()).or_default() += 1;
        let inbox = Arc::new(Inbox::default());
        let task = tokio::spawn({
            let (shared, inbox) = (self.shared.clone(), inbox.clone());
            async move {
                let result = shared.budgets.replies.hold(&dispatch.namespace);
                let line = Line { call: &call, owner: &from, inbox: &inbox };
                result.scope(shared.execute(line, dispatch, arguments)).await;
                result.clear();
                shared.release(call, server);
            }
        });
        table.calls.insert(key, Held { inbox, _place: place, _task: AbortOnDropHandle::new(task) });
        self.shared.publish(&table);
    }

    /// Stops every attempt at the call.
    pub fn cancel(&self, call_id: &str) {
        let attempts = (call_id.to_owned(), 0)..=(call_id.to_owned(), u32::MAX);
        for (_, held) in self.shared.table.lock().calls.range(attempts) {
            held.inbox.cancel();
        }
    }

    pub fn load(&self) -> watch::Receiver<Load> {
        self.shared.load.subscribe()
    }

    /// Takes up no more calls from now on. The future ends once every result is committed.
    pub fn drain(&self) -> impl Future<Output = ()> + Send + use<L, T> {
        let mut table = self.shared.table.lock();
        table.draining = true;
        self.shared.publish(&table);
        let mut load = self.load();
        async move {
            let _ = load.wait_for(|load| load.idle).await;
        }
    }
}

impl<L, T> Drop for Executor<L, T> {
    fn drop(&mut self) {
        let abandoned = std::mem::take(&mut self.shared.table.lock().calls);
        drop(abandoned);
    }
}

impl<L: Ledger, T: Tools> Shared<L, T> {
    /// The current hold is for the result.
    async fn execute(&self, line: Line<'_, L::Replica>, dispatch: Dispatch, arguments: Hold) {
        let (call, from) = (line.call, line.owner);
        let shape = Shape::of(dispatch.args_json.as_bytes());
        let fits = shape.values <= MAX_ARGUMENT_VALUES;
        if fits {
            arguments.add((shape.weight() - shape.bytes) * ARGUMENT_COPIES).await;
        }
        // Not even a cancel ends the asking: a try whose reply was lost may have made the call ours to report.
        let verdict = match dispatch.offer {
            Some(offer) => insist(call, from, |via| self.ledger.take(call, offer, via)).await,
            None => Verdict::Open,
        };
        let is_granted = match verdict {
            Verdict::Open => insist(call, from, |via| self.ledger.grant(call, via)).await,
            verdict => verdict == Verdict::Granted,
        };
        if is_granted {
            let outcome = if fits { self.run(&dispatch, line).await } else { Outcome::too_many_values() };
            drop((dispatch, arguments));
            Hold::current().set(outcome.bytes() * OUTCOME_COPIES);
            insist(call, from, |via| self.ledger.report(call, &outcome, via)).await;
        }
    }

    async fn run(&self, dispatch: &Dispatch, line: Line<'_, L::Replica>) -> Outcome {
        let inbox = line.inbox;
        if inbox.is_cancelled() {
            return Outcome::new(CallStatus::Cancelled, "The call was cancelled before the tool started.");
        }
        // Read again, because the policy may have changed while the grant was on its way.
        let limit = match self.tools.permission(dispatch) {
            Some(Permission::Allow { timeout }) => timeout,
            Some(Permission::Deny) => return Outcome::new(CallStatus::Denied, "The tool's policy denies this call."),
            None => return Outcome::server_deleted(),
        };
        let (asker, questions) = Asker::new();
        tokio::select! {
            // A result that is already here says more than a cancel or a time-out.
            biased;
            outcome = self.tools.run(dispatch, asker) => outcome,
            () = inbox.cancelled() => {
                Outcome::new(CallStatus::Cancelled, "The call was cancelled after the tool started. It may have acted.")
            }
            () = time_out(limit) => Outcome::timed_out(limit),
            never = self.relay(questions, line, &dispatch.namespace) => match never {},
        }
    }

    fn release(&self, call: CallAttempt, server: (String, String)) {
        let mut table = self.table.lock();
        table.calls.remove(&(call.call_id, call.attempt));
        if let Entry::Occupied(mut held) = table.by_server.entry(server) {
            *held.get_mut() -= 1;
            if *held.get() == 0 {
                held.remove();
            }
        }
        self.publish(&table);
    }

    fn accepts(&self, table: &Table) -> bool {
        !table.draining && self.places.are_left()
    }

    fn publish(&self, table: &Table) {
        let now = Load { accepting: self.accepts(table), idle: table.calls.is_empty() };
        self.load.send_if_modified(|load| std::mem::replace(load, now) != now);
    }
}

/// A result that has to wait for room here is not late.
pub(crate) async fn time_out(limit: Duration) {
    let (result, due) = (Hold::current(), Instant::now() + limit);
    while Instant::now() < due + result.waited() {
        sleep_until(due + result.waited()).await;
    }
}

/// Asks until there is an answer: first the thread's owner, which can act on it at once, and then any replica.
async fn insist<'a, R, A, F>(call: &CallAttempt, owner: &'a R, ask: impl Fn(Option<&'a R>) -> F) -> A
where
    F: Future<Output = Result<A, NoAnswer>>,
{
    let (mut patiences, mut pauses) =
        (Backoff::new(FIRST_PATIENCE, MAX_PATIENCE), Backoff::new(FIRST_PAUSE, MAX_PAUSE));
    let (mut via, mut patience) = (Some(owner), patiences.next_pause());
    let mut last_error = String::new();
    loop {
        let error = match timeout(patience, ask(via)).await {
            Ok(Ok(answer)) => return answer,
            Ok(Err(error)) => error,
            Err(_) => {
                patience = patiences.next_pause();
                NoAnswer("no reply in time".to_owned())
            }
        };
        let is_new = is_news(&mut last_error, &error);
        if via.take().is_some() {
            tracing::warn!(call = call.call_id, %error, "the call's runtime did not answer; asking the others");
        } else {
            if is_new {
                tracing::warn!(call = call.call_id, %error, "no runtime has answered yet; asking again");
            }
            sleep(pauses.next_pause()).await;
        }
    }
}

/// A new cause is worth a line in the log. The same one, several times a second, is not.
fn is_news(last: &mut String, error: &NoAnswer) -> bool {
    std::mem::replace(last, error.0.clone()) != error.0
}
