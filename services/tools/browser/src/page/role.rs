//! The roles that an element can have. A selector that names any other is a mistake.

use std::sync::LazyLock;

use serde_json::{Map, Value};

/// What a person operates.
const CONTROLS: &[&str] = &[
    "button",
    "checkbox",
    "combobox",
    "link",
    "listbox",
    "menuitem",
    "menuitemcheckbox",
    "menuitemradio",
    "option",
    "radio",
    "searchbox",
    "slider",
    "spinbutton",
    "switch",
    "tab",
    "textbox",
    "treeitem",
];

/// What a person reads. The text in one belongs to it.
const CONTENT: &[&str] = &["alert", "heading", "img", "meter", "progressbar", "status", "text", "timer", "tooltip"];

/// What holds other elements, and has the text of them all.
const GROUPS: &[&str] = &[
    "alertdialog",
    "article",
    "banner",
    "cell",
    "columnheader",
    "complementary",
    "contentinfo",
    "dialog",
    "figure",
    "form",
    "grid",
    "gridcell",
    "group",
    "iframe",
    "list",
    "listitem",
    "log",
    "main",
    "menu",
    "menubar",
    "navigation",
    "radiogroup",
    "region",
    "row",
    "rowheader",
    "search",
    "table",
    "tablist",
    "tabpanel",
    "toolbar",
    "tree",
];

pub(crate) fn all() -> impl Iterator<Item = &'static str> + Clone {
    CONTROLS.iter().chain(CONTENT).chain(GROUPS).copied()
}

/// Each role's kind, for the script that reads a page.
pub(crate) static KINDS: LazyLock<Map<String, Value>> = LazyLock::new(|| {
    let kinds = [("control", CONTROLS), ("content", CONTENT), ("group", GROUPS)];
    kinds.into_iter().flat_map(|(kind, roles)| roles.iter().map(move |&role| (role.to_owned(), kind.into()))).collect()
});
