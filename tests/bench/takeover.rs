//! How long a run stands still when its owner fails: from the fault until a peer asks the model again.
//! And how long a cancel takes to reach the model and the tool.
//!
//! ```text
//! tests/run --profile dist --bench takeover          10 tries of each case
//! tests/run --profile dist --bench takeover -- 50    50 tries
//! ```
//!
//! It uses two runtimes with default settings, and fails if the worst try misses its target.
#![allow(clippy::unwrap_used, clippy::panic, reason = "a helper ends the benchmark by panicking")]

#[path = "../system/harness/mod.rs"]
#[expect(dead_code, reason = "the system tests use the rest")]
mod harness;

use std::process::ExitCode;
use std::time::{Duration, Instant};

use harness::cluster::Cluster;
use harness::resources::charge;

#[derive(Clone, Copy)]
enum Case {
    Kill,
    Freeze,
    CutOff,
    CancelModel,
    CancelTool,
}

const CASES: [(Case, &str, Duration); 5] = [
    (Case::Kill, "The owner is killed, until the run goes on", Duration::from_millis(500)),
    (Case::Freeze, "The owner freezes, until the run goes on", Duration::from_secs(10)),
    (Case::CutOff, "The owner loses the database, until the run goes on", Duration::from_secs(10)),
    (Case::CancelModel, "A peer gets a cancel, until the model request is closed", Duration::from_secs(1)),
    (Case::CancelTool, "A peer gets a cancel, until the tool is told", Duration::from_secs(1)),
];

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    // `cargo bench` passes a flag of its own.
    let argument = std::env::args().skip(1).find(|argument| argument != "--bench");
    let Some(tries) = argument.map_or(Some(10), |tries| tries.parse().ok()).filter(|tries| *tries > 0) else {
        eprintln!("The one argument is the number of tries, such as 10.");
        return ExitCode::FAILURE;
    };

    println!("| From, until | Median of {tries} | Worst | Target |\n|---|---|---|---|");
    let mut outcome = ExitCode::SUCCESS;
    for (case, name, target) in CASES {
        let mut pauses = Vec::new();
        for _ in 0..tries {
            pauses.push(measure(case).await);
        }
        pauses.sort();
        let (median, worst) = (pauses[tries / 2], pauses[tries - 1]);
        println!(
            "| {name} | {:.3} s | {:.3} s | {} s |",
            median.as_secs_f64(),
            worst.as_secs_f64(),
            target.as_secs_f64()
        );
        if worst > target {
            outcome = ExitCode::FAILURE;
        }
    }
    outcome
}

async fn measure(case: Case) -> Duration {
    let mut cluster = Cluster::with_runtimes(2).await;
    let run = cluster.api.send("Charge the customer.").await;
    let mut request = cluster.model.request().await;
    let owner = cluster.owner().await;
    let peer = cluster.frontend_of(1 - owner).await;
    // The fault must fall anywhere between two renewals of the lease, not always at the same point.
    tokio::time::sleep(Duration::from_millis(fastrand::u64(1000..3000))).await;

    if let Case::CancelTool = case {
        request.call("bank__charge", charge());
        let call = cluster.bank.call().await;
        return time(async { tokio::join!(peer.api.cancel(&run), call.cancelled()) }).await;
    }
    request.say("Let me ");
    let start = Instant::now();
    match case {
        Case::Kill => cluster.runtimes[owner].kill(),
        Case::Freeze => cluster.runtimes[owner].freeze(),
        Case::CutOff => cluster.links[owner].silence(),
        Case::CancelModel | Case::CancelTool => {
            return time(async { tokio::join!(peer.api.cancel(&run), request.closed()) }).await;
        }
    }
    let second_try = cluster.model.request().await;
    let pause = start.elapsed();

    second_try.answer("No need.");
    assert_eq!(peer.api.response(&run).await, "No need.");
    pause
}

async fn time(work: impl Future) -> Duration {
    let start = Instant::now();
    work.await;
    start.elapsed()
}
