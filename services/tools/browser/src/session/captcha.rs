//! What to do about a CAPTCHA. Nothing here solves one.

use std::{sync::Arc, time::Duration};

use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::time::{Instant, sleep};
use url::Url;

use super::{POLL_INTERVAL, Session};
use crate::{
    context::Context,
    failure::{Code, Result},
    http,
    page::{Page, challenge::Challenge},
};

pub(crate) struct Captcha {
    pub policy: Policy,
    pub threshold: f64,
    pub wait: Duration,
    pub handler: Option<Url>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, Serialize, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Policy {
    /// Fail the step
    Abort,
    /// Load the page once more, in a new browser context
    Retry,
    /// Wait for a person to clear it
    Wait,
}

impl Captcha {
    fn find(&self, page: &Page) -> Option<Challenge> {
        Some(Challenge::on(page)).filter(|challenge| challenge.confidence >= self.threshold)
    }
}

impl Session {
    /// Reads the page, once no CAPTCHA is in the way.
    pub(super) async fn observe(&self) -> Result<Page> {
        let mut page = self.read().await?;
        let Some(captcha) = &self.settings.captcha else { return Ok(page) };
        while let Some(challenge) = captcha.find(&page) {
            let fail = |outcome: &str| {
                let Challenge { confidence, evidence } = &challenge;
                let evidence = evidence.join(", ");
                Code::Captcha
                    .because(format!("The page has a CAPTCHA (confidence {confidence}: {evidence}). {outcome}"))
            };
            page = match self.choose_policy(captcha, &page, &challenge).await {
                Policy::Abort => return Err(fail("Only a person may answer it.")),
                Policy::Retry if std::mem::replace(&mut self.memory.lock().retried, true) => {
                    return Err(fail("It is there in a new browser context too."));
                }
                Policy::Retry => self.reload_in_new_context(&page.url).await?,
                Policy::Wait => match self.await_person(captcha).await? {
                    Some(page) => page,
                    None => return Err(fail(&format!("Nobody cleared it within {:?}.", captcha.wait))),
                },
            };
        }
        Ok(page)
    }

    /// A handler that fails, or that only notifies, leaves the choice to `--captcha`.
    async fn choose_policy(&self, captcha: &Captcha, page: &Page, challenge: &Challenge) -> Policy {
        let Some(handler) = &captcha.handler else { return captcha.policy };
        let url = page.shown_url();
        let notice = json!({
            "text": format!("An agent's browser has met a CAPTCHA at {url}"),
            "url": url,
            "confidence": challenge.confidence,
            "evidence": challenge.evidence,
            "retried": self.memory.lock().retried,
            "namespace": self.caller.namespace,
            "user": self.caller.user,
            "thread": self.caller.thread,
        });
        let chosen = http::request(handler, Some(&notice)).await.and_then(|reply| {
            Option::<Policy>::deserialize(&reply["policy"]).map_err(|_| "its policy is not abort, retry or wait".into())
        });
        let chosen = chosen.inspect_err(|why| {
            tracing::warn!("the CAPTCHA handler failed: {why}");
            self.note(format!("The CAPTCHA handler failed: {why}."));
        });
        chosen.ok().flatten().unwrap_or(captcha.policy)
    }

    /// Only the page is loaded again. The action that led to it is never repeated.
    async fn reload_in_new_context(&self, url: &str) -> Result<Page> {
        let context = Arc::new(Context::open(self.context().browser.clone(), &self.settings, &self.caller).await?);
        *self.context.lock() = context.clone();
        self.note("Because of a CAPTCHA the page was loaded anew, without the earlier cookies and tabs.".to_owned());
        let tab = context.open_tab().await?;
        tab.navigate(url).await?;
        tab.settle().await?;
        self.read().await
    }

    async fn await_person(&self, captcha: &Captcha) -> Result<Option<Page>> {
        let deadline = Instant::now() + captcha.wait;
        while Instant::now() < deadline {
            sleep(POLL_INTERVAL).await;
            let page = self.read().await?;
            if !page.loading && captcha.find(&page).is_none() {
                self.note("A CAPTCHA was cleared while the step waited.".to_owned());
                return Ok(Some(page));
            }
        }
        Ok(None)
    }
}
