//! Contexts, their limits, and a browser that crashes or was already running.

use std::{os::unix::process::CommandExt, process::Stdio, time::Duration};

use cogwheel_tool_host::Caller;
use nix::{
    sys::signal::{Signal, kill, killpg},
    unistd::Pid,
};
use serde_json::json;
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    time::{sleep, timeout},
};

use super::{Client, PATIENCE, Site, exists};
use crate::sessions::IfAbsent;

/// Kills the processes of one type in the browser that this client's server started.
async fn crash(client: &Client, kind: &str) {
    let caller = Caller { thread: client.thread.into(), ..Caller::default() };
    let context = client.sessions.turn(&caller, IfAbsent::Fail).await.unwrap().session.context();
    let processes = context.browser.call("SystemInfo.getProcessInfo", json!({})).await.unwrap();
    for process in processes["processInfo"].as_array().unwrap().iter().filter(|process| process["type"] == kind) {
        let id = i32::try_from(process["id"].as_i64().unwrap()).unwrap();
        if id > 1 {
            _ = kill(Pid::from_raw(id), Signal::SIGKILL);
        }
    }
}

async fn until(mut condition: impl AsyncFnMut() -> bool) {
    let waiting = async {
        while !condition().await {
            sleep(Duration::from_millis(100)).await;
        }
    };
    timeout(Duration::from_secs(PATIENCE.into()), waiting).await.unwrap();
}

#[tokio::test]
async fn threads_share_nothing_and_start_again_after_a_crash() {
    let site = Site::start().await;
    let ada = Client::of(&site, &["--max-contexts", "2"]).await;
    let (bo, cy) = (ada.in_thread("bo"), ada.in_thread("cy"));
    let checkout = json!({"url": site.url("/checkout")});
    ada.sign_in(&site).await;
    bo.step("navigate", checkout.clone(), json!({"url_contains": "/sign-in"})).await;
    cy.fails("navigate", checkout.clone(), "limit_reached").await.says("--max-contexts");
    bo.ok("close_browser", json!({})).await;
    cy.ok("navigate", checkout.clone()).await;

    crash(&ada, "renderer").await;
    ada.fails("snapshot", json!({}), "browser_crashed").await.says("Tab 1 crashed");
    ada.step("navigate", checkout.clone(), exists("text=Teapot")).await;

    crash(&ada, "browser").await;
    ada.fails("click", json!({"selector": "role=checkbox"}), "browser_crashed").await;
    ada.step("navigate", checkout.clone(), json!({"url_contains": "/sign-in"})).await;
    bo.ok("navigate", checkout).await;
    cy.fails("snapshot", json!({}), "browser_crashed").await;
}

#[tokio::test]
async fn an_idle_context_expires_and_takes_its_files_along() {
    let site = Site::start().await;
    let client = Client::of(&site, &["--idle-timeout", "0.2"]).await;
    let caller = Caller { thread: client.thread.into(), ..Caller::default() };
    let folder = client.sessions.turn(&caller, IfAbsent::Open).await.unwrap().session.context().browser.scratch();
    assert!(folder.exists());
    until(async || !folder.exists()).await;
    client.fails("snapshot", json!({}), "no_page").await.says("left idle");
}

#[tokio::test]
async fn a_page_that_hangs_is_stopped() {
    let site = Site::start().await;
    let client = Client::of(&site, &["--page-timeout", "4"]).await;
    let page = json!({"url": site.page("<button onclick='for (;;);'>Spin</button>")});
    // So short a limit may also be missed by a busy machine.
    until(async || client.call("navigate", page.clone()).await.is_error != Some(true)).await;
    client.fails("click", json!({"selector": "text=Spin"}), "page_unresponsive").await;
    until(async || client.call("snapshot", json!({})).await.is_error != Some(true)).await;
}

#[tokio::test]
async fn a_browser_that_cannot_start_says_why() {
    let site = Site::start().await;
    let client = Client::of(&site, &["--chromium", "ls"]).await;
    client.fails("navigate", json!({"url": site.url("/")}), "browser_unavailable").await.says("It said: ");
    let client = Client::of(&site, &["--cdp-url", &site.url("")]).await;
    client
        .fails("navigate", json!({"url": site.url("/")}), "browser_unavailable")
        .await
        .says("--remote-debugging-port");
}

struct Group(Pid);

impl Drop for Group {
    fn drop(&mut self) {
        _ = killpg(self.0, Signal::SIGKILL);
    }
}

#[tokio::test]
async fn a_running_browser_is_attached_to_under_the_same_rules_and_left_running() {
    let (site, other, home) = (Site::start().await, Site::start().await, tempfile::tempdir().unwrap());
    let mut command = std::process::Command::new("chromium");
    command.args(["--headless", "--no-sandbox", "--disable-gpu", "--no-startup-window", "--remote-debugging-port=0"]);
    command.args(["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--user-data-dir=profile"]);
    command
        .env_clear()
        .env("PATH", std::env::var_os("PATH").unwrap())
        .envs([("HOME", home.path()), ("TMPDIR", home.path())]);
    command.current_dir(&home).stderr(Stdio::piped()).process_group(0);
    let mut chromium = tokio::process::Command::from(command).spawn().unwrap();
    let _group = Group(Pid::from_raw(chromium.id().unwrap().cast_signed()));
    let mut log = BufReader::new(chromium.stderr.take().unwrap()).lines();
    let socket: url::Url = loop {
        if let Some(url) = log.next_line().await.unwrap().unwrap().strip_prefix("DevTools listening on ") {
            break url.parse().unwrap();
        }
    };
    tokio::spawn(async move { while let Ok(Some(_)) = log.next_line().await {} });

    for address in [socket.to_string(), format!("http://{}", socket.authority())] {
        let client = Client::of(&site, &["--cdp-url", &address]).await;
        client.step("navigate", json!({"url": site.url("/checkout")}), exists("name=Email")).await;
        let redirect = site.url(&format!("/redirect?to={}", other.url("/sign-in")));
        client.fails("navigate", json!({"url": redirect}), "address_refused").await;
        client.ok("close_browser", json!({})).await;
    }
    assert_eq!(other.requests(), [""; 0]);
}
