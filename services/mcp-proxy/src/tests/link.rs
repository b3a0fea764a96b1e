use std::time::Duration;

use cogwheel_server::{Access, Drain};
use futures::FutureExt;

use super::rig::{DEADLINE, Port, Rig, Runtime, proxy_for, until};
use super::tool_server::ToolServer;
use crate::{Error, Programs};

#[tokio::test]
async fn a_call_outlives_its_runtime_and_reaches_the_next() {
    let (rig, server) = (Rig::new().await, ToolServer::start().await);
    assert!(rig.proxy.readiness()().is_err());
    rig.runtime.apply(&[("bank", server.spec())]).await;
    let call = rig.runtime.dispatch("bank", "wait", "{}").await;
    server.has_begun(1).await;

    let address = rig.runtime_port.close().await;
    server.release();
    assert_eq!(rig.proxy.readiness()(), Ok(()));

    let next = Runtime::default();
    let _port = Port::open_at(address, next.router()).await;
    let report = next.report(&call).await;
    assert_eq!((&*report.content, &report.proxy_id), ("done", &rig.runtime.heard.borrow().proxy_id.clone()));
    next.listing("bank", |listing| listing.tools.len() == 3).await;
    assert_eq!(server.log.borrow().calls.len(), 1);
}

#[tokio::test]
async fn every_replica_is_attached_and_the_owner_gets_the_report() {
    let (runtimes, server) = ([Runtime::default(), Runtime::default()], ToolServer::start().await);
    let ports = [Port::open(runtimes[0].router()).await, Port::open(runtimes[1].router()).await];
    let drain = Drain::manual(Duration::ZERO, DEADLINE);
    let _proxy = proxy_for(&[ports[0].address, ports[1].address], Programs::Refused, Access::local(), &drain);
    runtimes[0].apply(&[("bank", server.spec())]).await;
    for runtime in &runtimes {
        runtime.listing("bank", |_| true).await;
        for _ in 0..3 {
            runtime.call("bank", "echo", "{}").await;
        }
    }
}

#[tokio::test]
async fn a_draining_proxy_says_so_and_finishes_its_call() {
    let (rig, server) = (Rig::new().await, ToolServer::start().await);
    rig.runtime.apply(&[("bank", server.spec())]).await;
    let call = rig.runtime.dispatch("bank", "wait", "{}").await;
    server.has_begun(1).await;
    assert!(until(&rig.runtime.heard, |heard| heard.accepting).await);

    rig.drain.begin();
    let mut drained = Box::pin(rig.proxy.drained());
    assert!((&mut drained).now_or_never().is_none() && rig.proxy.readiness()().is_err());
    until(&rig.runtime.heard, |heard| heard.accepting.filter(|accepting| !accepting)).await;
    server.release();
    drained.await.unwrap();
    assert_eq!(rig.runtime.report(&call).now_or_never().unwrap().content, "done");
}

#[tokio::test]
async fn a_drain_that_runs_out_of_time_is_an_error() {
    let (runtime, server) = (Runtime::default(), ToolServer::start().await);
    let port = Port::open(runtime.router()).await;
    let drain = Drain::manual(Duration::ZERO, Duration::ZERO);
    let proxy = proxy_for(&[port.address], Programs::Refused, Access::local(), &drain);
    runtime.apply(&[("bank", server.spec())]).await;
    runtime.dispatch("bank", "wait", "{}").await;
    server.has_begun(1).await;
    drain.begin();
    assert!(matches!(proxy.drained().await, Err(Error::Undrained)));
}
