//! A tool call from its opening to its one result. Both graphs go through here.

use std::fmt;
use std::str::FromStr;

use cogwheel_proto::journal::event::Kind;
use cogwheel_proto::journal::{
    Awaited, CallClosed, CallOpened, CallReopened, CallReported, CallStatus, Target, UsageAdded,
};
use serde_json::Value;
use uuid::Uuid;

use crate::plugin::{CallView, Phase};
use crate::plugins::{context, controls};
use crate::state::{Outcome, Thread};
use crate::transition::{End, Transition};
use crate::{Command, wording};

/// How often a tool that is safe to repeat is tried while its outcome stays unknown.
const MAX_ATTEMPTS: u32 = 3;

/// Derived, not drawn, so that the engine stays pure and a repeated commit opens the same call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct CallId {
    pub run_id: Uuid,
    pub number: u32,
}

impl fmt::Display for CallId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.run_id.simple(), self.number)
    }
}

#[derive(Debug, thiserror::Error)]
#[error("that is not the id of a tool call")]
pub struct InvalidCallId;

impl FromStr for CallId {
    type Err = InvalidCallId;

    fn from_str(text: &str) -> Result<Self, InvalidCallId> {
        let (run_id, number) = text.rsplit_once('-').ok_or(InvalidCallId)?;
        Ok(Self { run_id: run_id.parse().or(Err(InvalidCallId))?, number: number.parse().or(Err(InvalidCallId))? })
    }
}

impl Transition<'_> {
    /// Records the intent, and gives the call's number. In the same commit, the caller dispatches, holds or closes it.
    pub(crate) fn open_call(&mut self, step: u32, tool: &str, args: &Value, target: Option<Target>) -> u32 {
        let number = self.run.calls_opened + 1;
        self.emit(Kind::CallOpened(CallOpened {
            step,
            number,
            tool: tool.into(),
            args_json: args.to_string(),
            target,
        }));
        number
    }

    pub(crate) fn close_call(&mut self, number: u32, outcome: Outcome) -> Result<(), End> {
        let Some((step, call)) = self.run.running_call(number) else { return Ok(()) };
        let (tool, args) = (step.tool.clone(), serde_json::from_str(&call.args_json).unwrap_or_default());
        // Only a proxy that was granted a call reports it as cancelled.
        let started = outcome.status == CallStatus::Cancelled;
        self.record_outcome(number, tool.clone(), outcome, started);
        let outcome = self.run.turn.step_of_call(number).and_then(|step| step.call.as_ref()?.outcome.clone());
        self.run_phase(Phase::AfterTool, Some(CallView { tool: &tool, args: &args, outcome: outcome.as_deref() }))
    }

    pub(crate) fn call_reported(&mut self, report: CallReported) -> Result<(), End> {
        let (number, status) = (report.number, report.status());
        let Some((step, call)) = self.run.running_call(number) else { return Ok(()) };
        if call.attempt != report.attempt {
            return Ok(());
        }
        let (awaited, server) = (call.hold.map(|hold| hold.awaited), call.target.as_ref().map(|it| it.server.clone()));
        if matches!(awaited, Some(Awaited::Owner | Awaited::Admin | Awaited::Reviewer)) {
            return Ok(());
        }
        let policy = self.env.toolbox.get(&step.tool).map(|tool| tool.policy).unwrap_or_default();
        if status == CallStatus::Unknown && policy.safe_to_repeat && !policy.denied && call.attempt < MAX_ATTEMPTS {
            self.emit(Kind::CallReopened(CallReopened { number, attempt: report.attempt + 1 }));
            self.dispatch(number);
            return Ok(());
        }
        let (status, content) = match status {
            CallStatus::Unknown => (status, wording::unknown_outcome(&report.content)),
            // That a repeat failed says nothing about what the first attempt did.
            CallStatus::Error | CallStatus::Denied if call.attempt > 1 && !policy.read_only => (
                CallStatus::Unknown,
                wording::unknown_outcome(&format!("It was sent again, with this result: {}", report.content)),
            ),
            _ => (status, report.content),
        };
        if let Some(usage) = report.usage {
            self.emit(Kind::UsageAdded(UsageAdded { usage: Some(usage) }));
        }
        if let (Some(server), Some(Ok(command))) =
            (server, report.state_command_json.as_deref().map(serde_json::from_str))
        {
            self.commit_command(controls::from_tool_server(&self.view(), &server, &command));
        }
        self.close_call(number, Outcome::new(status, content).with_details(report.structured_json, report.problems))?;
        match report.failure.filter(|_| awaited == Some(Awaited::Peer)) {
            Some(failure) => Err(End::Failed(failure)),
            None => self.advance(),
        }
    }

    /// Gives every running call its one result, because the run is ending without them.
    pub(crate) fn abandon_calls(&mut self, status: CallStatus, started: impl Fn(u32) -> bool) {
        let running = self.run.running_calls().map(|(step, call)| {
            let (status, started) = match call.hold.map(|hold| hold.awaited) {
                None => (status, call.attempt > 1 || started(call.number)),
                Some(Awaited::Agent | Awaited::Peer) => (status, true),
                Some(Awaited::Owner | Awaited::Admin | Awaited::Reviewer) => (CallStatus::Cancelled, false),
            };
            (call.number, step.tool.clone(), status, started, call.hold.is_none())
        });
        for (number, tool, status, started, is_dispatched) in running.collect::<Vec<_>>() {
            let content = match status {
                CallStatus::Cancelled => wording::cancelled_call(started),
                _ => wording::unknown_outcome("The run ended before the result arrived."),
            };
            self.record_outcome(number, tool, Outcome::new(status, content), started);
            self.decision.commands.extend(is_dispatched.then(|| Command::StopTool(self.run.call_id(number))));
        }
    }

    pub(crate) fn dispatch(&mut self, number: u32) {
        let call = self.run.outstanding_calls().find(|call| call.id.number == number);
        self.decision.commands.extend(call.map(Command::CallTool));
    }

    pub(crate) fn record_outcome(&mut self, number: u32, tool: String, outcome: Outcome, started: bool) {
        let held = self.run.running_call(number).is_some_and(|(_, call)| call.hold.is_some());
        let Outcome { status, mut content, mut structured_json, problems, .. } = outcome;
        // Most servers send the same JSON twice, and some send no text.
        let parse = |text: &str| serde_json::from_str::<Value>(text).ok();
        if content.is_empty() || structured_json.as_ref().is_some_and(|json| parse(json) == parse(&content)) {
            content = structured_json.take().filter(|_| content.is_empty()).unwrap_or(content);
        }
        self.emit(Kind::CallClosed(CallClosed {
            number,
            tool,
            status: status.into(),
            content,
            structured_json,
            started,
            held,
            problems,
            files: Vec::new(),
        }));
    }
}

/// Tells the next model request about a result that arrived after its call had been given up.
pub(crate) fn late_result_note(thread: &Thread, run_id: Uuid, report: &CallReported) -> Option<Kind> {
    let mut turns = thread.run().map(|run| &run.turn).into_iter().chain(thread.history.iter().rev().map(AsRef::as_ref));
    let step = turns.find(|turn| turn.run_id == run_id)?.step_of_call(report.number)?;
    let given_up = matches!(step.outcome()?.status, CallStatus::Unknown | CallStatus::Cancelled);
    let definite = matches!(report.status(), CallStatus::Ok | CallStatus::Error);
    let key = format!("late-result-{}", CallId { run_id, number: report.number });
    (given_up && definite).then(|| context::note_for_next_request(thread, key, wording::late_result(step, report)))
}
