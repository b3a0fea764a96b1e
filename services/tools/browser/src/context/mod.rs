//! A browser context: one thread's tabs, cookies and downloads, behind a proxy of its own.

mod downloads;
mod events;
mod input;
mod state;
mod tab;

use std::{os::unix::fs::PermissionsExt, sync::Arc, time::Duration};

use cogwheel_tool_host::Caller;
pub(crate) use downloads::{Download, Progress};
pub(crate) use input::Key;
use serde_json::json;
pub(crate) use state::{DialogAnswer, State};
pub(crate) use tab::Tab;
use tempfile::TempDir;
use tokio::{sync::watch, time::timeout};

use self::events::Observer;
use crate::{
    browser::Browser,
    cdp,
    config::Settings,
    failure::{Code, Failure, Result},
    network::Proxy,
};

pub(crate) const MAX_TABS: usize = 10;

/// Dropping it closes its tabs and forgets its cookies.
pub(crate) struct Context {
    pub browser: Arc<Browser>,
    observer: Arc<Observer>,
    page_timeout: Duration,
    _proxy: Proxy,
    _downloads: TempDir,
}

impl Context {
    pub(crate) async fn open(browser: Arc<Browser>, settings: &Settings, caller: &Caller) -> Result<Self> {
        let cannot = |error| Code::BrowserUnavailable.because(format!("A browser context cannot be set up: {error}."));
        let downloads = tempfile::Builder::new()
            .prefix(&format!("downloads.{}.", caller.tag()))
            .permissions(PermissionsExt::from_mode(0o700))
            .disable_cleanup(settings.downloads.is_some())
            .tempdir_in(settings.downloads.clone().unwrap_or_else(|| browser.scratch()))
            .map_err(cannot)?;

        let state = watch::Sender::new(State::default());
        let report = {
            let state = state.clone();
            Arc::new(move |address, failure| state.send_modify(|state| state.note_unconnected(address, failure)))
        };
        let proxy = Proxy::start(browser.gate, settings.rules.clone(), report).await.map_err(cannot)?;
        // Unless it is told otherwise, Chromium goes to loopback and link-local addresses directly.
        let options = json!({"proxyServer": proxy.url(), "proxyBypassList": "<-loopback>", "disposeOnDetach": true});
        let created = browser.call("Target.createBrowserContext", options).await?;

        let id = created["browserContextId"].as_str().unwrap_or_default().to_owned();
        let folder = downloads.path().to_owned();
        let behaviour = json!({
            "browserContextId": id, "behavior": "allowAndName", "downloadPath": folder.to_string_lossy(), "eventsEnabled": true,
        });
        let observer = Arc::new(Observer { id, connection: browser.connection.clone(), state, folder });
        browser.connection.listen(Arc::<Observer>::downgrade(&observer));
        let context =
            Self { browser, observer, page_timeout: settings.page_timeout, _proxy: proxy, _downloads: downloads };
        context.browser.call("Browser.setDownloadBehavior", behaviour).await?;
        Ok(context)
    }

    pub(crate) fn look<T>(&self, at: impl FnOnce(&State) -> T) -> T {
        at(&self.observer.state.borrow())
    }

    pub(crate) fn change<T: Default>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let mut outcome = T::default();
        self.observer.state.send_modify(|state| outcome = change(state));
        outcome
    }

    /// Gives false if `limit` passes first, or the browser goes away.
    async fn wait(&self, limit: Duration, until: impl FnMut(&State) -> bool) -> bool {
        let mut states = self.observer.state.subscribe();
        tokio::select! {
            held = timeout(limit, states.wait_for(until)) => held.is_ok(),
            () = self.browser.connection.closed() => false,
        }
    }

    /// After a tab has crashed it fails until that has been [`Self::told`]. Then the other tabs can be used.
    pub(crate) fn check_alive(&self) -> Result<()> {
        if self.browser.connection.is_closed() {
            return Err(cdp::Error::Closed.into());
        }
        match self.look(|state| state.crashed) {
            Some(tab) => {
                Err(Code::BrowserCrashed.because(format!("Tab {tab} crashed, and was closed. Navigate again.")))
            }
            None => Ok(()),
        }
    }

    /// `failure` is on its way to the caller.
    pub(crate) fn told(&self, failure: &Failure) {
        if failure.code == Code::BrowserCrashed {
            self.change(|state| state.crashed = None);
        }
    }

    /// The browser announces a tab's new URL, but not always its new title.
    pub(crate) async fn refresh_tabs(&self) -> Result<()> {
        let listed = self.browser.call("Target.getTargets", json!({})).await?;
        self.change(|state| {
            for info in listed["targetInfos"].as_array().into_iter().flatten() {
                if let Some(tab) = state.tabs.iter_mut().find(|tab| info["targetId"] == *tab.target) {
                    events::describe(tab, info);
                }
            }
        });
        Ok(())
    }

    pub(crate) fn current_tab(&self) -> Result<Tab<'_>> {
        self.check_alive()?;
        self.look(|state| Tab::of(self, state.tab(state.current)?)).ok_or_else(no_page)
    }

    /// Opens a blank tab, and makes it the current one.
    pub(crate) async fn open_tab(&self) -> Result<Tab<'_>> {
        if self.look(|state| state.tabs.len()) >= MAX_TABS {
            return Err(Code::LimitReached.because(format!("{MAX_TABS} tabs are open. Close one first.")));
        }
        let options = json!({"url": "about:blank", "browserContextId": self.observer.id});
        let created = self.browser.call("Target.createTarget", options).await?;
        let number =
            |state: &State| state.tabs.iter().find(|tab| created["targetId"] == *tab.target).map(|tab| tab.number);
        self.wait(self.page_timeout, |state| number(state).is_some()).await;
        self.switch_to(self.look(number).unwrap_or_default(), self.page_timeout).await
    }

    /// Waits up to `patience` for the tab, which a page may be just about to open.
    pub(crate) async fn switch_to(&self, number: u32, patience: Duration) -> Result<Tab<'_>> {
        self.wait(patience, |state| state.tabs_opened >= number).await;
        self.wait(self.page_timeout, |state| state.tab(number).is_none_or(|tab| tab.session.is_some())).await;
        let tab = self.look(|state| Tab::of(self, state.tab(number)?)).ok_or_else(|| self.no_such_tab(number))?;
        self.change(|state| state.current = number);
        // This one must be answered before the tab navigates, or Chromium's renderer crashes.
        tab.call("Emulation.setFocusEmulationEnabled", json!({"enabled": true})).await?;
        tab.call("Page.bringToFront", json!({})).await?;
        Ok(tab)
    }

    pub(crate) async fn close_tab(&self, number: Option<u32>) -> Result<()> {
        let number = number.unwrap_or_else(|| self.look(|state| state.current));
        let target = self.look(|state| Some(state.tab(number)?.target.clone()));
        let target = target.ok_or_else(|| self.no_such_tab(number))?;
        self.browser.call("Target.closeTarget", json!({"targetId": target})).await?;
        self.wait(self.page_timeout, |state| state.tab(number).is_none()).await;
        Ok(())
    }

    fn no_such_tab(&self, number: u32) -> Failure {
        let open: Vec<_> = self.look(|state| state.tabs.iter().map(|tab| tab.number).collect());
        Code::NoMatch.because(format!("There is no tab {number}. The open tabs are {open:?}."))
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        let Observer { id, connection, folder, .. } = &*self.observer;
        connection.send(None, "Target.disposeBrowserContext", json!({"browserContextId": id}));
        // A folder of downloads that is to be kept goes too, if it is empty.
        _ = std::fs::remove_dir(folder);
    }
}

pub(crate) fn no_page() -> Failure {
    Code::NoPage.because("No page is open. Navigate first. A browser that is left idle loses its tabs and cookies.")
}
