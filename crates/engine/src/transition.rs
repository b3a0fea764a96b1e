//! One move of a run: it walks the graph until the run must wait or has ended, and records each fact on the way.

use cogwheel_proto::journal::event::Kind;
use cogwheel_proto::journal::{
    CallStatus, ControlsShown, Ending, Failure, NodeEntered, Noted, OutputReset, OutputWritten, Resumed, RunEnded,
    Suspended,
};
use serde_json::Value;

use crate::graph::{Graph, NodeKind};
use crate::plugin::{Phase, View};
use crate::plugins::{controls, figures, output};
use crate::state::{Inference, Run, Thread};
use crate::{Command, Decision, Engine, Env, nodes, problems, wording};

/// A run is failed when this many owners in a row died with it, since the run itself is then the likely cause.
const MAX_CRASHES: u32 = 5;

/// Why a run stops. It travels as an error, so that `?` unwinds the walk.
#[derive(Debug)]
pub(crate) enum End {
    Done,
    Failed(Failure),
    Cancelled,
}

impl End {
    pub(crate) fn failed(code: &str, title: &str, message: impl Into<String>, detail: impl Into<String>) -> Self {
        Self::Failed(Failure { code: code.into(), title: title.into(), message: message.into(), detail: detail.into() })
    }
}

/// What a node says after its turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Flow {
    Stay,
    Leave,
}

pub(crate) struct Transition<'a> {
    pub(crate) engine: &'a Engine,
    pub(crate) env: Env<'a>,
    /// The thread without its run, which is lent to `run` meanwhile.
    pub(crate) thread: &'a mut Thread,
    pub(crate) run: Run,
    pub(crate) decision: &'a mut Decision,
}

impl<'a> Transition<'a> {
    /// Lets `action` move the thread's run, if it has one.
    pub(crate) fn drive(
        engine: &'a Engine,
        thread: &'a mut Thread,
        env: Env<'a>,
        decision: &'a mut Decision,
        action: impl FnOnce(&mut Self) -> Result<(), End>,
    ) {
        let Some(run) = thread.run.take() else { return };
        let mut transition = Self { engine, env, thread, run, decision };
        let ended = action(&mut transition).err().map(|end| Kind::RunEnded(transition.wind_up(end)));
        let Self { thread, run, decision, .. } = transition;
        thread.run = Some(run);
        if let Some(ended) = ended {
            thread.apply(&ended, env.now_ms);
            decision.record(ended);
        }
    }

    /// The only way in which state changes, so the state in memory is always what the journal folds to.
    pub(crate) fn emit(&mut self, event: Kind) {
        self.thread.apply(&event, self.env.now_ms);
        self.run.apply(&event);
        self.decision.record(event);
    }

    pub(crate) fn view(&self) -> View<'_> {
        let Env { now_ms, toolbox } = self.env;
        View { thread: self.thread, run: &self.run, toolbox, now_ms, call: None, plugins: &self.engine.plugins }
    }

    pub(crate) fn note(&mut self, name: &str, fields: Option<Value>) {
        let fields_json = fields.map(|fields| fields.to_string()).unwrap_or_default();
        self.emit(Kind::Noted(Noted { name: name.into(), fields_json, node: None }));
    }

    pub(crate) fn write(&mut self, text: String) {
        if !text.is_empty() {
            self.emit(Kind::OutputWritten(OutputWritten { text }));
        }
    }

    pub(crate) fn reset_output(&mut self, reason: &str) {
        self.emit(Kind::OutputReset(OutputReset { reason: reason.into() }));
    }

    pub(crate) fn start(&mut self) -> Result<(), End> {
        let entry = self.graph()?.entry;
        self.emit(Kind::NodeEntered(NodeEntered { node: entry.into() }));
        self.run_phase(Phase::RunStart, None)?;
        self.advance()
    }

    /// Every cycle in a graph passes a node that waits for a model, so this ends.
    pub(crate) fn advance(&mut self) -> Result<(), End> {
        while nodes::work(self.node()?, self)? == Flow::Leave {
            self.leave_node()?;
        }
        Ok(())
    }

    pub(crate) fn leave_node(&mut self) -> Result<(), End> {
        let from = self.node()?;
        let next = self.graph()?.next(&self.run.node, &self.run).ok_or(End::Done)?;
        if from == NodeKind::Tools || (from.plans() && next.kind != NodeKind::Tools) {
            self.run_phase(Phase::StepEnd, None)?;
        }
        if from == NodeKind::Tools {
            self.check_stop_conditions(next.kind.plans())?;
        }
        self.emit(Kind::NodeEntered(NodeEntered { node: next.id.into() }));
        if next.kind.plans() {
            self.run_phase(Phase::StepStart, None)?;
        }
        Ok(())
    }

    pub(crate) fn cancel(&mut self, shown: String, started: &[u32]) -> Result<(), End> {
        self.write(shown);
        self.abandon_calls(CallStatus::Cancelled, |number| started.contains(&number));
        Err(End::Cancelled)
    }

    pub(crate) fn suspend(&mut self) -> Result<(), End> {
        // A request that this same commit opens was never sent, so nobody saw any of its text.
        let unsent = self.decision.commands.iter().any(|command| matches!(command, Command::CallModel(_)));
        if self.run.inference == Inference::Requested && !unsent {
            self.reset_output("lost");
        }
        self.drop_commands_that_start_work();
        self.emit(Kind::Suspended(Suspended {}));
        Ok(())
    }

    pub(crate) fn resume(&mut self, has_mail: bool) -> Result<(), End> {
        if self.run.inference == Inference::Requested {
            self.reset_output("lost");
        }
        // A run that only waits for a tool is not what kills its owners, however many die meanwhile.
        let waiting = !has_mail && self.run.running_calls().next().is_some();
        let after_crash = !self.run.is_suspended();
        self.emit(Kind::Resumed(Resumed { suspect: after_crash && !waiting, after_crash }));
        if self.run.crashes >= MAX_CRASHES {
            return Err(wording::too_many_crashes(self.run.crashes));
        }
        Ok(())
    }

    fn wind_up(&mut self, end: End) -> RunEnded {
        self.abandon_calls(CallStatus::Unknown, |_| true);
        if !matches!(end, End::Done) {
            self.add_unknown_outcome();
        }
        self.drop_commands_that_start_work();
        let end = match (self.run_phase(Phase::RunEnd, None), end) {
            (Err(failure), End::Done) => failure,
            (_, end) => end,
        };
        let output = output::verify(&self.view()).filter(|_| matches!(end, End::Done));
        let has_output = matches!(output, Some(Ok(())));
        let end = output.and_then(Result::err).unwrap_or(end);
        if let Some(json) = controls::shown_json(self.thread) {
            self.emit(Kind::ControlsShown(ControlsShown { json }));
        }
        let (ending, failure) = match end {
            End::Done => (Ending::Done, None),
            End::Failed(failure) => (Ending::Failed, Some(wording::with_unknown_outcome(&self.view(), failure))),
            End::Cancelled => (Ending::Cancelled, None),
        };
        RunEnded {
            ending: ending.into(),
            failure,
            tally: Some(self.run.tally()),
            memory_json: self.thread.memory_json(),
            has_output,
            compacted: self.run.compacted,
            problems: problems::all(&self.view()),
            unsourced_figures: figures::without_source(&self.view()),
            files: Vec::new(),
        }
    }

    fn drop_commands_that_start_work(&mut self) {
        self.decision.commands.retain(|command| matches!(command, Command::StopTool(_) | Command::Effect(_)));
    }

    pub(crate) fn node(&self) -> Result<NodeKind, End> {
        let node = self.graph()?.node(&self.run.node);
        node.map(|node| node.kind).ok_or_else(|| wording::unknown_graph(&self.run.agent.graph))
    }

    fn graph(&self) -> Result<&'static Graph, End> {
        Graph::named(&self.run.agent.graph).ok_or_else(|| wording::unknown_graph(&self.run.agent.graph))
    }
}
