//! The controls that an agent shows: buttons, labels, displays, cards, lists, machines and tables.

use cogwheel_api::controls::{Button, Card, Display, DisplayType, Table};
use cogwheel_api::{Control, ThreadState};
use maud::{Markup, html};

use super::icons::Icon;
use super::parts::{hidden, tone};
use super::words::{count, plain};

/// The text of a message that is a click.
pub(crate) const CLICK: &str = "ACTION: ";

/// It changes a variable and stays, as a counter's does, so each of several quick clicks is meant.
fn is_repeatable(button: &Button) -> bool {
    button.payload.as_ref().is_some_and(|payload| payload["var"].is_string()) && button.go.is_none()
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
        let buttons = state.controls.iter().flat_map(Control::buttons);
        let moving = buttons.filter(|button| button.go.is_some() && actions.contains(&button.action.as_str()));
        Self { machines: moving.filter_map(|button| button.machine_id.as_deref()).collect(), actions }
    }

    fn holds_up(&self, button: &Button) -> bool {
        let is_leaving = button.machine_id.as_deref().is_some_and(|id| self.machines.contains(&id));
        is_leaving || !is_repeatable(button) && self.actions.contains(&button.action.as_str())
    }
}

/// All but the tables, which stand with their replies. A control of an unknown type is left out.
pub(crate) fn dashboard(thread: &str, state: &ThreadState) -> Markup {
    let unanswered = Unanswered::of(state);
    let groups = state.controls.chunk_by(|one, next| one.machine_id() == next.machine_id());
    let is_button = |control: &Control| matches!(control, Control::Button(_));
    html! {
        form.dashboard id="dashboard" method="post" action="/console/send" aria-label="Controls" {
            (hidden("thread", thread))
            @for group in groups {
                div.group.card[group.iter().any(|control| control.machine_id().is_some())] {
                    // Buttons have rows of their own, so that a value that grows does not push them aside.
                    @for row in group.chunk_by(|one, next| is_button(one) == is_button(next)) {
                        div.controls { @for one in row { (control(one, &unanswered)) } }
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
            Control::Label(label) if label.is_machine() => {
                div.machine { p.caption { (label.id) span.badge.quiet { (plain(&label.value)) } } p { (label.text) } }
            }
            Control::Label(label) => { p.reading { span { (label.text) ": " } strong { (plain(&label.value)) } } }
            Control::Display(one) => { (display(one)) }
            Control::Card(one) => { (card(one, unanswered)) }
            Control::List(list) => {
                div.list {
                    @if !list.title.is_empty() { h2.caption { (list.title) } }
                    div.controls { @for item in &list.items { (card(item, unanswered)) } }
                }
            }
            Control::Table(_) | Control::Other(_) => {}
        }
    }
}

fn button(button: &Button, unanswered: &Unanswered) -> Markup {
    html! {
        button.button name="text" value={ (CLICK) (button.action) } data-repeatable[is_repeatable(button)]
            disabled[unanswered.holds_up(button)] { (button.label) }
    }
}

fn display(display: &Display) -> Markup {
    let (label, value) = (&display.label, plain(&display.value));
    html! {
        p.reading {
            @if !label.is_empty() { span { (label) ": " } }
            @match display.display_type {
                DisplayType::Progress => { progress max="100" value=(value) aria-label=(label) {} strong { (value) "%" } }
                DisplayType::Status => { span.badge.(tone(display.style.map_or("", Into::into))) { (value) } }
                DisplayType::Text => { (value) }
                DisplayType::Kv => { strong { (value) } }
            }
        }
    }
}

fn card(card: &Card, unanswered: &Unanswered) -> Markup {
    html! {
        div.card.item {
            strong { (card.title) }
            @if !card.subtitle.is_empty() { p.muted { (card.subtitle) } }
            @if !card.fields.is_empty() {
                dl.facts { @for field in &card.fields { dt { (field.label) } dd { (plain(&field.value)) } } }
            }
            div.controls { @for action in &card.actions { (button(action, unanswered)) } }
        }
    }
}

pub(crate) fn table(table: &Table, download: &str) -> Markup {
    let columns: Vec<_> = table.columns.iter().map(|name| (name, table.is_numeric(name))).collect();
    let more = if table.call_id.is_empty() {
        ". There are more: ask for fewer"
    } else {
        ". There are more. The download has all that were returned"
    };
    html! {
        div.result-table {
            div.grid tabindex="0" {
                table {
                    @if !table.title.is_empty() { caption { (table.title) } }
                    thead { tr {
                        @for (name, is_numeric) in &columns {
                            th.right[*is_numeric] scope="col" { button type="button" data-sort { (name) } }
                        }
                    } }
                    tbody {
                        @for row in &table.data {
                            tr { @for (name, is_numeric) in &columns { td.right[*is_numeric] { (plain(Table::cell(row, name))) } } }
                        }
                    }
                }
            }
            p {
                span { (count(table.data.len(), "row")) @if table.truncated { (more) } }
                a href=(download) download { (Icon::Download) "Download CSV" }
            }
        }
    }
}
