//! An address with its secret, and one bounded exchange with it.

use std::error::Error;
use std::time::Duration;

use cogwheel_resources::url_secrets;
use cogwheel_server::outbound::{self, OutboundError, ReadError};
use cogwheel_server::{Reach, Secret};
use reqwest::header::{HeaderValue, RETRY_AFTER};
use reqwest::{Client, RequestBuilder, Response, StatusCode};
use serde::de::DeserializeOwned;
use url::Url;

use crate::{Delivery, Failure, RemoteError};

/// How long a peer has to acknowledge a request.
pub const POST_TIMEOUT: Duration = Duration::from_secs(10);
pub const MAX_REPLY_BYTES: usize = 16 << 20;
/// Shorter than [`POST_TIMEOUT`], so that a peer that was never reached is not taken for one that fell silent.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_QUOTE_CHARACTERS: usize = 300;
/// Shorter values in an address are settings, and hiding those would garble a quote.
const MIN_CREDENTIAL_BYTES: usize = 6;
const MAX_RETRY_AFTER: Duration = Duration::from_secs(3600);

/// It holds a pool of connections, so keep it, and clone it freely.
#[derive(Debug, Clone)]
pub struct Endpoint {
    url: Url,
    secret: Option<Secret>,
    client: Client,
}

impl Endpoint {
    /// `ca_bundle` is PEM, and is trusted beside the system's roots.
    pub fn new(url: &Url, secret: Option<Secret>, ca_bundle: Option<&str>, reach: &Reach) -> Result<Self, RemoteError> {
        let unusable = |error| RemoteError::misconfigured(format!("The address cannot be used: {error}."));
        let client = reach
            .builder(url, ca_bundle)
            .map_err(unusable)?
            .connect_timeout(CONNECT_TIMEOUT)
            .redirect(outbound::redirects_for_posts())
            // A peer may close an idle connection just as it is reused, which would leave a post's outcome unknown.
            .pool_idle_timeout(Duration::from_secs(2))
            .build()
            .map_err(|error| unusable(OutboundError::Setup(error)))?;
        // A secret that was read from a file often ends in a line break.
        let secret = secret.map(|secret| Secret::new(secret.expose().trim_start_matches('\u{feff}').trim()));
        Ok(Self { url: url.clone(), secret: secret.filter(|secret| !secret.expose().is_empty()), client })
    }

    pub fn url(&self) -> &Url {
        &self.url
    }

    pub(crate) fn secret(&self) -> Option<&str> {
        self.secret.as_ref().map(Secret::expose)
    }

    /// The address with `suffix` after its path, unless it ends in that already.
    pub(crate) fn url_ending_in(&self, suffix: &str) -> Url {
        let path = self.url.path().trim_end_matches('/');
        let mut url = self.url.clone();
        url.set_path(&format!("{}{suffix}", path.strip_suffix(suffix).unwrap_or(path)));
        url
    }

    pub(crate) fn get(&self, url: Url) -> RequestBuilder {
        self.client.get(url).timeout(POST_TIMEOUT)
    }

    pub(crate) fn post(&self, url: Url) -> RequestBuilder {
        self.client.post(url).timeout(POST_TIMEOUT)
    }

    /// Adds the secret, if there is one, as the header `name`, after `prefix`.
    pub(crate) fn with_secret(
        &self,
        request: RequestBuilder,
        name: &'static str,
        prefix: &str,
    ) -> Result<RequestBuilder, RemoteError> {
        let Some(secret) = self.secret() else { return Ok(request) };
        let mut value = HeaderValue::try_from(format!("{prefix}{secret}"))
            .map_err(|_| RemoteError::misconfigured("The secret holds a character that cannot travel in a header."))?;
        value.set_sensitive(true);
        Ok(request.header(name, value))
    }

    pub(crate) fn with_bearer(&self, request: RequestBuilder) -> Result<RequestBuilder, RemoteError> {
        self.with_secret(request, "authorization", "Bearer ")
    }

    /// A 2xx response, whose body is still to be read.
    pub(crate) async fn send(&self, request: RequestBuilder) -> Result<Response, RemoteError> {
        let response = request.send().await.map_err(|error| self.broken(error))?;
        if response.status().is_success() { Ok(response) } else { Err(self.http_error(response).await) }
    }

    /// The body of a 2xx response.
    pub(crate) async fn exchange(&self, request: RequestBuilder) -> Result<Vec<u8>, RemoteError> {
        self.read(self.send(request).await?).await
    }

    async fn read(&self, response: Response) -> Result<Vec<u8>, RemoteError> {
        outbound::read(response, MAX_REPLY_BYTES).await.map_err(|error| match error {
            ReadError::TooLarge => self.bad_reply(&format!("is larger than {} MiB", MAX_REPLY_BYTES >> 20)),
            ReadError::Broken(error) => self.broken(error),
        })
    }

    /// `expected` names the reply in an error, such as `a chat completion`.
    pub(crate) fn parse<T: DeserializeOwned>(&self, body: &[u8], expected: &str) -> Result<T, RemoteError> {
        cogwheel_resources::decode_text(body).ok().and_then(|text| serde_json::from_str(&text).ok()).ok_or_else(|| {
            let quote = self.quote(&String::from_utf8_lossy(body));
            self.bad_reply(&format!("is not {expected}: {quote}. Check the address and the protocol"))
        })
    }

    pub(crate) fn bad_reply(&self, fault: &str) -> RemoteError {
        RemoteError::new(Failure::BadReply, Delivery::Unknown, format!("The reply of {} {fault}.", self.origin()))
    }

    pub(crate) fn refusal(&self, reason: &str) -> RemoteError {
        let message = format!("{} refused the request: {}.", self.origin(), self.quote(reason));
        RemoteError::new(Failure::Refused, Delivery::Refused, message)
    }

    /// A peer's words, short and on one line. Some peers repeat the key that they refuse.
    pub(crate) fn quote(&self, text: &str) -> String {
        let text = self.credentials().iter().fold(text.to_owned(), |text, secret| text.replace(secret, "[secret]"));
        let mut characters = text.trim().chars().map(|c| if c.is_control() { ' ' } else { c });
        let start: String = characters.by_ref().take(MAX_QUOTE_CHARACTERS).collect();
        format!("“{start}{}”", if characters.next().is_some() { "…" } else { "" })
    }

    /// The secret and what the address holds, longest first, so that a part does not break up the whole.
    fn credentials(&self) -> Vec<String> {
        let in_address = url_secrets(&self.url).into_iter().chain(self.url.query().map(str::to_owned));
        let mut all: Vec<_> = in_address.filter(|value| value.len() >= MIN_CREDENTIAL_BYTES).collect();
        all.extend(self.secret().map(str::to_owned));
        all.sort_by_key(|value| std::cmp::Reverse(value.len()));
        all
    }

    /// A path or a query may be a credential, as in many webhook addresses.
    fn origin(&self) -> String {
        self.url.origin().ascii_serialization()
    }

    fn broken(&self, error: reqwest::Error) -> RemoteError {
        let is_misconfigured = error.is_builder()
            || std::iter::successors(Some(&error as &(dyn Error + 'static)), |&error| error.source())
                .any(|cause| cause.is::<OutboundError>());
        let is_connect = error.is_connect();
        let (origin, cause) = (self.origin(), outbound::root_cause(error));
        if is_misconfigured {
            RemoteError::misconfigured(format!("No request can be sent to {origin}: {cause}."))
        } else if is_connect {
            let message = format!("{origin} cannot be reached: {cause}. Check the address, and that the peer is up.");
            RemoteError::new(Failure::Unreachable, Delivery::NotSent, message)
        } else {
            let message = format!("{origin} did not answer the request, but may have received it: {cause}.");
            RemoteError::new(Failure::Interrupted, Delivery::Unknown, message)
        }
    }

    async fn http_error(&self, response: Response) -> RemoteError {
        let status = response.status();
        let seconds = response.headers().get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.trim().parse().ok());
        let said = match self.read(response).await {
            Ok(body) if !body.trim_ascii().is_empty() => format!(": {}", self.quote(&reason_in(&body))),
            _ => String::new(),
        };
        let remedy = match status.as_u16() {
            300..=399 => " Give the address that it redirects to.",
            401 | 403 => " Check the secret.",
            404 | 405 => " Check the address.",
            _ => "",
        };
        // A gateway's 5xx says nothing of what the server behind it did.
        let delivery = if status.is_server_error() { Delivery::Unknown } else { Delivery::Refused };
        let message = format!("{} answered {}{said}.{remedy}", self.origin(), describe(status));
        RemoteError {
            retry_after: seconds.map(|seconds| Duration::from_secs(seconds).min(MAX_RETRY_AFTER)),
            ..RemoteError::new(Failure::Http(status.as_u16()), delivery, message)
        }
    }
}

fn describe(status: StatusCode) -> String {
    status.canonical_reason().map_or_else(|| status.as_u16().to_string(), |_| status.to_string())
}

/// The sentence in an error's body, where it has one of the usual shapes. Otherwise all of it.
fn reason_in(body: &[u8]) -> String {
    let json: serde_json::Value = serde_json::from_slice(body).unwrap_or_default();
    let reason = ["/error/message", "/error", "/detail"].iter().find_map(|path| json.pointer(path)?.as_str());
    reason.map_or_else(|| String::from_utf8_lossy(body).into_owned(), str::to_owned)
}
