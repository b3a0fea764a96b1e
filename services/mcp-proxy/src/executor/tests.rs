use std::future::pending;

use cogwheel_proto::v1::Answers;
use futures::FutureExt;
use tokio::sync::{mpsc, oneshot};

use super::*;

const LIMIT: Duration = Duration::from_secs(60);
const OWNER: Option<&str> = Some("owner");
/// The server whose tool asks its user, and gives the answer.
const ASKING: &str = "asking";

/// What the executor asked of the world. The test answers it, drops it (an error) or keeps it (a freeze).
#[derive(Debug)]
enum Ask {
    Grant(Option<&'static str>, oneshot::Sender<bool>),
    Take(Option<&'static str>, oneshot::Sender<Verdict>),
    Run(oneshot::Sender<Outcome>),
    Report(Option<&'static str>, Outcome, oneshot::Sender<()>),
}

#[derive(Clone)]
struct World {
    asks: mpsc::UnboundedSender<Ask>,
    permission: Arc<Mutex<Option<Permission>>>,
}

impl World {
    async fn ask<T>(&self, ask: impl FnOnce(oneshot::Sender<T>) -> Ask) -> Result<T, NoAnswer> {
        let (reply, answer) = oneshot::channel();
        self.asks.send(ask(reply)).unwrap();
        answer.await.map_err(|_| NoAnswer("lost".to_owned()))
    }
}

impl Ledger for World {
    type Replica = &'static str;

    async fn grant(&self, _: &CallAttempt, via: Option<&&'static str>) -> Result<bool, NoAnswer> {
        self.ask(|reply| Ask::Grant(via.copied(), reply)).await
    }

    async fn take(&self, _: &CallAttempt, _: Offer, via: Option<&&'static str>) -> Result<Verdict, NoAnswer> {
        self.ask(|reply| Ask::Take(via.copied(), reply)).await
    }

    async fn report(&self, _: &CallAttempt, outcome: &Outcome, via: Option<&&'static str>) -> Result<(), NoAnswer> {
        self.ask(|reply| Ask::Report(via.copied(), outcome.clone(), reply)).await
    }
}

impl Tools for World {
    fn permission(&self, _: &Dispatch) -> Option<Permission> {
        *self.permission.lock()
    }

    async fn run(&self, call: &Dispatch, asker: Asker) -> Outcome {
        if call.server == ASKING {
            let responses = asker.ask("{}".to_owned(), Instant::now() + LIMIT).await;
            return Outcome::new(CallStatus::Ok, responses.unwrap_or_else(|| "refused".to_owned()));
        }
        match self.ask(Ask::Run).await {
            Ok(outcome) => outcome,
            Err(_) => pending().await,
        }
    }
}

struct Rig {
    executor: Executor<World, World>,
    asks: mpsc::UnboundedReceiver<Ask>,
    world: World,
}

impl Rig {
    fn new(max_calls: usize) -> Self {
        let (sender, asks) = mpsc::unbounded_channel();
        let world =
            World { asks: sender, permission: Arc::new(Mutex::new(Some(Permission::Allow { timeout: LIMIT }))) };
        Self { executor: Executor::new(world.clone(), world.clone(), max_calls, Budgets::default()), asks, world }
    }

    fn dispatch(&self, server: &str, id: &str, attempt: u32) {
        let call = Some(CallAttempt { call_id: id.to_owned(), attempt });
        self.executor.dispatch(Dispatch { call, server: server.to_owned(), ..Dispatch::default() }, "owner");
    }

    async fn next(&mut self) -> Ask {
        timeout(LIMIT * 2, self.asks.recv()).await.unwrap().unwrap()
    }

    async fn grant(&mut self, expected: Option<&str>) -> oneshot::Sender<bool> {
        match self.next().await {
            Ask::Grant(via, reply) if via == expected => reply,
            other => panic!("expected a grant via {expected:?}, got {other:?}"),
        }
    }

    /// Grants the next call, and gives its running tool.
    async fn run(&mut self) -> oneshot::Sender<Outcome> {
        self.grant(OWNER).await.send(true).unwrap();
        match self.next().await {
            Ask::Run(reply) => reply,
            other => panic!("expected a run, got {other:?}"),
        }
    }

    async fn report(&mut self, expected: Option<&str>) -> (Outcome, oneshot::Sender<()>) {
        match self.next().await {
            Ask::Report(via, outcome, reply) if via == expected => (outcome, reply),
            other => panic!("expected a report via {expected:?}, got {other:?}"),
        }
    }

    async fn assert_silent(&mut self) {
        let ask = timeout(Duration::from_secs(1), self.asks.recv()).await;
        assert!(ask.is_err(), "unexpected {ask:?}");
    }
}

fn done() -> Outcome {
    Outcome::new(CallStatus::Ok, "done")
}

#[tokio::test(start_paused = true)]
async fn a_repeated_dispatch_runs_once_and_a_new_attempt_runs_again() {
    let mut rig = Rig::new(8);
    rig.dispatch("s", "a", 1);
    rig.dispatch("s", "a", 1);
    let tool = rig.run().await;
    rig.dispatch("s", "a", 1);
    rig.assert_silent().await;
    tool.send(done()).unwrap();
    let (outcome, _uncommitted) = rig.report(OWNER).await;
    assert_eq!(outcome, done());

    rig.dispatch("s", "a", 1);
    rig.dispatch("s", "a", 2);
    rig.run().await;
    rig.assert_silent().await;
}

#[tokio::test(start_paused = true)]
async fn a_refused_call_is_neither_run_nor_reported() {
    let mut rig = Rig::new(8);
    rig.dispatch("s", "a", 1);
    rig.grant(OWNER).await.send(false).unwrap();
    rig.assert_silent().await;
    assert!(rig.executor.load().borrow().idle);
}

#[tokio::test(start_paused = true)]
async fn a_result_is_kept_through_a_frozen_owner_and_an_outage() {
    let mut rig = Rig::new(8);
    rig.dispatch("s", "a", 1);
    rig.run().await.send(done()).unwrap();
    let _frozen = rig.report(OWNER).await;
    for _ in 0..100 {
        assert_eq!(rig.report(None).await.0, done());
    }
    rig.report(None).await.1.send(()).unwrap();
    rig.assert_silent().await;
    assert!(rig.executor.load().borrow().idle);
}

#[tokio::test(start_paused = true)]
async fn a_cancel_during_the_grant_keeps_the_tool_from_starting_and_is_still_reported() {
    let mut rig = Rig::new(8);
    rig.dispatch("s", "a", 1);
    let lost = rig.grant(OWNER).await;
    rig.executor.cancel("a");
    drop(lost);
    rig.grant(None).await.send(true).unwrap();
    assert_eq!(rig.report(OWNER).await.0.status, CallStatus::Cancelled);
}

#[tokio::test(start_paused = true)]
async fn a_cancel_stops_its_own_tool_only() {
    let mut rig = Rig::new(8);
    rig.dispatch("s", "a", 3);
    let cancelled = rig.run().await;
    rig.dispatch("s", "ab", 1);
    let other = rig.run().await;
    rig.executor.cancel("a");
    assert_eq!(rig.report(OWNER).await.0.status, CallStatus::Cancelled);
    assert!(cancelled.is_closed() && !other.is_closed());
}

#[tokio::test(start_paused = true)]
async fn a_time_out_stops_the_tool_and_is_unknown() {
    let mut rig = Rig::new(8);
    rig.dispatch("s", "a", 1);
    let tool = rig.run().await;
    let began = tokio::time::Instant::now();
    assert_eq!(rig.report(OWNER).await.0.status, CallStatus::Unknown);
    assert_eq!(began.elapsed(), LIMIT);
    assert!(tool.is_closed());
}

#[tokio::test(start_paused = true)]
async fn policy_is_read_after_the_grant() {
    for (permission, status) in [(Some(Permission::Deny), CallStatus::Denied), (None, CallStatus::Error)] {
        let mut rig = Rig::new(8);
        rig.dispatch("s", "a", 1);
        let grant = rig.grant(OWNER).await;
        *rig.world.permission.lock() = permission;
        grant.send(true).unwrap();
        assert_eq!(rig.report(OWNER).await.0.status, status);
    }
}

#[tokio::test(start_paused = true)]
async fn no_grant_is_asked_for_an_unknown_server() {
    let mut rig = Rig::new(8);
    *rig.world.permission.lock() = None;
    rig.dispatch("s", "a", 1);
    rig.assert_silent().await;
}

#[tokio::test(start_paused = true)]
async fn one_server_cannot_fill_the_executor_and_a_full_one_takes_nothing() {
    let mut rig = Rig::new(4);
    let mut tools = Vec::new();
    for id in ["a", "b", "c"] {
        rig.dispatch("hanging", id, 1);
        tools.push(rig.run().await);
    }
    rig.dispatch("hanging", "d", 1);
    rig.assert_silent().await;

    rig.dispatch("healthy", "e", 1);
    rig.run().await;
    rig.dispatch("healthy", "f", 1);
    rig.assert_silent().await;

    // One namespace has every place, and others still get a few.
    for namespace in ["n1", "n2", "n3", "n4"] {
        assert!(rig.executor.load().borrow().accepting);
        let call = Some(CallAttempt { call_id: namespace.into(), attempt: 1 });
        rig.executor.dispatch(Dispatch { call, namespace: namespace.into(), ..Dispatch::default() }, "owner");
        tools.push(rig.run().await);
    }
    assert!(!rig.executor.load().borrow().accepting);
    for tool in tools.split_off(3) {
        tool.send(done()).unwrap();
        rig.report(OWNER).await.1.send(()).unwrap();
    }

    tools.remove(0).send(done()).unwrap();
    rig.report(OWNER).await.1.send(()).unwrap();
    rig.assert_silent().await;
    assert!(rig.executor.load().borrow().accepting);
    rig.dispatch("hanging", "d", 1);
    rig.run().await;
}

#[tokio::test(start_paused = true)]
async fn a_drain_takes_nothing_new_and_ends_with_the_last_commit() {
    let mut rig = Rig::new(8);
    rig.dispatch("s", "a", 1);
    let tool = rig.run().await;
    let mut drained = Box::pin(rig.executor.drain());
    assert!(!rig.executor.load().borrow().accepting);
    rig.dispatch("s", "b", 1);
    rig.assert_silent().await;

    tool.send(done()).unwrap();
    let (_, commit) = rig.report(OWNER).await;
    assert!((&mut drained).now_or_never().is_none());
    commit.send(()).unwrap();
    drained.await;
}

#[tokio::test(start_paused = true)]
async fn dropping_the_executor_abandons_its_calls() {
    let mut rig = Rig::new(8);
    rig.dispatch("s", "a", 1);
    let mut tool = rig.run().await;
    drop(rig.executor);
    timeout(Duration::from_secs(1), tool.closed()).await.unwrap();
    assert!(rig.asks.is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_quarter_of_the_calls_may_be_parked_and_each_takes_only_its_own_answer() {
    let mut rig = Rig::new(4);
    let mut reports = Vec::new();
    for id in ["a", "b"] {
        rig.dispatch(ASKING, id, 1);
        rig.grant(OWNER).await.send(true).unwrap();
        let (outcome, commit) = rig.report(OWNER).await;
        commit.send(()).unwrap();
        reports.push(outcome);
    }
    assert_eq!(reports[0].elicitation.as_ref().map(|it| (it.turn, it.wait_seconds)), Some((1, 60)));
    assert_eq!(reports[1].content, "refused");

    for (id, turn, responses) in [("b", 1, "another's"), ("a", 3, "a later one"), ("a", 1, "yes")] {
        rig.assert_silent().await;
        let call = Some(CallAttempt { call_id: id.into(), attempt: 1 });
        let answers = Some(Answers { responses_json: responses.into(), request_state: None, turn });
        rig.executor.dispatch(Dispatch { call, answers, ..Dispatch::default() }, "owner");
    }
    let (taken, _uncommitted) = rig.report(OWNER).await;
    assert_eq!(taken.elicitation, Some(Elicitation { turn: 2, ..Elicitation::default() }));
    assert_eq!(rig.report(OWNER).await.0.content, "yes");
}

#[test]
fn an_error_is_news_whenever_its_text_changes() {
    let mut last = String::new();
    let news = ["down", "down", "refused", "down"].map(|text| is_news(&mut last, &NoAnswer(text.to_owned())));
    assert_eq!(news, [true, false, true, true]);
}

#[tokio::test(start_paused = true)]
async fn an_offer_is_never_granted_as_a_call_until_it_is_known_to_be_committed() {
    for verdict in [Verdict::Void, Verdict::Open, Verdict::Granted] {
        let mut rig = Rig::new(8);
        let offer =
            Dispatch { call: Some(CallAttempt::default()), offer: Some(Offer::default()), ..Dispatch::default() };
        rig.executor.dispatch(offer, "owner");
        assert!(matches!(rig.next().await, Ask::Take(OWNER, _)));
        let Ask::Take(None, reply) = rig.next().await else { panic!("it did not ask the other runtimes") };
        reply.send(verdict).unwrap();
        match verdict {
            Verdict::Void => rig.assert_silent().await,
            Verdict::Open => drop(rig.run().await),
            Verdict::Granted => assert!(matches!(rig.next().await, Ask::Run(_))),
        }
        assert_eq!(rig.executor.load().borrow().idle, verdict == Verdict::Void);
    }
}
