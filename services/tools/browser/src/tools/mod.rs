//! The tools, as MCP has them.

mod catalogue;
mod reports;
mod request;

use std::sync::Arc;

use cogwheel_tool_host::{Caller, Erasure};
use rmcp::{
    ErrorData, RoleServer, ServerHandler,
    model::{
        CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation, ListToolsResult,
        PaginatedRequestParams, ServerCapabilities, ServerConfig,
    },
    service::RequestContext,
};
use serde_json::{Value, json};

use self::request::{Query, Request};
use crate::{
    failure::{Code, Failure, Result},
    page::Sensitivity,
    session::{Action, Record, Step, Verdict},
    sessions::{IfAbsent, Sessions},
};

#[derive(Clone)]
pub(crate) struct BrowserTools {
    sessions: Arc<Sessions>,
}

impl BrowserTools {
    pub(crate) fn new(sessions: Arc<Sessions>) -> Self {
        Self { sessions }
    }

    async fn call(&self, caller: &Caller, call: CallToolRequestParams) -> Result<CallToolResult> {
        let settings = &self.sessions.settings;
        let turn = || self.sessions.turn(caller, IfAbsent::Fail);
        match Request::parse(&call.name, call.arguments.unwrap_or_default(), settings.allow_evaluate)? {
            Request::Step(step) => self.take_step(caller, &step).await,
            Request::Query(Query::Snapshot(options)) => {
                let turn = turn().await?;
                turn.tell(reports::snapshot(&turn.session, &options).await)
            }
            Request::Query(Query::Screenshot {}) => {
                let turn = turn().await?;
                let jpeg = turn.tell(turn.session.picture(Sensitivity::Secret).await)?;
                Ok(CallToolResult::success(vec![ContentBlock::image(jpeg, "image/jpeg")]))
            }
            Request::Query(Query::ListTabs {}) => reports::tabs(&turn().await?.session).await,
            Request::Query(Query::Downloads { read }) => {
                reports::downloads(&turn().await?.session, read.as_deref()).await
            }
            Request::Query(Query::Capabilities {}) => Ok(reports::capabilities(settings)),
            Request::Query(Query::CloseBrowser {}) => {
                if let Ok(turn) = turn().await {
                    turn.close();
                }
                Ok(CallToolResult::success(vec![ContentBlock::text("The tabs are closed and the cookies forgotten.")]))
            }
        }
    }

    async fn take_step(&self, caller: &Caller, step: &Step) -> Result<CallToolResult> {
        let destination = step.action.as_ref().and_then(Action::destination);
        if let Some(url) = destination {
            self.sessions.settings.rules.check_url(url).map_err(|why| Code::AddressRefused.because(why))?;
        }
        let turn =
            self.sessions.turn(caller, if destination.is_some() { IfAbsent::Open } else { IfAbsent::Fail }).await?;
        Ok(step_result(&turn.session.take(step).await))
    }
}

fn result(is_error: bool, text: String, structured: Value) -> CallToolResult {
    let content = vec![ContentBlock::text(text)];
    let mut result = if is_error { CallToolResult::error(content) } else { CallToolResult::success(content) };
    result.structured_content = Some(structured);
    result
}

fn step_result(record: &Record) -> CallToolResult {
    let mut structured = json!({});
    if record.verdict != Verdict::Unverified {
        structured["passed"] = (record.verdict == Verdict::Passed).into();
    }
    structured["reason_code"] = json!(record.reason_code());
    if let Some(done) = record.done {
        structured["done"] = done.into();
    }
    structured["step"] = json!(record);
    result(record.is_error(), record.to_string(), structured)
}

/// For a call that did not come as far as a step.
fn refusal(failure: &Failure) -> CallToolResult {
    result(true, failure.to_string(), json!({"passed": false, "reason_code": failure.code, "message": failure.message}))
}

impl ServerHandler for BrowserTools {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("cogwheel-browser", env!("CARGO_PKG_VERSION")))
    }

    async fn list_tools(
        &self,
        _page: Option<PaginatedRequestParams>,
        _context: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let mut tools = catalogue::tools(self.sessions.settings.allow_evaluate);
        tools.push(Erasure::tool());
        Ok(ListToolsResult::with_all_items(tools))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        if request.name == Erasure::TOOL {
            return Ok(Erasure::answer(&context.meta, |erasure| self.sessions.forget(erasure)).await.into());
        }
        let caller = match Caller::of(&context.meta) {
            Ok(caller) => caller,
            Err(reason) => return Ok(refusal(&Code::InvalidArguments.because(reason)).into()),
        };
        let outcome = context.ct.run_until_cancelled(Box::pin(self.call(&caller, request))).await;
        let outcome = outcome.unwrap_or_else(|| Err(Code::Cancelled.because("The call was cancelled.")));
        Ok(outcome.unwrap_or_else(|failure| refusal(&failure)).into())
    }
}
