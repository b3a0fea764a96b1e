//! Finds the one element that an action means, and waits until it can be used.

use std::time::Duration;

use serde::Deserialize;
use tokio::time::{Instant, sleep};

use super::{POLL_INTERVAL, Session, step::Attempt};
use crate::{
    failure::{Code, Failure, Result},
    page::{Element, Page, selector::Selector},
    text::quoted,
};

const NAMED_CANDIDATES: usize = 5;

#[derive(Clone, Copy)]
pub(super) enum Use<'a> {
    Click,
    Hover,
    Type,
    Select(&'a [String]),
    Scroll,
}

pub(super) struct Target {
    pub element: Element,
    /// Where a click reaches it.
    pub x: f64,
    pub y: f64,
    /// The ids of the options to select.
    pub options: Vec<u64>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Aim {
    At(Point),
    Covered(String),
    Moving,
    Unreachable,
}

#[derive(Deserialize)]
struct Point {
    x: f64,
    y: f64,
}

impl Session {
    /// Leaves the page as it last was in `attempt.before`.
    pub(super) async fn await_target(
        &self,
        selector: &Selector,
        purpose: Use<'_>,
        patience: Duration,
        attempt: &mut Attempt,
    ) -> Result<Target> {
        let deadline = Instant::now() + patience;
        loop {
            let page = match attempt.before.take() {
                Some(page) => page,
                None => self.observe().await?,
            };
            match self.try_target(attempt.before.insert(page), selector, purpose).await {
                Err(Failure { code: Code::NoMatch | Code::Covered | Code::NotUsable | Code::PageError, .. })
                    if Instant::now() < deadline => {}
                outcome => return outcome,
            }
            attempt.before = None;
            sleep(POLL_INTERVAL).await;
        }
    }

    async fn try_target(&self, page: &Page, selector: &Selector, purpose: Use<'_>) -> Result<Target> {
        let element = choose(page, selector, purpose)?;
        let options = match purpose {
            Use::Select(wanted) => options(page, element, wanted)?,
            _ => Vec::new(),
        };
        let refuse =
            |code: Code, why: &str| Err(code.because(format!("`{selector}` {why}")).near(vec![page.line(element)]));
        let aim = match purpose {
            Use::Scroll => Aim::At(Point { x: 0.0, y: 0.0 }),
            Use::Click | Use::Type | Use::Select(_) if element.disabled => {
                return refuse(Code::NotUsable, "is disabled.");
            }
            Use::Type if !element.editable => return refuse(Code::NotUsable, "is not a field that can be typed in."),
            _ => self.context().current_tab()?.script("aim", element.id.into()).await?,
        };
        match aim {
            Aim::At(Point { x, y }) => Ok(Target { element: element.clone(), x, y, options }),
            Aim::Covered(cover) => {
                refuse(Code::Covered, &format!("is covered by {}.", quoted(&page.show(&cover, 120))))
            }
            Aim::Moving => refuse(Code::NotUsable, "keeps moving, or being replaced."),
            Aim::Unreachable => refuse(Code::NotUsable, "has no size, or cannot be scrolled into view."),
        }
    }
}

/// Of several matches, one counts if it alone suits the action: the button "Pay", rather than the heading.
fn choose<'a>(page: &'a Page, selector: &Selector, purpose: Use<'_>) -> Result<&'a Element> {
    let lines = |elements: &[&Element]| elements.iter().take(NAMED_CANDIDATES).map(|each| page.line(each)).collect();
    let found = selector.find(page);
    let suits = |element: &&Element| match purpose {
        Use::Click | Use::Hover => element.clickable,
        Use::Type => element.editable,
        Use::Select(_) => matches!(element.role.as_str(), "combobox" | "listbox"),
        Use::Scroll => true,
    };
    let suitable: Vec<_> = found.iter().copied().filter(suits).collect();
    match &(if suitable.is_empty() { found } else { suitable })[..] {
        [] => Err(Code::NoMatch.because(format!("Nothing matches `{selector}`.")).near(lines(&selector.nearest(page)))),
        [element] => Ok(element),
        several => {
            let message = format!("`{selector}` matches {} elements. Narrow it, or use id=NUMBER.", several.len());
            Err(Code::Ambiguous.because(message).near(lines(several)))
        }
    }
}

/// An option is known by its text, or else by its value, or else by its text in any case.
fn options(page: &Page, list: &Element, wanted: &[String]) -> Result<Vec<u64>> {
    let offered: Vec<_> = page.options_of(list).filter(|option| !option.disabled).collect();
    let refuse = |code: Code, why: String| code.because(why).near(vec![page.line(list)]);
    if offered.is_empty() {
        let why = "It is not a <select> with options. For any other list, click it and then the option.";
        return Err(refuse(Code::NotUsable, why.to_owned()));
    }
    let find = |wanted: &String| {
        let by = |test: &dyn Fn(&Element) -> bool| offered.iter().find(|option| test(option)).map(|option| option.id);
        by(&|option| option.text == *wanted)
            .or_else(|| by(&|option| option.value.as_ref() == Some(wanted)))
            .or_else(|| by(&|option| option.text.to_lowercase() == wanted.to_lowercase()))
            .ok_or_else(|| refuse(Code::NoMatch, format!("The list offers no {}.", quoted(&page.show(wanted, 100)))))
    };
    wanted.iter().map(find).collect()
}
