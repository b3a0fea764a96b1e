//! One Cogwheel server: a process and its port.

use std::ops::{Deref, DerefMut};
use std::process::Command;

use reqwest::StatusCode;

use super::api::Api;
use super::net::Port;
use super::process::Process;
use super::wait;

pub(crate) struct Service {
    process: Process,
    pub(crate) port: Port,
    /// A client with no token.
    pub(crate) api: Api,
}

impl Service {
    /// Starts `command` with `--listen` added, and does not wait for it.
    pub(crate) fn spawn(name: &str, mut command: Command) -> Self {
        let port = Port::reserve();
        command.args(["--listen", &port.to_string()]);
        Self { process: Process::start(&format!("{name} on {port}"), command), api: Api::at(&port), port }
    }

    pub(crate) async fn start(name: &str, command: Command) -> Self {
        let mut service = Self::spawn(name, command);
        service.ready().await;
        service
    }

    pub(crate) async fn ready(&mut self) {
        self.process.until(async || self.api.probe("/readyz").await == Some(StatusCode::OK)).await;
    }

    /// Waits until it answers that it is not ready.
    pub(crate) async fn unready(&self) {
        let unready = async || self.api.probe("/readyz").await == Some(StatusCode::SERVICE_UNAVAILABLE);
        wait::until("the service to turn unready", unready).await;
    }

    pub(crate) async fn start_again(&mut self) {
        self.process.respawn();
        self.ready().await;
    }

    /// Waits for the clean exit that ends a drain.
    pub(crate) async fn drained(&mut self) {
        assert_eq!(self.process.exited().await.code(), Some(0));
    }

    pub(crate) async fn drain(&mut self) {
        self.process.terminate();
        self.drained().await;
    }

    /// The sum of a metric over all of its labels.
    pub(crate) async fn metric(&self, name: &str) -> f64 {
        let page = self.api.get("/metrics").await;
        assert_eq!(page.status, StatusCode::OK);
        let samples = page.text.lines().filter(|line| line.split(['{', ' ']).next() == Some(name));
        samples.map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap()).sum()
    }
}

impl Deref for Service {
    type Target = Process;

    fn deref(&self) -> &Process {
        &self.process
    }
}

impl DerefMut for Service {
    fn deref_mut(&mut self) -> &mut Process {
        &mut self.process
    }
}
