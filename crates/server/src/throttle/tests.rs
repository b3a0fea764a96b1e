use futures::future::join_all;
use tokio::time::sleep;

use super::*;

/// The bytes that cost a rest of one second.
const SECOND: usize = (DEFAULT_MIB_PER_SECOND as usize) << 20;

fn beside(namespaces: &[&str]) -> Throttle {
    let throttle = Throttle::default();
    for namespace in namespaces {
        throttle.note(namespace);
    }
    throttle
}

/// After how many seconds each is answered, if all ask at once, and how long a refused one is told to wait.
async fn requests(throttle: &Throttle, payloads: &[(&str, usize)]) -> Vec<(u64, Option<u64>)> {
    let began = Instant::now();
    let ask = async |&(namespace, seconds): &(&str, usize)| {
        let refusal = throttle.admit(namespace, seconds * SECOND).await.err();
        (began.elapsed().as_secs(), refusal.map(|wait| wait.as_secs()))
    };
    join_all(payloads.iter().map(ask)).await
}

/// After how many seconds each of `count` results of `noisy` passes.
async fn results(throttle: &Throttle, count: usize, seconds: usize) -> Vec<u64> {
    let began = Instant::now();
    let pass = async |_: usize| {
        throttle.pass("noisy", seconds * SECOND).await;
        began.elapsed().as_secs()
    };
    join_all((0..count).map(pass)).await
}

async fn stay(throttle: &Throttle, namespace: &str) {
    loop {
        throttle.note(namespace);
        sleep(PRESENCE / 2).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_namespace_is_held_back_only_while_another_is_at_work() {
    let flood = [("noisy", 2); 3];
    assert_eq!(requests(&beside(&["noisy", "noisy"]), &flood).await, [(0, None); 3]);

    let throttle = beside(&["quiet", "noisy", "noisy"]);
    assert_eq!(requests(&throttle, &flood).await, [(0, None), (2, None), (4, None)]);
    sleep(PRESENCE).await;
    assert_eq!(requests(&throttle, &flood).await, [(0, None); 3]);
}

#[tokio::test(start_paused = true)]
async fn a_flood_delays_no_payload_of_another_namespace() {
    let payloads = [("noisy", 1), ("noisy", 1), ("quiet", 5), ("noisy", 1)];
    assert_eq!(requests(&beside(&["quiet", "noisy"]), &payloads).await, [(0, None), (1, None), (0, None), (2, None)]);
}

#[tokio::test(start_paused = true)]
async fn a_request_that_would_wait_in_vain_is_told_at_once_when_it_will_pass() {
    let throttle = beside(&["quiet", "noisy"]);
    assert_eq!(requests(&throttle, &[("noisy", 3); 3]).await, [(0, None), (3, None), (0, Some(6))]);
    sleep(Duration::from_secs(3)).await;
    assert_eq!(requests(&throttle, &[("noisy", 3)]).await, [(0, None)]);
}

#[tokio::test(start_paused = true)]
async fn a_request_is_refused_if_the_one_before_it_turns_out_dear() {
    let throttle = beside(&["quiet", "noisy"]);
    let (answers, ()) = tokio::join!(requests(&throttle, &[("noisy", 2); 2]), async {
        sleep(Duration::from_secs(1)).await;
        throttle.charge("noisy", 6 * SECOND);
    });
    assert_eq!(answers, [(0, None), (PATIENCE.as_secs(), Some(3))]);
}

#[tokio::test(start_paused = true)]
async fn results_are_spaced_out_until_they_are_overdue_or_the_neighbour_has_left() {
    let throttle = beside(&["quiet", "noisy"]);
    tokio::select! {
        waits = results(&throttle, 6, 12) => assert_eq!(waits, [0, 12, 24, 30, 31, 32]),
        () = stay(&throttle, "quiet") => {}
    }
    assert_eq!(results(&beside(&["quiet", "noisy"]), 3, 12).await, [0, 10, 10]);
}

#[tokio::test(start_paused = true)]
async fn what_was_stored_is_read_twice_at_once_and_then_with_short_gaps() {
    let (throttle, began, mut waits) = (beside(&["quiet", "noisy"]), Instant::now(), Vec::new());
    for seconds in [4, 4, 40, 4] {
        throttle.turn("noisy").await.spend(seconds * SECOND);
        waits.push(began.elapsed().as_secs());
    }
    assert_eq!(waits, [0, 0, 2, 4]);
}

#[tokio::test(start_paused = true)]
async fn a_rest_has_a_limit_and_then_nothing_is_kept() {
    let throttle = beside(&["quiet", "noisy"]);
    throttle.charge("noisy", 500 * SECOND);
    assert_eq!(throttle.admit("noisy", 0).await, Err(LONGEST_REST));

    sleep(LONGEST_REST).await;
    throttle.note("noisy");
    drop(throttle.turn("quiet").await);
    assert!(!throttle.state.lock().accounts.contains_key("noisy"));
}

#[tokio::test(start_paused = true)]
async fn many_long_chats_at_once_are_all_served() {
    let throttle = beside(&["quiet", "busy"]);
    assert_eq!(join_all((0..100).map(|_| throttle.admit("busy", 600 << 10))).await, [Ok(()); 100]);
}
