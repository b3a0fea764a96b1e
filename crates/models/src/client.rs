//! Makes one call over HTTP, whatever the provider.

use std::{borrow::Cow, pin::Pin, time::Duration};

use async_trait::async_trait;
use cogwheel_chat::{ErrorKind, ModelError, Reply, Request, Sent};
use reqwest::{
    Response,
    header::{HeaderMap, HeaderValue},
};
use tokio::time::{Instant, Sleep, sleep, timeout};
use url::Url;

use crate::{
    Api, Endpoint, Model, Origin, TextSink,
    api::{self, Progress, Prompt, ToolLists},
    draft::{self, Draft, Finish},
    failure::{self, Complaint},
    features::{Feature, FeatureSet, Negotiation},
    frames::{FRAMES_WITH_RECEIPT, Frame, Framer},
    habits::{self, Habits},
    history::History,
    identity, secrets,
};

/// Ends a call whose server sends heartbeats, or thoughts, for ever.
const MAX_CALL_TIME: Duration = Duration::from_secs(20 * 60);
/// A token takes up to 300 bytes in a stream.
const MAX_STREAM_BYTES: usize = 64 << 20;
const MAX_ERROR_BYTES: usize = 64 << 10;
/// How long to wait for what does not decide the outcome: an error's text, the usage, the end of the body.
const TRAILER_TIME: Duration = Duration::from_secs(2);

pub(crate) struct Client {
    endpoint: Endpoint,
    http: reqwest::Client,
    /// Where the model is called, and where else if its server says so.
    targets: Result<(Target, Option<Target>), ModelError>,
    habits: Habits,
}

struct Target {
    /// With the format that is spoken there.
    endpoint: Endpoint,
    url: Url,
    headers: HeaderMap,
    /// Marks this model's reasoning data.
    origin: String,
    tool_lists: ToolLists,
}

impl Target {
    fn new(endpoint: &Endpoint, api: Api) -> Result<Self, ModelError> {
        let endpoint = Endpoint { api, ..endpoint.clone() };
        let (url, headers) = (endpoint.url()?, endpoint.header_map()?);
        let origin = format!("{} {} {}", api.name(), url.origin().ascii_serialization(), endpoint.model);
        Ok(Self { endpoint, url, headers, origin, tool_lists: ToolLists::default() })
    }

    fn explain(&self, complaint: &Complaint) -> ModelError {
        complaint.explain(&self.endpoint, &self.url)
    }
}

/// What a call's requests leave behind, however it ends.
#[derive(Default)]
struct Traces {
    /// Those that they were signed with, since an error may quote them.
    tokens: Vec<String>,
    /// The latest.
    sent: Sent,
}

enum Failure {
    /// The provider said no before any of the reply, so the request may be sent again in another form.
    Complaint(Complaint),
    Other(ModelError),
}

impl From<ModelError> for Failure {
    fn from(error: ModelError) -> Self {
        Self::Other(error)
    }
}

#[async_trait]
impl Model for Client {
    async fn complete(
        &self,
        request: &Request,
        origin: Origin<'_>,
        on_text: TextSink<'_>,
    ) -> Result<Reply, ModelError> {
        self.call(&mut Cow::Borrowed(request), origin, on_text).await
    }

    async fn complete_owned(
        &self,
        request: Request,
        origin: Origin<'_>,
        on_text: TextSink<'_>,
    ) -> Result<Reply, ModelError> {
        self.call(&mut Cow::Owned(request), origin, on_text).await
    }

    fn body(&self, request: &Request, form: u32) -> Vec<u8> {
        let written = self.write(request, &mut Negotiation::new(FeatureSet(form)));
        written.map_or_else(|_| crate::plain::body(request), |(_, body)| body.json)
    }

    async fn embed(&self, texts: &[String]) -> Result<(Vec<Vec<f32>>, cogwheel_chat::Usage), ModelError> {
        let asking = crate::embeddings::ask(&self.endpoint, &self.http, texts);
        timeout(self.endpoint.stall_timeout, asking).await.map_err(|_| self.stalled())?
    }
}

impl Client {
    pub(crate) fn new(endpoint: Endpoint, http: reqwest::Client) -> Self {
        let (api, other_api) = endpoint.apis();
        let targets = Target::new(&endpoint, api)
            .and_then(|first| Ok((first, other_api.map(|api| Target::new(&endpoint, api)).transpose()?)));
        Self { endpoint, http, targets, habits: Habits::default() }
    }

    /// A request that is owned loses its conversation once the reply has begun.
    pub(crate) async fn call(
        &self,
        request: &mut Cow<'_, Request>,
        origin: Origin<'_>,
        on_text: TextSink<'_>,
    ) -> Result<Reply, ModelError> {
        let limit = MAX_CALL_TIME.max(self.endpoint.stall_timeout);
        let (mut traces, length) = (Traces::default(), habits::length(request));
        let outcome =
            timeout(limit, self.negotiate(request, origin, on_text, &mut traces)).await.unwrap_or_else(|_| {
                let message = format!("The model was still answering after {} minutes.", limit.as_secs() / 60);
                Err(ModelError::new(ErrorKind::Interrupted, message))
            });
        let Traces { tokens, sent } = traces;
        let mut reply = outcome.map_err(|error| ModelError {
            sent,
            detail: secrets::scrub(&error.detail, &self.endpoint, &tokens),
            may_be_overflow: error.may_be_overflow && self.habits.may_be_too_long(length),
            ..error
        })?;
        self.habits.learn_length(length);
        reply.receipt.sent = sent;
        Ok(reply)
    }

    fn write(&self, request: &Request, features: &mut Negotiation) -> Result<(&Target, api::Body), ModelError> {
        let (first, other) = self.targets.as_ref().map_err(Clone::clone)?;
        api::check_files(&self.endpoint, request)?;
        let target = other.as_ref().filter(|_| !features.allows(Feature::FirstApi)).unwrap_or(first);
        let Target { endpoint, tool_lists, .. } = target;
        let history = History::new(request, endpoint.api, &target.origin, features);
        Ok((target, api::body(history, &mut Prompt { endpoint, request, features, tool_lists })))
    }

    /// Sends the request until the server takes its form. Each round gives up a feature, so there are few.
    async fn negotiate(
        &self,
        request: &mut Cow<'_, Request>,
        origin: Origin<'_>,
        on_text: TextSink<'_>,
        traces: &mut Traces,
    ) -> Result<Reply, ModelError> {
        let mut features = Negotiation::new(self.habits.refused(request));
        let (began, mut first_apis_error) = (Instant::now(), None);
        loop {
            let (target, body) = self.write(request, &mut features)?;
            let endpoint = &target.endpoint;
            traces.sent.form = features.refused().0;
            let outcome = match self.send(target, origin, body, traces).await {
                Ok(response) => self.read(target, request, response, began, on_text).await,
                Err(failure) => Err(failure),
            };
            let complaint = match outcome {
                Ok(reply) => {
                    self.habits.learn_from_success(request, &features);
                    return Ok(reply);
                }
                Err(Failure::Other(error)) => return Err(error),
                Err(Failure::Complaint(complaint)) => complaint,
            };
            let error = target.explain(&complaint);
            let refusal = secrets::scrub(&error.detail, endpoint, &traces.tokens);
            let about_the_api = complaint.about_the_api(&target.url);
            if about_the_api.is_some_and(|words| features.give_up_if_named(Feature::FirstApi, &words)) {
                first_apis_error = Some(error);
            } else if !self.simplify(&mut features, &complaint, error.kind) {
                // A gateway may pass on the advice to use an API that it does not serve itself.
                return Err(first_apis_error.filter(|_| error.kind == ErrorKind::WrongAddress).unwrap_or(error));
            }
            tracing::info!(model = endpoint.model, refusal, "sending the model a simpler request");
        }
    }

    /// Gives up what is likeliest to have caused the complaint, if anything may have.
    fn simplify(&self, features: &mut Negotiation, complaint: &Complaint, kind: ErrorKind) -> bool {
        let (words, may_be_about_a_feature) = (complaint.lower_case(), complaint.may_be_about_a_feature(kind));
        // Mistral lists every kind of part that it takes, images included.
        if may_be_about_a_feature && features.give_up_if_named(Feature::FileParts, &words) {
            return true;
        }
        if complaint.names_a_file(kind) && features.give_up_tool_files() {
            return true;
        }
        // Some servers refuse structured output without saying so.
        let suspect_json = kind == ErrorKind::Rejected && !self.habits.has_taken_json();
        let gave_up =
            may_be_about_a_feature && (features.give_up_named(&words) || (suspect_json && features.give_up_json()));
        // A tool's file stays in the history, so one that is refused in any words would fail every later message too.
        gave_up || (complaint.may_be_about_a_file(kind) && features.give_up_tool_files())
    }

    async fn send(
        &self,
        target: &Target,
        origin: Origin<'_>,
        body: api::Body,
        traces: &mut Traces,
    ) -> Result<Response, Failure> {
        let mut headers = target.headers.clone();
        let trace = origin.trace.iter().map(|(name, value)| (*name, value.as_str()));
        for (name, value) in trace.chain([("x-cogwheel-run", origin.run_id), ("x-cogwheel-node", origin.node)]) {
            if let Ok(value) = HeaderValue::from_str(value) {
                headers.insert(name, value);
            }
        }
        if let Some(beta) = body.beta {
            headers.append("anthropic-beta", HeaderValue::from_static(beta));
        }
        let json = body.json;
        traces.sent.checksum = crate::checksum(&json);
        if let Some(audience) = &self.endpoint.audience {
            traces.tokens.extend(identity::sign(audience, &target.url, &json, &mut headers).await?);
        }
        let sending = self.http.post(target.url.clone()).headers(headers).body(json).send();
        let mut response = timeout(self.endpoint.stall_timeout, sending)
            .await
            .map_err(|_| self.stalled())?
            .map_err(|error| failure::transport(error, &target.url))?;
        if response.status().is_success() {
            return Ok(response);
        }
        let body = read_rest(&mut response).await;
        let complaint =
            Complaint::from_response(response.status(), response.headers(), &String::from_utf8_lossy(&body));
        Err(Failure::Complaint(complaint))
    }

    async fn read(
        &self,
        target: &Target,
        request: &mut Cow<'_, Request>,
        response: Response,
        began: Instant,
        on_text: TextSink<'_>,
    ) -> Result<Reply, Failure> {
        let mut draft = Draft::new(request, self.habits.starts_inside_thought(), on_text);
        let filled = self.fill(&mut draft, target, request, response, began).await;
        let usage = draft.usage;
        if matches!(draft.finish, Some(Finish::Complete)) {
            self.habits.learn_opening(draft.opening());
        }
        match filled.and_then(|()| Ok(draft.into_reply(&target.endpoint, &target.origin)?)) {
            Err(Failure::Other(error)) => Err(ModelError { usage, ..error }.into()),
            outcome => outcome,
        }
    }

    async fn fill(
        &self,
        draft: &mut Draft<'_>,
        target: &Target,
        request: &mut Cow<'_, Request>,
        response: Response,
        began: Instant,
    ) -> Result<(), Failure> {
        let mut body = Body::new(response, target.endpoint.api);
        let tools = request.tools.clone();
        let mut decoder = api::decoder(&target.endpoint, &tools);
        let (mut has_begun, mut frames) = (false, 0);
        let mut foreign = None;
        loop {
            // It can no longer be sent again, and a reply may take minutes.
            if has_begun && let Cow::Owned(request) = &mut *request {
                (request.system, request.messages) = (String::new(), Vec::new());
            }
            let patience = if draft.finish.is_some() { TRAILER_TIME } else { self.endpoint.stall_timeout };
            let frame = match body.next(patience).await {
                Ok(None | Some(Frame::Done)) => break,
                Ok(Some(Frame::Json(frame))) => frame,
                Ok(Some(Frame::Text(text))) => {
                    decoder.read_text(&text, draft);
                    draft.check_size()?;
                    has_begun = true;
                    continue;
                }
                Ok(Some(Frame::TooLarge)) => return Err(draft::too_large().into()),
                // The reply is whole, and only its usage is lost.
                Err(_) | Ok(Some(Frame::Garbage(_))) if draft.finish.is_some() => break,
                Ok(Some(Frame::Garbage(text))) if has_begun || text.starts_with('{') => {
                    let message = "The model's stream broke off, or holds something that is not JSON.";
                    return Err(ModelError::new(ErrorKind::Interrupted, message).with_detail(text).into());
                }
                Ok(Some(Frame::Garbage(text))) => {
                    foreign.get_or_insert(text);
                    continue;
                }
                Err(BodyError::Stalled) => return Err(self.stalled().into()),
                Err(BodyError::Broken(cause)) => {
                    let message = "The connection broke during the model's reply.";
                    return Err(ModelError::new(ErrorKind::Interrupted, message).with_detail(cause).into());
                }
            };
            match Complaint::in_frame(&frame) {
                Some(complaint) if has_begun => return Err(target.explain(&complaint).into()),
                Some(complaint) => return Err(Failure::Complaint(complaint)),
                None => {}
            }
            frames += 1;
            if frames <= FRAMES_WITH_RECEIPT {
                draft.receipt.time_to_first_chunk.get_or_insert_with(|| began.elapsed());
                api::read_receipt(&frame, &mut draft.receipt);
            }
            let progress = decoder.read(&frame, draft)?;
            draft.check_size()?;
            if progress == Progress::Foreign {
                foreign.get_or_insert_with(|| frame.to_string());
                continue;
            }
            has_begun = true;
            if progress == Progress::Last {
                break;
            }
        }
        body.release();
        if let Some(text) = foreign.filter(|_| !has_begun) {
            return Err(failure::foreign_body(&target.endpoint, &target.url, &text).into());
        }
        decoder.finish(draft);
        Ok(())
    }

    fn stalled(&self) -> ModelError {
        let seconds = self.endpoint.stall_timeout.as_secs_f64();
        ModelError::new(ErrorKind::Interrupted, format!("The model timed out: it sent nothing for {seconds} s."))
    }
}

/// The frames of a successful response.
struct Body {
    response: Response,
    framer: Framer,
    /// One timer for the whole stream, as putting it off is much cheaper than starting another.
    silence: Pin<Box<Sleep>>,
    bytes: usize,
    has_ended: bool,
}

enum BodyError {
    Stalled,
    Broken(String),
}

impl Body {
    fn new(mut response: Response, api: Api) -> Self {
        // They are slices of the connection's first read buffer, and would keep all of it for as long as the stream.
        *response.headers_mut() = HeaderMap::new();
        let silence = Box::pin(sleep(Duration::MAX));
        Self { response, framer: Framer::new(api), silence, bytes: 0, has_ended: false }
    }

    async fn next(&mut self, patience: Duration) -> Result<Option<Frame>, BodyError> {
        loop {
            if self.bytes > MAX_STREAM_BYTES {
                return Ok(Some(Frame::TooLarge));
            }
            let frame = self.framer.pop();
            if frame.is_some() || self.has_ended {
                return Ok(frame);
            }
            let stall = async {
                if let Some(deadline) = Instant::now().checked_add(patience) {
                    self.silence.as_mut().reset(deadline);
                }
                self.silence.as_mut().await;
            };
            let chunk = tokio::select! {
                biased;
                chunk = self.response.chunk() => chunk,
                () = stall => return Err(BodyError::Stalled),
            };
            match chunk.map_err(|error| BodyError::Broken(failure::causes(error)))? {
                Some(chunk) => {
                    self.bytes += chunk.len();
                    self.framer.push(&chunk);
                }
                None => {
                    self.has_ended = true;
                    self.framer.finish();
                }
            }
        }
    }

    /// A connection is used again only if its body was read to the end. The caller need not wait for that.
    fn release(self) {
        let Self { mut response, has_ended, .. } = self;
        if !has_ended {
            tokio::spawn(async move { read_rest(&mut response).await });
        }
    }
}

/// Reads what comes soon, and is not large.
async fn read_rest(response: &mut Response) -> Vec<u8> {
    let mut body = Vec::new();
    let reading = async {
        while body.len() < MAX_ERROR_BYTES
            && let Ok(Some(chunk)) = response.chunk().await
        {
            body.extend_from_slice(&chunk);
        }
    };
    // What has arrived by the deadline will do.
    let _ = timeout(TRAILER_TIME, reading).await;
    body
}
