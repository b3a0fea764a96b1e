//! The controls that an agent shows: buttons, labels, displays, cards, lists, machines and tables.

use cogwheel_api::ThreadState;
use maud::{Markup, html};
use serde::Deserialize;
use serde_json::Value;

use super::icons::Icon;
use super::parts::{hidden, tone};
use super::words::{count, plain, text};

/// The text of a message that is a click.
pub(crate) const CLICK: &str = "ACTION: ";

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(crate) enum Control {
    Button(Button),
    Label(Label),
    Display(Display),
    Card(Card),
    List(List),
    Table(Table),
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Button {
    label: String,
    action: String,
    payload: Value,
    machine_id: Option<String>,
    go: Option<String>,
}

impl Button {
    /// It changes a variable and stays, as a counter's does, so each of several quick clicks is meant.
    fn is_repeatable(&self) -> bool {
        self.payload["var"].is_string() && self.go.is_none()
    }
}

/// The clicks whose runs have not ended. What they were made on may be about to go.
struct Unanswered<'a> {
    actions: Vec<&'a str>,
    machines: Vec<&'a str>,
}

impl<'a> Unanswered<'a> {
    fn of(state: &'a ThreadState) -> Self {
        let open = state.messages.iter().filter(|message| message.role == "user" && !message.status.has_ended());
        let actions: Vec<_> = open.filter_map(|message| message.text.strip_prefix(CLICK)).collect();
        let moving = state.controls.iter().filter(|it| it["go"].is_string() && actions.contains(&text(&it["action"])));
        Self { machines: moving.filter_map(|button| button["machine_id"].as_str()).collect(), actions }
    }

    fn holds_up(&self, button: &Button) -> bool {
        let is_leaving = button.machine_id.as_deref().is_some_and(|id| self.machines.contains(&id));
        is_leaving || !button.is_repeatable() && self.actions.contains(&button.action.as_str())
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Label {
    id: String,
    text: Value,
    value: Value,
    machine_id: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Display {
    display_type: String,
    label: Value,
    value: Value,
    style: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Card {
    title: String,
    subtitle: Option<String>,
    fields: Vec<Display>,
    actions: Vec<Button>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct List {
    title: Option<String>,
    items: Vec<Card>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Table {
    title: Option<String>,
    pub(crate) columns: Vec<String>,
    pub(crate) data: Vec<Value>,
    truncated: bool,
    pub(crate) run_id: Option<String>,
}

/// All but the tables, which stand with their replies. A control of an unknown type is left out.
pub(crate) fn dashboard(thread: &str, state: &ThreadState) -> Markup {
    let unanswered = Unanswered::of(state);
    let groups = state.controls.chunk_by(|one, next| one["machine_id"] == next["machine_id"]);
    html! {
        form.dashboard id="dashboard" method="post" action="/console/send" aria-label="Controls" {
            (hidden("thread", thread))
            @for group in groups {
                div.group.card[group.iter().any(|control| control["machine_id"].is_string())] {
                    // Buttons have rows of their own, so that a value that grows does not push them aside.
                    @for row in group.chunk_by(|one, next| (one["type"] == "button") == (next["type"] == "button")) {
                        div.controls {
                            @for known in row.iter().filter_map(|json| Control::deserialize(json).ok()) {
                                (control(&known, &unanswered))
                            }
                        }
                    }
                }
            }
        }
    }
}

fn control(control: &Control, unanswered: &Unanswered) -> Markup {
    html! {
        @match control {
            Control::Button(one) => { (button(one, unanswered)) }
            Control::Label(label) if label.machine_id.as_ref() == Some(&label.id) => {
                div.machine { p.caption { (label.id) span.badge.quiet { (plain(&label.value)) } } p { (plain(&label.text)) } }
            }
            Control::Label(label) => { p.reading { span { (plain(&label.text)) ": " } strong { (plain(&label.value)) } } }
            Control::Display(one) => { (display(one)) }
            Control::Card(one) => { (card(one, unanswered)) }
            Control::List(list) => {
                div.list {
                    @if let Some(title) = &list.title { h2.caption { (title) } }
                    div.controls { @for item in &list.items { (card(item, unanswered)) } }
                }
            }
            Control::Table(_) => {}
        }
    }
}

fn button(button: &Button, unanswered: &Unanswered) -> Markup {
    html! {
        button.button name="text" value={ (CLICK) (button.action) } data-repeatable[button.is_repeatable()]
            disabled[unanswered.holds_up(button)] { (button.label) }
    }
}

fn display(display: &Display) -> Markup {
    let (label, value) = (plain(&display.label), plain(&display.value));
    html! {
        p.reading {
            @if !label.is_empty() { span { (label) ": " } }
            @match display.display_type.as_str() {
                "progress" => { progress max="100" value=(value) aria-label=(label) {} strong { (value) "%" } }
                "status" => { span.badge.(tone(display.style.as_deref().unwrap_or_default())) { (value) } }
                "text" => { (value) }
                _ => { strong { (value) } }
            }
        }
    }
}

fn card(card: &Card, unanswered: &Unanswered) -> Markup {
    html! {
        div.card.item {
            strong { (card.title) }
            @if let Some(subtitle) = &card.subtitle { p.muted { (subtitle) } }
            @if !card.fields.is_empty() {
                dl.facts { @for field in &card.fields { dt { (plain(&field.label)) } dd { (plain(&field.value)) } } }
            }
            div.controls { @for action in &card.actions { (button(action, unanswered)) } }
        }
    }
}

pub(crate) fn table(table: &Table, download: &str) -> Markup {
    let is_numeric = |name: &String| table.data.iter().all(|row| row[name].is_number() || row[name].is_null());
    let columns: Vec<_> = table.columns.iter().map(|name| (name, is_numeric(name))).collect();
    html! {
        div.result-table {
            div.grid tabindex="0" {
                table {
                    @if let Some(title) = table.title.as_ref().filter(|title| !title.is_empty()) { caption { (title) } }
                    thead { tr {
                        @for (name, is_numeric) in &columns {
                            th.right[*is_numeric] scope="col" { button type="button" data-sort { (name) } }
                        }
                    } }
                    tbody {
                        @for row in &table.data {
                            tr { @for (name, is_numeric) in &columns { td.right[*is_numeric] { (plain(&row[*name])) } } }
                        }
                    }
                }
            }
            p {
                span { (count(table.data.len(), "row")) @if table.truncated { ". There are more: ask for fewer" } }
                a href=(download) download { (Icon::Download) "Download CSV" }
            }
        }
    }
}
