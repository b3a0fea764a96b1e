//! The limits of `docs/limits.md` that need a runtime on a simulated clock, each just under and just over.

use std::time::Duration;

use cogwheel_proto::v1::{FollowRequest, RunStatus, WhenBusy};
use futures::TryStreamExt;
use futures::future::join_all;
use tokio::time::{Instant, sleep};

use crate::database::Defect;
use crate::world::World;
use crate::{client, proxy, runtime};

#[tokio::test(start_paused = true)]
async fn a_run_waits_10_s_for_a_first_listing() {
    for (listed_after_ms, has_tools) in [(9_700, true), (10_300, false)] {
        let world = World::new(1, Defect::None, None);
        tokio::spawn(runtime::supervise(world.clone()));
        client::apply_resources(&world).await;

        let run_id = client::send(&world, &client::message("director-drives", "greet", 0, WhenBusy::Enqueue)).await;
        sleep(Duration::from_millis(listed_after_ms)).await;
        tokio::spawn(proxy::supervise(world.clone()));

        assert_eq!(client::result(&world, &run_id).await.status(), RunStatus::Done);
        let prompt = world.state.lock().instructed[&run_id].clone();
        assert_eq!(prompt.contains("bank__charge"), has_tools, "{prompt}");
        assert_eq!(prompt.contains("The tools of bank cannot be used now"), !has_tools, "{prompt}");
    }
}

#[tokio::test(start_paused = true)]
async fn the_readers_of_a_waiting_run_seldom_ask_the_database_and_yet_hear_at_once() {
    let world = World::new(1, Defect::None, None);
    tokio::spawn(proxy::supervise(world.clone()));
    for _ in 0..2 {
        tokio::spawn(runtime::supervise(world.clone()));
    }
    client::apply_resources(&world).await;
    let run_id = client::send(&world, &client::message("director-drives", "pay", 0, WhenBusy::Enqueue)).await;
    assert_eq!(client::result(&world, &run_id).await.status(), RunStatus::Waiting);

    let (began, runtimes) = (Instant::now(), world.state.lock().runtimes.clone());
    let readers = join_all(runtimes.iter().map(async |runtime| {
        let request = FollowRequest { caller: client::caller(), run_id: run_id.clone(), ..Default::default() };
        runtime.replica.api.follow(request).await.unwrap().try_collect::<Vec<_>>().await.unwrap();
        began.elapsed().as_secs()
    }));
    let looks = async {
        sleep(Duration::from_secs(3)).await;
        let before = world.state.lock().looks;
        sleep(Duration::from_secs(8)).await;
        world.state.lock().looks - before
    };
    let (ended_after, looks) = tokio::join!(readers, looks);
    assert!(looks <= 8, "two readers looked {looks} times in 8 s");
    // The approval lapses after 12 s. Without a hint, their next look would come after nearly 15.
    assert!(ended_after.len() == 2 && ended_after.iter().all(|seconds| *seconds < 14), "{ended_after:?}");
}
