//! The controls that an agent shows: buttons, labels, displays, cards, lists, machines and tables.

use maud::{Markup, html};
use serde::Deserialize;
use serde_json::Value;

use super::icons::Icon;
use super::parts::{hidden, tone};
use super::words::{count, plain};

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
    pub(crate) columns: Vec<String>,
    pub(crate) data: Vec<Value>,
    truncated: bool,
    pub(crate) run_id: Option<String>,
}

/// All but the tables, which stand with their replies. A control of an unknown type is left out.
pub(crate) fn dashboard(thread: &str, controls: &[Value]) -> Markup {
    let groups = controls.chunk_by(|one, next| one["machine_id"] == next["machine_id"]);
    html! {
        form.dashboard id="dashboard" method="post" action="/console/send" aria-label="Controls" data-repeatable {
            (hidden("thread", thread))
            @for group in groups {
                div.controls.card[group.iter().any(|control| control["machine_id"].is_string())] {
                    @for known in group.iter().filter_map(|json| Control::deserialize(json).ok()) { (control(&known)) }
                }
            }
        }
    }
}

fn control(control: &Control) -> Markup {
    html! {
        @match control {
            Control::Button(one) => { (button(one)) }
            Control::Label(label) if label.machine_id.as_ref() == Some(&label.id) => {
                div.machine { p.caption { (label.id) span.badge.quiet { (plain(&label.value)) } } p { (plain(&label.text)) } }
            }
            Control::Label(label) => { p.reading { span { (plain(&label.text)) ": " } strong { (plain(&label.value)) } } }
            Control::Display(one) => { (display(one)) }
            Control::Card(one) => { (card(one)) }
            Control::List(list) => {
                div.list {
                    @if let Some(title) = &list.title { h2.caption { (title) } }
                    div.controls { @for item in &list.items { (card(item)) } }
                }
            }
            Control::Table(_) => {}
        }
    }
}

fn button(button: &Button) -> Markup {
    html! { button.button name="text" value={ (CLICK) (button.action) } { (button.label) } }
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

fn card(card: &Card) -> Markup {
    html! {
        div.card.item {
            strong { (card.title) }
            @if let Some(subtitle) = &card.subtitle { p.muted { (subtitle) } }
            @if !card.fields.is_empty() {
                dl.facts { @for field in &card.fields { dt { (plain(&field.label)) } dd { (plain(&field.value)) } } }
            }
            div.controls { @for action in &card.actions { (button(action)) } }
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
