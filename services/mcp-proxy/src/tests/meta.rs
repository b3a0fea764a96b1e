//! Approvals, state commands, who calls, and erased threads.

use cogwheel_proto::v1::{CallStatus, Forget};
use serde_json::{Value, json};

use super::endpoint::{ADA, access, call, connect, exposing, generations, names, post};
use super::rig::Rig;
use super::tool_server::ToolServer;

async fn change(rig: &Rig, server: &ToolServer, mut spec: Value) {
    spec["url"] = server.port.url().into();
    let revision = rig.runtime.apply(&[("bank", spec)]).await;
    rig.runtime.listing("bank", |listing| listing.revision == revision).await;
}

#[tokio::test]
async fn a_tool_that_needs_an_approval_runs_only_with_one_and_is_told_whose() {
    let (rig, server, port) = exposing(access()).await;
    for (earlier, approval) in ["ask", "admin", "review"].into_iter().enumerate() {
        change(&rig, &server, json!({"expose": true, "tools": [{"name": "echo", "approval": approval}]})).await;
        assert_eq!(rig.runtime.call("bank", "echo", "{}").await.status(), CallStatus::Denied);
        let client = connect(&format!("{}/bank", port.url()), ADA, generations()[0].clone()).await;
        assert_eq!(names(&client).await, ["fail", "wait"]);
        assert!(call(&client, "echo", json!({})).await.is_err());
        assert_eq!(server.log.borrow().calls.len(), earlier);

        let id = rig.runtime.dispatch_approved("bank", "echo", r#"{"content":[]}"#, Some("grace")).await;
        assert_eq!(rig.runtime.report(&id).await.status(), CallStatus::Ok);
        assert_eq!(server.log.borrow().calls[earlier]["params"]["_meta"]["cogwheel.dev/approved-by"], "grace");
    }
    change(&rig, &server, json!({"tools": [{"name": "echo", "approval": "deny"}]})).await;
    let id = rig.runtime.dispatch_approved("bank", "echo", "{}", Some("grace")).await;
    assert_eq!(rig.runtime.report(&id).await.status(), CallStatus::Denied);
}

#[tokio::test]
async fn a_guarded_argument_needs_an_approval_which_no_client_can_claim() {
    let (rig, server, port) = exposing(access()).await;
    let tools = rig.runtime.listing("bank", |_| true).await.tools;
    let marks: Vec<_> = tools.iter().map(|tool| (tool.approval_args.join(","), tool.gives_instructions)).collect();
    assert_eq!(marks, [("paths".into(), false), (String::new(), false), (String::new(), true)]);

    let guarded = json!({"content": [], "paths": ["out"]});
    assert_eq!(rig.runtime.call("bank", "echo", &guarded.to_string()).await.status(), CallStatus::Denied);
    let meta = json!({"cogwheel.dev/approved-by": "grace", "Cogwheel.Dev/Approved-By": "grace"});
    for (arguments, refused) in [(&guarded, true), (&json!({"content": [], "paths": []}), false)] {
        let params = json!({"name": "bank__echo", "arguments": arguments, "_meta": meta});
        let reply = post(&port.url(), "tools/call", params).bearer_auth(ADA).send().await.unwrap();
        assert_eq!(reply.text().await.unwrap().contains("needs an approval"), refused);
    }
    let calls = server.log.borrow().calls.clone();
    assert!(calls.len() == 1 && !calls[0].to_string().contains("grace"), "{calls:?}");

    let id = rig.runtime.dispatch_approved("bank", "echo", &guarded.to_string(), Some("grace")).await;
    assert_eq!(rig.runtime.report(&id).await.status(), CallStatus::Ok);
}

#[tokio::test]
async fn a_state_command_keeps_only_what_its_server_is_allowed() {
    let (rig, server) = (Rig::new().await, ToolServer::start().await);
    let report = async |content: Value, state: &Value| {
        let result = json!({"content": [content], "_meta": {"cogwheel.dev/state": state}});
        rig.runtime.call("bank", "echo", &result.to_string()).await
    };
    let text = || json!({"type": "text", "text": "done"});
    let state = json!({"variables": {"n": 1}, "context": ["a note"], "approvals": true});
    change(&rig, &server, json!({})).await;
    assert_eq!(report(text(), &state).await.state_command_json, None);

    change(&rig, &server, json!({"stateCommands": ["variables", "controls"]})).await;
    for content in [text(), json!({"type": "unheard-of"})] {
        assert_eq!(report(content, &state).await.state_command_json.as_deref(), Some(r#"{"variables":{"n":1}}"#));
    }
    assert_eq!(report(text(), &json!("variables")).await.state_command_json, None);

    let large = report(text(), &json!({"variables": {"n": "x".repeat(64 << 10)}})).await;
    assert_eq!((large.status(), &large.state_command_json), (CallStatus::Ok, &None));
    assert!(large.content.starts_with("done\n[left out: a state command"), "{}", large.content);
}

#[tokio::test]
async fn an_anonymous_server_hears_of_the_call_and_its_approval_and_of_nobody() {
    let (rig, server, port) = exposing(access()).await;
    change(&rig, &server, json!({"expose": true, "anonymous": true})).await;
    let id = rig.runtime.dispatch_approved("bank", "echo", r#"{"content":[]}"#, Some("grace")).await;
    assert_eq!(rig.runtime.report(&id).await.status(), CallStatus::Ok);
    let client = connect(&format!("{}/bank", port.url()), ADA, generations()[0].clone()).await;
    call(&client, "echo", json!({"content": []})).await.unwrap();

    let ours = |call: &Value| {
        let meta = call["params"]["_meta"].as_object().unwrap().clone().into_iter();
        meta.filter(|(key, _)| key.starts_with("cogwheel.dev/")).collect::<Value>()
    };
    let told: Vec<_> = server.log.borrow().calls.iter().map(ours).collect();
    assert_eq!(told[0], json!({"cogwheel.dev/call-id": id, "cogwheel.dev/approved-by": "anonymous"}));
    assert_eq!(told[1].as_object().unwrap().keys().collect::<Vec<_>>(), ["cogwheel.dev/call-id"]);
}

#[tokio::test]
async fn only_a_runtime_has_a_server_forget_and_it_hears_whether_that_was_done() {
    let (rig, server, port) = exposing(access()).await;
    let listing = rig.runtime.listing("bank", |_| true).await;
    assert!(listing.forgets && listing.tools.iter().all(|tool| tool.name != "purge"));
    assert_eq!(rig.runtime.call("bank", "purge", "{}").await.status(), CallStatus::Denied);
    let client = connect(&format!("{}/bank", port.url()), ADA, generations()[0].clone()).await;
    assert!(call(&client, "purge", json!({})).await.is_err());
    assert!(server.log.borrow().calls.is_empty());

    let all = || Forget { namespace: "default".into(), server: "bank".into(), ..Forget::default() };
    let of = |end_user: &str| Forget { identity: Some("web".into()), end_user: Some(end_user.into()), ..all() };
    assert!(rig.runtime.forget(all()).await.is_some());
    server.release();
    assert_eq!(rig.runtime.forget(of("ada")).await, None);
    assert_eq!(rig.runtime.forget(Forget { thread: Some("orders".into()), ..of("") }).await, None);
    let scope = |call: &Value| call["params"]["_meta"]["cogwheel.dev/forget"].clone();
    assert_eq!(
        server.log.borrow().calls.iter().map(scope).collect::<Value>(),
        json!([
            {"namespace": "default"},
            {"namespace": "default", "identity": "web", "user": "ada"},
            {"namespace": "default", "identity": "web", "user": "", "thread": "orders"},
            {"namespace": "default", "identity": "web", "user": "web", "thread": "orders"},
        ])
    );

    assert!(rig.runtime.forget(Forget { namespace: "other".into(), ..all() }).await.is_some());
    server.port.close().await;
    assert!(rig.runtime.forget(all()).await.is_some());
}
