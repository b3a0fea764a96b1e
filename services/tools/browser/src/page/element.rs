//! One thing on a page, and how much it matters.

use serde::Deserialize;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Sensitivity {
    /// A password, a one-time code or a card's number. Its value is never read.
    Secret,
    /// An e-mail address or a telephone number.
    Personal,
}

/// `Item` in script/read.js.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Element {
    /// It stays with the element, and is never given to another in the same session.
    pub id: u64,
    pub role: String,
    /// What it shows, or its name if it shows no text.
    pub text: String,
    /// Present if it differs from `text`.
    name: Option<String>,
    pub value: Option<String>,
    pub href: Option<String>,
    /// x, y, width and height, in the viewport.
    pub bbox: [i64; 4],
    pub z_index: i64,
    /// The index of the nearest row, list item, article, form, group or dialog around it.
    pub parent: Option<usize>,
    pub sensitivity: Option<Sensitivity>,
    pub checked: Option<bool>,
    pub expanded: Option<bool>,
    pub disabled: bool,
    pub editable: bool,
    pub clickable: bool,
    /// Its text is also that of other elements, so it is found only when asked for by role or id.
    pub group: bool,
    /// It is in a navigation bar, a sidebar or a footer.
    pub peripheral: bool,
    pub in_viewport: bool,
    pub covered: bool,
}

impl Element {
    pub(crate) fn name(&self) -> &str {
        self.name.as_deref().unwrap_or(&self.text)
    }

    pub(crate) fn is_visible(&self) -> bool {
        self.in_viewport && !self.covered
    }

    /// From 0 to 1000. The steps are coarse, so that like elements keep the page's order.
    pub(crate) fn importance(&self) -> i64 {
        let of_role = match self.role.as_str() {
            "alert" | "alertdialog" | "dialog" | "status" => 700,
            _ if self.editable => 600,
            "link" => 300,
            _ if self.clickable => 500,
            "heading" => 400,
            "img" | "iframe" => 200,
            _ => 300,
        };
        let of_place = match (self.in_viewport, self.covered) {
            (true, false) => 300,
            (true, true) => 0,
            // What lies just ahead matters more than what is far away or was scrolled past.
            (false, _) if (0..2400).contains(&self.bbox[1]) => 50,
            (false, _) => 0,
        };
        of_role + of_place - if self.peripheral { 150 } else { 0 } - if self.disabled { 50 } else { 0 }
    }
}
