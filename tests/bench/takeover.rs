//! How long a run stands still when its owner fails: from the fault until a peer asks the model again.
//!
//! ```text
//! tests/run --release --bench takeover          10 tries of each fault
//! tests/run --release --bench takeover -- 50    50 tries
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

#[derive(Clone, Copy)]
enum Fault {
    Kill,
    Freeze,
    CutOff,
}

const CASES: [(Fault, &str, Duration); 3] = [
    (Fault::Kill, "is killed", Duration::from_millis(500)),
    (Fault::Freeze, "freezes", Duration::from_secs(10)),
    (Fault::CutOff, "loses the database", Duration::from_secs(10)),
];

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    // `cargo bench` passes a flag of its own.
    let argument = std::env::args().skip(1).find(|argument| argument != "--bench");
    let Some(tries) = argument.map_or(Some(10), |tries| tries.parse().ok()).filter(|tries| *tries > 0) else {
        eprintln!("The one argument is the number of tries, such as 10.");
        return ExitCode::FAILURE;
    };

    println!("| The owner | Median of {tries} | Worst | Target |\n|---|---|---|---|");
    let mut outcome = ExitCode::SUCCESS;
    for (fault, name, target) in CASES {
        let mut pauses = Vec::new();
        for _ in 0..tries {
            pauses.push(pause_after(fault).await);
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

async fn pause_after(fault: Fault) -> Duration {
    let mut cluster = Cluster::with_runtimes(2).await;
    let run = cluster.api.send("Tell me a story.").await;
    let mut interrupted = cluster.model.request().await;
    interrupted.say("Once upon ");
    let owner = cluster.owner().await;
    let survivor = cluster.frontend_of(1 - owner).await;
    // The fault must fall anywhere between two renewals of the lease, not always at the same point.
    tokio::time::sleep(Duration::from_millis(fastrand::u64(1000..3000))).await;

    let start = Instant::now();
    match fault {
        Fault::Kill => cluster.runtimes[owner].kill(),
        Fault::Freeze => cluster.runtimes[owner].freeze(),
        Fault::CutOff => cluster.links[owner].silence(),
    }
    let request = cluster.model.request().await;
    let pause = start.elapsed();

    request.answer("There was a bank.");
    assert_eq!(survivor.api.response(&run).await, "There was a bank.");
    pause
}
