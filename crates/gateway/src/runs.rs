//! Starting a run, waiting for it, and steering it.

use std::time::Duration;

use cogwheel_api::limits::{self, MAX_REASON_BYTES};
use cogwheel_api::{
    AnswerRequest, Caller, CheckReply, CheckRequest, ClientTool, Decision, DecisionRequest, Preamble, Problem,
    ResultRequest, RetryRequest, RunResult, SendRequest, Trace, TraceRequest, history, wire,
};
use cogwheel_proto::v1;
use cogwheel_server::Hold;
use cogwheel_server::runtimes::{ATTEMPT_TIMEOUT, Affinity, Link};
use serde_json::value::RawValue;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep_until, timeout, timeout_at};
use tonic::{Response, Status, Streaming};
use uuid::Uuid;

use crate::Gateway;

/// Long enough to ride out a reconnection, and short enough for a status light.
const CHECK_HOLD: Duration = Duration::from_millis(500);
/// Long enough to notice a frozen replica and ask another.
const CHECK_TIMEOUT: Duration = Duration::from_secs(5);

/// A long wait is made in parts, so that each outage gets the whole hold time and a stuck call is noticed.
const WAIT_PART: Duration = ATTEMPT_TIMEOUT.saturating_sub(Duration::from_secs(10));
/// The least time between two parts, should a runtime end them early.
const WAIT_PACE: Duration = Duration::from_millis(100);
/// How long after a wait a runtime may take to say where the run is.
const WAIT_GRACE: Duration = Duration::from_secs(1);

impl Gateway {
    /// Whether a send would be accepted. Trouble with the runtimes is an answer here, not an error.
    pub async fn check(&self, caller: &Caller, request: CheckRequest) -> Result<CheckReply, Problem> {
        let CheckRequest {
            text,
            thread,
            agent,
            wait,
            when_busy,
            idempotency_key,
            dashboard,
            attachments,
            output_schema,
            title,
            context,
            tools,
            events: _,
            skip_canary: _,
        } = request;
        limits::optional_name("title", title)?;
        limits::text(text.as_deref().unwrap_or_default())?;
        limits::wait(wait)?;
        limits::optional_name("idempotency_key", idempotency_key)?;
        let send = SendRequest {
            thread,
            agent,
            when_busy,
            dashboard,
            attachments,
            output_schema,
            context,
            tools,
            ..SendRequest::default()
        };
        let message = message(send).await?;
        let request = v1::CheckRequest { caller: Some(caller.clone()), message: Some(message) };

        let hold = CHECK_HOLD.min(self.runtimes.hold());
        let call = self.call_holding(hold, request, |mut runtime, request| async move { runtime.check(request).await });
        let too_slow = |_| Err(Problem::new(503, "runtime_unavailable", "No runtime answers. Try again shortly."));
        match timeout(CHECK_TIMEOUT, call).await.unwrap_or_else(too_slow) {
            Ok(reply) => Ok(wire::check(reply.obstacle.map(Problem::from), reply.active_run_id, reply.queued)),
            Err(problem) if problem.status >= 500 => Ok(wire::check(Some(problem), None, 0)),
            Err(problem) => Err(problem),
        }
    }

    /// Stores the message, then waits for its run as long as asked. Once it is stored, this cannot fail.
    pub async fn send(&self, caller: &Caller, request: SendRequest) -> Result<RunResult, Problem> {
        self.send_with(caller, request, Preamble::default()).await
    }

    /// As [`Gateway::send`], with a history and instructions that are stored in the same commit.
    pub async fn send_with(
        &self,
        caller: &Caller,
        mut request: SendRequest,
        preamble: Preamble,
    ) -> Result<RunResult, Problem> {
        limits::text(&request.text)?;
        limits::text(&preamble.instructions)?;
        if request.text.trim().is_empty() {
            return Err(Problem::invalid("`text` is empty. Say something to the agent."));
        }
        let wait = limits::wait(request.wait)?;
        let idempotency_key = limits::optional_name("idempotency_key", request.idempotency_key.take())?;
        let (title, events) = (limits::optional_name("title", request.title.take())?, request.events);
        let skips_canary = request.skip_canary == Some(true);
        Hold::current().charge_for_messages(preamble.history.as_ref().map_or(0, Vec::len));
        let history = preamble.history.map(history::to_wire).transpose()?;
        let message = v1::UserMessage { history, instructions: preamble.instructions, ..message(request).await? };
        let run_id = preamble.run_id.map(|id| id.to_string()).unwrap_or_default();
        let options = v1::SendRequest {
            run_id,
            idempotency_key,
            title,
            skips_canary,
            chat_of: preamble.chat_of,
            delete_thread_after_ms: preamble
                .delete_thread_after
                .map(|it| it.as_millis().try_into().unwrap_or(u64::MAX)),
            ..Default::default()
        };
        Ok(self.with_link_to(events, self.submit(caller, message, options, wait).await?))
    }

    pub(super) async fn submit(
        &self,
        caller: &Caller,
        message: v1::UserMessage,
        options: v1::SendRequest,
        wait: Duration,
    ) -> Result<RunResult, Problem> {
        let came_at = Instant::now();
        let deadline = came_at + wait;
        let affinity = Affinity::of((&caller.namespace, &caller.name, &caller.end_user, &message.thread));
        let request = v1::SendRequest {
            caller: Some(caller.clone()),
            // Minted once, so that a try whose reply was lost and its repeat are one run.
            run_id: if options.run_id.is_empty() { Uuid::now_v7().to_string() } else { options.run_id.clone() },
            may_reuse_run_id: !options.run_id.is_empty(),
            message: Some(message),
            ..options
        };
        let sending = self.runtimes.call_near(affinity, |link| send(link, request.clone(), came_at, deadline));
        let (mut run, later) = self.until_drained(sending).await.map_err(warn_of_repeats)?;
        // The wait may be long, and needs none of the message.
        drop(request);
        Hold::current().clear();
        if let Some(mut later) = later {
            // If this fails, the wait goes on below, on any replica.
            tokio::select! {
                biased;
                newer = timeout_at(deadline.min(Instant::now() + WAIT_PART) + WAIT_GRACE, later.message()) => {
                    run = newer.ok().and_then(Result::ok).flatten().unwrap_or(run);
                }
                () = self.drain.expiring() => {}
            }
        }
        Ok(self.wait_on(caller, self.present(caller, run)?, deadline).await)
    }

    /// A new run that goes on where the failed one stopped. Once that is stored, this cannot fail.
    pub async fn retry(&self, caller: &Caller, run_id: &str, request: RetryRequest) -> Result<RunResult, Problem> {
        let deadline = Instant::now() + limits::wait(request.wait)?;
        let request = v1::RetryRequest { caller: Some(caller.clone()), run_id: limits::run_id(run_id)? };
        let run = self.call(request, |mut runtime, request| async move { runtime.retry(request).await }).await?;
        Ok(self.wait_on(caller, self.present(caller, run)?, deadline).await)
    }

    async fn wait_on(&self, caller: &Caller, mut run: RunResult, deadline: Instant) -> RunResult {
        while self.waits_on(&run, deadline) {
            let selector = by_id(&run.run_id);
            match timeout_at(deadline + WAIT_GRACE, self.wait_part(caller, selector, deadline)).await {
                Ok(Ok(newer)) => run = newer,
                Ok(Err(problem)) if problem.is_unavailable() => {}
                _ => break,
            }
        }
        run
    }

    /// A run as it stands, after waiting for it as long as asked.
    pub async fn result(&self, caller: &Caller, request: ResultRequest) -> Result<RunResult, Problem> {
        let deadline = Instant::now() + limits::wait(request.wait)?;
        let mut selector = limits::run_selector(request.run_id, request.thread)?;
        loop {
            let run = self.wait_part(caller, selector, deadline).await?;
            if !self.waits_on(&run, deadline) {
                return Ok(self.with_link_to(request.events, run));
            }
            // A message that arrives meanwhile must not change which run is meant.
            selector = by_id(&run.run_id);
        }
    }

    fn waits_on(&self, run: &RunResult, deadline: Instant) -> bool {
        !run.is_settled() && Instant::now() < deadline && !self.drain.is_expiring()
    }

    /// Waits for the run to settle, for at most one part of the time until `deadline`.
    async fn wait_part(&self, caller: &Caller, run: v1::RunSelector, deadline: Instant) -> Result<RunResult, Problem> {
        let start = Instant::now();
        if start < deadline {
            Hold::current().clear();
        }
        let fetch = |until: Instant| {
            let run = &run;
            self.runtimes.call(move |link| {
                let wait_ms = milliseconds_until(until);
                let request = v1::ResultRequest { caller: Some(caller.clone()), run: Some(run.clone()), wait_ms };
                async move { link.runtime().get_result(request).await }
            })
        };
        let reply = tokio::select! {
            biased;
            reply = fetch(deadline.min(start + WAIT_PART)) => reply,
            () = self.drain.expiring() => {
                timeout(WAIT_GRACE / 2, fetch(start)).await.unwrap_or_else(|_| Err(Problem::shutting_down()))
            }
        };
        let outcome = reply.and_then(|run| self.present(caller, run));
        if outcome.as_ref().map_or_else(Problem::is_unavailable, |run| !run.is_settled()) && start < deadline {
            sleep_until(deadline.min(start + WAIT_PACE)).await;
        }
        outcome
    }

    pub async fn cancel(&self, caller: &Caller, run_id: &str) -> Result<RunResult, Problem> {
        let request = v1::CancelRequest { caller: Some(caller.clone()), run_id: limits::run_id(run_id)? };
        let run = self.call(request, |mut runtime, request| async move { runtime.cancel(request).await }).await?;
        self.present(caller, run)
    }

    pub async fn decide(&self, caller: &Caller, run_id: &str, request: DecisionRequest) -> Result<RunResult, Problem> {
        let (reason, note) = (request.reason.unwrap_or_default(), request.note.unwrap_or_default());
        if let Some((field, _)) =
            [("reason", &reason), ("note", &note)].iter().find(|(_, it)| it.len() > MAX_REASON_BYTES)
        {
            return Err(Problem::invalid(format!("`{field}` may have at most {MAX_REASON_BYTES} bytes.")));
        }
        if request.args.is_some() && request.decision == Decision::Deny {
            return Err(Problem::invalid("`args` go with an approval. Leave them out of a denial."));
        }
        let request = v1::DecideRequest {
            args_json: request.args.map(|args| Value::Object(args).to_string()),
            caller: Some(caller.clone()),
            run_id: limits::run_id(run_id)?,
            call_id: limits::name("call_id", request.call_id)?,
            approve: request.decision == Decision::Approve,
            reason,
            note,
            // Minted once, so that a repeat after a lost reply is not refused as a second decision.
            decision_id: Uuid::now_v7().to_string(),
        };
        let run = self.call(request, |mut runtime, request| async move { runtime.decide(request).await }).await?;
        self.present(caller, run)
    }

    /// `reference` is kept in the run's events.
    pub async fn answer(
        &self,
        caller: &Caller,
        run_id: &str,
        request: AnswerRequest,
        reference: Option<String>,
    ) -> Result<RunResult, Problem> {
        let answer = match (request.value, request.error) {
            (Some(value), None) => v1::answer_request::Answer::ValueJson(value.to_string()),
            (None, Some(error)) => v1::answer_request::Answer::Error(error),
            _ => return Err(Problem::invalid("Give either `value` or `error`.")),
        };
        let request = v1::AnswerRequest {
            caller: Some(caller.clone()),
            run_id: limits::run_id(run_id)?,
            call_id: limits::name("call_id", request.call_id)?,
            answer: Some(answer),
            answer_id: Uuid::now_v7().to_string(),
            reference,
        };
        let run = self.call(request, |mut runtime, request| async move { runtime.answer(request).await }).await?;
        self.present(caller, run)
    }

    pub async fn trace(&self, caller: &Caller, request: TraceRequest) -> Result<Trace, Problem> {
        let run = limits::run_selector(request.run_id, request.thread)?;
        let request = v1::TraceRequest { caller: Some(caller.clone()), run: Some(run), last: request.last };
        let trace = self.call(request, |mut runtime, request| async move { runtime.get_trace(request).await }).await?;
        let (gateway, caller) = (self.clone(), caller.clone());
        let line = move |event| {
            let event = wire::event(event, |run| gateway.signed(&caller, run))?;
            RawValue::from_string(event.json).map_err(|_| wire::unreadable("an event"))
        };
        let bytes = trace.events.iter().map(|event| event.json.len()).sum();
        let lines = move || trace.events.into_iter().map(line).collect::<Result<_, _>>();
        Ok(Trace { lines: Hold::current().heavy(bytes, lines).await? })
    }
}

/// Gives the accepted run, and what may bring its result. A plain wait would hide the acceptance if the runtime died.
async fn send(
    link: Link,
    mut request: v1::SendRequest,
    came_at: Instant,
    deadline: Instant,
) -> Result<Response<(v1::RunResult, Option<Streaming<v1::RunResult>>)>, Status> {
    request.held_ms = Some(milliseconds_since(came_at));
    let wait_ms = milliseconds_until(deadline.min(Instant::now() + WAIT_PART));
    if wait_ms == 0 {
        return Ok(link.runtime().send(request).await?.map(|accepted| (accepted, None)));
    }
    let mut results = link.runtime().send_and_wait(v1::SendRequest { wait_ms, ..request }).await?;
    let accepted = results.get_mut().message().await?;
    let accepted = accepted.ok_or_else(|| Status::unavailable("its reply was cut short"))?;
    Ok(results.map(|results| (accepted, Some(results))))
}

/// Rounded down, so that no message seems to have come before an erasure that it followed.
pub(crate) fn milliseconds_since(time: Instant) -> u32 {
    time.elapsed().as_millis().try_into().unwrap_or(u32::MAX)
}

/// Counted again for each try, so that a repeat on another replica does not prolong a wait.
fn milliseconds_until(time: Instant) -> u32 {
    let left = time.saturating_duration_since(Instant::now());
    u32::try_from(left.as_micros().div_ceil(1000)).unwrap_or(u32::MAX)
}

async fn message(request: SendRequest) -> Result<v1::UserMessage, Problem> {
    let bytes = request.attachments.iter().map(|attachment| attachment.data.len()).sum();
    Hold::current().heavy(bytes, move || decoded(request)).await
}

fn decoded(request: SendRequest) -> Result<v1::UserMessage, Problem> {
    let attachments = request.attachments.into_iter().enumerate().map(|(index, attachment)| attachment.decode(index));
    // Clients that fill in every field send an empty value for no schema.
    let schema = request.output_schema.map(|schema| schema.to_string()).filter(|json| json != "{}" && json != "[]");
    let tool = |ClientTool { name, description, parameters }| {
        let parameters = parameters.filter(|schema| *schema != json!({}));
        let parameters_json = parameters.unwrap_or_else(|| json!({"type": "object", "properties": {}})).to_string();
        v1::ClientTool { name, description, parameters_json }
    };
    Ok(v1::UserMessage {
        context_json: request.context.filter(|it| !it.is_empty()).map(|context| Value::Object(context).to_string()),
        tools: request.tools.into_iter().map(tool).collect(),
        thread: limits::thread(request.thread)?,
        agent: limits::optional_name("agent", request.agent)?,
        text: request.text,
        when_busy: v1::WhenBusy::from(request.when_busy.unwrap_or_default()).into(),
        attachments: attachments.collect::<Result<_, _>>()?,
        output_schema_json: schema,
        dashboard_json: request.dashboard.map(|controls| Value::Array(controls).to_string()),
        ..v1::UserMessage::default()
    })
}

fn by_id(run_id: &str) -> v1::RunSelector {
    v1::RunSelector { by: Some(v1::run_selector::By::RunId(run_id.to_owned())) }
}

/// A runtime may have stored the message just before it vanished.
fn warn_of_repeats(mut problem: Problem) -> Problem {
    if problem.is_unavailable() {
        problem.detail.push_str(" The message may have been stored; with an idempotency key, a repeat is harmless.");
    }
    problem
}
