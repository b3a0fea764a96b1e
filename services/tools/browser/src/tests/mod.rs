//! The tools are tested as a client meets them: over MCP, with a real Chromium, on pages that the tests serve.

mod addresses;
mod captcha;
mod fuzz;
mod lifetime;
mod privacy;
mod reading;
mod site;
mod steps;

use std::sync::Arc;

use clap::{Args, Command, FromArgMatches};
use rmcp::{
    RoleClient, ServiceExt,
    model::{CallToolRequestParams, CallToolResult, RequestMetaObject, object},
    service::RunningService,
};
use serde_json::{Value, json};

use self::site::Site;
use crate::{Config, config::Settings, sessions::Sessions, tools::BrowserTools};

/// For what is expected to happen. A loaded machine may need it.
const PATIENCE: u32 = 120;

#[derive(Clone)]
struct Client {
    mcp: Arc<RunningService<RoleClient, ()>>,
    sessions: Arc<Sessions>,
    thread: &'static str,
}

#[derive(Debug)]
struct Reply {
    text: String,
    json: Value,
}

fn settings(flags: &[&str]) -> Settings {
    let command =
        Config::augment_args(Command::new("browser").args_override_self(true)).mut_args(|flag| flag.env(None));
    let matches = command.get_matches_from(["browser", "--page-timeout", "120"].iter().chain(flags));
    Config::from_arg_matches(&matches).unwrap().settings().unwrap()
}

impl Client {
    /// A server that may reach `site` and nothing else.
    async fn of(site: &Site, flags: &[&str]) -> Self {
        Self::with(&[&["--allow-host", &site.address.to_string()], flags].concat()).await
    }

    async fn with(flags: &[&str]) -> Self {
        let sessions = Sessions::new(settings(flags));
        let (tools, (ours, theirs)) = (BrowserTools::new(sessions.clone()), tokio::io::duplex(1 << 16));
        tokio::spawn(async move { tools.serve(theirs).await.unwrap().waiting().await });
        Self { mcp: Arc::new(().serve(ours).await.unwrap()), sessions, thread: "default" }
    }

    fn in_thread(&self, thread: &'static str) -> Self {
        Self { thread, ..self.clone() }
    }

    async fn call(&self, tool: &'static str, arguments: Value) -> CallToolResult {
        let mut request = CallToolRequestParams::new(tool).with_arguments(object(arguments));
        request
            .meta
            .get_or_insert_with(RequestMetaObject::new)
            .insert("cogwheel.dev/thread".into(), self.thread.into());
        self.mcp.call_tool(request).await.unwrap()
    }

    async fn reply(&self, tool: &'static str, arguments: Value, is_error: bool) -> Reply {
        let result = self.call(tool, arguments.clone()).await;
        let text = result.content[0].as_text().unwrap().text.clone();
        assert_eq!(result.is_error == Some(true), is_error, "{tool} {arguments}: {text}");
        Reply { text, json: result.structured_content.unwrap_or_default() }
    }

    async fn ok(&self, tool: &'static str, arguments: Value) -> Reply {
        self.reply(tool, arguments, false).await
    }

    /// A call that fails for `reason`.
    async fn fails(&self, tool: &'static str, arguments: Value, reason: &str) -> Reply {
        let reply = self.reply(tool, arguments, true).await;
        assert_eq!(reply.json["reason_code"], reason, "{}", reply.text);
        reply
    }

    /// An action after which `expect` comes to hold.
    async fn step(&self, tool: &'static str, mut arguments: Value, expect: Value) -> Reply {
        (arguments["expect"], arguments["within_seconds"]) = (expect, PATIENCE.into());
        let reply = self.ok(tool, arguments).await;
        assert_eq!(reply.json["step"]["verdict"], "passed");
        reply
    }

    async fn open(&self, url: &str) -> Reply {
        self.ok("navigate", json!({"url": url})).await
    }

    async fn click(&self, selector: &str, expect: Value) -> Reply {
        self.step("click", json!({"selector": selector}), expect).await
    }

    async fn fill(&self, selector: &str, text: &str) -> Reply {
        self.ok("type", json!({"selector": selector, "text": text})).await
    }

    async fn holds(&self, predicate: Value) -> bool {
        self.ok("verify", json!({"predicate": predicate})).await.json["passed"].as_bool().unwrap()
    }

    async fn sign_in(&self, site: &Site) {
        self.open(&site.url("/sign-in")).await;
        self.fill("name=Email", site::EMAIL).await;
        let password = json!({"selector": "name=Password", "text": site::PASSWORD, "submit": true});
        self.step("type", password, json!({"url_contains": "/checkout"})).await;
    }
}

impl Reply {
    #[track_caller]
    fn says(&self, words: &str) -> &Self {
        assert!(self.text.contains(words), "expected {words:?} in:\n{}", self.text);
        self
    }
}

fn exists(selector: &str) -> Value {
    json!({"exists": selector})
}
