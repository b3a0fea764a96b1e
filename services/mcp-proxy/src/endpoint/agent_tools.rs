//! The HTTP API's operations as MCP tools.

use std::sync::OnceLock;

use cogwheel_api::{
    AgentSummary, Caller, CheckReply, CheckRequest, Gateway, ListRequest, Page, Problem, ResultRequest, RunResult,
    SendRequest, StateRequest, ThreadRequest, ThreadState, Trace, TraceRequest, parse_body,
};
use rmcp::model::{CallToolResult, ContentBlock, JsonObject, Tool, ToolAnnotations};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::schema;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct CancelRequest {
    /// The `run_id` that `send` gave.
    run_id: String,
}

pub(super) fn tools() -> &'static [Tool] {
    static TOOLS: OnceLock<Vec<Tool>> = OnceLock::new();
    TOOLS.get_or_init(|| {
        let reads = || ToolAnnotations::new().read_only(true).open_world(false);
        let erases = || ToolAnnotations::new().destructive(true).idempotent(true).open_world(false);
        vec![
            tool::<CheckRequest, CheckReply>(
                "check",
                "Ask whether `send` would accept a message now, and if not, why. Nothing is stored.",
                reads(),
            ),
            tool::<SendRequest, RunResult>(
                "send",
                "Send a message to an agent, which may use its own tools to answer. Set `wait` to about 50 to get the \
                 answer, in `response`; without it, this returns at once. If `status` is `queued` or `running`, the \
                 run goes on: call `result` with its `run_id`, and do not send again. Messages in one `thread` share \
                 their history.",
                ToolAnnotations::new().read_only(false).open_world(true),
            ),
            tool::<ResultRequest, RunResult>(
                "result",
                "Get a run's status and its answer so far. Set `wait` to about 50 to wait for its end. It has ended \
                 when `status` is `done`, `failed` or `cancelled`.",
                reads(),
            ),
            tool::<CancelRequest, RunResult>(
                "cancel",
                "Stop a run and its tool calls. What a tool has already done stays done. A run that has ended is left \
                 as it is.",
                erases(),
            ),
            tool::<StateRequest, ThreadState>(
                "state",
                "Read a thread: its latest messages, what the agent remembers, and the run that is active.",
                reads(),
            ),
            tool::<TraceRequest, Trace>(
                "trace",
                "See how a run reached its answer: its plan, and each tool call with its result.",
                reads(),
            ),
            tool::<ThreadRequest, ThreadState>(
                "clear",
                "Cancel a thread's runs, and erase its history and memory for good. To start afresh and keep them, \
                 send to a new `thread` instead.",
                erases(),
            ),
            tool::<ListRequest, Page<AgentSummary>>(
                "agents",
                "List the agents that `send` can address, with what each is for and whether it is ready.",
                reads(),
            ),
        ]
    })
}

fn tool<Q: JsonSchema, R: JsonSchema>(name: &'static str, description: &'static str, hints: ToolAnnotations) -> Tool {
    Tool::new(name, description, schema::input::<Q>())
        .with_raw_output_schema(schema::output::<R>().into())
        .annotate(hints)
}

/// `None` if there is no such tool.
pub(super) async fn call(
    gateway: &Gateway,
    caller: &Caller,
    name: &str,
    arguments: JsonObject,
) -> Option<CallToolResult> {
    let reply = match name {
        "check" => answer(arguments, |request| gateway.check(caller, request)).await,
        "send" => answer(arguments, |request| gateway.send(caller, request)).await,
        "result" => answer(arguments, |request| gateway.result(caller, request)).await,
        "cancel" => {
            answer(arguments, |CancelRequest { run_id }| async move { gateway.cancel(caller, &run_id).await }).await
        }
        "state" => answer(arguments, |request| gateway.state(caller, request)).await,
        "trace" => answer(arguments, |request| gateway.trace(caller, request)).await,
        "clear" => answer(arguments, |request| gateway.clear(caller, request)).await,
        "agents" => answer(arguments, |request| gateway.agents(caller, request)).await,
        _ => return None,
    };
    Some(match reply {
        Ok(reply) => CallToolResult::structured(reply),
        // As text only: clients check structured content against the output schema, even in an error.
        Err(problem) => CallToolResult::error(vec![ContentBlock::text(json!(problem).to_string())]),
    })
}

async fn answer<Q: DeserializeOwned, R: Serialize, F>(
    arguments: JsonObject,
    ask: impl FnOnce(Q) -> F,
) -> Result<Value, Problem>
where
    F: Future<Output = Result<R, Problem>>,
{
    // Read as the HTTP routes read a body, so that both refuse alike.
    let reply = ask(parse_body(Value::Object(arguments).to_string().as_bytes())?).await?;
    serde_json::to_value(reply)
        .map_err(|error| Problem::new(500, "internal", format!("Cannot write the reply: {error}.")))
}
