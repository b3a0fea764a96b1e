//! Turns a thread's entries into metrics and spans, which is why the engine need not know of either.

use std::collections::BTreeMap;

use cogwheel_engine::CallId;
use cogwheel_engine::state::Run;
use cogwheel_proto::journal::event::Kind;
use cogwheel_proto::journal::{Agent, CallClosed, CallStatus, Entry, RunEnded};
use cogwheel_server::trace::names::{self, content, operation};
use cogwheel_server::trace::{Span, SpanKind};
use cogwheel_store::ThreadId;
use uuid::Uuid;

use super::effects::status_of;
use crate::metrics::METRICS;

/// Each owner has its own spans for its part of a run. They all hang under the request that sent the message.
pub(super) struct Observer {
    namespace: String,
    pub(super) thread: ThreadId,
    /// Of the latest entry that it has seen.
    position: u64,
    request: Span,
    run_id: Uuid,
    started_at_ms: i64,
    run: Span,
    node: Span,
    /// By their numbers.
    calls: BTreeMap<u32, Call>,
}

struct Call {
    span: Span,
    is_named: bool,
}

impl Observer {
    pub(super) fn new(namespace: String, thread: ThreadId) -> Self {
        let (position, request, run_id, started_at_ms, run, node, calls) = Default::default();
        Self { namespace, thread, position, request, run_id, started_at_ms, run, node, calls }
    }

    /// The request that sent the run which starts or is resumed next.
    pub(super) fn continue_trace(&mut self, request: Span) {
        self.request = request;
    }

    pub(super) fn run_span(&self) -> &Span {
        &self.run
    }

    pub(super) fn node_span(&self) -> &Span {
        &self.node
    }

    pub(super) fn call_context(&self, number: u32) -> String {
        self.calls.get(&number).and_then(|call| call.span.saved()).unwrap_or_default()
    }

    pub(super) fn resumed(&mut self, run: &Run) {
        let after = if run.is_suspended() { "hand_over" } else { "crash" };
        METRICS.runs_resumed.with_label_values(&[after]).inc();
        self.open_run(run.turn.run_id, Some(&*run.agent), run.started_at_ms);
        self.run.set(names::RESUMED_AFTER, after).make_current();
        tracing::info!(run = %run.turn.run_id, after, "resuming a run");
        self.enter(&run.node);
        for call in run.outstanding_calls() {
            self.open_call(call.id.number, Some(&call.tool), &call.args_json);
        }
    }

    /// `agent` is the thread's, with the entry folded in. An entry counts once, however often it is shown.
    pub(super) fn observe(&mut self, position: u64, entry: &Entry, agent: Option<&Agent>) {
        if std::mem::replace(&mut self.position, position) == position {
            return;
        }
        for event in entry.events.iter().filter_map(|event| event.kind.as_ref()) {
            match event {
                Kind::RunStarted(started) => {
                    METRICS.runs_started.inc();
                    self.open_run(Uuid::from_slice(&started.run_id).unwrap_or_default(), agent, entry.at_ms);
                }
                Kind::NodeEntered(entered) => self.enter(&entered.node),
                Kind::CallOpened(call) => {
                    // Without a target, the name may be one that the model made up, and so is content.
                    self.open_call(call.number, call.target.is_some().then_some(call.tool.as_str()), &call.args_json);
                }
                Kind::CallClosed(closed) => self.close_call(closed),
                Kind::RunEnded(ended) => self.close_run(ended, entry.at_ms),
                _ => {}
            }
        }
    }

    fn open_run(&mut self, run_id: Uuid, agent: Option<&Agent>, started_at_ms: i64) {
        let agent = agent.map_or("", |agent| &agent.name);
        (self.run_id, self.started_at_ms) = (run_id, started_at_ms);
        self.run = self.request.child(SpanKind::Internal, format_args!("{} {agent}", operation::INVOKE_AGENT));
        self.run.set(names::OPERATION, operation::INVOKE_AGENT).set(names::AGENT, agent).set(names::RUN, run_id);
        self.run.set(names::NAMESPACE, &self.namespace).set(names::CONVERSATION, self.thread.0);
        // The request's span ends with its last clone if its client hangs up.
        self.request = Span::default();
    }

    fn enter(&mut self, node: &str) {
        self.node.end();
        self.node = self.run.child(SpanKind::Internal, format_args!("node {node}"));
        self.node.set(names::NODE, node);
    }

    fn open_call(&mut self, number: u32, tool: Option<&str>, args_json: &str) {
        let span = self.node.child(SpanKind::Internal, operation::EXECUTE_TOOL);
        if span.is_none() {
            return;
        }
        span.set(names::OPERATION, operation::EXECUTE_TOOL)
            .set(names::TOOL_CALL, CallId { run_id: self.run_id, number });
        span.set_content(content::TOOL_ARGUMENTS, || args_json.to_owned());
        if let Some(tool) = tool {
            name_call(&span, tool);
        }
        self.calls.insert(number, Call { span, is_named: tool.is_some() });
    }

    fn close_call(&mut self, closed: &CallClosed) {
        let status = match closed.status() {
            CallStatus::Ok => "ok",
            CallStatus::Error => "error",
            CallStatus::Unknown => "unknown",
            CallStatus::Denied => "denied",
            CallStatus::Cancelled => "cancelled",
        };
        METRICS.tool_results.with_label_values(&[status]).inc();
        let Some(Call { span, is_named }) = self.calls.remove(&closed.number) else { return };
        match closed.status() {
            CallStatus::Ok if is_named => {}
            CallStatus::Ok => name_call(&span, &closed.tool),
            _ => span.fail(status),
        }
        span.set_content(content::TOOL_RESULT, || closed.content.clone()).end();
    }

    fn close_run(&mut self, ended: &RunEnded, at_ms: i64) {
        let status = status_of(ended.ending()).as_str();
        let seconds = at_ms.saturating_sub(self.started_at_ms).max(0) as f64 / 1000.0;
        METRICS.runs_ended.with_label_values(&[status]).inc();
        METRICS.run_durations.with_label_values(&[status]).observe(seconds);

        self.calls.clear();
        std::mem::take(&mut self.node).end();
        let (run, tally) = (std::mem::take(&mut self.run), ended.tally.unwrap_or_default());
        run.set_number(names::INPUT_TOKENS, tally.input_tokens).set_number(names::OUTPUT_TOKENS, tally.output_tokens);
        run.set_number(names::CACHE_READ_TOKENS, tally.cached_tokens);
        run.set_number(names::REASONING_TOKENS, tally.reasoning_tokens);
        if let Some(failure) = &ended.failure {
            run.fail(&failure.code);
        }
        run.set(names::RUN_STATUS, status).end();
    }
}

fn name_call(span: &Span, tool: &str) {
    span.rename(format_args!("{} {tool}", operation::EXECUTE_TOOL)).set(names::TOOL, tool);
}
