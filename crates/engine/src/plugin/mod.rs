//! How features attach to the engine. A plugin reads a [`View`], and changes state only by returning a
//! [`StateCommand`], which is committed with whatever caused it. `docs/plugins.md` has an example.

mod command;
mod registry;

use cogwheel_api::CallId;
use cogwheel_proto::journal::RunEnded;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

pub use cogwheel_api::events;
pub(crate) use command::{Agenda, AgendaUpdate};
pub use command::{Effect, StateCommand};
pub use registry::{BuiltInTool, Registry};

use crate::content::text::paragraphs;
use crate::memories::Changes;
use crate::state::{Budget, Outcome, Round, Run, Thread};
pub use crate::toolbox::Approver;
use crate::toolbox::{Principal, Signature, Toolbox};

/// Whatever it registers must be pure: it may be called again after a crash, or after a clash with another plugin.
pub trait Plugin: Sync {
    fn register(&self, registry: &mut Registry);
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    RunStart,
    /// A step is one planning model call, and the tool calls that it asks for.
    StepStart,
    /// Before each try of each model call.
    BeforeInference,
    /// After each usable reply.
    AfterInference,
    /// Before the gates decide about a call.
    ToolGate,
    BeforeTool,
    AfterTool,
    StepEnd,
    /// However the run ends.
    RunEnd,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    Run,
    Thread,
}

/// What happens when two hooks or actions that read the same state both update a key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Merge {
    /// The second is run again on the first one's result, so that neither write is lost.
    Exclusive,
    /// Both updates are applied, since their order does not matter.
    Commutative,
}

pub trait StateKey: 'static {
    /// It is stored, so it never changes.
    const NAME: &'static str;
    const SCOPE: Scope;
    const MERGE: Merge;
    /// It is stored as JSON, so later releases must still read it.
    type Value: Default + Serialize + DeserializeOwned;
    type Update;

    fn apply(value: &mut Self::Value, update: Self::Update);
}

/// Work for a later phase of the same run. It is stored until then, so it survives a crash.
pub trait Action: Serialize + DeserializeOwned + 'static {
    const NAME: &'static str;
    const PHASE: Phase;

    fn run(self, view: &View<'_>) -> StateCommand;
}

/// What a gate may say about a call. Of several verdicts the greatest wins, so a block beats a suspension,
/// and that beats a supplied result.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    /// Use this as the result, without running the tool.
    Supply(String),
    /// Run the call only once it is approved.
    Suspend(Approver),
    /// Deny the call, for this reason.
    Block(String),
}

/// Where a plugin's text goes in what models are sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// After the agent's prompt.
    System,
    /// Before the history.
    Session,
    /// After the conversation. Text that changes belongs here: in the two above, it costs the provider's cache.
    Conversation,
    /// At the very end.
    Suffix,
    /// The date. The compactor and the reviewer get it too.
    Date,
    /// What is known about the user. Whoever plans or answers gets it.
    User,
    /// What the user sees besides text. Whoever plans gets it.
    Display,
    /// The end of each summary.
    Summary,
}

/// Something that the engine tells plugins, and keeps nothing of itself.
#[derive(Clone, Copy)]
pub enum Notice<'a> {
    /// The `memory` of a director's reply.
    Notes(&'a Map<String, Value>),
    /// A summary is about to replace turns.
    Summary(&'a str),
    /// Rows go with the answer. Each is `{"title": .., "columns": [..], "data": [..]}`.
    Tables(&'a [Value]),
    /// A check has objected to an answer for the last time.
    Overruled { answer: &'a str, objection: &'a str },
    /// A tool's result has a state command, which is untrusted.
    ToolState { server: &'a str, command: &'a Value },
    /// The output guard has let the answer through, and every exhibit as it is.
    GuardPassed,
    /// Retention has removed the thread's oldest turns. The thread has no run.
    Expired,
    /// A call's result arrived after it had been given up. The thread may have no run.
    LateResult { call: CallId, text: &'a str },
}

/// What an ending run tells its client besides the response.
pub struct Report {
    /// A plugin that gives it a `failure` fails the run.
    pub ended: RunEnded,
    /// A JSON array.
    pub controls_json: Option<String>,
    pub(crate) memories: Changes,
}

/// Holds back the part of a streamed answer that a check may still object to.
pub trait Screen: Send {
    /// Appends what may be shown. That must be a prefix of all the pieces so far.
    fn push(&mut self, piece: &str, shown: &mut String);
}

/// What a check says about a model's whole answer.
pub enum Judgement {
    Accept(StateCommand),
    /// The model is told why and asked again, once. If that fails too, code words the answer.
    Object(String),
    /// No model may word this answer.
    LeaveToCode,
}

/// Why a run should end after a round of tool calls.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Stop {
    /// It has its answer.
    Finish { response: String },
    /// It may not plan again. A run that only has results left to report does so.
    Limit { code: &'static str, message: String },
}

/// What a built-in tool gives.
#[derive(Default)]
pub struct ToolOutput {
    /// A string is given to the model as it is, and anything else as JSON.
    pub result: Value,
    pub command: StateCommand,
}

impl From<Value> for ToolOutput {
    fn from(result: Value) -> Self {
        Self { result, command: StateCommand::default() }
    }
}

#[derive(Clone, Copy)]
pub struct View<'a> {
    pub(crate) thread: &'a Thread,
    pub run: &'a Run,
    pub toolbox: &'a Toolbox,
    pub now_ms: i64,
    /// Present in the three tool phases.
    pub call: Option<CallView<'a>>,
    pub(crate) user: &'a str,
    pub(crate) plugins: &'a Registry,
}

#[derive(Clone, Copy)]
pub struct CallView<'a> {
    pub tool: &'a str,
    pub args: &'a Value,
    /// Present after the tool.
    pub outcome: Option<&'a Outcome>,
}

impl View<'_> {
    pub fn get<K: StateKey>(&self) -> K::Value {
        decode::<K>(self.raw(K::NAME, K::SCOPE))
    }

    /// The end user, or else the identity whose thread it is. `None` if an app named no end user.
    pub fn user(&self) -> Option<&str> {
        Some(self.user).filter(|_| !self.run.has_no_user())
    }

    pub(crate) fn principal(&self) -> Principal<'_> {
        (self.user(), self.run.context())
    }

    /// What plugins have to say there. It may be empty.
    pub(crate) fn section(&self, place: Place) -> String {
        paragraphs(self.plugins.sections.iter().filter(|(at, _)| *at == place).map(|(_, write)| write(self)))
    }

    /// That of the model which is asked next.
    pub(crate) fn budget(&self) -> Budget {
        Budget::for_model(self.run.model())
    }

    /// The tools that a model is offered: those of the agent's servers, then the built-in ones.
    pub fn offered_tools(&self) -> impl Iterator<Item = &Signature> {
        let built_in = self.plugins.tools.iter().filter(|tool| match &self.run.agent.built_in_tools {
            Some(chosen) if !tool.is_essential => chosen.names.contains(&tool.signature.spec.name),
            _ => (tool.suits)(self),
        });
        // A client's tool of the same name takes a built-in one's place.
        let constant = self.toolbox.for_models().filter(|tool| tool.is_always_offered());
        let taken: Vec<_> = constant.clone().map(|tool| tool.name()).collect();
        let built_in = built_in.filter(move |tool| !taken.contains(&&*tool.signature.spec.name));
        let shortlist = self.plugins.shortlists.iter().find_map(|shortlist| shortlist(self));
        let all = shortlist.is_none().then(|| self.toolbox.offered()).into_iter().flatten();
        let unlisted = shortlist.is_some().then_some(constant).into_iter().flatten();
        let listed = shortlist.into_iter().flatten().filter_map(|name| self.toolbox.get(&name));
        let listed = listed.filter(|tool| !tool.is_always_offered()).chain(unlisted);
        let listed = listed.filter(|tool| tool.is_for_models()).map(|tool| &tool.signature);
        all.chain(listed).chain(built_in.map(|tool| &tool.signature))
    }

    /// Whether the tool does nothing but make other tools available.
    pub(crate) fn only_prepares(&self, tool: &str) -> bool {
        self.plugins.built_in(tool).is_some_and(|tool| tool.only_prepares)
            || self.toolbox.sign_ins.iter().any(|it| it == tool)
    }

    /// Whether the round did nothing else, and so neither met a request nor made good a failure.
    pub(crate) fn is_preparation(&self, round: &Round) -> bool {
        round.steps.iter().all(|step| step.succeeded() && self.only_prepares(&step.tool))
    }

    /// Whether the model needs short prompts and few choices.
    pub fn is_small_model(&self) -> bool {
        self.run.model().is_some_and(|model| model.small)
    }

    /// A tool that can be called. One that merely does not suit the model can.
    pub(crate) fn signature(&self, name: &str) -> Option<&Signature> {
        let chosen = self.run.agent.built_in_tools.as_ref();
        let allowed = |tool: &&BuiltInTool| {
            tool.is_essential || chosen.is_none_or(|chosen| chosen.names.iter().any(|it| it == name))
        };
        let built_in = || self.plugins.built_in(name).filter(allowed).map(|tool| &tool.signature);
        self.toolbox.get(name).map(|tool| &tool.signature).or_else(built_in)
    }

    pub(crate) fn raw(&self, key: &str, scope: Scope) -> Option<&str> {
        match scope {
            Scope::Run => self.run.keys.get(key),
            Scope::Thread => self.thread.keys.get(key),
        }
    }
}

/// A value that cannot be read counts as unset, so that it can never wedge its thread.
pub(crate) fn decode<K: StateKey>(stored: Option<&str>) -> K::Value {
    // From text, a tagged enum or a flattened field refuses a fraction.
    let by_way_of_value = |json: &str| serde_json::from_value::<K::Value>(json.parse().ok()?).ok();
    let read = |json: &str| serde_json::from_str::<K::Value>(json).ok().or_else(|| by_way_of_value(json));
    stored.and_then(read).unwrap_or_default()
}
