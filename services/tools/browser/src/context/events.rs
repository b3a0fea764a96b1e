//! Follows the browser's events for one context, and answers those that cannot wait for a call.

use std::{path::PathBuf, sync::Arc};

use serde_json::{Value, json};
use tokio::sync::watch;

use super::{
    DialogAnswer, MAX_TABS, State,
    state::{Loading, TabState},
};
use crate::{
    cdp::{Connection, Event, Listener},
    text::{cut, quoted},
};

const VIEWPORT: (u32, u32) = (1280, 720);
/// Text is cut again before it is shown, once it has been blanked.
const KEPT_CHARACTERS: usize = 4000;

pub(super) struct Observer {
    /// The browser context's.
    pub id: String,
    pub connection: Arc<Connection>,
    pub state: watch::Sender<State>,
    /// Where downloads go.
    pub folder: PathBuf,
}

pub(super) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

impl Listener for Observer {
    fn on_event(&self, event: &Event) {
        self.state.send_if_modified(|state| {
            match &event.session {
                Some(session) => self.on_tab_event(state, session, event),
                None => self.on_browser_event(state, event),
            }
            .is_some()
        });
    }
}

/// Each gives `None` for an event that is not about this context.
impl Observer {
    fn on_browser_event(&self, state: &mut State, Event { method, params, .. }: &Event) -> Option<()> {
        let info = &params["targetInfo"];
        let target = params["targetId"].as_str().unwrap_or(text(&info["targetId"]));
        let index = state.tabs.iter().position(|tab| tab.target == target);
        match method.as_str() {
            "Target.targetCreated" if info["browserContextId"] == *self.id => self.adopt(state, info),
            "Target.attachedToTarget" => self.prepare(&mut state.tabs[index?], text(&params["sessionId"])),
            "Target.targetInfoChanged" => describe(&mut state.tabs[index?], info),
            "Target.targetCrashed" => {
                state.crashed = Some(remove(state, index?));
                self.connection.send(None, "Target.closeTarget", json!({"targetId": target}));
            }
            "Target.targetDestroyed" => {
                let number = remove(state, index?);
                let current = state.tab(state.current).map(|tab| format!(" The current tab is {}.", tab.number));
                state.note(format!("Tab {number} has closed.{}", current.unwrap_or_default()));
            }
            "Browser.downloadWillBegin" => self.begin_download(state, params)?,
            "Browser.downloadProgress" => self.advance_download(state, params)?,
            _ => return None,
        }
        Some(())
    }

    fn on_tab_event(&self, state: &mut State, session: &str, Event { method, params, .. }: &Event) -> Option<()> {
        let tab = state.tabs.iter_mut().find(|tab| tab.session.as_deref() == Some(session))?;
        let is_main = params["frameId"] == *tab.target || params["frame"]["id"] == *tab.target;
        match method.as_str() {
            "Page.frameStartedLoading" if is_main => tab.loading = Loading::Document,
            "Page.domContentEventFired" if tab.loading == Loading::Document => tab.loading = Loading::Resources,
            "Page.frameStoppedLoading" if is_main => tab.loading = Loading::Done,
            "Page.frameNavigated" if is_main => {
                tab.unreachable = params["frame"]["unreachableUrl"].as_str().map(str::to_owned);
            }
            "Page.frameAttached" => state.add_frame(text(&params["frameId"])),
            "Page.javascriptDialogOpening" => self.answer_dialog(state, session, params),
            _ => return None,
        }
        Some(())
    }

    fn adopt(&self, state: &mut State, info: &Value) {
        let target = text(&info["targetId"]);
        state.add_frame(target);
        if info["type"] != "page" || info["subtype"].is_string() {
            return;
        }
        if state.tabs.len() >= MAX_TABS {
            self.connection.send(None, "Target.closeTarget", json!({"targetId": target}));
            return state.note(format!("The page opened a tab, which was closed because {MAX_TABS} are open."));
        }
        state.tabs_opened += 1;
        let mut tab = TabState { number: state.tabs_opened, target: target.to_owned(), ..TabState::default() };
        describe(&mut tab, info);
        if info["openerId"].is_string() {
            state.note(format!("The page opened tab {}. Use switch_tab to go there.", tab.number));
        }
        state.tabs.push(tab);
        self.connection.send(None, "Target.attachToTarget", json!({"targetId": target, "flatten": true}));
    }

    fn prepare(&self, tab: &mut TabState, session: &str) {
        tab.session = Some(session.to_owned());
        let metrics = json!({"width": VIEWPORT.0, "height": VIEWPORT.1, "deviceScaleFactor": 1, "mobile": false});
        self.connection.send(Some(session), "Page.enable", json!({}));
        self.connection.send(Some(session), "Emulation.setDeviceMetricsOverride", metrics);
    }

    /// An open dialog stops its page, so it is answered at once, as the running step has said.
    fn answer_dialog(&self, state: &mut State, session: &str, dialog: &Value) {
        let kind = text(&dialog["type"]);
        let (accept, reply) = match &state.dialog_answer {
            DialogAnswer::Accept { text } => (true, text.as_deref()),
            DialogAnswer::Dismiss => (matches!(kind, "alert" | "beforeunload"), None),
        };
        let answer = json!({"accept": accept, "promptText": reply.unwrap_or(text(&dialog["defaultPrompt"]))});
        self.connection.send(Some(session), "Page.handleJavaScriptDialog", answer);
        let outcome = if accept { "accepted" } else { r#"dismissed (to accept it, act with "dialog": "accept")"# };
        let message = quoted(&cut(text(&dialog["message"]), KEPT_CHARACTERS));
        state.note(format!("The page's {kind} dialog was {outcome}: {message}"));
    }
}

pub(super) fn describe(tab: &mut TabState, info: &Value) {
    tab.url = cut(text(&info["url"]), KEPT_CHARACTERS);
    tab.title = cut(text(&info["title"]), KEPT_CHARACTERS);
}

/// Gives the tab's number.
fn remove(state: &mut State, index: usize) -> u32 {
    let number = state.tabs.remove(index).number;
    if state.current == number {
        state.current = state.tabs.last().map_or(0, |tab| tab.number);
    }
    number
}
