//! A snapshot is a short journal, so there is one stored format and one fold.

use cogwheel_proto::journal::event::Kind;
use cogwheel_proto::journal::{
    CallClosed, CallOpened, Compacted, Entry, Errand, Event, Extras, MessagePassed, OutputWritten, Planned,
    PlannedStep, RunEnded, RunStarted, StateChanged, SteeringRead,
};

use super::{Guarding, Round, Step, Thread};

impl Thread {
    /// An entry that folds to this state from nothing. There is none during a run.
    pub fn snapshot(&self) -> Option<Entry> {
        if self.run.is_some() {
            return None;
        }
        let mut events = Vec::new();
        let mut agent = self.agent().cloned();
        // An errand leaves no turn behind, so it can carry what belongs to none.
        if self.since.is_some() || (self.history.is_empty() && agent.is_some()) {
            let extras = Some(Extras { errand: Errand::Compact.into(), ..Extras::default() });
            events.push(Kind::RunStarted(Box::new(RunStarted {
                agent: agent.take(),
                extras,
                ..RunStarted::default()
            })));
            let summary = |since: uuid::Uuid| Compacted {
                summary: self.summary.to_string(),
                cut: None,
                since_run_id: since.into(),
            };
            events.extend(self.since.map(summary).map(Kind::Compacted));
            events.push(Kind::RunEnded(RunEnded::default()));
        }
        let is_guarded = self.agent().is_some_and(|agent| Guarding::of(agent).holds_message);
        for turn in &self.history {
            let attachments = Some(turn.attachments.clone()).filter(|attachments| !attachments.is_empty());
            let extras = attachments.map(|attachments| Extras { attachments, ..Extras::default() });
            let (run_id, text) = (turn.run_id.into(), turn.text.clone());
            events.push(Kind::RunStarted(Box::new(RunStarted { run_id, text, agent: agent.take(), extras })));
            events.extend(is_guarded.then_some(Kind::MessagePassed(MessagePassed {})));
            events.extend(turn.rounds.iter().flat_map(round_events));
            events.push(Kind::OutputWritten(OutputWritten { text: turn.response.clone() }));
            events.extend(turn.replay.clone().map(Kind::AnswerReplay));
            let (ending, failure) = (turn.ending.unwrap_or_default().into(), turn.failure.clone());
            events.push(Kind::RunEnded(RunEnded { ending, failure, ..RunEnded::default() }));
        }
        events.extend(self.bookmarks.iter().map(|(tool, bookmark)| {
            Kind::CallClosed(CallClosed {
                tool: tool.clone(),
                bookmark: Some(bookmark.clone()),
                ..CallClosed::default()
            })
        }));
        events.extend(self.keys.0.iter().map(|(key, json)| {
            Kind::StateChanged(StateChanged { key: key.clone(), value_json: json.to_string(), thread_scoped: true })
        }));
        Some(Entry { events: events.into_iter().map(|kind| Event { kind: Some(kind) }).collect(), ..Entry::default() })
    }
}

fn round_events(round: &Round) -> Vec<Kind> {
    let planned = |step: &Step| PlannedStep {
        id: step.id.clone(),
        tool: step.tool.clone(),
        args: step.planned_args.clone(),
        ..PlannedStep::default()
    };
    let steps = round.steps.iter().map(planned).collect();
    let mut events = vec![Kind::Planned(Planned { steps, source: Some(round.source.clone()) })];
    for (index, step) in (0..).zip(&round.steps) {
        let (Some(call), Some(outcome)) = (&step.call, step.outcome()) else { continue };
        let (number, status) = (call.number, outcome.status.into());
        let (content, files) = (outcome.content.clone(), outcome.files.clone());
        events.push(Kind::CallOpened(CallOpened { step: index, number, ..CallOpened::default() }));
        events.push(Kind::CallClosed(CallClosed { number, status, content, files, ..CallClosed::default() }));
    }
    events.extend((!round.remark.is_empty()).then(|| Kind::SteeringRead(SteeringRead { text: round.remark.clone() })));
    events
}
