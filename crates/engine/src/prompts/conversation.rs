//! Fits a thread's history and its current run into a request. What does not fit is left out, oldest first.

use cogwheel_chat::{ErrorKind, File, Message, Request};
use cogwheel_proto::journal::Ending;

use super::{Detail, Layout, Prompt, paragraphs, with_attached_text};
use crate::content::message::FileSource;
use crate::content::text::excerpt;
use crate::plugin::{Place, View};
use crate::state::{Round, Turn, attachment_weight};
use crate::wording::failed_with;

/// Providers limit a request's size, so older images and PDFs are only named.
const MAX_FILE_BYTES: u64 = 15 << 20;
const MAX_FILES: usize = 20;

/// How one kind of node shows the past to its model.
pub(crate) trait Style {
    /// A round's calls and results. They are kept or left out together.
    fn round(&self, round: &Round, detail: Detail) -> Vec<Message>;
    fn answer(&self, text: &str) -> Message;
    /// What stands for an earlier turn, if it is not to be shown in full.
    fn abridged(&self, _: &Turn) -> Option<Vec<Message>> {
        None
    }
}

/// Messages that go into a request together or not at all.
#[derive(Default)]
struct Passage {
    messages: Vec<Message>,
    files: Vec<FileSource>,
    file_weight: usize,
}

impl From<Vec<Message>> for Passage {
    fn from(messages: Vec<Message>) -> Self {
        Self { messages, ..Self::default() }
    }
}

/// Hands out what a request may hold of images and PDFs, to the latest first.
struct FileRoom {
    files: usize,
    bytes: u64,
}

impl FileRoom {
    /// The user's side of a turn.
    fn said(&mut self, view: &View<'_>, turn: &Turn, pageable: bool) -> Passage {
        let limit = view.budget().share(turn.attachments.len());
        let (mut passage, mut text) = (Passage::default(), with_attached_text(turn, limit, pageable));
        let model = view.run.model();
        for (index, file) in turn.attachments.iter().enumerate().filter(|(_, file)| file.text.is_none()) {
            let is_image = file.media_type.starts_with("image/");
            let is_readable = model.is_some_and(|model| if is_image { model.reads_images } else { model.reads_pdfs });
            if !is_readable || self.files == 0 || file.size > self.bytes {
                text += &format!("\n\n[The attached file {:?} cannot be shown here.]", file.name);
                continue;
            }
            (self.files, self.bytes) = (self.files - 1, self.bytes - file.size);
            let (name, media_type) = (file.name.clone(), file.media_type.clone());
            passage.messages.push(Message::File(File { name, media_type, ..File::default() }));
            passage.files.push(FileSource { run_id: turn.run_id, index });
            passage.file_weight += attachment_weight(file);
        }
        // An imported history may begin with the assistant.
        passage.messages.extend((!text.is_empty()).then_some(Message::User(text)));
        passage
    }
}

/// Adds the conversation to `request`, and then `closing`.
pub(crate) fn append(
    mut request: Request,
    view: &View<'_>,
    style: &impl Style,
    mut notes: Notes,
    closing: String,
) -> Prompt {
    let (layout, current, pageable) = (Layout::of(view), &view.run.turn, !view.is_small_model());
    request.system = paragraphs([request.system, notes.system]);
    let round = |round: &Round, pageable| {
        style.round(round, Detail { limit: layout.result_limit(round.steps.len()), pageable })
    };
    let mut file_room = FileRoom { files: MAX_FILES, bytes: MAX_FILE_BYTES };
    let said = file_room.said(view, current, pageable);
    if !view.thread.summary.is_empty() && view.run.room != Some(0) {
        let summary = format!("A summary of the conversation and of your work so far:\n{}", view.thread.summary);
        notes.session = paragraphs([notes.session, summary]);
    }

    let asides = closing.len() + notes.session.len() + notes.conversation.len() + notes.suffix.len();
    let uncounted = request.system.len().saturating_sub(layout.fixed);
    let mut room = layout.room.saturating_sub(asides + uncounted);
    let mut fits = |passage: &Passage| {
        room.checked_sub(weight(&passage.messages) + passage.file_weight).map(|left| room = left).is_some()
    };
    // The latest round always goes in: without it the model would ask for the same calls again.
    let mut rounds =
        current.rounds.iter().skip(current.compacted_rounds).rev().map(|it| Passage::from(round(it, pageable)));
    let mut kept: Vec<_> = rounds.next().into_iter().inspect(|latest| _ = fits(latest)).collect();
    kept.extend(rounds.take_while(&mut fits));
    let mut past_turn = |turn: &Turn, rounds: &[Round]| {
        if failed_with(turn, ErrorKind::Refused)
            || (view.run.omits_rejected_turns && failed_with(turn, ErrorKind::Rejected))
        {
            return withheld(turn, style).into();
        }
        style.abridged(turn).map(Passage::from).unwrap_or_else(|| {
            let mut passage = file_room.said(view, turn, false);
            passage.messages.extend(rounds.iter().flat_map(|it| round(it, false)));
            passage.messages.push(style.answer(&answer_of(turn)));
            passage
        })
    };
    let turns = &view.thread.history;
    let mut history: Vec<_> =
        turns.iter().rev().map(|turn| past_turn(turn, &turn.rounds)).take_while(&mut fits).collect();
    // What was last asked, and how that ended, matter more than the calls in between.
    if history.is_empty() {
        history.extend(turns.back().map(|turn| past_turn(turn, &[])).filter(fits));
    }

    let aside = |text: String| (!text.is_empty()).then(|| Passage::from(vec![Message::User(text)]));
    let passages = aside(notes.session).into_iter().chain(history.into_iter().rev()).chain(aside(notes.conversation));
    let mut files = Vec::new();
    for passage in passages.chain([said]).chain(kept.into_iter().rev()) {
        request.messages.extend(passage.messages);
        files.extend(passage.files);
    }
    let closing = paragraphs([closing, notes.suffix]);
    match request.messages.last_mut() {
        _ if closing.is_empty() => {}
        Some(Message::User(last)) => *last = paragraphs([last.as_str(), &closing]),
        _ => request.messages.push(Message::User(closing)),
    }
    Prompt { request, files }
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

fn weight(messages: &[Message]) -> usize {
    const FRAMING_BYTES: usize = 24;
    let bytes = |message: &Message| match message {
        Message::User(text) | Message::ToolResult { content: text, .. } => text.len(),
        Message::File(_) => 0,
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
}
