//! What an agent did about one message, folded from its run's events.

use std::collections::HashMap;

use cogwheel_api::{CallProblem, Message, PendingCall, Problem, RunError, RunResult, RunStatus, TraceRequest, Usage};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use crate::delegation::child_behind;
use crate::views::controls::{Control, Table};
use crate::views::words::{excerpt, text};
use crate::visit::Visit;

pub(crate) struct Reply {
    pub(crate) run_id: String,
    pub(crate) status: RunStatus,
    pub(crate) node: String,
    pub(crate) steps: Vec<Revised<Step>>,
    pub(crate) text: String,
    pub(crate) figures: Vec<Figure>,
    pub(crate) tables: Revised<Vec<Table>>,
    pub(crate) pending: Vec<PendingCall>,
    pub(crate) problems: Vec<CallProblem>,
    pub(crate) unsourced_figures: Vec<String>,
    pub(crate) error: Option<RunError>,
    pub(crate) usage: Option<Usage>,
    /// The times of its first and latest events.
    pub(crate) span: Option<(Timestamp, Timestamp)>,
    /// How many events it has taken in.
    pub(crate) revision: u64,
    /// Where in `steps` each call is.
    calls: HashMap<String, usize>,
    plan: Option<usize>,
}

/// A part, and the revision that last changed it, so that a stream need not send it again.
pub(crate) struct Revised<T> {
    pub(crate) value: T,
    pub(crate) revision: u64,
}

pub(crate) enum Step {
    Thinking(String),
    /// What the model said on its way to a tool call.
    Remark(String),
    Plan {
        steps: Vec<Value>,
        explanation: String,
    },
    Call(Box<Call>),
    /// A sub-agent's call needed approval. What came of it is in that agent's run.
    Relayed {
        tool: String,
        run_id: String,
    },
    Notice(&'static str),
}

#[derive(Default)]
pub(crate) struct Call {
    pub(crate) id: String,
    pub(crate) tool: String,
    pub(crate) args: Value,
    /// A result's status, or `running` or `waiting` until there is one.
    pub(crate) status: String,
    pub(crate) content: String,
    /// What a browser tool checked after its action, or null.
    pub(crate) browser_step: Value,
    /// The `approval_decided` event.
    pub(crate) decision: Option<Value>,
}

#[derive(Deserialize)]
pub(crate) struct Figure {
    pub(crate) text: String,
    /// A call's id, `user` or `prompt`.
    pub(crate) source: Option<String>,
}

impl Reply {
    pub(crate) fn new(run_id: &str, status: RunStatus) -> Self {
        Self {
            run_id: run_id.to_owned(),
            status,
            node: String::new(),
            steps: Vec::new(),
            text: String::new(),
            figures: Vec::new(),
            tables: Revised { value: Vec::new(), revision: 0 },
            pending: Vec::new(),
            problems: Vec::new(),
            unsourced_figures: Vec::new(),
            error: None,
            usage: None,
            span: None,
            revision: 0,
            calls: HashMap::new(),
            plan: None,
        }
    }

    /// The answer without its steps, as a thread's state has it.
    pub(crate) fn of_message(message: &Message) -> Self {
        Self {
            text: message.text.clone(),
            problems: message.problems.clone(),
            unsourced_figures: message.unsourced_figures.clone(),
            error: message.error.clone(),
            ..Self::new(&message.run_id, message.status)
        }
    }

    /// All of a run that has ended.
    pub(crate) async fn read(visit: &Visit, run_id: &str) -> Result<Self, Problem> {
        let request = TraceRequest { run_id: Some(run_id.to_owned()), ..TraceRequest::default() };
        let mut reply = Self::new(run_id, RunStatus::Running);
        for line in visit.gateway.trace(&visit.caller, request).await?.lines {
            reply.take(line.get());
        }
        Ok(reply)
    }

    /// An imported history is a run too, but its events hold none of its messages.
    pub(crate) fn is_whole(&self) -> bool {
        self.status.has_ended() && !(self.text.is_empty() && self.steps.is_empty() && self.tables.value.is_empty())
    }

    pub(crate) fn call(&self, id: &str) -> Option<&Call> {
        match &self.steps.get(*self.calls.get(id)?)?.value {
            Step::Call(call) => Some(call),
            _ => None,
        }
    }

    /// Takes in the next event. One that it cannot read or does not know changes nothing.
    pub(crate) fn take(&mut self, json: &str) {
        let Ok(event) = serde_json::from_str::<Value>(json) else { return };
        self.revision += 1;
        if let Ok(at) = text(&event["ts"]).parse() {
            self.span = Some((self.span.map_or(at, |(first, _)| first), at));
        }
        text(&event["node"]).clone_into(&mut self.node);
        match text(&event["event"]) {
            "run_started" => self.status = RunStatus::Running,
            "delta" => self.text.push_str(text(&event["text"])),
            "output_reset" => self.reset(text(&event["reason"])),
            "thinking" => self.push(Step::Thinking(excerpt(text(&event["text"])))),
            "context_optimized" => self.push(Step::Notice("The history was shortened to fit the model's context.")),
            "plan_updated" => self.update_plan(&event),
            "tool_call" | "tool_result" | "approval_requested" | "approval_decided" => self.update_call(event),
            "figures_checked" => self.figures = Vec::deserialize(&event["figures"]).unwrap_or_default(),
            "controls" => self.keep_own_tables(&event["controls"]),
            "done" | "failed" | "cancelled" => self.conclude(&event["result"]),
            _ => {}
        }
    }

    /// Events do not say which node is at work, nor all that waits for a person. Only the last event ends a reply.
    pub(crate) fn note_progress(&mut self, run: RunResult) {
        if !run.status.has_ended() {
            (self.status, self.node, self.pending) = (run.status, run.progress.node, run.pending);
        }
    }

    fn push(&mut self, value: Step) {
        self.steps.push(Revised { value, revision: self.revision });
    }

    fn reset(&mut self, reason: &str) {
        let discarded = std::mem::take(&mut self.text);
        self.figures.clear();
        match reason {
            "preamble" if !discarded.trim().is_empty() => self.push(Step::Remark(excerpt(&discarded))),
            "lost" => self.push(Step::Notice("The answer was interrupted, so it was begun again.")),
            "rejected" => self.push(Step::Notice("A draft did not pass its checks, so it was replaced.")),
            _ => {}
        }
    }

    fn update_plan(&mut self, event: &Value) {
        let steps = event["steps"].as_array().cloned().unwrap_or_default();
        let value = Step::Plan { steps, explanation: text(&event["explanation"]).to_owned() };
        let index = *self.plan.get_or_insert(self.steps.len());
        match self.steps.get_mut(index) {
            Some(step) => *step = Revised { value, revision: self.revision },
            None => self.push(value),
        }
    }

    fn update_call(&mut self, event: Value) {
        let id = text(&event["call_id"]).to_owned();
        if let Some(child) = child_behind(&id, &self.run_id) {
            return self.push(Step::Relayed { tool: text(&event["tool"]).to_owned(), run_id: child.to_owned() });
        }
        let index = *self.calls.entry(id.clone()).or_insert(self.steps.len());
        if index == self.steps.len() {
            self.push(Step::Call(Box::new(Call { id, status: "running".to_owned(), ..Call::default() })));
        }
        let Some(Revised { value: Step::Call(call), revision }) = self.steps.get_mut(index) else { return };
        *revision = self.revision;
        if let Some(tool) = event["tool"].as_str() {
            tool.clone_into(&mut call.tool);
        }
        if let Some(args) = event.get("args") {
            call.args = args.clone();
        }
        match text(&event["event"]) {
            "approval_requested" => call.status = "waiting".to_owned(),
            "approval_decided" => {
                if call.status == "waiting" {
                    call.status = "running".to_owned();
                }
                call.decision = Some(event);
            }
            "tool_result" => {
                (call.status, call.content) = (text(&event["status"]).to_owned(), excerpt(text(&event["content"])));
                call.browser_step = event["structured"]["step"].clone();
            }
            _ => {}
        }
    }

    /// A table stays among the controls until it is replaced, but is shown with the reply that made it.
    fn keep_own_tables(&mut self, controls: &Value) {
        let own = |control| match Control::deserialize(control) {
            Ok(Control::Table(table)) if table.run_id.as_ref().is_none_or(|id| *id == self.run_id) => Some(table),
            _ => None,
        };
        let value = controls.as_array().into_iter().flatten().filter_map(own).collect();
        self.tables = Revised { value, revision: self.revision };
    }

    fn conclude(&mut self, result: &Value) {
        let Ok(result) = RunResult::deserialize(result) else { return };
        (self.status, self.text, self.error) = (result.status, result.response, result.error);
        (self.usage, self.pending) = (Some(result.usage), Vec::new());
        (self.problems, self.unsourced_figures) = (result.problems, result.unsourced_figures);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn fold(events: &[Value]) -> Reply {
        let mut reply = Reply::new("run", RunStatus::Queued);
        events.iter().for_each(|event| reply.take(&event.to_string()));
        reply
    }

    #[test]
    fn text_before_a_reset_is_no_part_of_the_answer() {
        let delta = |text| json!({"event": "delta", "text": text});
        let reset = |reason| json!({"event": "output_reset", "reason": reason});
        let reply =
            fold(&[delta("Looking."), reset("preamble"), delta("It is"), reset("lost"), delta("It "), delta("is 5.")]);
        assert_eq!(reply.text, "It is 5.");
        assert!(matches!(&reply.steps[0].value, Step::Remark(text) if text == "Looking."));
        assert!(matches!(&reply.steps[1..], [Revised { value: Step::Notice(_), .. }]));
    }

    #[test]
    fn a_table_belongs_to_the_run_that_showed_it() {
        let table = |run| json!({"type": "table", "columns": [run], "data": [], "run_id": run});
        let reply =
            fold(&[json!({"event": "controls", "controls": [table("earlier"), {"type": "new"}, table("run")]})]);
        assert_eq!(reply.tables.value.iter().map(|table| &table.columns[0]).collect::<Vec<_>>(), ["run"]);
    }
}
