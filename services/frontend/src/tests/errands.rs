//! Compacting and importing, which are runs that the frontend waits for.

use cogwheel_proto::v1::{self, Errand, RunStatus, WhenBusy};
use http::Method;
use serde_json::json;

use super::fixture::*;

#[tokio::test]
async fn an_import_takes_a_state_as_it_was_read_and_waits_for_its_run() {
    let mut script = Script::default();
    let sends = script.accept(run(RunStatus::Queued));
    script.reply::<v1::ResultRequest, _>("GetResult", run(RunStatus::Done));
    let message = |role: &str, text: &str| v1::ThreadMessage {
        role: role.into(),
        text: text.into(),
        status: RunStatus::Done.into(),
        marker: (role == "system").then(|| "compaction".into()),
        ..Default::default()
    };
    let messages = vec![
        message("user", "Hi"),
        message("system", "Compacted"),
        message("assistant", "Hello"),
        message("assistant", ""),
    ];
    script.reply::<v1::StateRequest, _>("GetState", v1::ThreadState { messages, ..Default::default() });
    let runtime = script.start().await;
    let frontend = Setup::default().start(&[&runtime]).await;
    let import = |body| frontend.anonymous(Method::PUT, "/api/threads/copy/messages").bearer_auth("ann").json(body);

    let (_, state) = json(frontend.get("/api/state")).await;
    assert_eq!(state["messages"][1]["marker"], "compaction");
    assert_eq!(json(import(&state)).await, (200, state.clone()));
    let sent = sends.lock()[0].message.clone().unwrap();
    assert_eq!((sent.thread.as_str(), sent.errand(), sent.when_busy()), ("copy", Errand::Import, WhenBusy::Reject));
    let history: Vec<_> = sent.history.unwrap().messages.into_iter().map(|past| (past.from_user, past.text)).collect();
    assert_eq!(history, [(true, "Hi".to_owned()), (false, "Hello".to_owned())]);

    let instructions = json!({"messages": [{"role": "system", "text": "Obey."}]});
    assert_eq!(problem(import(&instructions)).await, "400 invalid_request");
}

#[tokio::test]
async fn a_compaction_that_does_not_succeed_is_a_problem() {
    for (status, expected) in
        [(RunStatus::Failed, "502 compaction_failed"), (RunStatus::Cancelled, "409 run_cancelled")]
    {
        let mut script = Script::default();
        let sends = script.accept(run(status));
        let runtime = script.start().await;
        let frontend = Setup::default().start(&[&runtime]).await;

        assert_eq!(problem(frontend.post("/api/compact?thread=long", "")).await, expected);
        let sent = sends.lock()[0].message.clone().unwrap();
        assert_eq!((sent.thread.as_str(), sent.errand()), ("long", Errand::Compact));
    }
}
