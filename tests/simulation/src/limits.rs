//! The limits of `docs/limits.md` that need a runtime on a simulated clock, each just under and just over.

use std::time::Duration;

use cogwheel_proto::v1::{RunStatus, WhenBusy};
use tokio::time::sleep;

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
