//! Shapes a conversation so that every provider takes it.

use std::{borrow::Cow, collections::VecDeque};

use base64::{Engine, prelude::BASE64_STANDARD};
use cogwheel_chat::{File, Message, Request, ToolCall};
use serde::de::IgnoredAny;
use serde_json::{Map, Value};

use crate::{
    Api,
    features::{Feature, Negotiation},
    reasoning::{self, Extra},
};

/// Stands in where a provider insists on a message from the user.
const FILLER: &str = "(continue)";
/// OpenAI's limit, which is the lowest.
const MAX_CALL_ID_BYTES: usize = 40;
/// Anthropic takes 5 MiB of base64.
const MAX_CLAUDE_IMAGE_BYTES: usize = (5 << 20) / 4 * 3;

/// Never without turns, and the first and the last are the user's.
pub(crate) struct History<'a> {
    pub(crate) system: Option<&'a str>,
    pub(crate) turns: Vec<Turn<'a>>,
    /// How many of the last parts the next request will lack. `None` if no request will begin like this one.
    pub(crate) changing_parts: Option<usize>,
}

/// Never without parts.
pub(crate) struct Turn<'a> {
    pub(crate) role: Role,
    pub(crate) parts: Vec<Part<'a>>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Role {
    /// The user and the tools.
    User,
    Assistant,
}

pub(crate) enum Part<'a> {
    /// Blank only if it has extra fields.
    Text(Cow<'a, str>, Extra),
    File(Attachment<'a>),
    /// Reasoning data, as this very provider gave it.
    Block(Value),
    Call(Call<'a>),
    Result(CallResult<'a>),
}

#[derive(Clone, Copy)]
pub(crate) struct Attachment<'a>(pub(crate) &'a File);

pub(crate) struct Call<'a> {
    pub(crate) id: Cow<'a, str>,
    pub(crate) name: &'a str,
    arguments: &'a str,
    pub(crate) extra: Extra,
}

pub(crate) struct CallResult<'a> {
    pub(crate) call_id: Cow<'a, str>,
    pub(crate) tool: &'a str,
    pub(crate) content: Cow<'a, str>,
    pub(crate) is_error: bool,
    pub(crate) files: Vec<Attachment<'a>>,
}

impl<'a> Part<'a> {
    pub(crate) fn text(text: impl Into<Cow<'a, str>>) -> Self {
        Self::Text(text.into(), Extra::new())
    }

    pub(crate) fn call(call: &'a ToolCall, extra: Extra) -> Self {
        Self::Call(Call { id: call.id.as_str().into(), name: &call.name, arguments: &call.arguments, extra })
    }

    /// The file, or else a note that says why the model cannot see it.
    fn file(file: &'a File, api: Api, is_latest: bool, features: &mut Negotiation) -> Self {
        let is_too_large =
            api == Api::Anthropic && Attachment(file).is_image() && file.data.len() > MAX_CLAUDE_IMAGE_BYTES;
        let feature = if is_latest { Feature::LatestToolFiles } else { Feature::EarlierToolFiles };
        if file.data.is_empty() {
            Self::text(format!("[The attached file {:?} is no longer stored.]", file.name))
        } else if file.is_from_tool && (is_too_large || !features.allows(feature)) {
            Self::text(format!("[The file {:?} cannot be shown here.]", file.name))
        } else {
            Self::File(Attachment(file))
        }
    }

    /// Providers refuse calls in the history of a request that offers no tools, so they are told in words.
    fn in_words(self) -> Self {
        match self {
            Self::Call(call) => Self::text(format!("[Called {} with {}]", call.name, call.arguments)),
            Self::Result(result) => Self::text(format!("[Result of {}]\n{}", result.tool, result.labelled())),
            other => other,
        }
    }
}

impl Attachment<'_> {
    pub(crate) fn is_image(self) -> bool {
        self.0.media_type.starts_with("image/")
    }

    pub(crate) fn base64(self) -> String {
        BASE64_STANDARD.encode(&self.0.data)
    }

    pub(crate) fn data_url(self) -> String {
        format!("data:{};base64,{}", self.0.media_type, self.base64())
    }
}

impl<'a> Call<'a> {
    /// Broken arguments would fail every later request of the thread, so they are sent as none.
    pub(crate) fn arguments(&self) -> Map<String, Value> {
        serde_json::from_str(self.arguments).unwrap_or_default()
    }

    /// The model's own spelling, which keeps the server's prompt cache valid.
    pub(crate) fn arguments_text(&self) -> &'a str {
        let text = self.arguments;
        // Skipping over JSON is quick, but lets half of a surrogate pair pass.
        let has_fields = if text.contains("\\u") {
            !self.arguments().is_empty()
        } else {
            text.trim_start().strip_prefix('{').is_some_and(|rest| rest.trim_start().starts_with('"'))
                && serde_json::from_str::<IgnoredAny>(text).is_ok()
        };
        if has_fields { text } else { "{}" }
    }
}

impl<'a> CallResult<'a> {
    /// The content, for a format that has no flag for errors.
    pub(crate) fn labelled(&self) -> Cow<'a, str> {
        if self.is_error { format!("Error: {}", self.content).into() } else { self.content.clone() }
    }
}

impl Turn<'_> {
    fn is_result(&self) -> bool {
        matches!(self.parts[..], [Part::Result(_)])
    }

    /// Files and the texts that follow them are one message from the user.
    fn goes_on_with(&self, parts: &[Part<'_>]) -> bool {
        let pair = (self.parts.last(), parts);
        self.role == Role::User && matches!(pair, (Some(Part::File(_)), _) | (Some(Part::Text(..)), [Part::Text(..)]))
    }

    /// All its text, for a format that has one string a message.
    pub(crate) fn text(&self) -> Cow<'_, str> {
        let texts = self.parts.iter().filter_map(|part| match part {
            Part::Text(text, _) => Some(Cow::Borrowed(&**text)),
            _ => None,
        });
        texts.reduce(|all, next| Cow::Owned(all.into_owned() + "\n\n" + &*next)).unwrap_or_default()
    }

    pub(crate) fn files(&self) -> impl Iterator<Item = Attachment<'_>> {
        self.parts.iter().filter_map(|part| match part {
            Part::File(file) => Some(*file),
            _ => None,
        })
    }
}

impl<'a> History<'a> {
    /// `origin` names the model that will read it: reasoning data from any other is left out.
    pub(crate) fn new(request: &'a Request, api: Api, origin: &str, features: &mut Negotiation) -> Self {
        let has_tools = !request.tools.is_empty();
        let mut turns: Vec<Turn> = Vec::with_capacity(request.messages.len());
        let last_spoke = request.messages.iter().rposition(|message| matches!(message, Message::Assistant { .. }));
        let count_parts = |turns: &[Turn]| turns.iter().map(|turn| turn.parts.len()).sum::<usize>();
        let mut stable_parts = None;
        for (position, message) in request.messages.iter().enumerate() {
            if position == request.stable_messages {
                stable_parts = Some(count_parts(&turns));
            }
            let (role, mut parts) = match message {
                Message::User(text) => (Role::User, vec![Part::text(text)]),
                Message::File(file) => {
                    let part = Part::file(file, api, Some(position) > last_spoke, features);
                    let before = turns.last_mut().and_then(|turn| turn.parts.last_mut()).filter(|_| file.is_from_tool);
                    match (before, part) {
                        (Some(Part::Result(result)), Part::File(file)) => {
                            result.files.push(file);
                            continue;
                        }
                        (Some(Part::Result(result)), Part::Text(note, _)) => {
                            result.content = format!("{}\n{note}", result.content).into();
                            continue;
                        }
                        (_, part) => (Role::User, vec![part]),
                    }
                }
                Message::Assistant { text, calls, reasoning } => {
                    let own = reasoning.as_ref().filter(|reasoning| {
                        reasoning.origin == origin
                            && (has_tools || calls.is_empty())
                            && features.allows(Feature::ReasoningReplay)
                    });
                    (Role::Assistant, reasoning::restore(own.map(|own| own.data.as_str()), text, calls))
                }
                Message::ToolResult { call_id, tool, content, is_error } => {
                    let content = if content.trim_start().is_empty() { "(empty)" } else { content }.into();
                    let (call_id, is_error) = (call_id.into(), *is_error);
                    let result = CallResult { call_id, tool, content, is_error, files: Vec::new() };
                    (Role::User, vec![Part::Result(result)])
                }
            };
            if !has_tools {
                parts = parts.into_iter().map(Part::in_words).collect();
            }
            let says_something = |part: &Part| match part {
                Part::Text(text, _) => !text.trim_start().is_empty(),
                Part::Block(_) => false,
                Part::File(_) | Part::Call(_) | Part::Result(_) => true,
            };
            if parts.iter().any(says_something) {
                parts.retain(|part| says_something(part) || !matches!(part, Part::Text(_, extra) if extra.is_empty()));
                match turns.last_mut() {
                    Some(turn) if role == Role::User && turn.goes_on_with(&parts) => turn.parts.append(&mut parts),
                    _ => turns.push(Turn { role, parts }),
                }
            }
        }

        let filler = || Turn { role: Role::User, parts: vec![Part::text(FILLER)] };
        let stable_parts = stable_parts.unwrap_or_else(|| count_parts(&turns));
        if turns.last().is_some_and(|turn| turn.role != Role::User) {
            turns.push(filler());
        }
        let changing_parts = (request.stable_messages > 0).then(|| count_parts(&turns) - stable_parts);
        if turns.first().is_none_or(|turn| turn.role != Role::User) {
            turns.insert(0, filler());
        }
        let mut system = Some(request.system.as_str()).filter(|system| !system.trim_start().is_empty());
        if let Some(instructions) = system.take_if(|_| !features.allows(Feature::SystemRole)) {
            turns[0].parts.insert(0, Part::text(instructions));
        }
        replace_unfit_ids(&mut turns, features);
        Self { system, turns, changing_parts }
    }

    pub(crate) fn has_files_in_results(&self) -> bool {
        let mut parts = self.turns.iter().flat_map(|turn| &turn.parts);
        parts.any(|part| matches!(part, Part::Result(result) if !result.files.is_empty()))
    }

    /// For formats whose results are only text. Nothing may come between a round's results, so the files follow the last.
    pub(crate) fn move_files_out_of_results(&mut self) {
        let mut moved = Vec::new();
        let mut turns = std::mem::take(&mut self.turns).into_iter().peekable();
        while let Some(mut turn) = turns.next() {
            if let [Part::Result(CallResult { tool, files, .. })] = &mut turn.parts[..] {
                for file in files.drain(..) {
                    let label = format!("[The file {:?} is not from the user: {tool} returned it.]", file.0.name);
                    moved.extend([Part::text(label), Part::File(file)]);
                }
            }
            self.turns.push(turn);
            if !moved.is_empty() && !turns.peek().is_some_and(Turn::is_result) {
                self.turns.push(Turn { role: Role::User, parts: std::mem::take(&mut moved) });
            }
        }
    }

    /// Mistral's models want the assistant to speak between a tool and the user.
    pub(crate) fn part_results_from_user_if_needed(&mut self, features: &mut Negotiation) {
        for at in (1..self.turns.len()).rev() {
            let (before, turn) = (&self.turns[at - 1], &self.turns[at]);
            let is_user_after_result = before.is_result() && turn.role == Role::User && !turn.is_result();
            if is_user_after_result && !features.allows(Feature::UserAfterResult) {
                self.turns.insert(at, Turn { role: Role::Assistant, parts: vec![Part::text(FILLER)] });
            }
        }
    }

    /// Joins neighbouring turns of one role, so that roles alternate.
    pub(crate) fn alternate(&mut self) {
        self.join(|_, _| true);
    }

    /// Gemini takes a turn that has anything beside its results for the model's own.
    pub(crate) fn alternate_but_keep_results_apart(&mut self) {
        let has_results = |turn: &Turn<'_>| matches!(turn.parts.first(), Some(Part::Result(_)));
        self.join(|turn, next| has_results(turn) == has_results(next));
    }

    fn join(&mut self, may_join: impl Fn(&Turn<'_>, &Turn<'_>) -> bool) {
        self.turns.dedup_by(|next, turn| {
            let same = next.role == turn.role && may_join(turn, next);
            if same {
                turn.parts.append(&mut next.parts);
            }
            same
        });
    }

    /// For chat formats, where only some models' templates insist on alternating roles.
    pub(crate) fn alternate_if_needed(&mut self, features: &mut Negotiation) {
        let repeats = self.turns.windows(2).any(|pair| pair[0].role == pair[1].role);
        if repeats && !features.allows(Feature::RepeatedRoles) {
            self.alternate();
        }
    }
}

/// An id may come from another provider, with other rules. Results follow their calls in order, so they pair by position.
fn replace_unfit_ids(turns: &mut [Turn<'_>], features: &mut Negotiation) {
    let mut unanswered = VecDeque::new();
    for (position, part) in turns.iter_mut().flat_map(|turn| &mut turn.parts).enumerate() {
        match part {
            Part::Call(call) => {
                let fits = (1..=MAX_CALL_ID_BYTES).contains(&call.id.len())
                    && call.id.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-'));
                if !(fits && features.allows(Feature::LongCallIds)) {
                    call.id = format!("c{position:08}").into();
                }
                unanswered.push_back(call.id.clone());
            }
            Part::Result(result) => {
                if let Some(id) = unanswered.pop_front() {
                    result.call_id = id;
                }
            }
            Part::Text(..) | Part::File(_) | Part::Block(_) => {}
        }
    }
}
