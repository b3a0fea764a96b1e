//! One thread's use of the browser: its context, and what it remembers from step to step.

mod action;
mod artifacts;
mod captcha;
mod record;
mod step;
mod target;

use std::{collections::VecDeque, sync::Arc, time::Duration};

pub(crate) use action::Action;
pub(crate) use artifacts::{Artifacts, Keep};
pub(crate) use captcha::{Captcha, Policy};
use cogwheel_tool_host::Caller;
use parking_lot::Mutex;
pub(crate) use record::{Record, Verdict};
use serde::Deserialize;
use serde_json::{Value, json};
pub(crate) use step::{Check, Step};
use tokio::time::sleep;

use crate::{
    browser::Browser,
    config::Settings,
    context::Context,
    failure::{Code, Failure, Result},
    page::{Page, Sensitivity, role},
    text::{PERSONAL_PATTERN, Secrets, cut},
};

/// How often a page is read again while something is awaited.
const POLL_INTERVAL: Duration = Duration::from_millis(250);
/// A page may navigate while it is being read, and then again.
const READ_ATTEMPTS: u32 = 5;
const MAX_ELEMENTS: usize = 100_000;
const MAX_CHARACTERS: usize = 16_000_000;
const MAX_SAMPLES: u32 = 12;
const NOTE_CHARACTERS: usize = 400;

pub(crate) struct Session {
    settings: Arc<Settings>,
    caller: Caller,
    /// The CAPTCHA policy `retry` replaces it.
    context: Mutex<Arc<Context>>,
    memory: Mutex<Memory>,
}

#[derive(Default)]
struct Memory {
    /// The highest element id so far.
    last_id: u64,
    /// Blanked everywhere.
    secret: Secrets,
    /// Blanked in artifacts.
    personal: Secrets,
    steps_taken: u64,
    /// As the latest step left it.
    last_page: Option<Page>,
    /// The latest steps and pictures, kept only if artifacts are.
    steps: VecDeque<Record>,
    frames: VecDeque<artifacts::Frame>,
    /// Whether the running step has used up its one new context.
    retried: bool,
}

#[derive(Deserialize)]
struct ScrollPosition {
    top: f64,
    screen: f64,
    height: f64,
}

impl Session {
    pub(crate) async fn open(browser: Arc<Browser>, settings: Arc<Settings>, caller: Caller) -> Result<Self> {
        let context = Mutex::new(Arc::new(Context::open(browser, &settings, &caller).await?));
        Ok(Self { settings, caller, context, memory: Mutex::default() })
    }

    pub(crate) fn context(&self) -> Arc<Context> {
        self.context.lock().clone()
    }

    /// The whole of the current tab's page.
    pub(crate) async fn read(&self) -> Result<Page> {
        for _ in 1..READ_ATTEMPTS {
            match self.read_once().await {
                Err(Failure { code: Code::PageError | Code::TabClosed, .. }) => sleep(POLL_INTERVAL / 5).await,
                read => return read,
            }
        }
        self.read_once().await
    }

    async fn read_once(&self) -> Result<Page> {
        let context = self.context();
        let tab = context.current_tab()?;
        let next_id = self.memory.lock().last_id + 1;
        let request = json!({"kinds": *role::KINDS, "next_id": next_id, "max_elements": MAX_ELEMENTS, "max_characters": MAX_CHARACTERS});
        let page: Option<Page> = tab.script("read", request).await?;
        tab.check_loaded(page.as_ref().map_or("", |page| &page.url))?;
        // A check on a part of a page could pass wrongly, so there is none.
        let mut page = page.ok_or_else(|| {
            Code::PageTooLarge
                .because(format!("The page has over {MAX_ELEMENTS} elements or {MAX_CHARACTERS} characters."))
        })?;

        let mut memory = self.memory.lock();
        memory.last_id = memory.last_id.max(page.next_id.saturating_sub(1));
        let personal = page.elements.iter().filter(|element| element.sensitivity == Some(Sensitivity::Personal));
        personal.filter_map(|element| element.value.as_deref()).for_each(|value| memory.personal.add(value));
        page.secrets = memory.secret.clone();
        Ok(page)
    }

    /// Readings from the top of the page to its end. The page is then scrolled back.
    pub(crate) async fn sample(&self) -> Result<Vec<Page>> {
        let context = self.context();
        let tab = context.current_tab()?;
        let scroll_to = |top: Option<f64>| tab.script::<ScrollPosition>("scrollPosition", json!(top));
        let start = scroll_to(None).await?;
        let mut samples = Vec::new();
        let sampled: Result<()> = async {
            let mut top = 0.0;
            for left in (0..MAX_SAMPLES).rev() {
                scroll_to(Some(top)).await?;
                // Content that loads as it comes into view needs a moment, and may make the page longer.
                sleep(POLL_INTERVAL / 2).await;
                tab.settle().await?;
                samples.push(self.read().await?);
                let now = scroll_to(None).await?;
                let below = now.height - now.screen - now.top;
                if below < 1.0 {
                    break;
                }
                top = now.top + (below / f64::from(left.max(1))).max(now.screen * 0.9);
            }
            Ok(())
        }
        .await;
        scroll_to(Some(start.top)).await?;
        sampled.map(|()| samples)
    }

    /// A JPEG in base64, with whatever is at least as sensitive as `from` painted over.
    pub(crate) async fn picture(&self, from: Sensitivity) -> Result<String> {
        let values: Vec<Value> = self.secrets(from).values().map(Value::from).collect();
        let sensitive =
            json!({"values": values, "personal": from == Sensitivity::Personal, "pattern": PERSONAL_PATTERN});
        self.context().current_tab()?.picture(sensitive).await
    }

    fn secrets(&self, from: Sensitivity) -> Secrets {
        let memory = self.memory.lock();
        match from {
            Sensitivity::Secret => memory.secret.clone(),
            Sensitivity::Personal => memory.secret.clone().and(&memory.personal),
        }
    }

    /// Text from the browser, fit to be shown.
    pub(crate) fn show(&self, text: &str, limit: usize) -> String {
        cut(&self.memory.lock().secret.blank(text), limit)
    }

    /// What has happened since this was last asked: dialogs, new tabs, downloads and refused hosts.
    pub(crate) fn take_notes(&self) -> Vec<String> {
        let notes = self.context().change(|state| std::mem::take(&mut state.notes));
        notes.iter().map(|note| self.show(note, NOTE_CHARACTERS)).collect()
    }

    fn note(&self, note: String) {
        self.context().change(|state| state.note(note));
    }
}
