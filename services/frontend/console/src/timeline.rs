//! Pairs a run's moments into rows: each node, model request, tool call and wait, from its start to its end.

use std::collections::HashMap;

use cogwheel_api::Moment;
use jiff::Timestamp;
use serde_json::Value;

use crate::views::browser_step;
use crate::views::call::{decided, values};
use crate::views::words::{label, number, text};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Kind {
    Node,
    Model,
    Tool,
    Approval,
    /// No runtime has the run, because it waits or is being handed over.
    Parked,
    /// Something that takes no time.
    Event,
}

pub(crate) struct Row<'a> {
    pub(crate) kind: Kind,
    pub(crate) title: String,
    pub(crate) note: String,
    pub(crate) status: Option<&'a str>,
    pub(crate) start: Timestamp,
    /// Absent while it goes on.
    pub(crate) end: Option<Timestamp>,
    pub(crate) moments: Vec<&'a Moment>,
}

#[derive(Default)]
pub(crate) struct Rows<'a> {
    pub(crate) rows: Vec<Row<'a>>,
    pub(crate) retries: usize,
    pub(crate) takeovers: usize,
    /// The rows that have not ended, by their kind and call id.
    open: HashMap<(Kind, &'a str), usize>,
}

pub(crate) fn field<'a>(moment: &'a Moment, name: &str) -> &'a Value {
    moment.fields.get(name).unwrap_or(&Value::Null)
}

impl<'a> Rows<'a> {
    pub(crate) fn of(moments: &'a [Moment]) -> Self {
        let mut rows = Self::default();
        moments.iter().for_each(|moment| rows.take(moment));
        rows
    }

    /// Where in `rows` this call ran.
    pub(crate) fn of_call(&self, call_id: &str) -> Option<usize> {
        let is_it = |row: &Row| row.moments.first().is_some_and(|moment| field(moment, "call_id") == call_id);
        self.rows.iter().position(|row| row.kind == Kind::Tool && is_it(row))
    }

    fn take(&mut self, moment: &'a Moment) {
        let get = |name| text(field(moment, name));
        match moment.event.as_str() {
            "run_started" | "message" => {}
            "suspended" => self.begin(moment, Kind::Parked, "Parked", "It is stored, and holds no runtime"),
            "node_entered" => self.begin(moment, Kind::Node, &moment.node, ""),
            "model_requested" => self.begin(moment, Kind::Model, &format!("Model {}", get("model")), get("role")),
            "model_replied" => {
                let tokens = |name| number(field(moment, name).as_u64().unwrap_or(0));
                let note = format!("{} tokens in, {} out", tokens("input_tokens"), tokens("output_tokens"));
                self.end(moment, Kind::Model, (!get("rejection").is_empty()).then_some("rejected"), Some(note));
            }
            "model_failed" => {
                let is_retried = field(moment, "retry_at_ms").as_i64().is_some_and(|at| at > 0);
                self.retries += usize::from(is_retried);
                let status = if is_retried { "retry" } else { "failed" };
                self.end(moment, Kind::Model, Some(status), Some(get("message").to_owned()));
            }
            "tool_call" => self.begin(moment, Kind::Tool, get("tool"), &values(field(moment, "args"))),
            "tool_result" => {
                self.end(moment, Kind::Approval, None, None);
                let step = &field(moment, "structured")["step"];
                let verdict = browser_step::verdict(step);
                let note = verdict.map(|_| browser_step::summary(step).to_owned());
                self.end(moment, Kind::Tool, verdict.or(Some(get("status"))), note);
            }
            // This run never hears of the decision on a sub-agent's call.
            "approval_requested" if !self.open.contains_key(&(Kind::Tool, get("call_id"))) => {
                self.mark(moment, "Approval for a sub-agent", get("tool"), None);
            }
            "approval_requested" => self.begin(moment, Kind::Approval, "Approval", get("tool")),
            "approval_decided" => {
                let note = decided(&Value::Object(moment.fields.clone()));
                if !self.end(moment, Kind::Approval, None, Some(note.clone())) {
                    self.mark(moment, "Approval", &note, None);
                }
            }
            "tool_reused" => self.mark(moment, get("tool"), "Not run again", Some("reused")),
            "call_retried" => {
                self.retries += 1;
                self.mark(moment, "Call sent again", "Its tool is safe to repeat", Some("retry"));
            }
            "resumed" if field(moment, "after_crash") == true => {
                self.takeovers += 1;
                self.end(moment, Kind::Parked, None, None);
                self.end(moment, Kind::Model, Some("lost"), None);
                self.mark(moment, "Taken over", "Its runtime was lost, and another went on", Some("takeover"));
            }
            "resumed" => _ = self.end(moment, Kind::Parked, None, None),
            "done" | "failed" | "cancelled" => {
                for (_, index) in self.open.drain() {
                    self.rows[index].end = Some(moment.ts);
                }
                self.mark(moment, "End", "", Some(&moment.event));
            }
            "director_plan" => self.mark(moment, "Plan", text(&field(moment, "plan")["goal"]), None),
            other => self.mark(moment, &label(other), &[get("text"), get("reason"), get("id")].concat(), None),
        }
    }

    fn mark(&mut self, moment: &'a Moment, title: &str, note: &str, status: Option<&'a str>) {
        let (title, note, start) = (title.to_owned(), note.to_owned(), moment.ts);
        self.rows.push(Row { kind: Kind::Event, title, note, status, start, end: Some(start), moments: vec![moment] });
    }

    /// It ends the row of its kind before it, such as the node that the run has left.
    fn begin(&mut self, moment: &'a Moment, kind: Kind, title: &str, note: &str) {
        if let Some(before) = self.open.insert((kind, text(field(moment, "call_id"))), self.rows.len()) {
            self.rows[before].end = Some(moment.ts);
        }
        let (title, note) = (title.to_owned(), note.to_owned());
        self.rows.push(Row { kind, title, note, status: None, start: moment.ts, end: None, moments: vec![moment] });
    }

    /// Says whether there was such a row to end.
    fn end(&mut self, moment: &'a Moment, kind: Kind, status: Option<&'a str>, note: Option<String>) -> bool {
        let Some(index) = self.open.remove(&(kind, text(field(moment, "call_id")))) else { return false };
        let row = &mut self.rows[index];
        (row.end, row.status) = (Some(moment.ts), status);
        if let Some(note) = note {
            row.note = note;
        }
        row.moments.push(moment);
        true
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn rows_end_at_their_own_moments_and_count_retries_and_takeovers() {
        let moments = [
            json!({"event": "model_requested"}),
            json!({"event": "model_failed", "retry_at_ms": 2000}),
            json!({"event": "model_requested"}),
            json!({"event": "resumed", "after_crash": true}),
            json!({"event": "tool_call", "call_id": "a"}),
            json!({"event": "tool_call", "call_id": "b"}),
            json!({"event": "tool_result", "call_id": "a", "status": "ok"}),
        ];
        let at = |(second, mut moment): (i64, Value)| {
            (moment["ts"], moment["node"]) = (json!(Timestamp::from_second(second).unwrap()), json!("agent"));
            serde_json::from_str(&moment.to_string()).unwrap()
        };
        let moments: Vec<Moment> = (0..).zip(moments).map(at).collect();
        let rows = Rows::of(&moments);
        let ends: Vec<_> = rows.rows.iter().map(|row| (row.status, row.end.map(Timestamp::as_second))).collect();
        let expected =
            [("retry", 1), ("lost", 3), ("takeover", 3), ("ok", 6)].map(|(status, end)| (Some(status), Some(end)));
        assert_eq!(ends, [expected.as_slice(), &[(None, None)]].concat());
        assert_eq!((rows.retries, rows.takeovers), (1, 1));
    }
}
