//! Real runtimes, the real store and the proxy's real executor, under seeded faults on a simulated clock.
//!
//! Every exchange between processes is a step at which a fault can strike. A history is a workload with its faults,
//! and it is judged by what clients and the tool server saw. A failure prints how to replay it:
//!
//! ```sh
//! SIMULATION_REPLAY=7:31:Freeze tests/run -p cogwheel-simulation
//! ```
#![cfg(test)]

mod client;
mod database;
mod erasure;
mod faults;
mod limits;
mod mirror;
mod model;
mod promises;
mod proxy;
mod runtime;
mod scenes;
mod workflow;
mod world;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use database::Defect;
use faults::{Fault, History, Schedule, Workload};
use mirror::Mirror;
use scenes::Scene;
use world::Report;

/// `SIMULATION_SCALE=20` runs twenty times as many.
fn scaled(count: u64) -> u64 {
    count * std::env::var("SIMULATION_SCALE").map_or(1, |scale| scale.parse().unwrap())
}

fn run(history: History, defect: Defect) -> Report {
    run_beside(None, history, defect)
}

fn run_beside(mirror: Option<Arc<Mirror>>, history: History, defect: Defect) -> Report {
    let tokio = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
    tokio.block_on(world::live_through(history, defect, mirror))
}

/// The first history that breaks a promise, if there is one.
fn find_violation(histories: &[History], defect: Defect) -> Option<(History, Report)> {
    let next = AtomicUsize::new(0);
    let search = || loop {
        let history = *histories.get(next.fetch_add(1, Ordering::Relaxed))?;
        let report = run(history, defect);
        if !report.violations.is_empty() {
            next.store(histories.len(), Ordering::Relaxed);
            return Some((history, report));
        }
    };
    std::thread::scope(|scope| {
        let helper = scope.spawn(search);
        search().or(helper.join().unwrap())
    })
}

fn assert_promises_hold(mut histories: Vec<History>) {
    let replay = std::env::var("SIMULATION_REPLAY").ok();
    if let Some(replay) = &replay {
        histories = vec![replay.parse().unwrap()];
    }
    if let Some((history, report)) = find_violation(&histories, Defect::None) {
        let log = if replay.is_some() { report.log.join("\n") } else { String::new() };
        panic!("{log}\n{}\nReplay it, with its log, by SIMULATION_REPLAY={history}", report.violations.join("\n"));
    }
    println!("{} histories kept every promise", histories.len());
}

/// One history for each fault at each step that the workload takes when nothing goes wrong.
fn every_single_fault(workload: Workload, seed: u64) -> Vec<History> {
    let history = History { workload, seed, schedule: Schedule::Calm };
    let calm = run(history, Defect::None);
    assert_eq!(calm.violations, [""; 0], "replay it by SIMULATION_REPLAY={history}");
    let at_step = |step| Fault::ALL.map(|fault| History { schedule: Schedule::Once { step, fault }, ..history });
    (0..calm.steps).flat_map(at_step).collect()
}

/// What comes long before or after it is like any other talk.
fn faults_around_the_erasure(seed: u64) -> Vec<History> {
    let log = run(History { workload: Workload::Erase, seed, schedule: Schedule::Calm }, Defect::None).log;
    let line = log.iter().find(|line| line.contains(": erase ")).expect("nothing was erased");
    let erasure = step_of(line);
    let is_near =
        |history: &History| matches!(history.schedule, Schedule::Once { step, .. } if step.abs_diff(erasure) <= 8);
    every_single_fault(Workload::Erase, seed).into_iter().filter(is_near).collect()
}

/// Whether its workload has a charge, and in each graph a person's decision, a review and a compaction.
fn has_everything(seed: &u64) -> bool {
    let log = run(History { workload: Workload::Talk, seed: *seed, schedule: Schedule::Calm }, Defect::None).log;
    let has = |part: &str, node: &str| {
        let node = format!(r#""node":"{node}""#);
        log.iter().any(|line| line.contains(part) && line.contains(&node))
    };
    let graph_has_all = |(planner, runner): (&str, &str)| {
        has(r#""by":"app""#, runner) && has("(reviewer)", runner) && has("context_optimized", planner)
    };
    log.iter().any(|line| line.contains("charge runs"))
        && [("director", "thinker"), ("agent", "tools")].into_iter().all(graph_has_all)
}

fn storms(workload: Workload, count: u64) -> Vec<History> {
    (0..count).map(|seed| History { workload, seed, schedule: Schedule::Storm }).collect()
}

#[test]
fn the_promises_survive_each_fault_at_each_step() {
    let seeds: Vec<_> = (0..scaled(200)).filter(has_everything).take(scaled(1) as usize).collect();
    assert!(!seeds.is_empty(), "no workload has approvals and compaction in both graphs");
    assert_promises_hold(seeds.into_iter().flat_map(|seed| every_single_fault(Workload::Talk, seed)).collect());
}

#[test]
fn the_promises_survive_storms_of_faults() {
    assert_promises_hold(storms(Workload::Talk, scaled(700)));
}

#[test]
fn a_clear_and_a_delete_survive_each_fault_at_each_step_around_them() {
    // Seeds take turns at the graph, and in pairs at clearing or deleting.
    let seeds = (0..scaled(1)).flat_map(|round| [4 * round, 4 * round + 3]);
    assert_promises_hold(seeds.flat_map(faults_around_the_erasure).collect());
}

#[test]
fn a_clear_and_a_delete_survive_storms_of_faults() {
    assert_promises_hold(storms(Workload::Erase, scaled(100)));
}

#[test]
fn a_workflow_runs_and_undoes_each_step_once_through_each_fault_at_each_step() {
    assert_promises_hold((0..scaled(1)).flat_map(|round| every_single_fault(Workload::Workflow, 3 * round)).collect());
}

#[test]
fn a_workflow_survives_storms_of_faults() {
    assert_promises_hold(storms(Workload::Workflow, scaled(90)));
}

fn calm_histories(workload: Workload, count: u64) -> Vec<History> {
    (0..count).map(|seed| History { workload, seed, schedule: Schedule::Calm }).collect()
}

/// Each with a seed, and with something that its history shows if the scene comes to its point.
const STRUCK_SCENES: [(Scene, u64, &str); 5] = [
    (Scene::Ask, 1, "client_tool_requested"),
    // The message withdraws an approval.
    (Scene::Steer, 84, r#""status":"cancelled""#),
    (Scene::Detach, 3, "wire runs"),
    (Scene::Retry, 0, "ends: Some(Failed)"),
    (Scene::Fork, 0, ": fork "),
];

/// The faults take turns from step to step. At ten times the scale, each strikes every step.
#[test]
fn questions_steering_detached_approvals_retries_and_forks_survive_a_fault_at_each_step() {
    let has_its_turn = |history: &History| {
        let Schedule::Once { step, fault } = history.schedule else { return false };
        (0..scaled(1)).any(|round| Fault::ALL[(3 * step + round) as usize % Fault::ALL.len()] == fault)
    };
    let strike = |(scene, seed, sign): (Scene, u64, &str)| {
        let history = History { workload: Workload::Scene(scene), seed, schedule: Schedule::Calm };
        assert!(run(history, Defect::None).log.iter().any(|line| line.contains(sign)), "{history} lacks {sign}");
        every_single_fault(history.workload, seed)
    };
    assert_promises_hold(STRUCK_SCENES.into_iter().flat_map(strike).filter(has_its_turn).collect());
}

#[test]
fn the_scenes_survive_storms_of_faults() {
    assert_promises_hold(Scene::ALL.map(|scene| storms(Workload::Scene(scene), scaled(6))).concat());
}

#[test]
fn a_message_may_steer_at_any_step() {
    assert_promises_hold(calm_histories(Workload::Scene(Scene::Steer), scaled(17)));
}

fn step_of(line: &str) -> u64 {
    line.split_whitespace().nth(1).unwrap().parse().unwrap()
}

#[test]
fn a_steering_message_spares_an_earlier_answer_that_is_read_with_it() {
    let calm = History { workload: Workload::Scene(Scene::Steer), seed: 5, schedule: Schedule::Calm };
    let answered = step_of(run(calm, Defect::None).log.iter().find(|line| line.contains(": resolve ")).unwrap());
    let reads_both_at_once = |step| {
        let history = History { schedule: Schedule::Once { step, fault: Fault::Freeze }, ..calm };
        let Report { violations, log, .. } = run(history, Defect::None);
        assert_eq!(violations, [""; 0], "replay it by SIMULATION_REPLAY={history}");
        let entry_of = |name: &str| {
            let id = log.iter().find(|line| line.contains(name))?.split_whitespace().nth(2)?;
            id.parse::<cogwheel_api::stream::Cursor>().ok().map(|cursor| cursor.entry)
        };
        entry_of("\"steered\"").is_some_and(|entry| Some(entry) == entry_of("\"question_answered\""))
    };
    assert!((answered + 1..answered + 8).any(reads_both_at_once), "no owner found both in its mail");
}

/// The message that goes on from another run's work is held up until its thread has been erased.
fn sequels_overtaken_by_the_erasure(scene: Scene) -> impl Iterator<Item = History> {
    [10, 11, 9].into_iter().map(move |seed| {
        let calm = History { workload: Workload::ErasedScene(scene), seed, schedule: Schedule::Calm };
        let log = run(calm, Defect::None).log;
        let earlier = log.iter().take_while(|line| !line.contains(": erase "));
        let step = step_of(earlier.filter(|line| line.contains(": accept ")).last().unwrap());
        History { schedule: Schedule::Once { step, fault: Fault::Freeze }, ..calm }
    })
}

#[test]
fn a_scene_may_be_erased_at_any_point() {
    let all_along = Scene::ALL
        .map(Workload::ErasedScene)
        .map(|workload| [calm_histories(workload, scaled(scenes::MOMENTS)), storms(workload, scaled(2))].concat());
    let overtaken = [Scene::Detach, Scene::Retry].into_iter().flat_map(sequels_overtaken_by_the_erasure);
    assert_promises_hold(all_along.into_iter().flatten().chain(overtaken).collect());
}

/// The first history in which Postgres answers otherwise than SQLite, with that answer.
fn find_disagreement(mirror: &Arc<Mirror>, histories: Vec<History>) -> Option<(History, String)> {
    histories.into_iter().find_map(|history| {
        mirror.empty();
        let violations = run_beside(Some(mirror.clone()), history, Defect::None).violations;
        Some((history, violations.into_iter().find(|violation| violation.starts_with("the stores disagree"))?))
    })
}

#[test]
fn postgres_gives_every_answer_that_sqlite_gives() {
    let histories = match std::env::var("SIMULATION_REPLAY") {
        Ok(replay) => vec![replay.parse().unwrap()],
        Err(_) => [
            storms(Workload::Talk, scaled(8)),
            storms(Workload::Erase, scaled(4)),
            storms(Workload::Workflow, scaled(3)),
            STRUCK_SCENES
                .map(|(scene, seed, _)| History { workload: Workload::Scene(scene), seed, schedule: Schedule::Calm })
                .into(),
            Scene::ALL.map(|scene| storms(Workload::ErasedScene(scene), scaled(1))).concat(),
        ]
        .concat(),
    };
    if let Some((history, difference)) = find_disagreement(&Mirror::new(), histories) {
        panic!("{difference}\nReplay it by SIMULATION_REPLAY={history}");
    }
}

#[test]
fn it_catches_a_postgres_that_differs() {
    let defects = [
        // It shows only with time: a parked thread sleeps on until its deadline.
        (Workload::Talk, "wake(thread bigint)"),
        (Workload::Erase, "erase_contents(_thread bigint)"),
    ];
    for (workload, function) in defects {
        let mirror = Mirror::new();
        mirror.administer(&format!("create or replace function cogwheel.{function} returns void language sql as ''"));
        assert!(find_disagreement(&mirror, storms(workload, 30)).is_some(), "an empty {function} went unnoticed");
    }
}

#[test]
fn a_seed_replays_its_history_exactly() {
    let scenes = Scene::ALL.map(|scene| storms(Workload::ErasedScene(scene), 1)).concat();
    for history in [storms(Workload::Talk, 20), storms(Workload::Erase, 8), scenes].concat() {
        assert_eq!(
            run(history, Defect::None).log,
            run(history.to_string().parse().unwrap(), Defect::None).log,
            "{history}"
        );
    }
}

#[test]
fn it_catches_a_store_that_skips_the_epoch_check() {
    let (_, report) =
        find_violation(&storms(Workload::Talk, 1000), Defect::SkipsEpochCheck).expect("the defect went unnoticed");
    assert!(report.violations.iter().any(|violation| violation.starts_with("promise 2")), "{:?}", report.violations);
}

#[test]
fn it_catches_a_store_that_grants_every_call() {
    let (_, report) =
        find_violation(&storms(Workload::Talk, 1000), Defect::GrantsEveryCall).expect("the defect went unnoticed");
    assert!(report.violations.iter().any(|violation| violation.contains("the tool ran")), "{:?}", report.violations);
}

#[test]
fn it_catches_a_store_that_voids_an_offer_too_early() {
    find_violation(&storms(Workload::Talk, 1000), Defect::VoidsOffersEarly).expect("the defect went unnoticed");
}

#[test]
fn it_catches_a_store_that_erases_too_little_or_too_much() {
    for (defect, complaint) in
        [(Defect::ErasesNothing, "is still in the journal"), (Defect::ErasesAnyVersion, "a later message")]
    {
        let complains = |history| run(history, defect).violations.iter().any(|violation| violation.contains(complaint));
        assert!(
            faults_around_the_erasure(0).into_iter().skip(8 * Fault::ALL.len()).any(complains),
            "nothing said {complaint:?}"
        );
    }
}

#[test]
fn it_catches_a_store_that_spoils_a_scene() {
    use Workload::{ErasedScene, Scene as Played};
    let complains = |history, defect, complaint: &str| {
        run(history, defect).violations.iter().any(|violation| violation.contains(complaint))
    };
    for (workload, defect, complaint) in [
        (Played(Scene::Ask), Defect::TakesEveryAnswer, "was answered twice"),
        (Played(Scene::Steer), Defect::LeavesJoinedMessagesQueued, "it joined 1 times, and there are 2 runs"),
        (Played(Scene::Detach), Defect::ContinuesTwice, "4 of them in its thread"),
        (Played(Scene::Retry), Defect::ContinuesFromNothing, "a call ran again"),
        (Played(Scene::Fork), Defect::ForksNoState, "its model is wrong about order-1"),
        (ErasedScene(Scene::Detach), Defect::ErasesNothing, "an erasure"),
    ] {
        let is_caught = calm_histories(workload, 12).into_iter().any(|history| complains(history, defect, complaint));
        assert!(is_caught, "nothing said {complaint:?} of {workload:?}");
    }
    for scene in [Scene::Detach, Scene::Retry] {
        let is_caught = |history| complains(history, Defect::ContinuesErasedRuns, "an erasure");
        assert!(sequels_overtaken_by_the_erasure(scene).any(is_caught), "{scene:?} went on unnoticed");
    }
}
