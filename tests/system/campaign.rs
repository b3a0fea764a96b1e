//! The fault campaign: a whole cluster under mixed load, struck by a seeded schedule of faults, and then judged.
//!
//! `CAMPAIGN_FAULTS` and `CAMPAIGN_SEED` choose the schedule. The seed fixes the faults and each client's messages,
//! but not how they interleave.

mod actors;
mod checker;
mod clients;
mod edges;
mod fleet;
mod history;
mod job;
mod report;
mod schedule;

use std::time::Instant;

use futures::future::join_all;
use tokio_util::sync::CancellationToken;

use self::clients::Client;
use self::edges::Edges;
use self::fleet::Fleet;
use self::history::Recorder;
use crate::harness::bank::Bank;
use crate::harness::model::Model;

const CLIENTS: u64 = 8;
const BREACHES_SHOWN: usize = 30;
/// What a process may gain in the second half of a campaign. A runtime's caches are still filling then.
const MAX_GROWTH_MIB: f64 = 24.0;

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().unwrap_or_else(|_| panic!("{name} must be a number")))
}

#[tokio::test]
async fn the_promises_hold_through_a_schedule_of_faults() {
    let (count, seed) = (setting("CAMPAIGN_FAULTS", 20), setting("CAMPAIGN_SEED", 1));
    let (model, bank, recorder) = (Model::start().await, Bank::start().await, Recorder::default());
    let fleet = Fleet::start(&job::resources(&model, &bank)).await;
    let edges = Edges::new(fleet.urls(), recorder.clone());
    let (began, calm) = (Instant::now(), CancellationToken::new());

    let campaign = async {
        let storm = async {
            let memory = fleet.suffer(schedule::faults(count as usize, seed), &recorder).await;
            calm.cancel();
            memory
        };
        let clients = (0..CLIENTS).map(|number| Client::new(number, seed, &edges, &recorder).work_until(&calm));
        let (memory, _) = tokio::join!(storm, join_all(clients));
        clients::read_the_other_runs(&edges, &recorder).await;
        memory
    };
    let memory = actors::serving(&model, &bank, &recorder, campaign).await;

    let history = recorder.lock();
    println!("seed {seed}, {:.0?}\n{}", began.elapsed(), report::summary(&history, &memory));
    let breaches = checker::check(&history);
    if !breaches.is_empty() {
        let evidence = fleet.keep_logs();
        std::fs::write(evidence.join("history"), report::in_full(&history)).unwrap();
        let shown: Vec<_> = breaches.iter().take(BREACHES_SHOWN).map(ToString::to_string).collect();
        panic!("{} breaches; see {}\n{}", breaches.len(), evidence.display(), shown.join("\n"));
    }
    assert!(history.runs.len() as u64 >= count, "there was too little load to prove anything");
    for (process, samples) in &memory {
        let growth = samples[samples.len() - 1] - samples[samples.len() / 2];
        assert!(growth < MAX_GROWTH_MIB, "{process:?} grew by {growth:.1} MiB");
    }
}
