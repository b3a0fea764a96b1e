//! Snapshots: the part of a page that is worth a model's attention, one element a line.

use std::{
    cmp::Reverse,
    collections::{HashMap, HashSet},
};

use serde::Deserialize;
use serde_json::{Value, json};

use super::{Element, Page, selector::Selector};
use crate::text::quoted;

pub(crate) const DEFAULT_LIMIT: usize = 50;
pub(crate) const MAX_LIMIT: usize = 500;
const BRIEF_TEXT: usize = 160;
/// For elements that were asked for by a selector.
const FULL_TEXT: usize = 4000;
const LINK_CHARACTERS: usize = 80;
const CONTEXT_CHARACTERS: usize = 40;
const LISTED_OPTIONS: usize = 12;
const LISTED_REPEATS: usize = 3;
const MAX_BYTES: usize = 100_000;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Order {
    #[default]
    Importance,
    Page,
}

pub(crate) struct Snapshot<'a> {
    page: &'a Page,
    /// Each with the reading that it comes from.
    listed: Vec<(&'a Page, &'a Element)>,
    total: usize,
    text_limit: usize,
    /// It was merged from several readings, so its ids and positions would mislead.
    sampled: bool,
}

impl<'a> Snapshot<'a> {
    pub(crate) fn of(page: &'a Page, selector: Option<&Selector>, limit: usize, order: Order) -> Self {
        let mut ranked = ranked(page, selector);
        let total = ranked.len();
        ranked.truncate(limit);
        if order == Order::Page {
            ranked.sort_by_key(|(position, _)| *position);
        }
        let listed = ranked.into_iter().map(|(_, element)| (page, element)).collect();
        Self { page, listed, total, text_limit: text_limit(selector), sampled: false }
    }

    /// Merges readings from the top of `page` to its end. Each gives its best in turn, so that all of it is seen.
    pub(crate) fn sampled(page: &'a Page, samples: &'a [Page], selector: Option<&Selector>, limit: usize) -> Self {
        let mut seen = HashSet::new();
        let mut merged = Vec::new();
        for (screen, sample) in samples.iter().enumerate() {
            // A list that draws only what is in view reuses its elements, so the text is a part of their identity.
            let is_new =
                |(_, element): &(_, &'a Element)| element.in_viewport && seen.insert((element.id, &element.text));
            let fresh = ranked(sample, selector).into_iter().filter(is_new).enumerate();
            merged.extend(fresh.map(|(rank, (position, element))| (rank, (screen, position), (sample, element))));
        }
        let total = merged.len();
        merged.sort_by_key(|(rank, ..)| *rank);
        merged.truncate(limit);
        merged.sort_by_key(|(_, place, _)| *place);
        let listed = merged.into_iter().map(|(.., entry)| entry).collect();
        Self { page, listed, total, text_limit: text_limit(selector), sampled: true }
    }

    pub(crate) fn text(&self) -> String {
        let mut namesakes = HashMap::<_, usize>::new();
        for element in self.page.elements.iter().filter(|element| element.clickable) {
            *namesakes.entry((&element.role, &element.text)).or_default() += 1;
        }
        let mut lines = Vec::new();
        let mut room = MAX_BYTES;
        for (page, element) in &self.listed {
            // Links with one text are told apart by where they lead.
            let has_namesake = element.href.is_none() && namesakes.get(&(&element.role, &element.text)) > Some(&1);
            let line = page.describe(element, self.text_limit, has_namesake);
            let Some(left) = room.checked_sub(line.len()) else { break };
            room = left;
            lines.push(if self.sampled { line } else { format!("{} {line}", element.id) });
        }
        let count = format!("{} of {} elements", lines.len(), self.total);
        let legend = if self.sampled { "sampled from top to bottom, for reading only" } else { "as: id role text" };
        format!("{}\n{count}, {legend}\n{}", self.page.heading(), lines.join("\n"))
    }

    pub(crate) fn json(&self) -> Value {
        let elements = self.listed.iter().map(|(page, element)| {
            let show = |text: &str| page.show(text, self.text_limit);
            let [x, y, width, height] = element.bbox;
            let placed = !self.sampled;
            let mut fields = json!({
                "id": placed.then_some(element.id),
                "role": element.role,
                "text": show(&element.text),
                "name": show(element.name()),
                "value": element.value.as_deref().map(show),
                "href": element.href.as_deref().map(|href| page.show(href, FULL_TEXT)),
                "bbox": placed.then(|| json!({"x": x, "y": y, "width": width, "height": height})),
                "importance": element.importance(),
                "clickable": element.clickable,
                "checked": element.checked,
                "disabled": element.disabled,
                "expanded": element.expanded,
                "in_viewport": placed.then_some(element.in_viewport),
                "covered": element.covered,
            });
            if let Some(fields) = fields.as_object_mut() {
                fields.retain(|_, value| !value.is_null());
            }
            fields
        });
        json!({
            "url": self.page.shown_url(),
            "title": self.page.show(&self.page.title, BRIEF_TEXT),
            "digest": self.page.digest(),
            "sampled": self.sampled,
            "total": self.total,
            "elements": elements.collect::<Vec<_>>(),
        })
    }
}

fn text_limit(selector: Option<&Selector>) -> usize {
    if selector.is_some() { FULL_TEXT } else { BRIEF_TEXT }
}

/// Most important first, each with its place in the page's order.
fn ranked<'a>(page: &'a Page, selector: Option<&Selector>) -> Vec<(usize, &'a Element)> {
    let found = match selector {
        Some(selector) => selector.find(page),
        None => page.elements.iter().filter(|element| page.is_worth_listing(element)).collect(),
    };
    let mut ranked: Vec<_> = found.into_iter().enumerate().collect();
    ranked.sort_by_cached_key(|(_, element)| Reverse(element.importance()));
    if selector.is_none() {
        // A long page's hundred "Copy" buttons would crowd out all else.
        let mut seen = HashMap::<_, usize>::new();
        let (mut first, repeats): (Vec<_>, Vec<_>) = ranked.into_iter().partition(|&(_, element)| {
            let count = seen.entry((&element.role, &element.text)).or_default();
            *count += 1;
            element.in_viewport || *count <= LISTED_REPEATS
        });
        first.extend(repeats);
        return first;
    }
    ranked
}

impl Page {
    pub(crate) fn heading(&self) -> String {
        let status = if self.status >= 400 { format!(" (HTTP {})", self.status) } else { String::new() };
        format!("{} {}{status}", quoted(&self.show(&self.title, BRIEF_TEXT)), self.shown_url())
    }

    /// An element as a message names it.
    pub(crate) fn line(&self, element: &Element) -> String {
        format!("{} {}", element.id, self.describe(element, BRIEF_TEXT, element.clickable))
    }

    /// A short row is one line, rather than a line for each cell.
    fn is_worth_listing(&self, element: &Element) -> bool {
        let is_short_row = |element: &Element| element.role == "row" && element.text.len() <= BRIEF_TEXT;
        match element.role.as_str() {
            "dialog" | "alertdialog" | "iframe" => true,
            _ if element.clickable => true,
            _ if element.text.is_empty() && element.value.is_none() => false,
            "text" => !self.parent_of(element).is_some_and(is_short_row),
            _ => !element.group || is_short_row(element),
        }
    }

    fn describe(&self, element: &Element, limit: usize, with_context: bool) -> String {
        let show = |text: &str, limit| quoted(&self.show(text, limit));
        let mut parts = vec![element.role.clone(), show(&element.text, limit)];
        if element.name() != element.text && !element.name().is_empty() {
            parts.push(format!("name={}", show(element.name(), limit)));
        }
        if let Some(value) = element.value.as_deref().filter(|value| !value.is_empty()) {
            parts.push(format!("value={}", show(value, limit)));
        }
        let options: Vec<_> = self.options_of(element).map(|option| option.text.as_str()).collect();
        if !options.is_empty() {
            let listed: Vec<_> =
                options.iter().take(LISTED_OPTIONS).map(|text| show(text, CONTEXT_CHARACTERS)).collect();
            let more = if options.len() > LISTED_OPTIONS { ",…" } else { "" };
            parts.push(format!("options=[{}{more}]", listed.join(",")));
        }
        if let Some(href) = element.href.as_deref().filter(|href| !href.is_empty()) {
            let limit = if limit == FULL_TEXT { limit } else { LINK_CHARACTERS };
            parts.push(self.show(self.relative(href), limit).replace(char::is_whitespace, "%20"));
        }
        let says_more = |parent: &&Element| !parent.text.is_empty() && parent.text != element.text;
        if let Some(parent) = self.parent_of(element).filter(|_| with_context).filter(says_more) {
            parts.push(format!("within={}", show(&parent.text, CONTEXT_CHARACTERS)));
        }
        let flags = [
            (element.clickable && matches!(element.role.as_str(), "text" | "img" | "row" | "listitem"), "clickable"),
            (element.checked == Some(true), "checked"),
            (element.expanded == Some(true), "expanded"),
            (element.expanded == Some(false), "collapsed"),
            (element.disabled, "disabled"),
            (element.covered, "covered"),
            (!element.in_viewport, "offscreen"),
        ];
        parts.extend(flags.into_iter().filter(|(is_set, _)| *is_set).map(|(_, flag)| flag.to_owned()));
        parts.join(" ")
    }

    /// A link without the part that it shares with this page's URL.
    fn relative<'a>(&self, href: &'a str) -> &'a str {
        let document = self.url.split('#').next().unwrap_or_default();
        let origin = document.match_indices('/').nth(2).map_or(document, |(end, _)| &document[..end]);
        let after = |prefix, next| href.strip_prefix(prefix).filter(|rest| rest.starts_with(next));
        after(document, '#').or(after(origin, '/')).unwrap_or(href)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cart() -> Page {
        Page::of(json!([
            {"role": "link", "text": "Home", "href": "https://shop.example/", "clickable": true, "peripheral": true, "in_viewport": true},
            {"role": "row", "text": "Mug 12.50 Remove", "group": true, "in_viewport": true},
            {"role": "text", "text": "Mug", "parent": 1, "in_viewport": true},
            {"role": "button", "text": "Remove", "clickable": true, "parent": 1, "in_viewport": true},
            {"role": "button", "text": "Remove", "clickable": true, "disabled": true, "bbox": [0, 9000, 1, 1]},
            {"role": "textbox", "text": "Note", "value": "a\n9 button \"Pay\"", "editable": true, "clickable": true, "in_viewport": true},
            {"role": "alert", "text": "Card declined", "in_viewport": true},
        ]))
    }

    #[test]
    fn the_most_important_elements_come_first_one_a_line() {
        let expected = r#""Cart" https://shop.example/cart?step=2
6 of 6 elements, as: id role text
7 alert "Card declined"
6 textbox "Note" value="a\n9 button \"Pay\""
4 button "Remove" within="Mug 12.50 Remove"
2 row "Mug 12.50 Remove"
1 link "Home" /
5 button "Remove" disabled offscreen"#;
        assert_eq!(Snapshot::of(&cart(), None, 50, Order::Importance).text(), expected);
    }

    #[test]
    fn a_limit_keeps_the_most_important_in_either_order() {
        let json = Snapshot::of(&cart(), None, 3, Order::Page).json();
        let ids: Vec<_> = json["elements"].as_array().unwrap().iter().map(|element| &element["id"]).collect();
        assert_eq!((json!(ids), &json["total"]), (json!([4, 6, 7]), &json!(6)));
    }

    #[test]
    fn repeats_outside_the_viewport_come_last() {
        let copy = json!({"role": "button", "text": "Copy", "clickable": true});
        let page = Page::of(json!([copy, copy, copy, copy, copy, {"role": "text", "text": "The end"}]));
        let ids: Vec<_> = ranked(&page, None).into_iter().map(|(_, element)| element.id).collect();
        assert_eq!(ids, [1, 2, 3, 6, 4, 5]);
    }

    #[test]
    fn a_cut_leaves_no_half_of_a_secret() {
        let mut page = Page::of(json!([{"role": "text", "text": format!("{}correct horse", "x".repeat(150))}]));
        page.secrets.add("correct horse");
        let snapshot = Snapshot::of(&page, None, 50, Order::Page);
        assert!(!format!("{}{}", snapshot.text(), snapshot.json()).contains("corr"));
    }
}
