//! Keeps a model's reply as it came, without storing again what its events already hold.

use cogwheel_chat::{ModelError, Reply, ToolCall};
use cogwheel_proto::journal::event::Kind;
use cogwheel_proto::journal::planned::Source;
use cogwheel_proto::journal::{Event, Exchanged, Planned, PlannedStep};
use lz4_flex::block::{compress_prepend_size_with_dict, decompress_size_prepended_with_dict};
use serde_json::Value;

use crate::state::Inference;
use crate::transition::{End, Transition};

impl Transition<'_> {
    pub(super) fn take_reply(&mut self, reply: Result<Reply, ModelError>, shown: String) -> Result<(), End> {
        if self.run.inference != Inference::Requested {
            return Ok(());
        }
        let asked = self.run.model_for(self.run.name_of(self.run.role)).map_or("", |model| &model.id);
        let (whole, first) = (whole(&reply, asked), self.decision.entry.events.len());
        let outcome = self.model_finished(reply, shown).or_else(|end| self.fail_prompt(end));
        let events = &self.decision.entry.events;
        let exchanged = packed(abridged(whole, &events[first..]), events);
        self.emit(Kind::Exchanged(exchanged));
        outcome
    }
}

fn whole(reply: &Result<Reply, ModelError>, asked_model: &str) -> Exchanged {
    let (Ok(Reply { receipt: cogwheel_chat::Receipt { sent, .. }, .. }) | Err(ModelError { sent, .. })) = reply;
    let exchanged = Exchanged { checksum: sent.checksum, form: sent.form, ..Exchanged::default() };
    let step = |call: &ToolCall| {
        let ToolCall { id, name: tool, arguments: args } = call.clone();
        PlannedStep { id, tool, args, ..PlannedStep::default() }
    };
    match reply {
        Ok(Reply { text, calls, receipt, .. }) => Exchanged {
            model: if receipt.model == asked_model { String::new() } else { receipt.model.clone() },
            before: text.clone(),
            calls: calls.iter().map(step).collect(),
            ..exchanged
        },
        Err(error) => Exchanged { error: error.to_string(), ..exchanged },
    }
}

/// `events` are those that came of the reply.
fn abridged(mut exchanged: Exchanged, events: &[Event]) -> Exchanged {
    if planned_calls(events).is_some_and(|planned| planned == exchanged.calls) {
        (exchanged.has_planned_calls, exchanged.calls) = (true, Vec::new());
    }
    let texts = (1..).zip(events.iter().rev()).filter_map(|(places, event)| Some((places, text_of(event)?)));
    let Some((quoted, text)) = texts.max_by_key(|(_, text)| text.len()) else { return exchanged };
    let around = |text: &str| exchanged.before.split_once(text).map(|(before, after)| (before.into(), after.into()));
    match around(text).map(|it| (false, it)).or_else(|| around(&escaped(text)).map(|it| (true, it))) {
        Some((is_escaped, (before, after))) => Exchanged { before, quoted, is_escaped, after, ..exchanged },
        None => exchanged,
    }
}

/// A director's plan says little that its events do not, but in the model's own spelling.
fn packed(exchanged: Exchanged, earlier: &[Event]) -> Exchanged {
    let pack = |plan: String| compress_prepend_size_with_dict(exchanged.before.as_bytes(), plan.as_bytes());
    match plan_in(earlier).map(pack).filter(|packed| packed.len() < exchanged.before.len()) {
        Some(packed) => Exchanged { before: String::new(), packed, ..exchanged },
        None => exchanged,
    }
}

fn unpacked(packed: &[u8], earlier: &[Event]) -> Option<String> {
    let bytes = decompress_size_prepended_with_dict(packed, plan_in(earlier)?.as_bytes()).ok()?;
    String::from_utf8(bytes).ok()
}

/// The latest plan of a director. Stored replies refer to places in this text, so its form never changes.
fn plan_in(events: &[Event]) -> Option<String> {
    let mut latest_first = events.iter().rev().filter_map(|event| event.kind.as_ref());
    let (plan, steps) = latest_first.find_map(|kind| match kind {
        Kind::Planned(Planned { steps, source: Some(Source::Director(plan)) }) => Some((plan, steps)),
        _ => None,
    })?;
    let analysis = latest_first.find_map(|kind| match kind {
        Kind::Noted(noted) if noted.name == "perceived" => Some(noted.fields_json.as_str()),
        _ => None,
    });
    let step = |PlannedStep { id, tool, args, title }: &PlannedStep| {
        format!(r#"{{"id":"{id}","tool":"{tool}","args":{args},"title":"{title}"}}"#)
    };
    let (analysis, steps) = (analysis.unwrap_or_default(), Vec::from_iter(steps.iter().map(step)).join(","));
    Some(format!(r#"{analysis},"goal":"{}","present_as":"{}","tool_sequence":[{steps}]}}"#, plan.goal, plan.present_as))
}

/// The reply's text and its calls. `earlier` are the events before it in its entry.
pub(super) fn restored(exchanged: &Exchanged, earlier: &[Event]) -> (String, Vec<PlannedStep>) {
    let source = earlier.len().checked_sub(exchanged.quoted as usize).and_then(|place| earlier.get(place));
    let quote = source.and_then(text_of).unwrap_or_default();
    let quote = if exchanged.is_escaped { escaped(quote) } else { quote.into() };
    let calls = planned_calls(earlier).filter(|_| exchanged.has_planned_calls).unwrap_or(&exchanged.calls);
    let before = unpacked(&exchanged.packed, earlier).unwrap_or_else(|| exchanged.before.clone());
    (format!("{before}{quote}{}", exchanged.after), calls.into())
}

pub(super) fn text_of(event: &Event) -> Option<&str> {
    let text = match event.kind.as_ref()? {
        Kind::OutputWritten(written) => &written.text,
        Kind::DraftWritten(draft) => &draft.text,
        Kind::Planned(Planned { source: Some(Source::Native(native)), .. }) => &native.preamble,
        Kind::Compacted(compacted) => &compacted.summary,
        Kind::StepEnded(ended) => ended.value_json.as_ref()?,
        _ => return None,
    };
    Some(text.as_str()).filter(|text| !text.is_empty())
}

fn planned_calls(events: &[Event]) -> Option<&[PlannedStep]> {
    events.iter().rev().find_map(|event| match &event.kind {
        Some(Kind::Planned(planned)) => Some(&planned.steps[..]),
        _ => None,
    })
}

fn escaped(text: &str) -> String {
    let json = Value::from(text).to_string();
    json[1..json.len() - 1].into()
}

#[cfg(test)]
mod tests {
    use cogwheel_proto::journal::DirectorPlan;

    use super::*;

    #[test]
    fn a_plan_is_not_stored_twice_and_comes_back_as_it_was_written() {
        let args = r#"{"order":"A-1042","city":"Köln"}"#.into();
        let step = PlannedStep { id: "s0".into(), tool: "shop__lookup".into(), args, title: String::new() };
        let plan = DirectorPlan { goal: "Find the order".into(), present_as: "summary".into(), continues: false };
        let planned = Planned { steps: vec![step], source: Some(Source::Director(plan)) };
        let events = [Event { kind: Some(Kind::Planned(planned)) }];
        let steps = r#"[{"id":"s0","tool":"shop__lookup","args":{"order":"A-1042","city":"Köln"},"title":""}]"#;
        let fields = format!(r#""goal":"Find the order","present_as":"summary","tool_sequence":{steps}}}"#);
        assert_eq!(plan_in(&events).unwrap(), format!(",{fields}"), "stored replies count on this form");

        let compact = format!("{{{fields}");
        for (reply, most_bytes) in [(compact.replace(':', ": "), compact.len()), (compact, 60), ("{}".into(), 2)] {
            let stored = packed(Exchanged { before: reply.clone(), ..Exchanged::default() }, &events);
            assert!(stored.before.len() + stored.packed.len() <= most_bytes, "{stored:?}");
            assert_eq!(restored(&stored, &events).0, reply);
        }
    }
}
