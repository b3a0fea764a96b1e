use std::convert::Infallible;

use axum::Router;
use axum::body::{Body, Bytes, to_bytes};
use axum::middleware::from_fn_with_state;
use axum::routing::{get, post};
use futures::{FutureExt, StreamExt, stream};
use http::StatusCode;
use http::header::{CONTENT_LENGTH, RETRY_AFTER};
use tower::ServiceExt;

use super::requests::Intake;
use super::*;

const MIB: usize = 1 << 20;

/// As many holds of this size as the namespace can have now.
fn all(budget: &Budget, namespace: &str, bytes: usize) -> Vec<Hold> {
    std::iter::from_fn(|| Some(budget.hold(namespace)).filter(|hold| hold.try_add(bytes))).collect()
}

#[test]
fn a_namespace_leaves_room_for_others_and_small_work_always_passes() {
    let budget = Budget::new(64 * MIB);
    let holds = ["a", "b", "c"].map(|namespace| all(&budget, namespace, MIB));
    assert_eq!(holds.each_ref().map(Vec::len), [48 + 1, 12 + 1, 3]);
    assert!(budget.hold("a").try_add(SMALL_BYTES));
    drop(holds);
    assert_eq!(all(&budget, "c", MIB).len(), 49);
}

#[tokio::test]
async fn holds_that_all_want_more_go_on_one_at_a_time() {
    let budget = Budget::new(16 * MIB);
    let grow = async |hold: Hold| hold.add(100 * MIB).await;
    futures::future::join_all(all(&budget, "a", MIB).into_iter().map(grow)).await;
}

#[tokio::test]
async fn a_free_lane_goes_to_the_namespace_that_holds_least() {
    let budget = Budget::new(16 * MIB);
    let (mut greedy, _other) = (all(&budget, "greedy", MIB), all(&budget, "other", 100 * MIB));
    let holds = [budget.hold("greedy"), budget.hold("modest")];
    let mut waits = holds.each_ref().map(|hold| hold.add(100 * MIB).boxed());
    let mut served = || waits.each_mut().map(|wait| wait.now_or_never().is_some());
    assert_eq!(served(), [false, false]);
    greedy.pop();
    assert_eq!(served(), [false, true]);
}

fn app(budget: &Budget) -> Router {
    Router::new()
        .route(
            "/",
            post(async |request: Request| Intake::API.read(request).await.map(|(body, _)| body.len().to_string())),
        )
        .route("/large", get(async || vec![0_u8; 8 * MIB]))
        .layer(from_fn_with_state(budget.clone(), keep))
}

async fn send(budget: &Budget, announced: Option<usize>, body: Body) -> Response {
    let mut request = Request::post("/").body(body).unwrap();
    request.headers_mut().extend(announced.map(|bytes| (CONTENT_LENGTH, bytes.into())));
    app(budget).oneshot(request).await.unwrap()
}

fn chunks(count: usize) -> impl futures::Stream<Item = Result<Bytes, Infallible>> {
    stream::repeat(Ok(Bytes::from(vec![b' '; MIB]))).take(count)
}

#[tokio::test(start_paused = true)]
async fn a_body_without_room_is_refused_whether_or_not_it_tells_its_length() {
    let budget = Budget::new(4 * MIB);
    let others = all(&budget, "", MIB);
    for announced in [Some(2 * MIB), None] {
        let refusal = send(&budget, announced, Body::from_stream(chunks(2))).await;
        assert_eq!((refusal.status().as_u16(), &refusal.headers()[RETRY_AFTER]), (429, &1.into()));
    }
    assert_eq!(send(&budget, Some(2), "{}".into()).await.status(), StatusCode::OK);
    drop(others);
    assert_eq!(send(&budget, None, Body::from_stream(chunks(20))).await.status(), StatusCode::OK);
    assert_eq!(send(&budget, None, Body::from_stream(chunks(21))).await.status(), StatusCode::PAYLOAD_TOO_LARGE);
}

#[tokio::test]
async fn a_body_that_breaks_off_is_not_called_too_large() {
    let broken = stream::iter([Ok("{"), Err(std::io::Error::other("reset"))]);
    assert_eq!(send(&Budget::default(), None, Body::from_stream(broken)).await.status(), StatusCode::BAD_REQUEST);
}

#[tokio::test(start_paused = true)]
async fn a_sender_that_lags_makes_way_only_when_its_room_is_needed() {
    let budget = Budget::new(4 * MIB);
    let mut slow = send(&budget, Some(2 * MIB), Body::from_stream(chunks(1).chain(stream::pending()))).boxed();
    assert!(timeout(Duration::from_secs(60), &mut slow).await.is_err());
    let next = budget.hold("");
    let (refusal, added) = tokio::join!(slow, next.add_soon(100 * MIB));
    assert_eq!((refusal.status(), added), (StatusCode::TOO_MANY_REQUESTS, Ok(())));
}

#[tokio::test(start_paused = true)]
async fn a_reader_that_lags_makes_way_only_when_its_room_is_needed() {
    let budget = Budget::new(4 * MIB);
    for is_needed in [false, true] {
        let response = app(&budget).oneshot(Request::get("/large").body(Body::empty()).unwrap()).await.unwrap();
        let mut pieces = response.into_body().into_data_stream();
        let first = pieces.next().await.unwrap().unwrap();
        tokio::time::sleep(Duration::from_secs(60)).await;
        if is_needed {
            assert!(!budget.hold("").try_add(MIB));
            budget.hold("").add_soon(MIB).await.unwrap();
        }
        let rest = to_bytes(Body::from_stream(pieces), usize::MAX).await;
        assert_eq!(rest.ok().map(|rest| first.len() + rest.len()), (!is_needed).then_some(8 * MIB));
    }
}

#[tokio::test(start_paused = true)]
async fn a_large_grpc_message_needs_room_wherever_its_prefix_is_cut() {
    let message = |bytes: usize| [&[0][..], &(bytes as u32).to_be_bytes(), &vec![0xff; bytes]].concat();
    let (small, large) = (message(3), message(MIB));
    let whole = Bytes::from([&small[..], &large, &small].concat());
    for (cut, has_room) in (1..16).flat_map(|cut| [(cut, true), (cut, false)]) {
        let budget = Budget::new(4 * MIB);
        let _others = (!has_room).then(|| all(&budget, "", MIB));
        let read = async |request: Request| {
            let pieces = request
                .into_body()
                .into_data_stream()
                .map(Result::ok)
                .take_while(|it| std::future::ready(it.is_some()));
            pieces
                .flat_map(stream::iter)
                .map(|piece| piece.len())
                .collect::<Vec<_>>()
                .await
                .iter()
                .sum::<usize>()
                .to_string()
        };
        let app = Router::new()
            .route("/", post(read))
            .layer(axum::middleware::from_fn(move |request, next| grpc::keep(budget.clone(), request, next)));
        let body = Body::from_stream(stream::iter([whole.slice(..cut), whole.slice(cut..)].map(Ok::<_, Infallible>)));
        let response = app.oneshot(Request::post("/").body(body).unwrap()).await.unwrap();
        let expected = if has_room { whole.len() } else { small.len() + 4 };
        assert_eq!(to_bytes(response.into_body(), 16).await.unwrap(), expected.to_string());
    }
}

/// The seconds that a request of `noisy` is told to wait, after it has sent `body` beside another namespace.
async fn rest_after(body: String, messages: usize) -> Option<u32> {
    let budget = Budget::new(1024 * MIB);
    let (_quiet, hold) = (budget.hold("quiet"), budget.hold("noisy"));
    let began = Instant::now();
    let pieces = Vec::from_iter(body.as_bytes().chunks(MIB / 2).map(Bytes::copy_from_slice));
    let body = Body::from_stream(stream::iter(pieces).map(Ok::<_, Infallible>));
    hold.scope(Intake::API.read(Request::new(body))).await.unwrap();
    assert_eq!(began.elapsed(), Duration::ZERO, "a payload waited for its own first part");
    hold.charge_for_messages(messages);
    budget.hold("noisy").admit(MIB, 1).await.err()?.retry_after_seconds
}

#[tokio::test(start_paused = true)]
async fn a_large_payload_is_charged_for_its_values_and_messages_and_a_small_one_never() {
    assert!(rest_after(format!("[{}0]", "0,".repeat(499_000)), 0).await >= Some(8));
    assert!(rest_after(" ".repeat(MIB), 12_000).await >= Some(6));
    assert_eq!(rest_after("{}".to_owned(), 12_000).await, None);
}

#[tokio::test(start_paused = true)]
async fn a_sender_whose_namespace_is_not_known_is_no_neighbour() {
    let budget = Budget::new(1024 * MIB);
    let _hook = budget.hold("(webhooks)");
    for _ in 0..3 {
        assert_eq!(budget.hold("shop").admit(20 * MIB, 1).await, Ok(()));
    }
}

#[tokio::test(start_paused = true)]
async fn each_result_on_a_shared_stream_waits_only_briefly() {
    let budget = Budget::new(1024 * MIB);
    let (_quiet, hold, began) = (budget.hold("quiet"), budget.hold("noisy"), Instant::now());
    for waits in 0..3 {
        hold.take_turn_soon(16 * MIB).await;
        assert_eq!(began.elapsed(), SHORT_PATIENCE * waits);
        hold.renew();
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn work_on_a_large_payload_does_not_stop_the_only_worker() {
    let (hold, (sender, receiver)) = (Hold::default(), std::sync::mpsc::channel());
    hold.take_turn(MIB).await;
    let copying = tokio::spawn(hold.scope(async move {
        tokio::spawn(async move { sender.send(()) });
        receiver.recv_timeout(Duration::from_secs(60))
    }));
    assert_eq!(copying.await.unwrap(), Ok(()));
}
