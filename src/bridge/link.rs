//! The way to the server, which outlasts its restarts: a request waits, is resumed, or is sent again if that is safe.

use std::time::Duration;

use cogwheel_server::Backoff;
use reqwest::header::{ACCEPT, HeaderValue};
use reqwest::{Method, RequestBuilder, Response, StatusCode, Url};
use serde_json::{Value, json};
use tokio::sync::Mutex;
use tokio::time::{Instant, sleep};

use super::headers::{Mirror, VERSION};
use super::message::{INTERNAL_ERROR, error, make_repeatable, method, print};
use super::replies::{self, Failure};
use crate::terminal;

const SESSION: &str = "mcp-session-id";
/// The id of the proxy's notices. Given it, the proxy announces all that may have changed meanwhile.
const LISTENING: &str = "listening";
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);

pub(super) struct Link {
    http: reqwest::Client,
    url: Url,
    retry_for: Duration,
    /// Absent for a client of a revision without one. Locked while it is made again.
    handshake: Mutex<Option<Handshake>>,
    mirror: Mutex<Mirror>,
}

struct Handshake {
    /// The client's own `initialize`.
    request: Value,
    version: Option<String>,
    session: Option<HeaderValue>,
}

impl Link {
    pub(super) fn new(http: reqwest::Client, mut url: Url, retry_for: Duration) -> Self {
        let path = Some(url.path().trim_end_matches('/')).filter(|path| !path.is_empty()).unwrap_or("/mcp").to_owned();
        url.set_path(&path);
        Self { http, url, retry_for, handshake: Mutex::default(), mirror: Mutex::default() }
    }

    pub(super) async fn has_shaken_hands(&self) -> bool {
        self.handshake.lock().await.is_some()
    }

    pub(super) async fn initialize(&self, request: Value) {
        let mut outage = Outage::new(self);
        let outcome = loop {
            match self.shake_hands(&request).await {
                Ok((answer, handshake)) => {
                    *self.handshake.lock().await = answer.get("result").map(|_| handshake);
                    break Ok(answer);
                }
                Err(failure) if outage.sit_out(&failure).await => {}
                Err(failure) => break Err(failure),
            }
        };
        self.conclude(&request, outcome).await;
    }

    pub(super) async fn request(&self, mut request: Value) {
        let has_agent_tools = self.url.path().ends_with("/mcp") && !self.url.path().ends_with("/mcp/mcp");
        let is_repeatable = make_repeatable(&mut request, has_agent_tools);
        let (mut outage, mut last_event, mut may_have_run) = (Outage::new(self), None, false);
        let outcome = loop {
            let failure = match self.try_request(&request, &mut last_event).await {
                Ok(answer) => break Ok(answer),
                Err(failure) => failure,
            };
            may_have_run |= matches!(failure, Failure::Cut(_));
            let is_unsafe_to_go_on = may_have_run && last_event.is_none() && !is_repeatable;
            if is_unsafe_to_go_on || !outage.sit_out(&failure).await {
                let doubt = if may_have_run { "the call may or may not have run: " } else { "" };
                break Err(Failure::Refused(format!("{doubt}{failure}")));
            }
        };
        if let (Ok(listing), "tools/list") = (&outcome, method(&request)) {
            self.mirror.lock().await.learn(listing);
        }
        self.conclude(&request, outcome).await;
    }

    /// Sends a notification, or an answer to the server's own request.
    pub(super) async fn tell(&self, message: &Value) {
        let mut outage = Outage::new(self);
        while let Err(failure) = self.send(Some(message), None).await {
            if !outage.sit_out(&failure).await {
                return terminal::warning(&format!("a message for {} is lost: {failure}", self.url));
            }
        }
    }

    /// Passes on what the server says outside any request, for as long as it offers a stream for that.
    pub(super) async fn relay_announcements(&self) {
        let mut last_event: Option<String> = None;
        loop {
            match self.send(None, last_event.as_deref()).await {
                Ok(response) if response.status().is_success() => {
                    // Before 2025-11-25, a stream has no id until its first notice.
                    last_event.get_or_insert_with(|| LISTENING.to_owned());
                    let _ = replies::answer(response, &mut last_event).await;
                }
                Ok(response) if response.status() == StatusCode::METHOD_NOT_ALLOWED => return,
                // The id ends with its session.
                Ok(response) if matches!(response.status().as_u16(), 400 | 404) => last_event = None,
                Ok(_) | Err(_) => {}
            }
            sleep(LONGEST_PAUSE).await;
        }
    }

    async fn try_request(&self, request: &Value, last_event: &mut Option<String>) -> Result<Value, Failure> {
        let Some(id) = last_event else {
            return replies::answer(self.send(Some(request), None).await?, last_event).await;
        };
        let response = self.send(None, Some(id)).await?;
        if response.status().is_client_error() && response.status() != StatusCode::TOO_MANY_REQUESTS {
            *last_event = None;
            return Err(Failure::Cut("the connection broke, and the reply cannot be resumed".to_owned()));
        }
        replies::answer(response, last_event).await
    }

    async fn conclude(&self, request: &Value, outcome: Result<Value, Failure>) {
        let mut answer = outcome.unwrap_or_else(|failure| {
            let reason = format!("{}: {failure}", self.url);
            // Many clients show a failed handshake only as "disconnected", and keep our stderr in a log.
            terminal::warning(&reason);
            error(&Value::Null, INTERNAL_ERROR, &reason)
        });
        // An error from the server's transport has no id.
        answer["id"] = request["id"].clone();
        print(&answer).await;
    }

    /// Posts a message, or opens a stream if there is none. A forgotten session is replaced on the way.
    async fn send(&self, message: Option<&Value>, last_event: Option<&str>) -> Result<Response, Failure> {
        let (mut request, session) = match &*self.handshake.lock().await {
            Some(handshake) => (handshake.sign(self.build(message)), handshake.session.clone()),
            None => (self.build(message), None),
        };
        if let Some(message) = message.filter(|_| session.is_none()) {
            let headers = self.mirror.lock().await.headers(message);
            request = headers.into_iter().fold(request, |request, (name, value)| request.header(name, value));
        }
        if let Some(id) = last_event {
            request = request.header("last-event-id", id);
        }
        let response = replies::send(request).await?;
        if session.is_none() || last_event.is_some() || response.status() != StatusCode::NOT_FOUND {
            return Ok(response);
        }
        replies::send(self.renew(session, self.build(message)).await?).await
    }

    /// Puts a request under a session other than `forgotten`. Those that wait here share one new handshake.
    async fn renew(&self, forgotten: Option<HeaderValue>, request: RequestBuilder) -> Result<RequestBuilder, Failure> {
        let Some(handshake) = &mut *self.handshake.lock().await else { return Ok(request) };
        if handshake.session == forgotten {
            let not_sent = |failure: Failure| Failure::Away(failure.to_string());
            let (answer, renewed) = self.shake_hands(&handshake.request).await.map_err(not_sent)?;
            if let Some(error) = answer.get("error") {
                return Err(Failure::Refused(format!("the server refuses a new session: {}", error["message"])));
            }
            let initialized = json!({"jsonrpc": "2.0", "method": "notifications/initialized"});
            replies::send(renewed.sign(self.build(Some(&initialized)))).await.map_err(not_sent)?;
            *handshake = renewed;
        }
        Ok(handshake.sign(request))
    }

    async fn shake_hands(&self, request: &Value) -> Result<(Value, Handshake), Failure> {
        let response = replies::send(self.build(Some(request))).await?;
        let session = response.headers().get(SESSION).cloned();
        let answer = replies::answer(response, &mut None).await?;
        let version = answer["result"]["protocolVersion"].as_str().map(str::to_owned);
        Ok((answer, Handshake { request: request.clone(), version, session }))
    }

    fn build(&self, message: Option<&Value>) -> RequestBuilder {
        let request = match message {
            Some(message) => self.http.request(Method::POST, self.url.clone()).json(message),
            None => self.http.request(Method::GET, self.url.clone()),
        };
        request.header(ACCEPT, "application/json, text/event-stream")
    }
}

impl Handshake {
    fn sign(&self, mut request: RequestBuilder) -> RequestBuilder {
        if let Some(version) = &self.version {
            request = request.header(VERSION, version);
        }
        if let Some(session) = &self.session {
            request = request.header(SESSION, session);
        }
        request
    }
}

/// An unbroken series of failures.
struct Outage<'a> {
    link: &'a Link,
    began: Instant,
    last_try: Instant,
    backoff: Backoff,
}

impl<'a> Outage<'a> {
    fn new(link: &'a Link) -> Self {
        Self {
            link,
            began: Instant::now(),
            last_try: Instant::now(),
            backoff: Backoff::new(FIRST_PAUSE, LONGEST_PAUSE),
        }
    }

    /// Waits until it is time to try again, or says that this is of no use.
    async fn sit_out(&mut self, failure: &Failure) -> bool {
        match failure {
            Failure::Refused(_) => return false,
            // The server was at work until now, so a long call may outlive any number of restarts.
            Failure::Cut(_) if self.last_try.elapsed() > LONGEST_PAUSE => *self = Self::new(self.link),
            Failure::Cut(_) | Failure::Away(_) => {}
        }
        let pause = self.backoff.next_pause();
        if self.began.elapsed() + pause > self.link.retry_for {
            return false;
        }
        sleep(pause).await;
        if (LONGEST_PAUSE / 2..LONGEST_PAUSE).contains(&pause) {
            let (url, seconds) = (&self.link.url, self.link.retry_for.as_secs());
            terminal::aside(&format!("Trying {url} again for up to {seconds} s: {failure}"));
        }
        self.last_try = Instant::now();
        true
    }
}
