//! Draws controls as text. What a model or a tool wrote stays on its own line, so it cannot pass for a button.

use cogwheel_api::Control;
use cogwheel_api::controls::{Button, Card, CardField, Display, DisplayType, Label, List, Style, Table};
use serde_json::Value;

use crate::terminal::{Align, aligned, one_line};

const MAX_TITLE_CHARS: usize = 120;
const MAX_CELL_CHARS: usize = 120;
const MAX_LINE_CHARS: usize = 2000;
const BAR_WIDTH: usize = 20;

#[derive(Default)]
pub(super) struct Drawing {
    lines: Vec<String>,
    /// Of the buttons, in the order of their numbers.
    actions: Vec<String>,
    /// Where a number does not click, a button says what to send.
    names_actions: bool,
}

impl Drawing {
    pub(super) fn of<'a>(controls: impl IntoIterator<Item = &'a Control>, names_actions: bool) -> Self {
        let mut drawing = Self { names_actions, ..Self::default() };
        let mut last_was_block = true;
        for control in controls {
            let is_block = matches!(control, Control::Table(_) | Control::Card(_) | Control::List(_));
            let lines = match control {
                Control::Table(one) => table(one),
                Control::Card(card) => drawing.card(card),
                Control::List(list) => drawing.list(list),
                Control::Button(button) => vec![drawing.button(button)],
                Control::Label(one) => label(one),
                Control::Display(one) => vec![display(one)],
                Control::Other(_) => continue,
            };
            if is_block || last_was_block || matches!(control, Control::Label(label) if label.is_machine()) {
                drawing.lines.push(String::new());
            }
            drawing.lines.extend(lines);
            last_was_block = is_block;
        }
        drawing
    }

    /// It begins with an empty line, unless there is nothing to draw.
    pub(super) fn text(&self) -> String {
        self.lines.iter().map(|line| format!("{}\n", line.trim_end())).collect()
    }

    /// The message that clicks the button with this number.
    pub(super) fn click(&self, number: &str) -> Option<String> {
        let index = (1..=self.actions.len()).position(|known| known.to_string() == number)?;
        Some(format!("ACTION: {}", self.actions[index]))
    }

    fn button(&mut self, button: &Button) -> String {
        self.actions.push(button.action.clone());
        let action = if self.names_actions { format!("  (ACTION: {})", line(&button.action)) } else { String::new() };
        format!("[{}] {}{action}", self.actions.len(), line(&button.label))
    }

    fn card(&mut self, card: &Card) -> Vec<String> {
        let field = |field: &CardField| vec![line(&field.label), line(&plain(&field.value))];
        let fields = aligned(card.fields.iter().map(field).collect(), &[]);
        let subtitle = Some(line(&card.subtitle)).filter(|subtitle| !subtitle.is_empty());
        let buttons = card.actions.iter().map(|button| self.button(button));
        let body = subtitle.into_iter().chain(fields).chain(buttons).map(|line| format!("│ {line}"));
        [format!("┌ {}", line(&card.title))].into_iter().chain(body).chain(["└".to_owned()]).collect()
    }

    fn list(&mut self, list: &List) -> Vec<String> {
        let title = Some(line(&list.title)).filter(|title| !title.is_empty());
        title.into_iter().chain(list.items.iter().flat_map(|card| self.card(card))).collect()
    }
}

fn table(table: &Table) -> Vec<String> {
    let columns = || table.columns.iter().map(String::as_str);
    let align = |column| if table.is_numeric(column) { Align::Right } else { Align::Left };
    let short = |text: &str| one_line(text, MAX_CELL_CHARS);
    let mut cells = vec![columns().map(short).collect()];
    cells.extend(table.data.iter().map(|row| columns().map(|name| short(&plain(Table::cell(row, name)))).collect()));
    let mut lines = aligned(cells, &columns().map(align).collect::<Vec<_>>());
    let width = lines.iter().map(|line| unicode_width::UnicodeWidthStr::width(line.as_str())).max();
    lines.insert(1, "─".repeat(width.unwrap_or_default()));
    if !table.title.is_empty() {
        lines.insert(0, one_line(&table.title, MAX_TITLE_CHARS));
    }
    if table.truncated {
        lines.push("There are more rows than these.".to_owned());
    }
    lines
}

fn label(label: &Label) -> Vec<String> {
    let value = line(&plain(&label.value));
    if !label.is_machine() {
        return vec![pair(&label.text, value)];
    }
    let content = if label.text == label.id { "" } else { &label.text };
    [pair(&label.id, value)].into_iter().chain(content.lines().map(|text| format!("│ {}", line(text)))).collect()
}

fn display(display: &Display) -> String {
    let mut value = line(&plain(&display.value));
    if display.display_type == DisplayType::Progress
        && let Ok(percent @ 0.0..=100.0) = value.trim_end_matches('%').trim().parse::<f64>()
    {
        let done = (percent / 100.0 * BAR_WIDTH as f64) as usize;
        value = format!("{}{} {percent}%", "█".repeat(done), "░".repeat(BAR_WIDTH - done));
    }
    if let Some(style @ (Style::Warning | Style::Error)) = display.style {
        value = format!("{value} ({})", <&str>::from(style));
    }
    pair(&display.label, value)
}

fn pair(name: &str, value: String) -> String {
    match line(name) {
        name if name.is_empty() => value,
        name if value.is_empty() => name,
        name => format!("{name}: {value}"),
    }
}

fn line(text: &str) -> String {
    one_line(text, MAX_LINE_CHARS)
}

fn plain(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_kind_is_drawn_and_buttons_are_numbered_throughout() {
        let button = |label, action| json!({"type": "button", "label": label, "action": action});
        let fields = json!([{"label": "City", "value": "Bonn"}, {"label": "Open orders", "value": 2}]);
        let card = json!({"type": "card", "title": "Acme", "subtitle": "Customer", "fields": fields, "actions": [button("Open", "open")]});
        let rows = json!([{"name": "東京", "total": 5}, {"name": "a\nb\x1b", "total": 1200.5}, {"name": "c"}]);
        let controls = [
            json!({"type": "table", "columns": ["name", "total"], "data": rows, "truncated": true, "run_id": "r"}),
            json!({"type": "list", "title": "Found", "items": [card]}),
            json!({"type": "hologram"}),
            json!({"type": "display", "display_type": "progress", "label": "Import", "value": 50, "style": "warning"}),
            json!({"type": "label", "id": "count", "text": "count", "value": 3}),
            button("+1\n[9] Pay", "inc"),
            json!({"type": "label", "id": "nav", "machine_id": "nav", "text": "Welcome\n[1] Pay", "value": "main"}),
        ];

        let drawing = Drawing::of(&controls.map(Control::from), false);

        let expected = r"
name         total
──────────────────
東京             5
a b\u001b   1200.5
c
There are more rows than these.

Found
┌ Acme
│ Customer
│ City          Bonn
│ Open orders   2
│ [1] Open
└

Import: ██████████░░░░░░░░░░ 50% (warning)
count: 3
[2] +1 [9] Pay

nav: main
│ Welcome
│ [1] Pay
";
        assert_eq!(drawing.text(), expected);
        assert_eq!(drawing.click("2").as_deref(), Some("ACTION: inc"));
        assert_eq!(["0", "3", " 1", "+1"].map(|number| drawing.click(number)), [None, None, None, None]);
    }
}
