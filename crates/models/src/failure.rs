//! Says what went wrong, and what to change.

use std::{error::Error, time::Duration};

use cogwheel_chat::{ErrorKind, ModelError};
use jiff::{SignedDuration, Timestamp, fmt::rfc2822::DateTimeParser};
use reqwest::{StatusCode, header::HeaderMap};
use serde_json::Value;
use url::Url;

use crate::{Api, Endpoint, endpoint::without_secrets};

const MAX_RETRY_AFTER: Duration = Duration::from_secs(24 * 60 * 60);
/// An error in a stream can be as long as a frame.
const MAX_TEXT_BYTES: usize = 64 << 10;

const BAD_KEY: &[&str] =
    &["api key not valid", "api key expired", "incorrect api key", "invalid api key", "invalid_api_key"];
const NO_CREDIT: &[&str] = &["insufficient_quota", "billing_error", "credit balance", "insufficient balance"];
const MISSING: &[&str] =
    &["not found", "not_found", "not exist", "invalid model", "unknown model", "not a valid model", "no such model"];
const TOO_LONG: &[&str] = &[
    "context_length",
    "context length",
    "context size",
    "context window",
    "context limit",
    "prompt is too long",
    "prompt too long",
    "input is too long",
    "input token count",
    "maximum prompt length",
    "reduce the length",
    "input too long",
    "token limit",
    "maximum input length",
    "input tokens exceed",
    "`inputs` tokens",
    "while limit is",
];
const NO_FILES: &[&str] = &[
    "image input",
    "image_url is only supported",
    "unknown variant `image_url`",
    "unknown variant `file`",
    "not support image",
    "not a multimodal model",
    "not support multimodal",
    "not support pdf",
    "unsupported content[].type",
];
const FILTERED: &[&str] = &[
    "content_filter",
    "content_policy",
    "content management policy",
    "policy_violation",
    "usage policy",
    "was flagged",
];
/// The model wrote a call or JSON that its own server could not read. Another try often mends that.
const BAD_SAMPLE: &[&str] = &["tool_use_failed", "json_validate_failed", "output_parse_failed"];
/// In the code of a failed Response. Any other code is about the request.
const PASSING: &[&str] =
    &["server", "internal", "timeout", "overload", "unavailable", "capacity", "upstream", "slow_down", "unknown"];

/// An error in a provider's words, from an HTTP status or from inside a stream.
pub(crate) struct Complaint {
    status: StatusCode,
    /// The messages and codes alone. Some servers echo the request too, whose words would mislead us.
    text: String,
    /// Whether its code names a policy, such as `bio_policy`. New ones keep coming.
    is_about_policy: bool,
    is_html: bool,
    retry_after: Option<Duration>,
}

impl Complaint {
    pub(crate) fn from_response(status: StatusCode, headers: &HeaderMap, body: &str) -> Self {
        let json = serde_json::from_str(body.trim().trim_start_matches("data:")).unwrap_or(Value::Null);
        let json = json.get(0).unwrap_or(&json);
        let is_html = is_html(body);
        let text = match headers.get("location").and_then(|location| location.to_str().ok()) {
            Some(location) if status.is_redirection() => format!("to {}", location.split('?').next().unwrap_or("")),
            _ if is_html => title(body).to_owned(),
            _ => Some(words(json)).filter(|words| !words.is_empty()).unwrap_or_else(|| body.to_owned()),
        };
        let complaint = Self::new(status, text, json.get("error").unwrap_or(json));
        Self { is_html, retry_after: retry_after(headers).or(complaint.retry_after), ..complaint }
    }

    fn new(status: StatusCode, mut text: String, error: &Value) -> Self {
        text.truncate(text.floor_char_boundary(MAX_TEXT_BYTES));
        let is_about_policy = error["code"].as_str().is_some_and(|code| code.ends_with("_policy"));
        let retry_after = retry_delay(error).or_else(|| wait_in_words(&text));
        Self { status, text, is_about_policy, is_html: false, retry_after }
    }

    /// Finds an error in a frame of a response whose status was 200.
    pub(crate) fn in_frame(frame: &Value) -> Option<Self> {
        let [kind, object, error, response, choices] =
            crate::api::pick(frame, ["type", "object", "error", "response", "choices"]);
        let is_error = kind == "error" || object == "error";
        let is_set = |error: &&Value| error.is_object() || error.as_str().is_some_and(|text| !text.is_empty());
        let error =
            [error, &response["error"], &choices[0]["error"]].into_iter().find(is_set).or(is_error.then_some(frame))?;
        let text = words(error);
        let stated = error["code"].as_u64().and_then(|code| StatusCode::from_u16(code.try_into().ok()?).ok());
        let status = stated.filter(|status| (400..600).contains(&status.as_u16())).unwrap_or_else(|| {
            let code = response["error"]["code"].as_str();
            let is_final = code.is_some_and(|code| !PASSING.iter().any(|word| code.contains(word)));
            implied(&text).unwrap_or(if is_final { StatusCode::BAD_REQUEST } else { StatusCode::INTERNAL_SERVER_ERROR })
        });
        Some(Self::new(status, text, error))
    }

    pub(crate) fn lower_case(&self) -> String {
        self.text.to_lowercase()
    }

    /// Whether the server objects to something in the request's body. Chat templates object with a 500.
    pub(crate) fn may_be_about_a_feature(&self, kind: ErrorKind) -> bool {
        matches!(kind, ErrorKind::Rejected | ErrorKind::Unavailable)
            && matches!(self.status.as_u16(), 400 | 422 | 500 | 501)
    }

    /// What it says, if it may be that the model is not served in this format. A 404's own path says nothing.
    pub(crate) fn about_the_api(&self, url: &Url) -> Option<String> {
        let quotes_path = self.status == StatusCode::NOT_FOUND && url.path().ends_with("/responses");
        (matches!(self.status.as_u16(), 400 | 401 | 403 | 404) && !quotes_path).then(|| self.lower_case())
    }

    pub(crate) fn may_be_about_a_file(&self, kind: ErrorKind) -> bool {
        matches!(kind, ErrorKind::Rejected | ErrorKind::Refused | ErrorKind::ContextTooLong)
    }

    /// Local servers answer a broken image with a 500.
    pub(crate) fn names_a_file(&self, kind: ErrorKind) -> bool {
        let text = self.lower_case();
        (self.may_be_about_a_file(kind) || self.may_be_about_a_feature(kind))
            && ["image", "pdf"].iter().any(|word| text.contains(word))
    }

    pub(crate) fn explain(&self, endpoint: &Endpoint, url: &Url) -> ModelError {
        // A page for an unknown route may quote the path, and Gemini's has "models" in it.
        let text = self.lower_case().replace(&url.path().to_lowercase(), "");
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| text.contains(phrase));
        let (model, address) = (&endpoint.model, without_secrets(url));
        let no_such_model = says(&["model_not_found", "deploymentnotfound"])
            || (says(&["model"]) && (says(MISSING) || self.status == StatusCode::NOT_FOUND));

        let (kind, message) = match self.status.as_u16() {
            300..400 => return redirected(url).with_detail(self.detail()),
            400..500 if self.is_html && !matches!(self.status.as_u16(), 401 | 408 | 413 | 429) => {
                return not_the_api(endpoint, url, true).with_detail(self.detail());
            }
            400..500 if self.status == StatusCode::PAYMENT_REQUIRED || says(NO_CREDIT) => {
                (ErrorKind::Rejected, "The provider's account is out of credit or quota. Check its billing.".into())
            }
            _ if self.is_about_policy => (ErrorKind::Refused, filtered()),
            // Another model might be served from elsewhere, so this must not lead to the fallback.
            _ if says(&["data_residency_mismatch"]) => (
                ErrorKind::Refused,
                "The account's data must stay in another region. Set baseUrl to that region's address.".into(),
            ),
            _ if says(BAD_SAMPLE) => (
                ErrorKind::Interrupted,
                "The provider could not read the call or the JSON that its model wrote.".into(),
            ),
            // No wait makes room for it.
            413 | 429 if says(&["request too large"]) && says(&["tokens per"]) => (
                ErrorKind::ContextTooLong,
                format!(
                    "The request has more tokens than the account may send to {model:?} in a minute. Set contextTokens \
                     below that limit, or have the limit raised."
                ),
            ),
            429 => (ErrorKind::RateLimited, format!("The provider is limiting the rate of requests to {model:?}.")),
            400 | 404 | 422 | 500 if says(NO_FILES) => (ErrorKind::Rejected, cannot_read_files(endpoint)),
            400 | 403 | 404 | 422 if no_such_model => (ErrorKind::UnknownModel, unknown_model(endpoint, url)),
            403 if says(FILTERED) => (ErrorKind::Refused, filtered()),
            401 | 403 => (ErrorKind::Unauthorized, unauthorized(endpoint, url)),
            400 if says(BAD_KEY) => (ErrorKind::Unauthorized, unauthorized(endpoint, url)),
            404 | 405 | 410 => return not_the_api(endpoint, url, false).with_detail(self.detail()),
            501 if self.is_html => return not_the_api(endpoint, url, true).with_detail(self.detail()),
            status if status == 413 || says(TOO_LONG) => (
                ErrorKind::ContextTooLong,
                format!(
                    "The request is too long for the context of {model:?}. Check that contextTokens ({}) is not more \
                     than the model takes.",
                    endpoint.context_tokens
                ),
            ),
            400 if says(FILTERED) => (ErrorKind::Refused, filtered()),
            408 | 409 | 425 | 500.. => {
                (ErrorKind::Unavailable, format!("The model server at {address} failed or is overloaded."))
            }
            _ if says(&["does not support tools"]) => (
                ErrorKind::Rejected,
                format!("{model:?} cannot call tools. Choose another model, or the graph director-drives."),
            ),
            _ => {
                let message = format!("The model server at {address} rejected the request.");
                let error = ModelError::new(ErrorKind::Rejected, message).with_detail(self.detail());
                return ModelError { may_be_overflow: true, ..error };
            }
        };
        ModelError { detail: self.detail(), retry_after: self.retry_after, ..ModelError::new(kind, message) }
    }

    fn detail(&self) -> String {
        format!("HTTP {}: {}", self.status.as_u16(), self.text).trim_end_matches([':', ' ']).to_owned()
    }
}

/// The message and codes of an error, in any of the shapes that servers use.
fn words(error: &Value) -> String {
    let pieces: Vec<String> = match error {
        Value::String(text) => return text.clone(),
        Value::Array(errors) => errors.iter().map(words).collect(),
        Value::Object(_) if error["error"].is_object() => return words(&error["error"]),
        Value::Object(_) => {
            let fields = ["error", "message", "detail", "msg", "loc", "param", "code", "type", "status"];
            // OpenRouter keeps what the provider behind it said in `metadata.raw`.
            fields.iter().map(|field| &error[field]).chain([&error["metadata"]["raw"]]).map(words).collect()
        }
        _ => Vec::new(),
    };
    pieces.into_iter().filter(|piece| !piece.is_empty()).collect::<Vec<_>>().join("; ")
}

/// The status that an error inside a stream would have had before it, if its words tell.
fn implied(text: &str) -> Option<StatusCode> {
    let text = text.to_lowercase();
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| text.contains(phrase));
    if says(&["rate_limit", "rate limit", "resource_exhausted", "too_many_requests", "throttling"]) {
        Some(StatusCode::TOO_MANY_REQUESTS)
    } else if says(&["authentication_error", "permission_error"]) {
        Some(StatusCode::UNAUTHORIZED)
    } else if says(&["invalid_image", "image_file"]) {
        Some(StatusCode::BAD_REQUEST)
    } else if says(&["unexpected endpoint", "not_found"]) {
        Some(StatusCode::NOT_FOUND)
    } else {
        let is_bad = [&["invalid_request", "invalid_prompt"], BAD_KEY, NO_CREDIT, FILTERED].into_iter().any(says);
        is_bad.then_some(StatusCode::BAD_REQUEST)
    }
}

fn filtered() -> String {
    "The provider's content filter refused the request.".into()
}

fn unauthorized(endpoint: &Endpoint, url: &Url) -> String {
    let server = url.origin().ascii_serialization();
    match endpoint.key() {
        _ if endpoint.audience.is_some() => {
            format!("{server} refused the runtime's identity. Give it the right to use {:?}.", endpoint.model)
        }
        Some(_) => format!("{server} refused the API key. Check apiKey, and that it may use {:?}.", endpoint.model),
        None => format!("{server} needs an API key, and none is set. Set apiKey."),
    }
}

fn unknown_model(endpoint: &Endpoint, url: &Url) -> String {
    let remedy = match endpoint.api {
        Api::Ollama => "Check the model's name, or download it with `ollama pull`.",
        _ => "Check the model's name.",
    };
    format!("{} has no model named {:?}. {remedy}", url.origin().ascii_serialization(), endpoint.model)
}

pub(crate) fn cannot_read_files(endpoint: &Endpoint) -> String {
    let remedy = "Choose another model, or list what it can read in the Model's attachments.";
    format!("{:?} cannot read this kind of attachment. {remedy}", endpoint.model)
}

fn redirected(url: &Url) -> ModelError {
    let message =
        format!("The address {} redirects elsewhere. Set baseUrl to the final address.", without_secrets(url));
    ModelError::new(ErrorKind::WrongAddress, message)
}

fn not_the_api(endpoint: &Endpoint, url: &Url, is_html: bool) -> ModelError {
    let what = if is_html { "gave a web page, not" } else { "does not serve" };
    let hint = match endpoint.api {
        Api::OpenAi | Api::OpenAiResponses if !url.path().contains("/v1/") => "Check baseUrl: it usually ends in /v1.",
        _ => "Check baseUrl and provider.",
    };
    let message = format!("The address {} {what} the {} API. {hint}", without_secrets(url), endpoint.api.name());
    ModelError::new(ErrorKind::WrongAddress, message)
}

/// For a successful response in which nothing was of this API's format.
pub(crate) fn foreign_body(endpoint: &Endpoint, url: &Url, body: &str) -> ModelError {
    not_the_api(endpoint, url, is_html(body)).with_detail(if is_html(body) { title(body) } else { body })
}

/// For a request that got no response.
pub(crate) fn transport(error: reqwest::Error, url: &Url) -> ModelError {
    let (is_connect, is_redirect) = (error.is_connect(), error.is_redirect());
    let detail = causes(error);
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| detail.contains(phrase));
    let server = url.origin().ascii_serialization();
    let (kind, message) = if is_redirect {
        return redirected(url).with_detail(detail);
    } else if says(&["link-local", "may not reach"]) {
        // The runtime's client refuses these when it resolves the name.
        (ErrorKind::WrongAddress, format!("The address {server} is not allowed. Check baseUrl."))
    } else if says(&["certificate"]) {
        let remedy = "Check baseUrl, or give its authority's certificate as caBundle.";
        (ErrorKind::WrongAddress, format!("The TLS certificate of {server} is not trusted. {remedy}"))
    } else if says(&["corrupt message", "fatal alert", "peer is incompatible"]) {
        let remedy = "If the server speaks plain HTTP, start baseUrl with http://.";
        (ErrorKind::WrongAddress, format!("The TLS handshake with {server} failed. {remedy}"))
    } else if says(&["invalid HTTP"]) {
        (ErrorKind::WrongAddress, format!("The address {server} does not speak HTTP. Check baseUrl."))
    } else if is_connect {
        let remedy = "Check baseUrl, and that the model server is running.";
        (ErrorKind::Unreachable, format!("Could not connect to the address {server}. {remedy}"))
    } else {
        (ErrorKind::Interrupted, format!("The connection to {server} broke before the model answered."))
    };
    ModelError::new(kind, message).with_detail(detail)
}

/// The chain of causes, without the URL, which may hold a key.
pub(crate) fn causes(error: reqwest::Error) -> String {
    chain(&error.without_url())
}

pub(crate) fn chain(error: &(dyn Error + 'static)) -> String {
    let chain = std::iter::successors(Some(error), |error| (*error).source());
    chain.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}

fn is_html(body: &str) -> bool {
    body.trim_start().starts_with('<')
}

fn title(page: &str) -> &str {
    page.split_once("<title>").and_then(|(_, rest)| rest.split_once('<')).map_or("", |(title, _)| title)
}

fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let header = |name| headers.get(name)?.to_str().ok().map(str::trim);
    if let Some(wait) = header("retry-after-ms").and_then(|millis| seconds(millis.parse::<f64>().ok()? / 1000.0)) {
        return Some(wait);
    }
    let value = header("retry-after")?;
    let until_date = || {
        let date = DateTimeParser::new().parse_timestamp(value).ok()?;
        Some(date.duration_since(Timestamp::now()).as_secs_f64().max(0.0))
    };
    seconds(value.parse().ok().or_else(until_date)?)
}

/// Gemini gives the wait in the body.
fn retry_delay(error: &Value) -> Option<Duration> {
    let details = error["details"].as_array()?;
    seconds(details.iter().find_map(|detail| detail["retryDelay"].as_str()?.strip_suffix('s')?.parse().ok())?)
}

/// A stream has no headers, so it says "Please try again in 2.512s" or "Please retry after 20 seconds".
fn wait_in_words(text: &str) -> Option<Duration> {
    let text = text.to_lowercase();
    let leads = ["try again in ", "try again after ", "retry in ", "retry after "];
    let rest = leads.iter().find_map(|lead| Some(text.split_once(lead)?.1))?;
    let words: Vec<&str> =
        rest.split_whitespace().take(2).map(|it| it.trim_end_matches(['.', ',', ';', ')'])).collect();
    let read = |count: usize| words.get(..count)?.join(" ").parse::<SignedDuration>().ok();
    seconds(read(2).or_else(|| read(1))?.as_secs_f64())
}

fn seconds(seconds: f64) -> Option<Duration> {
    (seconds >= 0.0).then(|| Duration::from_secs_f64(seconds.min(MAX_RETRY_AFTER.as_secs_f64())))
}
