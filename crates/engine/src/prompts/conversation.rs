//! Fits a thread's history and its current run into a request. What does not fit is left out, oldest first.
//!
//! Each request begins with the one before it, so that a provider can cache that. Whatever may change is in one last
//! message, the aside.

use cogwheel_chat::{ErrorKind, Message, Request};
use cogwheel_proto::journal::Ending;

use super::{Detail, Layout, Shown, missing_servers, paragraphs, with_attached_text};
use crate::content::text::{add_paragraph, excerpt};
use crate::plugin::{Place, View};
use crate::state::{Round, Turn};
use crate::wording::failed_with;

const STATE_OPENS: &str = "<current_state>\n";
const STATE_CLOSES: &str = "\n</current_state>";

/// How one kind of node shows the past to its model.
pub(crate) trait Style {
    /// A round's calls and results. They are kept or left out together.
    fn round(&self, round: &Round, detail: Detail, shown: &Shown) -> Vec<Message>;
    fn answer(&self, text: &str) -> Message;
    /// How an earlier turn ends.
    fn conclusion(&self, turn: &Turn) -> Vec<Message> {
        vec![self.answer(&answer_of(turn))]
    }
    /// What stands for an earlier turn, if it is not to be shown in full.
    fn abridged(&self, _: &Turn) -> Option<Vec<Message>> {
        None
    }
}

/// Adds the conversation to `request`, and then the aside, which has `closing`.
pub(crate) fn append(
    mut request: Request,
    view: &View<'_>,
    style: &impl Style,
    mut notes: Notes,
    closing: String,
) -> Request {
    let (layout, current, pageable) = (Layout::of(view), &view.run.turn, !view.is_small_model());
    add_paragraph(&mut request.system, &notes.system);
    let turns = &view.thread.history;
    let shown = Shown::of(view, &layout, turns.iter().rev().map(AsRef::as_ref));
    let remark = |round: &Round| (!round.remark.is_empty()).then(|| Message::User(round.remark.clone()));
    let show = |round: &Round, detail| -> Vec<_> {
        let mut messages = style.round(round, detail, &shown);
        messages.extend(remark(round));
        messages
    };
    let round = |round: &Round| show(round, Detail { limit: layout.result_limit(round.steps.len()), pageable });
    // Its results were cut when its turn ended, and are cut again only if the room is known to be short.
    let past_round = |round: &Round| {
        let (parts, is_short) = (round.steps.len(), view.run.room.is_some() || view.is_small_model());
        let limit = if is_short { layout.result_limit(parts) } else { view.budget().share(parts) };
        show(round, Detail { limit, pageable: false })
    };
    let said = |turn: &Turn, pageable| {
        let mut text = with_attached_text(turn, view.budget().share(turn.attachments.len()), pageable);
        let mut messages = shown.attached(turn, &mut text);
        // An imported history may begin with the assistant.
        messages.extend((!text.is_empty()).then_some(Message::User(text)));
        messages
    };
    if !view.thread.summary.is_empty() && view.run.room != Some(0) {
        let summary = format!("A summary of the conversation and of your work so far:\n{}", view.thread.summary);
        notes.session = paragraphs([notes.session, summary]);
    }

    let asides = closing.len() + notes.session.len() + notes.conversation.len() + notes.suffix.len();
    let uncounted = request.system.len().saturating_sub(layout.fixed);
    let mut room = layout.room.saturating_sub(asides + uncounted);
    let mut fits = |passage: &Vec<Message>| room.checked_sub(weight(passage, &shown)).map(|left| room = left).is_some();
    // The latest round always goes in: without it the model would ask for the same calls again.
    let mut rounds = current.rounds.iter().skip(current.compacted_rounds).rev().map(round);
    let mut kept: Vec<_> = rounds.next().into_iter().inspect(|latest| _ = fits(latest)).collect();
    kept.extend(rounds.take_while(&mut fits));
    let past_turn = |turn: &Turn, rounds: &[Round]| {
        if failed_with(turn, ErrorKind::Refused)
            || (view.run.omits_rejected_turns && failed_with(turn, ErrorKind::Rejected))
        {
            return withheld(turn, style);
        }
        style.abridged(turn).unwrap_or_else(|| {
            let mut messages = said(turn, false);
            rounds.iter().for_each(|round| messages.append(&mut past_round(round)));
            messages.append(&mut style.conclusion(turn));
            messages
        })
    };
    let mut history: Vec<_> =
        turns.iter().rev().map(|turn| past_turn(turn, &turn.rounds)).take_while(&mut fits).collect();
    // What was last asked, and how that ended, matter more than the calls in between.
    if history.is_empty() {
        history.extend(turns.back().map(|turn| past_turn(turn, &[])).filter(fits));
    }

    // A small model answers whatever it read last.
    let early = if view.is_small_model() { std::mem::take(&mut notes.conversation) } else { String::new() };
    let note = |text: String| (!text.is_empty()).then_some(Message::User(text));
    let messages = &mut request.messages;
    messages.reserve(history.iter().chain(&kept).map(Vec::len).sum());
    messages.extend(note(notes.session));
    history.iter_mut().rev().for_each(|turn| messages.append(turn));
    messages.extend(note(early));
    // What the user said is never left out, even if the round before it is.
    let remarks = current.rounds[..current.rounds.len() - kept.len()].iter().filter_map(remark);
    messages.extend(said(current, pageable).into_iter().chain(remarks).chain(kept.into_iter().rev().flatten()));
    request.stable_messages = messages.len();
    let state = state_unless_told(&notes.conversation, messages);
    messages.extend(note(paragraphs([state, closing, notes.suffix])));
    request
}

/// An aside stays in the conversation if reasoning is bound to it. Then only a change is worth telling.
fn state_unless_told(state: &str, messages: &[Message]) -> String {
    let told = messages.iter().rev().find_map(|message| match message {
        Message::User(text) if text.starts_with(STATE_OPENS) => Some(text),
        _ => None,
    });
    let note = match state {
        "" if told.is_none() => return String::new(),
        "" => format!("{STATE_OPENS}None.{STATE_CLOSES}"),
        state => format!("{STATE_OPENS}{state}{STATE_CLOSES}"),
    };
    if told.is_some_and(|told| told.starts_with(&note)) { String::new() } else { note }
}

/// What a provider would not take once, it would not take as history either. What the turn did is still told.
fn withheld(turn: &Turn, style: &impl Style) -> Vec<Message> {
    let succeeded =
        turn.steps().filter(|step| step.succeeded()).map(|step| format!("[{} was called, and succeeded.]", step.tool));
    let answer = paragraphs(succeeded.chain(["[This response failed. The provider declined the request.]".into()]));
    vec![Message::User("[This message is left out.]".into()), style.answer(&answer)]
}

/// A model that is not told why its last answer broke off tends to act as if it had finished.
pub(super) fn answer_of(turn: &Turn) -> String {
    let remark = match (turn.ending, &turn.failure) {
        (Some(Ending::Cancelled), _) => "[This response was cancelled.]".into(),
        (_, Some(failure)) => format!("[This response failed. {}. {}]", failure.title, excerpt(&failure.message, 400)),
        _ if turn.response.is_empty() => "[No response.]".into(),
        _ => String::new(),
    };
    paragraphs([&turn.response, &remark])
}

fn weight(messages: &[Message], shown: &Shown) -> usize {
    const FRAMING_BYTES: usize = 24;
    let bytes = |message: &Message| match message {
        Message::User(text) | Message::ToolResult { content: text, .. } => text.len(),
        Message::File(file) => shown.weight(file),
        Message::Assistant { text, calls, .. } => {
            text.len() + calls.iter().map(|call| call.name.len() + call.arguments.len() + FRAMING_BYTES).sum::<usize>()
        }
    };
    messages.iter().map(|message| bytes(message) + FRAMING_BYTES).sum()
}

/// What plugins add to a request.
pub(crate) struct Notes {
    pub(crate) system: String,
    pub(crate) session: String,
    pub(crate) conversation: String,
    pub(crate) suffix: String,
}

impl Notes {
    pub(crate) fn of(view: &View<'_>) -> Self {
        Self {
            // The date ends the instructions, so all before it stays cached, and all after it for a whole day.
            system: paragraphs([view.section(Place::System), view.section(Place::Date)]),
            session: view.section(Place::Session),
            conversation: view.section(Place::Conversation),
            suffix: view.section(Place::Suffix),
        }
    }

    /// With all else that may differ from one turn to the next. `structure` is what the answer must match.
    pub(super) fn for_planning(view: &View<'_>, structure: String) -> Self {
        let notes = Self::of(view);
        let (user, display) = (view.section(Place::User), view.section(Place::Display));
        Self {
            conversation: paragraphs([missing_servers(view), user, display, notes.conversation, structure]),
            ..notes
        }
    }
}
