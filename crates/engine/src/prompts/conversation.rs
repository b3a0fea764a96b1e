//! Fits a thread's history and its current run into a request. What does not fit is left out, oldest first.

use cogwheel_chat::{ErrorKind, Message, Request};
use cogwheel_proto::journal::Ending;

use super::{Budget, paragraphs};
use crate::plugin::View;
use crate::plugins::context::{self, Target};
use crate::state::{Round, Turn};

/// How one kind of node shows the past to its model.
pub(super) trait Style {
    /// A round's calls and results. They are kept or left out together.
    fn round(&self, round: &Round, limit: usize) -> Vec<Message>;
    fn answer(&self, text: &str) -> Message;
    /// What stands for an earlier turn, if it is not to be shown in full.
    fn abridged(&self, _: &Turn) -> Option<Vec<Message>> {
        None
    }
}

/// Adds the conversation to `request`, and then `closing`.
pub(super) fn append(request: &mut Request, view: &View<'_>, style: &impl Style, closing: String) {
    let budget = Budget::now(view);
    let notes = Notes::of(view);
    request.system = paragraphs([std::mem::take(&mut request.system), notes.system]);
    let rounds = |turn: &'_ Turn| -> Vec<Vec<Message>> {
        turn.rounds.iter().map(|round| style.round(round, budget.share(round.steps.len()))).collect()
    };

    let current = &view.run.turn;
    let tools: usize =
        request.tools.iter().map(|tool| tool.description.len() + tool.input_schema.to_string().len()).sum();
    let fixed = request.system.len() + tools + weight(&request.messages) + current.text.len() + closing.len();
    let fixed = fixed + notes.session.len() + notes.conversation.len() + notes.suffix.len();
    let mut room = Budget::of(&view.run.agent).bytes().saturating_sub(fixed).min(budget.bytes());
    let mut fits = |messages: &Vec<Message>| room.checked_sub(weight(messages)).map(|left| room = left).is_some();

    // The latest round always goes in: without it the model would ask for the same calls again.
    let mut current_rounds = rounds(current).into_iter().rev();
    let mut kept: Vec<_> = current_rounds.next().into_iter().inspect(|latest| _ = fits(latest)).collect();
    kept.extend(current_rounds.take_while(&mut fits));
    let whole_turn = |turn: &Turn| {
        if turn.failed_with(ErrorKind::Refused)
            || (view.run.omits_rejected_turns && turn.failed_with(ErrorKind::Rejected))
        {
            return withheld(turn, style);
        }
        if let Some(abridged) = style.abridged(turn) {
            return abridged;
        }
        let said = [Message::User(turn.text.clone())].into_iter().chain(rounds(turn).into_iter().flatten());
        said.chain([style.answer(&answer_of(turn))]).collect()
    };
    let history: Vec<Vec<Message>> =
        view.thread.history.iter().rev().map(|turn| whole_turn(turn)).take_while(fits).collect();

    let aside = |text: String| (!text.is_empty()).then_some(Message::User(text));
    request.messages.extend(aside(notes.session));
    request.messages.extend(history.into_iter().rev().flatten());
    request.messages.extend(aside(notes.conversation));
    request.messages.push(Message::User(current.text.clone()));
    request.messages.extend(kept.into_iter().rev().flatten());
    let closing = paragraphs([closing, notes.suffix]);
    match request.messages.last_mut() {
        Some(Message::User(last)) if !closing.is_empty() => *last = paragraphs([last.as_str(), &closing]),
        _ => request.messages.extend(aside(closing)),
    }
}

/// What a provider would not take once, it would not take as history either. What the turn did is still told.
fn withheld(turn: &Turn, style: &impl Style) -> Vec<Message> {
    let succeeded =
        turn.steps().filter(|step| step.succeeded()).map(|step| format!("[{} was called, and succeeded.]", step.tool));
    let answer = paragraphs(succeeded.chain(["[This response failed. The provider declined the request.]".into()]));
    vec![Message::User("[This message is left out.]".into()), style.answer(&answer)]
}

/// A model that is not told why its last answer broke off tends to act as if it had finished.
fn answer_of(turn: &Turn) -> String {
    let remark = match (turn.ending, &turn.failure) {
        (Some(Ending::Cancelled), _) => "[This response was cancelled.]".into(),
        (_, Some(failure)) => format!("[This response failed. {}.]", failure.title),
        _ if turn.response.is_empty() => "[No response.]".into(),
        _ => String::new(),
    };
    paragraphs([&turn.response, &remark])
}

fn weight(messages: &[Message]) -> usize {
    const FRAMING_BYTES: usize = 24;
    let bytes = |message: &Message| match message {
        Message::User(text) | Message::ToolResult { content: text, .. } => text.len(),
        Message::File(file) => file.data.len(),
        Message::Assistant { text, calls, .. } => {
            text.len() + calls.iter().map(|call| call.name.len() + call.arguments.len() + FRAMING_BYTES).sum::<usize>()
        }
    };
    messages.iter().map(|message| bytes(message) + FRAMING_BYTES).sum()
}

/// The context messages that are due, joined by target.
pub(super) struct Notes {
    pub(super) system: String,
    pub(super) session: String,
    pub(super) conversation: String,
    pub(super) suffix: String,
}

impl Notes {
    pub(super) fn of(view: &View<'_>) -> Self {
        let due = context::due(view);
        let joined =
            |target| paragraphs(due.iter().filter(|message| message.target == target).map(|message| &message.text));
        Self {
            system: joined(Target::System),
            session: joined(Target::Session),
            conversation: joined(Target::Conversation),
            suffix: joined(Target::Suffix),
        }
    }
}
