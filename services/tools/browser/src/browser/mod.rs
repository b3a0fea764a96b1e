//! The one browser that all contexts share.

mod launch;

use std::{
    io,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

pub(crate) use launch::Launch;
use launch::Process;
use serde_json::{Value, json};
use tokio::{net::TcpStream, time::timeout};
use url::Url;

use crate::{
    cdp::{self, Connection},
    failure::{Code, Failure, Result},
    http,
    network::Gate,
};

/// A browser that takes this long over a command of its own has hung. A slow page does not count.
const TIMEOUT: Duration = Duration::from_secs(90);
const ATTACH_TIMEOUT: Duration = Duration::from_secs(20);

pub(crate) enum Source {
    Launch(Launch),
    Attach(Url),
}

/// Dropping it ends a browser that we started, and leaves any other running without our contexts.
pub(crate) struct Browser {
    pub connection: Arc<Connection>,
    pub gate: Gate,
    process: Option<Process>,
}

impl Browser {
    pub(crate) async fn start(source: &Source) -> Result<Self> {
        let unavailable = |message: String| Code::BrowserUnavailable.because(message);
        let mut browser = match source {
            Source::Launch(launch) => {
                let (process, connection) =
                    launch.start().map_err(|error| unavailable(format!("Chromium cannot be started: {error}.")))?;
                Self { connection, gate: Gate::LOOPBACK, process: Some(process) }
            }
            Source::Attach(url) => {
                let attached = timeout(ATTACH_TIMEOUT, Self::attach(url)).await.unwrap_or_else(|late| Err(late.into()));
                attached.map_err(|error| {
                    unavailable(format!(
                        "No browser answers at --cdp-url: {error}. Start one with --remote-debugging-port."
                    ))
                })?
            }
        };
        match (browser.call("Target.setDiscoverTargets", json!({"discover": true})).await, &mut browser.process) {
            (Ok(_), _) => Ok(browser),
            (Err(_), Some(process)) => Err(unavailable(process.why_it_failed().await)),
            (Err(failure), None) => Err(unavailable(format!("--cdp-url must lead to a whole browser. {failure}"))),
        }
    }

    async fn attach(url: &Url) -> io::Result<Self> {
        let mut url = url.clone();
        if url.scheme() == "http" {
            url.set_path("/json/version");
            let version = http::request(&url, None).await.map_err(io::Error::other)?;
            let named = version["webSocketDebuggerUrl"].as_str().and_then(|named| Url::parse(named).ok());
            // Only the path, since a browser behind a forwarded port does not know its own address.
            url.set_path(named.ok_or(io::Error::other("/json/version names no WebSocket"))?.path());
            _ = url.set_scheme("ws");
        }
        let address = format!("{}:{}", url.host_str().unwrap_or_default(), url.port().unwrap_or(80));
        let socket = TcpStream::connect(address).await?;
        let gate = Gate { ours: socket.local_addr()?.ip(), browser: socket.peer_addr()?.ip() };
        Ok(Self { connection: Connection::over_websocket(&url, socket).await?, gate, process: None })
    }

    pub(crate) async fn call(&self, method: &str, params: Value) -> Result<Value> {
        let reply = timeout(TIMEOUT, self.connection.call(None, method, params)).await;
        Ok(reply.inspect_err(|_| self.connection.close()).unwrap_or(Err(cdp::Error::Closed))?)
    }

    /// Where to keep files that should not outlive the browser.
    pub(crate) fn scratch(&self) -> PathBuf {
        self.process.as_ref().map(Process::folder).map_or_else(std::env::temp_dir, Path::to_owned)
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        self.connection.close();
    }
}

impl From<cdp::Error> for Failure {
    fn from(error: cdp::Error) -> Self {
        match error {
            cdp::Error::Closed => Code::BrowserCrashed.because(
                "The browser crashed or hung, and its tabs and cookies are lost. The next navigate starts it again.",
            ),
            cdp::Error::Refused(why) => Code::PageError.because(format!("The browser refused a command: {why}")),
        }
    }
}
