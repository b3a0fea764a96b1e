//! Takes each MCP call to its tool, in the caller's folder.

use std::sync::Arc;

use cogwheel_tool_host::{Caller, Erasure};
use parking_lot::Mutex;
use rmcp::{
    ErrorData, RoleServer, ServerHandler,
    model::{
        CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation, ListToolsResult,
        PaginatedRequestParams, ServerCapabilities, ServerConfig,
    },
    service::RequestContext,
};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use crate::{
    Config, Error, Outcome,
    erase::erase,
    files::{ListDir, ReadFile, WriteFile},
    folder::Root,
    grep::GrepFiles,
    instructions::{self, LoadSkill},
    listing,
    patch::ApplyPatch,
    shell::{Shell, Supervisor},
    text,
};

/// Each may hold whole files in memory.
const FILE_CALLS_AT_ONCE: usize = 8;
/// An error may quote an argument of any size.
const MAX_ERROR_BYTES: usize = 4000;
const CANCELLED: &str = "The call was cancelled.";

#[derive(Clone)]
pub(crate) struct WorkspaceTools(Arc<Workspace>);

struct Workspace {
    root: Root,
    shell: Shell,
    file_calls: Arc<Semaphore>,
    /// Two patches at once would each undo the other.
    writing: Mutex<()>,
}

impl WorkspaceTools {
    pub(crate) fn new(config: &Config, supervisor: Supervisor) -> Result<Self, Error> {
        let root = Root::open(config)?;
        let shell = Shell::new(config, &root, supervisor)?;
        let file_calls = Arc::new(Semaphore::new(FILE_CALLS_AT_ONCE));
        Ok(Self(Arc::new(Workspace { root, shell, file_calls, writing: Mutex::new(()) })))
    }

    async fn call(
        &self,
        tool: String,
        arguments: Value,
        context: &RequestContext<RoleServer>,
    ) -> Outcome<CallToolResult> {
        let caller = if self.0.root.per_thread { Caller::of(&context.meta)? } else { Caller::default() };
        if tool == "shell_command" {
            let approver = context.meta.get("cogwheel.dev/approved-by").and_then(Value::as_str);
            let folder = self.0.root.folder(&caller)?;
            return self.0.shell.run(parse(arguments)?, &folder, approver.filter(|name| !name.is_empty())).await;
        }

        let turn = Arc::clone(&self.0.file_calls).acquire_owned().await;
        let (workspace, cancel) = (Arc::clone(&self.0), context.ct.clone());
        let work = tokio::task::spawn_blocking(move || {
            let _turn = turn;
            workspace.use_files(&tool, arguments, &caller, &cancel)
        });
        let text = work.await.map_err(|error| format!("The tool failed: {error}."))??;
        Ok(CallToolResult::success(vec![ContentBlock::text(text)]))
    }
}

impl Workspace {
    fn use_files(&self, tool: &str, arguments: Value, caller: &Caller, cancel: &CancellationToken) -> Outcome {
        let folder = &self.root.folder(caller)?;
        let _turn = matches!(tool, "write_file" | "apply_patch").then(|| self.writing.lock());
        match tool {
            _ if cancel.is_cancelled() => Err(CANCELLED.to_owned()),
            "read_file" => parse::<ReadFile>(arguments)?.run(folder),
            "list_dir" => parse::<ListDir>(arguments)?.run(folder, cancel),
            "grep_files" => parse::<GrepFiles>(arguments)?.run(folder, cancel),
            "write_file" => parse::<WriteFile>(arguments)?.run(folder),
            "apply_patch" => parse::<ApplyPatch>(arguments)?.run(folder),
            "load_skill" => parse::<LoadSkill>(arguments)?.run(folder, cancel),
            "read_instructions" => instructions::read(folder, &self.shell.describe(), cancel),
            _ => Err(format!("There is no tool {tool:?}.")),
        }
    }
}

fn parse<T: DeserializeOwned>(arguments: Value) -> Outcome<T> {
    serde_path_to_error::deserialize(arguments).map_err(|error| format!("The arguments are not valid: {error}."))
}

impl ServerHandler for WorkspaceTools {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("cogwheel-workspace", env!("CARGO_PKG_VERSION")))
    }

    async fn list_tools(
        &self,
        _page: Option<PaginatedRequestParams>,
        _context: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let mut tools = listing::tools(&self.0.shell);
        // What is in a shared root belongs to no thread.
        tools.extend(self.0.root.per_thread.then(Erasure::tool));
        Ok(ListToolsResult::with_all_items(tools))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        if request.name == Erasure::TOOL && self.0.root.per_thread {
            let (workspace, cancel) = (Arc::clone(&self.0), context.ct.clone());
            let remove = |erasure: Erasure| async move {
                tokio::task::spawn_blocking(move || erase(&workspace.root, &erasure, &cancel)).await?
            };
            return Ok(Erasure::answer(&context.meta, remove).await.into());
        }
        if !listing::tools(&self.0.shell).iter().any(|tool| tool.name == request.name) {
            return Err(ErrorData::invalid_params("There is no such tool here. See tools/list.", None));
        }
        let call = self.call(request.name.into_owned(), request.arguments.unwrap_or_default().into(), &context);
        let outcome = context.ct.run_until_cancelled(call).await.unwrap_or_else(|| Err(CANCELLED.to_owned()));
        let failure =
            |reason: String| CallToolResult::error(vec![ContentBlock::text(text::start(&reason, MAX_ERROR_BYTES))]);
        Ok(outcome.unwrap_or_else(failure).into())
    }
}
