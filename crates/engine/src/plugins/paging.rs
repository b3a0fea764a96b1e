//! `read_result`: a result or an attachment that is too long for a request is shown in part, and read page by page.

use std::borrow::Cow;

use serde_json::{Value, json};

use crate::plugin::{Plugin, Registry, ToolOutput, View};
use crate::prompts::Layout;
use crate::text::{excerpt, prefix};

const ROOM_FOR_MARK: usize = 160;

pub(super) struct Paging;

impl Plugin for Paging {
    fn register(&self, registry: &mut Registry) {
        let properties = json!({"id": {"type": "string"}, "offset": {"type": "integer", "minimum": 0}});
        let schema = json!({"type": "object", "properties": properties, "required": ["id"]});
        registry
            .configurable_tool("read_result", "Reads on in a result or an attachment that was cut.", schema, read)
            .essential();
    }
}

/// Something of the current run that can be paged through.
#[derive(Clone, Copy)]
pub(crate) enum Text {
    Call(u32),
    /// From 1.
    Attachment(usize),
}

impl Text {
    fn id(self) -> String {
        match self {
            Self::Call(number) => format!("call-{number}"),
            Self::Attachment(number) => format!("attachment-{number}"),
        }
    }

    fn named(id: &str) -> Option<Self> {
        match id.split_once('-')? {
            ("call", number) => number.parse().ok().map(Self::Call),
            ("attachment", number) => number.parse().ok().map(Self::Attachment),
            _ => None,
        }
    }

    fn find<'a>(self, view: &View<'a>) -> Option<&'a str> {
        match self {
            Self::Call(number) => Some(view.run.turn.step_of_call(number)?.outcome()?.reading()),
            Self::Attachment(number) => view.run.turn.attachments.get(number.checked_sub(1)?)?.text.as_deref(),
        }
    }
}

/// At most `limit` bytes of `whole`. If it can be paged through, the mark of a cut says how.
pub(crate) fn first_page(whole: &str, limit: usize, text: Option<Text>) -> Cow<'_, str> {
    match text {
        Some(text) if whole.len() > limit => page(whole, 0, limit, text).into(),
        _ => excerpt(whole, limit),
    }
}

fn page(whole: &str, from: usize, limit: usize, text: Text) -> String {
    let part = prefix(&whole[from..], limit.saturating_sub(ROOM_FOR_MARK));
    let (to, total) = (from + part.len(), whole.len());
    if to == total {
        return part.into();
    }
    let args = json!({"id": text.id(), "offset": to});
    format!("{part}\n[cut: these are bytes {from} to {to} of {total}. For more, call read_result {args}]")
}

fn read(view: &View<'_>, args: &Value) -> Result<ToolOutput, String> {
    let found = args["id"].as_str().and_then(Text::named).and_then(|text| Some((text, text.find(view)?)));
    let (text, whole) = found.ok_or("There is no such `id` in this turn. Use the one in the mark of a cut.")?;
    let offset = args["offset"].as_u64().and_then(|offset| usize::try_from(offset).ok()).unwrap_or(0);
    if offset >= whole.len() {
        return Err(format!("It has only {} bytes.", whole.len()));
    }
    let limit = Layout::of(view).result_limit(view.run.turn.rounds.last().map_or(1, |round| round.steps.len()));
    Ok(Value::from(page(whole, whole.floor_char_boundary(offset), limit, text)).into())
}
