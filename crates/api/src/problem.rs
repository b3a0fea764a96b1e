//! Errors as clients see them: `application/problem+json` (RFC 9457).
//!
//! `scripts/reference` makes the manual's list of codes from what follows, and fails if a code is missing from it.
//!
//! # The HTTP API
//!
//! - 400 `attachment_not_supported`: The agent's Model does not read files of this type.
//! - 400 `end_user_required`: An `app` token has no memory of its own. Name an end user in `X-Cogwheel-User`.
//! - 400 `invalid_answer`: The answer does not match the question's schema. The call still waits.
//! - 400 `invalid_arguments`: An approval's `args` do not match the tool's schema. The call still waits.
//! - 400 `invalid_attachment`: A file is not what its `media_type` says.
//! - 400 `invalid_cursor`: The cursor is not one that this list gave.
//! - 400 `invalid_event_id`: The id is not one that this run's stream gave.
//! - 400 `invalid_json`: The body is not a JSON object in UTF-8, holds half a surrogate pair, or nests over 128 deep.
//! - 400 `invalid_output_schema`: `output_schema` is not a usable JSON Schema.
//! - 400 `invalid_request`: A field, parameter or header does not fit. `detail` names it.
//! - 400 `invalid_resource`: An apply was refused, and changed nothing. `detail` names the field.
//! - 400 `invalid_tool`: One of `tools` has a name or a schema that cannot be used.
//! - 400 `namespace_required`: The caller is in several namespaces. Name one in `X-Cogwheel-Namespace`.
//! - 401 `invalid_signature`: The link was changed, or is no longer valid. Fetch the result for a new one.
//! - 401 `signature_expired`: The link has expired. Fetch the result for a new one.
//! - 401 `unauthorized`: The token is missing, unknown or expired.
//! - 403 `agent_forbidden`: The token is limited to other agents.
//! - 403 `forbidden`: The role is too low, or a JWT's claims give no access.
//! - 403 `host_not_allowed`: A server without tokens was called under a name that is not loopback.
//! - 403 `namespace_forbidden`: The caller has no role in the namespace that it named.
//! - 403 `origin_not_allowed`: The request came from a web page whose origin `--allow-origin` does not list.
//! - 404 `agent_not_found`: The namespace has no such Agent.
//! - 404 `canary_not_found`: The agent has no canary.
//! - 404 `file_not_found`: The run has no such file.
//! - 404 `memory_not_found`: Your memory has no such entry.
//! - 404 `model_not_found`: The namespace has no such Model. Under `/v1`, it has no such Agent.
//! - 404 `namespace_not_found`: The name is not that of your token's namespace.
//! - 404 `not_found`: `/metrics` was asked for through a reverse proxy, or the MCP proxy serves nothing at this path.
//! - 404 `reminder_not_found`: You have no such reminder.
//! - 404 `resource_not_found`: The namespace has no such resource.
//! - 404 `revision_not_found`: The agent has no such revision.
//! - 404 `route_not_found`: There is no such route.
//! - 404 `run_not_found`: The run does not exist, or is not yours to see.
//! - 404 `table_not_found`: The run showed no such table.
//! - 404 `thread_not_found`: You have no such thread.
//! - 404 `trigger_not_found`: The namespace has no such Trigger.
//! - 405 `method_not_allowed`: The route takes other methods, which the `Allow` header lists.
//! - 408 `request_timeout`: The body took over 120 s to arrive.
//! - 409 `agent_not_ready`: One of the agent's Models is missing or unreadable.
//! - 409 `call_not_pending`: The call has been settled, or its run has ended.
//! - 409 `idempotency_key_reused`: The key was used for a different message.
//! - 409 `message_erased`: The thread was erased while the message was on its way.
//! - 409 `not_replayable`: The run cannot be replayed. `detail` says why.
//! - 409 `not_retryable`: The run cannot be retried. `detail` says why.
//! - 409 `resource_changed`: A resource no longer has the version in `if_versions`. Nothing was applied.
//! - 409 `run_cancelled`: The run that did the work, such as an import or a compaction, was cancelled.
//! - 409 `run_erased`: The run's thread was cleared, so it takes no feedback.
//! - 409 `table_too_large`: The table is too large as CSV. Ask the agent for fewer rows.
//! - 409 `thread_busy`: The thread has a run, and this is an import, a compaction, or a send whose `when_busy` is
//!   `reject`.
//! - 409 `thread_exists`: The name of the fork is taken.
//! - 409 `too_many_resources`: The namespace has as many resources as it may, or they would take too much memory.
//! - 409 `took_too_long`: The models of a replay took over 10 minutes.
//! - 409 `trigger_not_editable`: The operator manages the trigger. Change it with `kubectl`.
//! - 409 `trigger_not_ready`: The trigger cannot be read. Apply it again.
//! - 409 `wrong_kind_of_call`: An approval takes a decision, while a question or a client tool takes an answer.
//! - 413 `body_too_large`: The body is over 20 MiB or 500,000 JSON values, or a field is over its own limit.
//! - 413 `fork_too_large`: The fork would copy over 128 MiB of files, or its last run has stored over 16 MiB.
//! - 413 `run_too_large`: The run has stored over 16 MiB, so its requests are not built again and it is not replayed.
//! - 413 `text_too_large`: The text is over 1 MiB. Send it in parts.
//! - 415 `unsupported_encoding`: The body is compressed. Send it as it is.
//! - 422 `trigger_failed`: The trigger's `text` or `thread` cannot be filled in from this input.
//! - 423 `namespace_locked`: The namespace has the conversations of an earlier Kubernetes namespace of its name.
//! - 424 `model_failed`: The model of a replay is down, or a judge gave no verdict.
//! - 429 `budget_exceeded`: A Budget is used up. `Retry-After` says when it starts again.
//! - 429 `queue_full`: The thread has `--max-queued` messages waiting.
//! - 429 `rate_limited`: The identity is over this replica's `--rate-limit`. Wait for `Retry-After`.
//! - 429 `too_many_replays`: The runtime has no room for another run of this namespace. Wait for `Retry-After`.
//! - 429 `too_much_in_flight`: There is no room for a large request or reply now, and nothing was done. Wait for
//!   `Retry-After`.
//! - 500 `internal`: This is a fault in Cogwheel. Look at the service's log.
//! - 500 `journal_damaged`: The thread's stored history was damaged in the database.
//! - 502 `cluster_token_rejected`: This service and the runtime have different values of `COGWHEEL_CLUSTER_TOKEN`.
//! - 502 `compaction_failed`: The compaction's run failed. The thread is as it was.
//! - 502 `import_failed`: The import's run failed. The thread is as it was.
//! - 502 `runtime_incompatible`: `--runtime` names something that this release cannot talk to.
//! - 502 `tls_required`: The runtime uses TLS, and this service was not given `--tls-ca`.
//! - 503 `issuer_unavailable`: The OIDC issuer's keys cannot be fetched.
//! - 503 `runtime_unavailable`: No runtime could serve the request. Try again after `Retry-After`.
//! - 503 `shutting_down`: The replica is shutting down. Try again after `Retry-After`.
//! - 504 `run_unfinished`: The frontend could wait no longer for an import or a compaction, which goes on.
//!
//! # The OpenAI API
//!
//! These come in OpenAI's error shape. Once a run may exist, every error has the status 400.
//!
//! - 400 `answer_required`: The run waits for an answer to a question, and the request has neither `stream` nor
//!   `background`.
//! - 400 `approval_required`: The run waits for an approval, and the request has neither `stream` nor `background`.
//! - 400 `call_already_answered`: The call has had a different output. AG-UI gives this too.
//! - 400 `call_not_found`: The output is for no call that was put to you. AG-UI gives this too.
//! - 400 `consent_required`: The run waits for its user to sign in to a tool server. The message has the link.
//! - 400 `response_in_progress`: The previous response has not ended. Wait for it.
//! - 400 `tool_output_missing`: A call has no output. Answer every call, in a request without a new message.
//! - 400 `unsupported_parameter`: The reply would not mean what this parameter asks for. Leave it out.
//! - 404 `item_not_found`: An `item_reference` names no message of a finished response. Send its text.
//! - 400 `response_not_alone`: The response is stored with others of its conversation. Delete their thread instead.
//! - 404 `response_not_found`: The response has been deleted, or is someone else's.
//!
//! # AG-UI and callback peers
//!
//! - 400 `invalid_payload`: An entry of `resume` is repeated, or does not have the form that its interrupt needs.
//! - 403 `callback_forbidden`: A peer's `callback_url` is not among its `callbackUrls`.
//! - 409 `interrupt_expired`: The interrupt has expired. Cancel it.
//! - 409 `resume_required`: The thread waits. Resolve or cancel every open interrupt in `resume`.
//! - 409 `run_id_reused`: This `runId` was used for an earlier message. Give each message a new one.
//!
//! # The MCP proxy
//!
//! - 404 `session_not_found`: The session is not yours, or this replica does not hold its `/sse` stream. Connect again.
//! - 404 `tool_server_not_found`: The ToolServer does not exist, or lacks `expose: true`.
//! - 409 `question_not_open`: No call waits for this answer on this replica. Route each client to one replica.
//! - 429 `too_many_requests`: The `/sse` stream has too many requests running, or its proxy is stopping.
//! - 503 `too_many_streams`: The proxy has too many streams open. Try again shortly.
//!
//! # The console and sign-ins to tool servers
//!
//! - 400 `not_signed_in`: The issuer did not sign the user in. Open the agent's link again.
//! - 401 `signed_out`: The console's session has ended. Sign in again.
//! - 404 `consent_not_found`: The sign-in has expired or has been used, or no call waits for it.
//! - 409 `agent_not_editable`: A file or the operator manages the agent, or it holds secrets.
//! - 409 `tool_server_changed`: The ToolServer was changed or deleted meanwhile. Send the message again.
//! - 502 `issuer_failed`: The tool server's issuer did not finish a sign-in, or did not renew a token.
//!
//! # Between the services
//!
//! - 409 `timer_moved`: A trigger or a reminder is no longer due. No client gets this.
//! - 409 `too_many_sub_agents`: A run has asked as many agents as `limits.subAgents` allows. Its model is told so.

use cogwheel_proto::v1;
use http::StatusCode;
use serde::{Deserialize, Serialize};

/// Why a request was refused.
#[derive(
    Debug, Clone, PartialEq, Eq, Serialize, Deserialize, thiserror::Error, schemars::JsonSchema, utoipa::ToSchema,
)]
#[error("{detail} ({code})")]
pub struct Problem {
    /// Stable, in snake case. Programs should decide by this.
    pub code: String,
    /// The HTTP status.
    pub status: u16,
    /// The status in words.
    pub title: String,
    /// The cause and the remedy, for people.
    pub detail: String,
    /// When it is worth trying again. Also sent as `Retry-After`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub retry_after_seconds: Option<u32>,
}

impl Problem {
    pub const MEDIA_TYPE: &str = "application/problem+json";

    pub fn new(status: u16, code: &str, detail: impl Into<String>) -> Self {
        let status = error_status(status);
        Self {
            code: code.to_owned(),
            status: status.as_u16(),
            title: status.canonical_reason().unwrap_or("Error").to_owned(),
            detail: detail.into(),
            retry_after_seconds: None,
        }
    }

    /// A 400 `invalid_request`.
    pub fn invalid(detail: impl Into<String>) -> Self {
        Self::new(400, "invalid_request", detail)
    }

    /// For a request that this replica has no time left to serve.
    pub fn shutting_down() -> Self {
        Self::new(503, "shutting_down", "This replica is shutting down. Try again.").retry_after(1)
    }

    #[must_use]
    pub fn retry_after(self, seconds: u32) -> Self {
        Self { retry_after_seconds: Some(seconds), ..self }
    }

    /// Whether the request was fine, and nobody could serve it just now.
    pub fn is_unavailable(&self) -> bool {
        self.status == 503
    }
}

fn error_status(status: u16) -> StatusCode {
    StatusCode::from_u16(status).ok().filter(|_| status >= 400).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR)
}

impl From<v1::Problem> for Problem {
    fn from(problem: v1::Problem) -> Self {
        let status = u16::try_from(problem.status).unwrap_or(500);
        Self { retry_after_seconds: problem.retry_after_seconds, ..Self::new(status, &problem.code, problem.detail) }
    }
}

impl From<Problem> for v1::Problem {
    fn from(Problem { code, status, detail, retry_after_seconds, .. }: Problem) -> Self {
        Self { code, status: status.into(), detail, retry_after_seconds }
    }
}

#[cfg(feature = "axum")]
impl axum_core::response::IntoResponse for Problem {
    fn into_response(self) -> axum_core::response::Response {
        use http::header::{CONTENT_TYPE, HeaderValue, RETRY_AFTER, WWW_AUTHENTICATE};

        let mut response = (error_status(self.status), serde_json::json!(self).to_string()).into_response();
        let headers = response.headers_mut();
        headers.insert(CONTENT_TYPE, HeaderValue::from_static(Self::MEDIA_TYPE));
        if let Some(seconds) = self.retry_after_seconds.or(matches!(self.status, 429 | 503).then_some(1)) {
            headers.insert(RETRY_AFTER, seconds.into());
        }
        if self.status == 401 {
            headers.insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        response
    }
}
