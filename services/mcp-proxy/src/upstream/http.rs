//! The HTTP exchanges under rmcp's streamable transport.
//!
//! rmcp's own client drops the status of a JSON-RPC error and puts URLs in its errors. We need the first to tell
//! whether a tool may have run, and the second can hold a secret.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use cogwheel_server::Hold;
use cogwheel_server::outbound::{self, ReadError, root_cause};
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use http::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE};
use http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode};
use reqwest::{RequestBuilder, Response, Url};
use rmcp::model::{
    ClientJsonRpcMessage, ClientRequest, ErrorData, GetExtensions, JsonRpcRequest, ServerJsonRpcMessage,
};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::common::client_side_sse::ExponentialBackoff;
use rmcp::transport::common::http_header::{HEADER_LAST_EVENT_ID, HEADER_SESSION_ID};
use rmcp::transport::streamable_http_client::{
    SseError, StreamableHttpClient, StreamableHttpClientTransportConfig, StreamableHttpError,
    StreamableHttpPostResponse as Reply,
};
use sse_stream::{Sse, SseStream};

use super::bearer::{Bearer, Challenge};
use super::inflow::Inflow;
use super::oauth::Tokens;
use super::outage::{Outage, nobody_listens};
use super::redact::Redactor;
use super::relay::divert_logs;
use super::request::with_body;
use super::target::Remote;
use super::{Failure, MAX_REPLY_BYTES, reply, too_large};

const EVENT_STREAM: &str = "text/event-stream";
const MAX_ERROR_BYTES: usize = 64 << 10;
const MAX_QUOTED_CHARS: usize = 300;

type Headers = HashMap<HeaderName, HeaderValue>;
pub(super) type Events = BoxStream<'static, Result<Sse, SseError>>;
type Exchange<T> = Result<T, StreamableHttpError<Failure>>;

#[derive(Clone)]
pub(super) struct Http {
    pub(super) client: reqwest::Client,
    pub(super) url: Arc<Url>,
    pub(super) headers: Arc<HeaderMap>,
    pub(super) tokens: Option<Arc<Tokens>>,
    /// Present if each user signs in to the server.
    pub(super) bearer: Option<Arc<Bearer>>,
    pub(super) redactor: Arc<Redactor>,
    pub(super) hold: Hold,
    pub(super) outage: Outage,
}

impl Http {
    pub(super) fn new(remote: &Remote, redactor: Arc<Redactor>, hold: Hold) -> Result<Self, String> {
        let tokens = match remote.grant.as_deref() {
            Some(grant) => {
                Some(Arc::new(Tokens::new(grant.clone(), remote.client(&grant.token_url)?, redactor.clone())))
            }
            None => None,
        };
        let (url, headers) = (Arc::new(remote.url.clone()), Arc::new(remote.headers.clone()));
        let bearer = remote.is_personal.then(Arc::default);
        Ok(Self {
            client: remote.client(&url)?,
            url,
            headers,
            tokens,
            bearer,
            redactor,
            hold,
            outage: Outage::default(),
        })
    }

    /// The stream of the old transport, if there is one. The only error is a demand for a sign-in.
    pub(super) async fn open_stream(&self) -> Result<Option<Events>, Failure> {
        match self.send(self.request(Method::GET, None, Headers::new())).await {
            Ok(response) if response.status().is_success() && is_event_stream(&response) => {
                Ok(Some(events(response, Inflow::of_server(&self.hold))))
            }
            Err(challenge @ Failure::Challenged(_)) => Err(challenge),
            _ => Ok(None),
        }
    }

    /// Posts a message of the old transport, whose answer comes on the stream.
    pub(super) async fn deliver(&self, message: &ClientJsonRpcMessage) -> Result<(), Failure> {
        let response = self.send(self.request(Method::POST, None, Headers::new()).json(message)).await?;
        let status = response.status();
        let body = read(response, MAX_ERROR_BYTES).await.unwrap_or_default();
        if status.is_success() { Ok(()) } else { Err(self.refusal(status, &body, true)) }
    }

    pub(super) fn into_transport(self) -> StreamableHttpClientTransport<Self> {
        // A broken reply stream is resumed, never sent again. Few tries, so that a vanished server is noticed soon.
        let mut resume = ExponentialBackoff::default();
        resume.max_times = Some(3);
        resume.base_duration = Duration::from_millis(200);
        let mut config = StreamableHttpClientTransportConfig::with_uri(self.url.origin().ascii_serialization())
            // Our callers bound the calls. A queue here would spend their time-outs.
            .max_concurrent_requests(usize::MAX)
            // rmcp's recovery aborts the calls that are still running on the old session.
            .reinit_on_expired_session(false);
        config.retry_config = Arc::new(resume);
        StreamableHttpClientTransport::with_client(self, config)
    }

    fn request(&self, method: Method, session: Option<&str>, protocol_headers: Headers) -> RequestBuilder {
        let mut headers = HeaderMap::clone(&self.headers);
        headers.extend(protocol_headers);
        headers.insert(ACCEPT, HeaderValue::from_static("application/json, text/event-stream"));
        let request = self.client.request(method, Url::clone(&self.url)).headers(headers);
        match session {
            Some(session) => request.header(HEADER_SESSION_ID, session),
            None => request,
        }
    }

    async fn send(&self, request: RequestBuilder) -> Result<Response, Failure> {
        if let Some(bearer) = &self.bearer {
            let (request, sent) = bearer.authorize(request);
            let response = self.send_once(request).await?;
            let challenge = Challenge::of(&response, sent, &self.redactor);
            return challenge.map_or(Ok(response), |challenge| Err(Failure::Challenged(challenge)));
        }
        match &self.tokens {
            // Boxed, or every request would keep room for the fetching of a token.
            Some(tokens) => Box::pin(self.send_with_token(request, tokens)).await,
            None => self.send_once(request).await,
        }
    }

    /// A 401 comes before any action, so the request may be sent once more, with a new token.
    async fn send_with_token(&self, request: RequestBuilder, tokens: &Arc<Tokens>) -> Result<Response, Failure> {
        let (token, copy) = (tokens.authorization(None).await.map_err(Failure::NotRun)?, request.try_clone());
        let response = self.send_once(request.header(AUTHORIZATION, &token)).await?;
        let Some(copy) = copy.filter(|_| response.status() == StatusCode::UNAUTHORIZED) else { return Ok(response) };
        let token = tokens.authorization(Some(&token)).await.map_err(Failure::NotRun)?;
        self.send_once(copy.header(AUTHORIZATION, token)).await
    }

    async fn send_once(&self, request: RequestBuilder) -> Result<Response, Failure> {
        request.send().await.inspect(|_| self.outage.end()).map_err(|error| {
            let origin = self.url.origin().ascii_serialization();
            if nobody_listens(&error) {
                let text = format!("cannot connect to {origin}: {}", root_cause(error));
                Failure::Unreachable { text, since: self.outage.note() }
            } else if error.is_connect() || error.is_builder() {
                Failure::NotRun(format!("cannot connect to {origin}: {}", root_cause(error)))
            } else {
                Failure::Unknown(format!("the request to {origin} failed: {}", root_cause(error)))
            }
        })
    }

    async fn post(
        &self,
        message: ClientJsonRpcMessage,
        session: Option<&str>,
        headers: Headers,
    ) -> Result<Reply, Failure> {
        let response = self.send(with_body(self.request(Method::POST, session, headers), &message)).await?;
        let status = response.status();
        let ClientJsonRpcMessage::Request(request) = message else {
            return if status.is_success() { Ok(Reply::Accepted) } else { Err(self.refusal(status, &[], false)) };
        };
        if !status.is_success() {
            let body = read(response, MAX_ERROR_BYTES).await.unwrap_or_default();
            return self.rejection(request, status, &body, session.is_some());
        }
        if status == StatusCode::ACCEPTED {
            return Ok(Reply::Accepted);
        }

        let new_session = response.headers().get(HEADER_SESSION_ID).and_then(|id| id.to_str().ok()).map(str::to_owned);
        let hold = request.request.extensions().get::<Hold>().cloned();
        let inflow = hold.map_or_else(|| Inflow::of_server(&self.hold), Inflow::of_request);
        if is_event_stream(&response) {
            return Ok(Reply::Sse(
                events(response, inflow).map_ok(divert_logs(&request.request, self.redactor.clone())).boxed(),
                new_session,
            ));
        }
        let body = inflow.admit(read_reply(response, &inflow).await?).await;
        let is_call = matches!(request.request, ClientRequest::CallToolRequest(_));
        let (message, body) = self.hold.heavy(body.len(), move || (reply::parse(&body, is_call), body)).await;
        // Some servers leave the id out of an error, but the body of a POST can only answer its own request.
        let reply = match message {
            Ok(ServerJsonRpcMessage::Response(reply)) => ServerJsonRpcMessage::response(reply.result, request.id),
            Ok(ServerJsonRpcMessage::Error(reply)) => ServerJsonRpcMessage::error(reply.error, Some(request.id)),
            _ => {
                return Err(Failure::Unknown(format!(
                    "the reply is not MCP, so check `url`{}",
                    quote(body.as_bytes(), &self.redactor)
                )));
            }
        };
        Ok(Reply::Json(reply, new_session))
    }

    /// Makes sense of an error status in answer to a request.
    fn rejection(
        &self,
        request: JsonRpcRequest<ClientRequest>,
        status: StatusCode,
        body: &[u8],
        in_session: bool,
    ) -> Result<Reply, Failure> {
        let error = match serde_json::from_slice(body) {
            Ok(ServerJsonRpcMessage::Error(error)) => Some(error),
            _ => None,
        };
        let is_about_access = matches!(status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN);
        let is_probe = matches!(request.request, ClientRequest::DiscoverRequest(_));
        let session_is_gone = in_session && status == StatusCode::NOT_FOUND;
        let error = match error {
            // An error with the request's id came from its handler, which may have run the tool.
            Some(error) if error.id.as_ref() == Some(&request.id) && !is_about_access && !session_is_gone => {
                error.error
            }
            // Older servers refuse `server/discover` in many ways. As a JSON-RPC error, it leads on to `initialize`.
            error if is_probe && !is_about_access => {
                error.map_or_else(|| ErrorData::invalid_request(status.to_string(), None), |error| error.error)
            }
            _ => return Err(self.refusal(status, body, in_session)),
        };
        Ok(Reply::Json(ServerJsonRpcMessage::error(error, Some(request.id)), None))
    }

    fn refusal(&self, status: StatusCode, body: &[u8], in_session: bool) -> Failure {
        let remedy = match status.as_u16() {
            401 | 403 if self.tokens.is_some() => ", so check `oauth`",
            403 if self.bearer.is_some() => ", so the user's account may lack the right",
            401 | 403 => ", so check `headers`",
            300..=399 | 404 | 405 if !in_session => ", so check `url`",
            _ => "",
        };
        let text = format!("the server answered HTTP {status}{remedy}{}", quote(body, &self.redactor));
        match status.as_u16() {
            // A gateway may give these after it has passed the request on.
            408 | 499.. => Failure::Faulted(text),
            404 if in_session => Failure::Stale(text),
            // The specification says 404 for a forgotten session, but servers also use these.
            400 | 401 | 403 | 409 | 410 | 422 if in_session => Failure::Refused(text),
            _ => Failure::NotRun(text),
        }
    }
}

/// The start of a body, to go at the end of an error.
pub(super) fn quote(body: &[u8], redactor: &Redactor) -> String {
    // Redacted before it is cut, or half a secret could remain.
    let text = redactor.redact(&String::from_utf8_lossy(body));
    let words = text.split_whitespace().take(MAX_QUOTED_CHARS).collect::<Vec<_>>().join(" ");
    let quoted: String = words.chars().filter(|c| !c.is_control()).take(MAX_QUOTED_CHARS).collect();
    if quoted.is_empty() { quoted } else { format!(": {quoted}") }
}

impl StreamableHttpClient for Http {
    type Error = Failure;

    async fn post_message(
        &self,
        _origin: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        _token: Option<String>,
        headers: Headers,
    ) -> Exchange<Reply> {
        self.post(message, session.as_deref(), headers).await.map_err(StreamableHttpError::Client)
    }

    async fn delete_session(
        &self,
        _origin: Arc<str>,
        session: Arc<str>,
        _token: Option<String>,
        headers: Headers,
    ) -> Exchange<()> {
        // A courtesy: the session is no use to us whatever the answer.
        let _ = self.send(self.request(Method::DELETE, Some(&session), headers)).await;
        Ok(())
    }

    async fn get_stream(
        &self,
        _origin: Arc<str>,
        session: Option<Arc<str>>,
        last_event_id: Option<String>,
        _token: Option<String>,
        headers: Headers,
    ) -> Exchange<Events> {
        let mut request = self.request(Method::GET, session.as_deref(), headers);
        if let Some(id) = last_event_id {
            request = request.header(HEADER_LAST_EVENT_ID, id);
        }
        // It may resume the reply to a call that has arrived, which must not pass for one that was never sent.
        let response = self.send(request).await.map_err(|failure| StreamableHttpError::Client(failure.midway()))?;
        match response.status() {
            status if status.is_success() && is_event_stream(&response) => {
                Ok(events(response, Inflow::of_server(&self.hold)))
            }
            status if status.is_server_error() => Err(StreamableHttpError::Client(self.refusal(status, &[], false))),
            // Even a 404 says nothing about the session: many servers route POST alone.
            _ => Err(StreamableHttpError::ServerDoesNotSupportSse),
        }
    }
}

fn is_event_stream(response: &Response) -> bool {
    let media_type = response.headers().get(CONTENT_TYPE).and_then(|value| value.to_str().ok()?.split(';').next());
    media_type.is_some_and(|media_type| media_type.trim().eq_ignore_ascii_case(EVENT_STREAM))
}

pub(super) async fn read(response: Response, limit: usize) -> Result<Vec<u8>, Failure> {
    outbound::read(response, limit).await.map_err(|error| match error {
        ReadError::TooLarge => Failure::Unknown(too_large()),
        ReadError::Broken(error) => Failure::Unknown(format!("the reply was cut short: {}", root_cause(error))),
    })
}

async fn read_reply(mut response: Response, inflow: &Inflow) -> Result<Vec<u8>, Failure> {
    let announced = response.content_length().map_or(0, |bytes| usize::try_from(bytes).unwrap_or(usize::MAX));
    let (mut body, mut room) = (Vec::new(), 0);
    let cut_short = |error| Failure::Unknown(format!("the reply was cut short: {}", root_cause(error)));
    while let Some(chunk) = response.chunk().await.map_err(cut_short)? {
        let bytes = announced.max(body.len() + chunk.len());
        if bytes > MAX_REPLY_BYTES {
            return Err(Failure::Unknown(too_large()));
        }
        inflow.make_room(&mut room, bytes).await;
        body.reserve(bytes - body.len());
        body.extend_from_slice(&chunk);
    }
    Ok(body)
}

fn events(response: Response, inflow: Inflow) -> Events {
    let start = (response, inflow.clone(), EventSize::default(), 0);
    let bytes = stream::try_unfold(start, |(mut response, inflow, mut size, mut room)| async move {
        if size.bytes == 0 {
            inflow.rest(&mut room);
        }
        let Some(chunk) = response.chunk().await.map_err(|error| Failure::Unknown(root_cause(error)))? else {
            return Ok(None);
        };
        let bytes = size.after(&chunk);
        if bytes > MAX_REPLY_BYTES {
            return Err(Failure::Unknown(too_large()));
        }
        inflow.make_room(&mut room, bytes).await;
        Ok(Some((chunk, (response, inflow, size, room))))
    });
    let admit = move |mut event: Sse| {
        let inflow = inflow.clone();
        async move {
            if let Some(data) = event.data.take() {
                event.data = Some(inflow.admit(data.into_bytes()).await);
            }
            Ok(event)
        }
    };
    SseStream::from_bytes_stream(bytes).and_then(admit).boxed()
}

/// Counts the bytes of the event that the parser is still buffering.
#[derive(Default)]
struct EventSize {
    bytes: usize,
    at_line_start: bool,
}

impl EventSize {
    fn after(&mut self, chunk: &[u8]) -> usize {
        if !chunk.contains(&b'\n') && chunk.first() != Some(&b'\r') {
            (self.bytes, self.at_line_start) = (self.bytes + chunk.len(), self.at_line_start && chunk.is_empty());
            return self.bytes;
        }
        for &byte in chunk.iter().filter(|&&byte| byte != b'\r') {
            let ends_line = byte == b'\n';
            self.bytes = if ends_line && self.at_line_start { 0 } else { self.bytes + 1 };
            self.at_line_start = ends_line;
        }
        self.bytes
    }
}
