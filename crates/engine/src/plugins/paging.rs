//! `read_result`: reads a long result or attachment page by page.

use serde_json::{Value, json};

use crate::content::pages::{Text, page};
use crate::layout::Layout;
use crate::plugin::{Plugin, Registry, ToolOutput, View};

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

fn find<'a>(view: &View<'a>, text: Text) -> Option<&'a str> {
    match text {
        Text::Call(number) => Some(view.run.turn.step_of_call(number)?.outcome()?.reading()),
        Text::Attachment(number) => view.run.turn.attachments.get(number.checked_sub(1)?)?.text.as_deref(),
    }
}

fn read(view: &View<'_>, args: &Value) -> Result<ToolOutput, String> {
    let found = args["id"].as_str().and_then(Text::named).and_then(|text| Some((text, find(view, text)?)));
    let (text, whole) = found.ok_or("There is no such `id` in this turn. Use the one in the mark of a cut.")?;
    let offset = args["offset"].as_u64().and_then(|offset| usize::try_from(offset).ok()).unwrap_or(0);
    if offset >= whole.len() {
        return Err(format!("It has only {} bytes.", whole.len()));
    }
    let limit = Layout::of(view).result_limit(view.run.turn.rounds.last().map_or(1, |round| round.steps.len()));
    Ok(Value::from(page(whole, whole.floor_char_boundary(offset), limit, text)).into())
}
