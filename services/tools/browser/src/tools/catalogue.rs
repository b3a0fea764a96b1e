//! What models are told about the tools. It is in every request, so each thing is said once.

use rmcp::model::{Tool, ToolAnnotations, object};
use serde_json::{Value, json};

const SNAPSHOT: &str = "Lists the page's elements and text, most important first. \
A selector is terms joined by spaces, all of which must hold; it is not CSS. Terms: id=7 (from a snapshot), role=button, \
role!=link, text='Exact', text~'part', text^='start', text$='end' (likewise name, value, href, and within, which is the \
text of the row or item around it), and clickable, visible, checked, disabled or expanded =true.";

const VERIFY: &str = r#"Checks the whole page, once or for up to within_seconds. A predicate is an object with one key: {"exists": "role=button text~'Pay'"}; not_exists, is_enabled, is_disabled, is_checked, is_unchecked, is_expanded and is_collapsed also take a selector; url_contains takes text, and url_matches a regex; value_equals and value_contains take {"selector", "value"}; element_count takes {"selector", "min", "max"}; download_completed takes true or a part of the name; all_of and any_of take a list of predicates."#;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    /// A step that acts, and takes the arguments that all such steps do.
    Action,
    /// A step that only checks.
    Check,
    Query,
}

pub(super) struct Entry {
    pub name: &'static str,
    pub kind: Kind,
    description: &'static str,
    /// A name that ends in `?` is optional.
    arguments: &'static [&'static str],
}

const fn entry(kind: Kind, name: &'static str, arguments: &'static [&'static str], description: &'static str) -> Entry {
    Entry { name, kind, description, arguments }
}

#[rustfmt::skip]
pub(super) const ENTRIES: [Entry; 20] = [
    entry(Kind::Action, "navigate", &["url"], "Opens a URL. Give each action `expect`, a predicate as for verify that should hold afterwards: without it the step is unverified. An action waits up to within_seconds (10) for its target, and again for `expect`. To make an earlier action once more, give it a new `goal`."),
    entry(Kind::Query, "snapshot", &["selector?", "limit?", "order?", "sampled?", "format?"], SNAPSHOT),
    entry(Kind::Action, "click", &["selector", "dialog?", "dialog_text?"], "Clicks the one element that the selector matches. A confirm or prompt is dismissed unless dialog is accept."),
    entry(Kind::Action, "type", &["selector", "text", "submit?", "dialog?"], "Replaces a field's text. With submit, it then presses Enter."),
    entry(Kind::Action, "select", &["selector", "option", "dialog?"], "Chooses an option of a drop-down list, by its text."),
    entry(Kind::Action, "press", &["key", "selector?", "dialog?"], "Presses a key, such as Enter, Escape, ArrowDown or Control+a."),
    entry(Kind::Action, "hover", &["selector"], "Moves the pointer over an element."),
    entry(Kind::Action, "scroll", &["direction?", "selector?"], "Scrolls the page, or to an element, or with both arguments the box around that element."),
    entry(Kind::Action, "go_back", &[], "Goes to the previous page."),
    entry(Kind::Check, "verify", &["predicate", "label?", "required?", "within_seconds?"], VERIFY),
    entry(Kind::Check, "finish", &["predicate", "label?", "within_seconds?"], "Ends a task with a predicate that proves its outcome. Say that a task is done only after this has passed."),
    entry(Kind::Query, "screenshot", &[], "Takes a picture of the viewport."),
    entry(Kind::Query, "list_tabs", &[], "Lists the open tabs."),
    entry(Kind::Action, "open_tab", &["url"], "Opens a URL in a new tab, and goes there."),
    entry(Kind::Action, "switch_tab", &["tab"], "Goes to a tab, by its number."),
    entry(Kind::Action, "close_tab", &["tab?"], "Closes a tab, by default the current one."),
    entry(Kind::Query, "downloads", &["read?"], "Lists the downloads, or gives the text of the one named by read."),
    entry(Kind::Action, "evaluate", &["expression", "dialog?"], "Runs JavaScript in the page, and gives its value as JSON."),
    entry(Kind::Query, "capabilities", &[], "Says what this browser can do, and which hosts it may reach."),
    entry(Kind::Query, "close_browser", &[], "Closes every tab and forgets the cookies."),
];

pub(super) fn offered(allow_evaluate: bool) -> impl Iterator<Item = &'static Entry> + Clone {
    ENTRIES.iter().filter(move |entry| allow_evaluate || entry.name != "evaluate")
}

pub(super) fn tools(allow_evaluate: bool) -> Vec<Tool> {
    offered(allow_evaluate).map(Entry::tool).collect()
}

impl Entry {
    fn arguments(&self) -> impl Iterator<Item = &'static str> {
        let of_every_action: &[_] =
            if self.kind == Kind::Action { &["expect?", "goal?", "within_seconds?"] } else { &[] };
        self.arguments.iter().chain(of_every_action).copied()
    }

    pub(super) fn usage(&self) -> String {
        format!("{} {{{}}}", self.name, self.arguments().collect::<Vec<_>>().join(", "))
    }

    fn tool(&self) -> Tool {
        let names = self.arguments().map(|argument| argument.trim_end_matches('?'));
        let properties: serde_json::Map<_, _> = names.map(|name| (name.to_owned(), schema_of(name))).collect();
        let required: Vec<_> = self.arguments().filter(|argument| !argument.ends_with('?')).collect();
        let input = json!({"type": "object", "properties": properties, "required": required});
        // A plan may run read-only tools together. `finish` is not one, so that it comes after all else.
        let is_read_only = self.kind != Kind::Action && !matches!(self.name, "finish" | "close_browser");
        Tool::new(self.name, self.description, object(input))
            .with_annotations(ToolAnnotations::new().read_only(is_read_only))
    }
}

fn schema_of(argument: &str) -> Value {
    match argument {
        "predicate" | "expect" => json!({"type": "object"}),
        "submit" => json!({"type": "boolean"}),
        "required" => json!({"type": "boolean", "description": "Fail the call, and so the plan, unless it holds"}),
        "sampled" => json!({"type": "boolean", "description": "Scroll through a long page, for reading only"}),
        "within_seconds" => json!({"type": "number"}),
        "tab" => json!({"type": "integer"}),
        "limit" => json!({"type": "integer", "description": "50 by default, 500 at most"}),
        "order" => json!({"type": "string", "enum": ["importance", "page"]}),
        "format" => json!({"type": "string", "enum": ["text", "json"]}),
        "dialog" => json!({"type": "string", "enum": ["accept", "dismiss"]}),
        "direction" => json!({"type": "string", "enum": ["up", "down", "left", "right", "top", "bottom"]}),
        "option" => json!({"anyOf": [{"type": "string"}, {"type": "array", "items": {"type": "string"}}]}),
        _ => json!({"type": "string"}),
    }
}
