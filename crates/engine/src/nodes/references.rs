//! `{"$from": ID, "path": POINTER}` in a step's arguments stands for part of an earlier step's result.

use std::collections::BTreeMap;

use serde_json::{Map, Value};

use crate::content::text::excerpt;
use crate::state::Step;

/// References can multiply a large result, so what they fill in is limited.
const MAX_FILLED_BYTES: usize = 16 << 20;
/// So that arguments can be parsed again wherever they are embedded.
const MAX_DEPTH: usize = 120;

fn source(object: &Map<String, Value>) -> Option<String> {
    object.get("$from").map(|id| id.as_str().map_or_else(|| id.to_string(), str::to_owned))
}

pub(crate) fn refers_to(step: &Step, earlier: &Step) -> bool {
    fn mentions(value: &Value, id: &str) -> bool {
        match value {
            Value::Object(object) if source(object).is_some_and(|source| source == id) => true,
            Value::Object(object) => object.values().any(|value| mentions(value, id)),
            Value::Array(items) => items.iter().any(|item| mentions(item, id)),
            _ => false,
        }
    }
    step.planned_args.contains("$from")
        && serde_json::from_str(&step.planned_args).is_ok_and(|args| mentions(&args, &earlier.id))
}

/// The error says which reference is wrong, in words for the director.
pub(crate) fn fill_in(args: &mut Value, earlier: &[&Step]) -> Result<(), String> {
    Filler { earlier, parsed: BTreeMap::new(), room: MAX_FILLED_BYTES }.replace(args)?;
    if depth(args) > MAX_DEPTH { Err(format!("The arguments are nested more than {MAX_DEPTH} deep.")) } else { Ok(()) }
}

struct Filler<'a> {
    earlier: &'a [&'a Step],
    /// By step id, so that many references into one large result parse it once.
    parsed: BTreeMap<String, Value>,
    room: usize,
}

impl Filler<'_> {
    /// What was filled in is not searched again, so a tool's result can never inject a reference.
    fn replace(&mut self, value: &mut Value) -> Result<(), String> {
        match value {
            Value::Object(object) => match source(object) {
                Some(id) => {
                    *value = self.look_up(id, object.get("path"))?;
                    let too_large = || format!("The references fill in more than {} MiB.", MAX_FILLED_BYTES >> 20);
                    self.room = self.room.checked_sub(value.to_string().len()).ok_or_else(too_large)?;
                    Ok(())
                }
                None => object.values_mut().try_for_each(|value| self.replace(value)),
            },
            Value::Array(items) => items.iter_mut().try_for_each(|item| self.replace(item)),
            _ => Ok(()),
        }
    }

    fn look_up(&mut self, id: String, path: Option<&Value>) -> Result<Value, String> {
        let id_shown = excerpt(&id, 100).into_owned();
        let step = self.earlier.iter().rev().find(|step| step.id == id && step.succeeded());
        let missing = || format!("`$from` names \"{id_shown}\", but no earlier step with that id succeeded.");
        let outcome = step.and_then(|step| step.outcome()).ok_or_else(missing)?;
        let path = match path {
            None | Some(Value::Null) => "",
            Some(path) => path.as_str().ok_or("`path` must be a JSON Pointer, such as \"/id\".")?,
        };
        let result =
            self.parsed.entry(id).or_insert_with(|| outcome.json().unwrap_or_else(|| outcome.content.as_str().into()));
        result.pointer(path).cloned().ok_or_else(|| {
            let (path, result) = (excerpt(path, 200), result.to_string());
            let result = excerpt(&result, 500);
            format!("The result of \"{id_shown}\" has nothing at the JSON Pointer \"{path}\". It is: {result}")
        })
    }
}

fn depth(value: &Value) -> usize {
    match value {
        Value::Object(object) => 1 + object.values().map(depth).max().unwrap_or(0),
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}
