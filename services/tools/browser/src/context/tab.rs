//! Commands to one tab.

use std::{sync::LazyLock, time::Duration};

use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{
    Context,
    events::text,
    state::{Loading, TabState},
};
use crate::{
    cdp,
    failure::{Code, Failure, Result},
    text::cut,
};

const WORLD: &str = "cogwheel";
const ERROR_PAGE: &str = "chrome-error:";
/// How long a page that has its document is given for its pictures and other resources.
const RESOURCES_TIMEOUT: Duration = Duration::from_secs(2);

/// Each document runs the scripts once, and keeps their entry point.
static INSTALL: LazyLock<String> = LazyLock::new(|| {
    let scripts = [
        include_str!("../../script/dom.js"),
        include_str!("../../script/roles.js"),
        include_str!("../../script/read.js"),
        include_str!("../../script/act.js"),
        include_str!("../../script/blank.js"),
        include_str!("../../script/entry.js"),
    ];
    format!("void (globalThis.cogwheel = (() => {{ {} return answer; }})())", scripts.concat())
});

/// An element with the id `cogwheel` is a global too, hence the test of its type.
const CALL: &str = "(name, request) => typeof globalThis.cogwheel === 'function' ? cogwheel(name, request) : undefined";

pub(crate) struct Tab<'a> {
    context: &'a Context,
    number: u32,
    target: String,
    session: String,
}

impl<'a> Tab<'a> {
    pub(super) fn of(context: &'a Context, tab: &TabState) -> Option<Self> {
        Some(Self { context, number: tab.number, target: tab.target.clone(), session: tab.session.clone()? })
    }

    pub(crate) async fn call(&self, method: &str, params: Value) -> Result<Value> {
        let Context { browser, page_timeout, .. } = self.context;
        tokio::select! {
            biased;
            reply = browser.connection.call(Some(&self.session), method, params) => Ok(reply?),
            is_gone = self.context.wait(*page_timeout, |state| state.tab(self.number).is_none()) => {
                self.context.check_alive()?;
                Err(if is_gone { Code::TabClosed.because("The tab has closed.") } else { self.give_up() })
            }
        }
    }

    /// Stops whatever holds the page up, so that the next call can work.
    fn give_up(&self) -> Failure {
        let (command, what) = match self.look(|tab| tab.loading) {
            Some(Loading::Document) => ("Page.stopLoading", "load"),
            _ => ("Runtime.terminateExecution", "answer"),
        };
        self.context.browser.connection.send(Some(&self.session), command, json!({}));
        let limit = self.context.page_timeout;
        Code::PageUnresponsive.because(format!("The page did not {what} within {limit:?}, and was stopped."))
    }

    fn look<T>(&self, at: impl FnOnce(&TabState) -> T) -> Option<T> {
        self.context.look(|state| state.tab(self.number).map(at))
    }

    /// Calls a function of script/entry.js.
    pub(crate) async fn script<T: DeserializeOwned>(&self, name: &str, request: Value) -> Result<T> {
        let world = self.call("Page.createIsolatedWorld", json!({"frameId": self.target, "worldName": WORLD})).await?;
        let world = &world["executionContextId"];
        let call = json!({
            "executionContextId": world,
            "functionDeclaration": CALL,
            "arguments": [{"value": name}, {"value": request}],
            "awaitPromise": true,
        });
        let mut reply = self.call("Runtime.callFunctionOn", call.clone()).await?;
        if reply["result"]["type"] == "undefined" {
            self.call("Runtime.evaluate", json!({"contextId": world, "expression": *INSTALL})).await?;
            reply = self.call("Runtime.callFunctionOn", call).await?;
        }
        let unreadable = |why: &str| Code::PageError.because(format!("The page cannot be read: {}", cut(why, 300)));
        let answer =
            reply["result"]["value"].as_str().ok_or_else(|| unreadable(text(&reply["result"]["description"])))?;
        cdp::parse(answer).map_err(|error| unreadable(&error.to_string()))
    }

    pub(crate) async fn navigate(&self, url: &str) -> Result<()> {
        let reply = self.call("Page.navigate", json!({"url": url})).await?;
        let Some(error) = reply["errorText"].as_str().filter(|_| reply["isDownload"] != true) else { return Ok(()) };
        // The error page names the URL that failed, which after a redirect is not ours.
        self.wait_for_load().await;
        let refusal = self.check_loaded(ERROR_PAGE).err().filter(|_| error.contains("SOCKS"));
        Err(refusal.unwrap_or_else(|| Code::NavigationFailed.because(format!("The page did not load: {error}."))))
    }

    pub(crate) async fn go_back(&self) -> Result<()> {
        let history = self.call("Page.getNavigationHistory", json!({})).await?;
        let index = history["currentIndex"].as_u64().and_then(|index| index.checked_sub(1));
        let entry =
            index.map(|index| &history["entries"][index as usize]).filter(|entry| entry["url"] != "about:blank");
        let entry = entry.ok_or_else(|| Code::NavigationFailed.because("This tab has no earlier page."))?;
        self.call("Page.navigateToHistoryEntry", json!({"entryId": entry["id"]})).await.map(drop)
    }

    /// Fails on Chromium's error page, on which a check that something is absent would pass. `shown` is the URL that
    /// the tab's document says it has.
    pub(crate) fn check_loaded(&self, shown: &str) -> Result<()> {
        // A tab that a page opened may have failed before we were listening to it.
        let failed =
            |tab: &TabState| tab.unreachable.clone().or(shown.starts_with(ERROR_PAGE).then(|| tab.url.clone()));
        let Some(url) = self.look(failed).flatten() else { return Ok(()) };
        Err(self
            .context
            .look(|state| state.why_unconnected(&url))
            .unwrap_or_else(|| Code::NavigationFailed.because("The page did not load. Navigate again, or go back.")))
    }

    /// Lets the page react to an action, and finish any navigation that it began.
    pub(crate) async fn settle(&self) -> Result<()> {
        match self.script::<Value>("nextFrame", Value::Null).await {
            // The document or the tab went away, as actions often intend.
            Ok(_) | Err(Failure { code: Code::PageError | Code::TabClosed, .. }) => {}
            Err(failure) => return Err(failure),
        }
        self.wait_for_load().await;
        Ok(())
    }

    async fn wait_for_load(&self) {
        let has = |test: fn(Loading) -> bool, limit| {
            self.context.wait(limit, move |state| state.tab(self.number).is_none_or(|tab| test(tab.loading)))
        };
        has(|loading| loading != Loading::Document, self.context.page_timeout).await;
        has(|loading| loading == Loading::Done, RESOURCES_TIMEOUT).await;
    }

    /// Runs `expression` as the page's own script would. Gives the start of its value, as JSON.
    pub(crate) async fn evaluate(&self, expression: &str, limit: usize) -> Result<String> {
        let (source, kept) = (Value::from(expression), limit * 2);
        // The cut is made in the page, so that a huge value never crosses the connection.
        let expression = format!(
            "(async () => {{ try {{ return '+' + String(JSON.stringify(await (0, eval)({source}))).slice(0, {kept}); }} \
             catch (error) {{ return '-' + String(error).slice(0, {kept}); }} }})()"
        );
        let reply = self.call("Runtime.evaluate", json!({"expression": expression, "awaitPromise": true})).await?;
        match text(&reply["result"]["value"]).split_at_checked(1) {
            Some(("+", value)) => Ok(value.to_owned()),
            other => {
                Err(Code::ScriptFailed.because(cut(other.map_or("The script was stopped.", |(_, why)| why), 1000)))
            }
        }
    }

    /// A JPEG of the viewport, in base64, with what script/blank.js finds `sensitive` painted over.
    pub(crate) async fn picture(&self, sensitive: Value) -> Result<String> {
        let before: Value = self.script("mark", sensitive.clone()).await?;
        let taken = self.call("Page.captureScreenshot", json!({"format": "jpeg", "quality": 70})).await?;
        let jpeg = text(&taken["data"]);
        let blanked: Option<String> =
            self.script("blank", json!({"jpeg": jpeg, "before": before, "sensitive": sensitive})).await?;
        Ok(blanked.unwrap_or_else(|| jpeg.to_owned()))
    }
}
