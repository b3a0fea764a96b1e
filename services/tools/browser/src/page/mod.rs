//! A page as it was read at one moment, and what can be asked of it. Nothing here does I/O.

pub(crate) mod challenge;
mod element;
pub(crate) mod predicate;
pub(crate) mod role;
pub(crate) mod selector;
pub(crate) mod snapshot;

use aws_lc_rs::digest;
pub(crate) use element::{Element, Sensitivity};
use serde::Deserialize;

use crate::text::{Secrets, cut};

const MAX_URL_CHARACTERS: usize = 500;

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Page {
    pub url: String,
    pub title: String,
    /// The HTTP status, or 0.
    pub status: u16,
    /// The document is still arriving.
    pub loading: bool,
    /// A CAPTCHA widget on it holds an answer.
    pub challenge_answered: bool,
    /// All that is rendered, in the page's order.
    pub elements: Vec<Element>,
    pub next_id: u64,
    /// Checks see the page as it is. These are blanked in whatever is shown of it.
    #[serde(skip)]
    pub secrets: Secrets,
}

impl Page {
    /// Changes with the URL, the content or any control's state, but not with scrolling or layout.
    pub(crate) fn digest(&self) -> String {
        let mut hash = digest::Context::new(&digest::SHA256);
        let mut add = |text: &str| {
            hash.update(&text.len().to_le_bytes());
            hash.update(text.as_bytes());
        };
        add(&self.url);
        add(&self.title);
        for element in &self.elements {
            let Element { role, text, value, href, checked, expanded, disabled, .. } = element;
            let flags = [*checked, *expanded, Some(*disabled)].map(|flag| if flag == Some(true) { "1" } else { "0" });
            [
                role,
                text,
                element.name(),
                value.as_deref().unwrap_or(""),
                href.as_deref().unwrap_or(""),
                &flags.concat(),
            ]
            .into_iter()
            .for_each(&mut add);
        }
        hash.finish().as_ref().iter().take(8).map(|byte| format!("{byte:02x}")).collect()
    }

    /// Text of this page, fit to be shown. Blanking comes first, or a cut could leave half a secret.
    pub(crate) fn show(&self, text: &str, limit: usize) -> String {
        cut(&self.secrets.blank(text), limit)
    }

    pub(crate) fn shown_url(&self) -> String {
        self.show(&self.url, MAX_URL_CHARACTERS)
    }

    pub(crate) fn parent_of(&self, element: &Element) -> Option<&Element> {
        self.elements.get(element.parent?)
    }

    /// The options of a `<select>`, which follow it.
    pub(crate) fn options_of(&self, list: &Element) -> impl Iterator<Item = &Element> {
        let is_list = matches!(list.role.as_str(), "combobox" | "listbox");
        let position = is_list.then(|| self.elements.iter().position(|element| element.id == list.id)).flatten();
        let following = position.map_or(&[][..], |position| &self.elements[position + 1..]);
        following.iter().take_while(|element| element.group && element.role == "option")
    }
}

#[cfg(test)]
impl Page {
    /// A page of `elements`, numbered from 1.
    pub(crate) fn of(elements: serde_json::Value) -> Self {
        let mut elements: Vec<Element> = serde_json::from_value(elements).unwrap();
        (1..).zip(&mut elements).for_each(|(id, element)| element.id = id);
        Self { url: "https://shop.example/cart?step=2".into(), title: "Cart".into(), elements, ..Self::default() }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_digest_follows_content_and_state_but_not_layout() {
        let digest = |element| Page::of(json!([element])).digest();
        let plain = digest(json!({"role": "checkbox", "text": "Gift"}));
        assert_eq!(
            plain,
            digest(json!({"role": "checkbox", "text": "Gift", "bbox": [1, 2, 3, 4], "in_viewport": true}))
        );
        for (field, value) in [
            ("text", json!("Gifts")),
            ("name", json!("Wrap")),
            ("value", json!("1")),
            ("href", json!("/a")),
            ("checked", json!(true)),
            ("expanded", json!(true)),
            ("disabled", json!(true)),
        ] {
            let mut element = json!({"role": "checkbox", "text": "Gift"});
            element[field] = value;
            assert_ne!(plain, digest(element), "{field}");
        }
    }
}
