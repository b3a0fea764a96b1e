//! A request's body, and the parts of it that need not be written each time.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, PoisonError};

use cogwheel_chat::ToolSpec;
use serde_json::Value;

use super::json::{Json, Written};
use crate::schema::Dialect;

/// Each agent of a model has its own.
const REMEMBERED_LISTS: usize = 16;

pub(crate) struct Body {
    pub(crate) json: Vec<u8>,
    /// What `anthropic-beta` must name for the body to be taken.
    pub(crate) beta: Option<&'static str>,
}

impl Body {
    /// The tools go last.
    pub(super) fn new(mut fields: Json<'_>, tools: Option<Written>) -> Self {
        fields.set("tools", tools);
        Self { json: fields.to_bytes(), beta: None }
    }
}

/// The lists of tools that one model was lately sent. Adapting their schemas costs more than the rest of a request.
#[derive(Default)]
pub(crate) struct ToolLists(Mutex<VecDeque<ToolList>>);

type ToolList = (Dialect, Vec<Arc<ToolSpec>>, Written);

impl ToolLists {
    pub(super) fn get_or_write(
        &self,
        tools: &[Arc<ToolSpec>],
        dialect: Dialect,
        adapt: impl FnOnce() -> Value,
    ) -> Written {
        let lists = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((.., written)) = lists().iter().find(|list| list.0 == dialect && same_tools(&list.1, tools)) {
            return written.clone();
        }
        let written = Written::from(adapt().to_string());
        let mut lists = lists();
        lists.truncate(REMEMBERED_LISTS - 1);
        lists.push_front((dialect, tools.to_vec(), written.clone()));
        written
    }
}

fn same_tools(ours: &[Arc<ToolSpec>], theirs: &[Arc<ToolSpec>]) -> bool {
    let same = |(a, b): (&Arc<ToolSpec>, &Arc<ToolSpec>)| {
        Arc::ptr_eq(a, b)
            || (a.name == b.name && a.description == b.description && same_json(&a.input_schema, &b.input_schema))
    };
    ours.len() == theirs.len() && ours.iter().zip(theirs).all(same)
}

/// Unlike `==`, it minds the order of keys, as models do, and so has none to hash.
fn same_json(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Object(a), Value::Object(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| a.0 == b.0 && same_json(a.1, b.1))
        }
        _ => a == b,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_list_is_written_again_only_if_it_or_the_dialect_changed() {
        let lists = ToolLists::default();
        let text = |description: &str, kind: &str, dialect, fresh: u8| {
            let input_schema = json!({"properties": {"id": {"type": kind}}});
            let tools = [ToolSpec { name: "find".into(), description: description.into(), input_schema }.into()];
            lists.get_or_write(&tools, dialect, || fresh.into()).to_string()
        };
        assert_eq!(text("Finds.", "string", Dialect::Common, 1), "1");
        assert_eq!(text("Finds.", "number", Dialect::Common, 2), "2");
        assert_eq!(text("Seeks.", "string", Dialect::Common, 3), "3");
        assert_eq!(text("Finds.", "string", Dialect::Basic, 4), "4");
        assert_eq!(text("Finds.", "string", Dialect::Common, 5), "1");
    }
}
