//! Turns a run's journal entries, and the text that its owner is streaming, into public events.

mod cursor;
mod events;

use cogwheel_proto::journal::event::Kind;
use cogwheel_proto::journal::{CallStatus, Ending, Entry, RunEnded};
use serde_json::{Map, Value, json};
use uuid::Uuid;

pub use cursor::{Cursor, InvalidCursor};

use crate::content::message::OutputSchema;

#[derive(Clone, Debug, PartialEq)]
pub struct PublicEvent {
    pub id: Cursor,
    pub name: String,
    /// `{event, node, run_id, ts, ...}`. A last event's `result` is not in it.
    pub data: Map<String, Value>,
    /// Present in the last event.
    pub conclusion: Option<Conclusion>,
}

/// How a run ended.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Conclusion {
    pub response: String,
    pub node: String,
    /// A JSON array, unless the thread never had any controls.
    pub controls_json: Option<String>,
    pub ended: RunEnded,
}

impl Conclusion {
    /// Reads it from a run's last entry.
    pub fn of(entry: &Entry) -> Option<Self> {
        let (mut response, mut node) = (String::new(), &entry.node);
        let mut controls_json = None;
        for event in entry.events.iter().filter_map(|event| event.kind.as_ref()) {
            match event {
                Kind::NodeEntered(entered) => node = &entered.node,
                Kind::OutputWritten(written) => response.push_str(&written.text),
                Kind::OutputReset(_) => response.clear(),
                Kind::ControlsShown(shown) => controls_json = Some(shown.json.clone()),
                Kind::RunEnded(ended) => {
                    return Some(Self { response, node: node.clone(), controls_json, ended: ended.clone() });
                }
                _ => {}
            }
        }
        None
    }

    /// The value that matches the message's `output_schema`.
    pub fn output_json(&self) -> Option<&str> {
        self.ended.has_output.then(|| OutputSchema::json_in(&self.response))
    }
}

/// One reader's place in one run. Give it the run's entries in order, from the one that its cursor names.
pub struct Projector {
    run_id: Uuid,
    /// The last event that the reader has.
    after: Cursor,
    /// Where the output that is being streamed opened.
    open_output: Option<Cursor>,
    node: String,
    finished: bool,
    shows_inner_events: bool,
}

impl Projector {
    pub fn new(run_id: Uuid, after: Cursor) -> Self {
        Self { run_id, after, open_output: None, node: String::new(), finished: false, shows_inner_events: false }
    }

    /// One that also tells of nodes, model calls, retries and takeovers, for a timeline.
    pub fn with_inner_events(run_id: Uuid) -> Self {
        Self { shows_inner_events: true, ..Self::new(run_id, Cursor::default()) }
    }

    pub fn cursor(&self) -> Cursor {
        self.after
    }

    /// Whether the reader has the run's last event.
    pub fn is_finished(&self) -> bool {
        self.finished
    }

    /// The events of `entry` that the reader lacks.
    pub fn entry(&mut self, position: u64, entry: &Entry) -> Result<Vec<PublicEvent>, InvalidCursor> {
        if self.after.entry == position && self.after.event as usize >= entry.events.len() {
            return Err(InvalidCursor);
        }
        self.node.clone_from(&entry.node);
        let mut events = Vec::new();
        for (index, event) in (0..).zip(&entry.events) {
            let (id, at_ms) = (Cursor::at(position, index), entry.at_ms);
            match &event.kind {
                _ if self.finished => break,
                Some(Kind::OutputWritten(written)) => {
                    let output = self.open_output.take().unwrap_or(id);
                    events.extend(self.delta(output, &written.text, at_ms)?);
                }
                Some(Kind::RunEnded(_)) => {
                    events.extend(self.last_event(id, Conclusion::of(entry).unwrap_or_default(), at_ms))
                }
                Some(event) => {
                    match event {
                        Kind::NodeEntered(entered) => self.node.clone_from(&entered.node),
                        Kind::ModelRequested(_) => self.open_output = Some(id),
                        Kind::ModelReplied(_) | Kind::ModelFailed(_) | Kind::OutputReset(_) | Kind::Suspended(_) => {
                            self.open_output = None;
                        }
                        _ => {}
                    }
                    if id > self.after {
                        events.extend(self.describe(id, event, at_ms));
                    }
                }
                None => {}
            }
        }
        Ok(events)
    }

    /// The part that the reader lacks of `text`, which is all that has been shown of the output opened in `entry`.
    pub fn streamed(&mut self, entry: u64, text: &str, now_ms: i64) -> Result<Option<PublicEvent>, InvalidCursor> {
        match self.open_output {
            Some(output) if output.entry == entry => self.delta(output, text, now_ms),
            _ => Ok(None),
        }
    }

    /// Ends the stream of a run that has no entries, because it never started or its thread was cleared.
    pub fn end_without_journal(&mut self, conclusion: Conclusion, at_ms: i64) -> Vec<PublicEvent> {
        let reset = Cursor::at(Cursor::BEYOND, 0);
        let saw_some = self.after != Cursor::default() && self.after < reset;
        let reset = saw_some.then(|| self.event(reset, "output_reset", json!({"reason": "lost"}), at_ms));
        reset.into_iter().chain(self.last_event(Cursor::at(Cursor::BEYOND, 1), conclusion, at_ms)).collect()
    }

    fn delta(&mut self, output: Cursor, text: &str, at_ms: i64) -> Result<Option<PublicEvent>, InvalidCursor> {
        let id = Cursor { offset: text.len(), ..output };
        let seen = if (Cursor { offset: 0, ..self.after }) == output { self.after.offset } else { 0 };
        let unseen = text.get(seen..).ok_or(InvalidCursor)?;
        Ok((id > self.after && !unseen.is_empty()).then(|| self.event(id, "delta", json!({ "text": unseen }), at_ms)))
    }

    fn last_event(&mut self, id: Cursor, conclusion: Conclusion, at_ms: i64) -> Option<PublicEvent> {
        self.finished = true;
        let name = match conclusion.ended.ending() {
            Ending::Done => "done",
            Ending::Failed => "failed",
            Ending::Cancelled => "cancelled",
        };
        (id > self.after)
            .then(|| PublicEvent { conclusion: Some(conclusion), ..self.event(id, name, Value::Null, at_ms) })
    }

    fn describe(&mut self, id: Cursor, event: &Kind, at_ms: i64) -> Option<PublicEvent> {
        let inner = || events::inner(self.run_id, event).filter(|_| self.shows_inner_events);
        let (name, fields) = inner().or_else(|| events::public(self.run_id, event))?;
        Some(self.event(id, name, fields, at_ms))
    }

    fn event(&mut self, id: Cursor, name: &str, fields: Value, at_ms: i64) -> PublicEvent {
        self.after = id;
        let head = [
            ("event", name.into()),
            ("node", self.node.clone()),
            ("run_id", self.run_id.to_string()),
            ("ts", events::timestamp(at_ms)),
        ];
        let mut data: Map<_, _> = head.into_iter().map(|(key, value)| (key.to_owned(), Value::String(value))).collect();
        if let Value::Object(fields) = fields {
            data.extend(fields);
        }
        PublicEvent { id, name: name.into(), data, conclusion: None }
    }
}

pub(crate) fn status_name(status: CallStatus) -> &'static str {
    match status {
        CallStatus::Ok => "ok",
        CallStatus::Error => "error",
        CallStatus::Denied => "denied",
        CallStatus::Cancelled => "cancelled",
        CallStatus::Unknown => "unknown",
    }
}

/// A step as the director writes it.
pub(crate) fn step_json(id: &str, tool: &str, args: &str) -> Value {
    let args = serde_json::from_str(args).unwrap_or_else(|_| Value::from(args));
    if id.is_empty() { json!({"tool": tool, "args": args}) } else { json!({"id": id, "tool": tool, "args": args}) }
}
