//! Whose files are whose, and which of them go when a thread, a user or a namespace is erased.

use std::os::unix::fs::{PermissionsExt, symlink};

use cogwheel_tool_host::{Caller, Erasure};

use super::*;
use crate::folder::folder_name;

type Who = [&'static str; 4];

/// As the proxy sends it.
fn meta(who: Who) -> Value {
    let parts = ["namespace", "identity", "user", "thread"].into_iter().zip(who).chain([("call-id", "1")]);
    parts.filter(|(_, value)| !value.is_empty()).map(|(key, value)| (format!("cogwheel.dev/{key}"), value)).collect()
}

fn name_of(who: Who) -> String {
    let [namespace, identity, user, thread] = who.map(str::to_owned);
    folder_name(&Caller { namespace, identity, user, thread })
}

impl Workspace {
    async fn write_as(&self, who: Who) -> Outcome {
        self.call_with(meta(who), "write_file", json!({"path": "mine", "content": who.join(" ")})).await
    }

    async fn forget(&self, scope: &Value) -> Outcome {
        self.call_with(json!({"cogwheel.dev/forget": scope}), Erasure::TOOL, json!({})).await
    }
}

#[tokio::test]
async fn an_erasure_takes_the_folders_that_it_names_and_no_other() {
    let workspace = Workspace::new(&["--per-thread"]).await;
    let steps: [(Value, &[Who]); 5] = [
        (json!({"namespace": "a", "identity": "web", "user": "ada", "thread": "1"}), &[["a", "web", "ada", "1"]]),
        (json!({"namespace": "a", "identity": "web", "user": ""}), &[["a", "web", "", "1"]]),
        (json!({"namespace": "a", "user": "ada"}), &[["a", "web", "ada", "2"], ["a", "app", "ada", ""]]),
        (json!({"namespace": "a"}), &[["a", "web", "web", "1"], ["a", "ada", "bo", "ada"]]),
        (json!({"namespace": "b"}), &[["b", "web", "ada", "1"]]),
    ];
    let mut left: Vec<Who> = steps.iter().flat_map(|(_, gone)| gone.iter().copied()).collect();
    for &who in &left {
        workspace.write_as(who).await.unwrap();
    }
    assert_fails(workspace.call("forget_erased", json!({"namespace": "a"})).await, "Only Cogwheel");
    assert_fails(workspace.forget(&json!({"namespace": "a", "run": "1"})).await, "Only Cogwheel");
    for (scope, gone) in &steps {
        left.retain(|who| !gone.contains(who));
        for _ in 0..2 {
            workspace.forget(scope).await.unwrap();
        }
        assert_eq!(workspace.folders(), left.len(), "{scope}");
        for &who in &left {
            assert_eq!(workspace.get(&format!("{}/mine", name_of(who))), who.join(" "));
        }
    }
}

#[tokio::test]
async fn locked_and_deep_folders_go_and_what_a_link_leads_to_stays() {
    let (workspace, who) = (Workspace::new(&["--per-thread"]).await, ["a", "web", "ada", "1"]);
    workspace.write_as(who).await.unwrap();
    workspace.put(&format!("{}/{}file", name_of(who), "0/".repeat(300)), "deep");
    let folder = workspace.root.join(name_of(who));
    symlink(&workspace.outside, folder.join("0/link")).unwrap();
    for locked in ["0/0/0", "0", ""] {
        fs::set_permissions(folder.join(locked), fs::Permissions::from_mode(0o000)).unwrap();
    }
    workspace.forget(&json!({"namespace": "a"})).await.unwrap();
    assert_eq!(workspace.folders(), 0);
    workspace.assert_outside_is_untouched();
}

#[tokio::test]
async fn an_app_with_no_user_keeps_its_older_folders_and_needs_a_thread() {
    let workspace = Workspace::new(&["--per-thread"]).await;
    for thread in ["1", "2"] {
        workspace.put(&format!("{}/old", name_of(["a", "web", "web", thread])), "kept");
    }
    let read = workspace.call_with(meta(["a", "web", "", "1"]), "read_file", json!({"path": "old"})).await;
    assert!(read.unwrap().contains("kept"));
    workspace.forget(&json!({"namespace": "a", "identity": "web", "user": "", "thread": "2"})).await.unwrap();
    assert_fails(workspace.write_as(["a", "web", "", ""]).await, "X-Cogwheel-User");
    assert_eq!(workspace.folders(), 1);
}

#[tokio::test]
async fn a_shared_root_forgets_nothing() {
    let workspace = Workspace::new(&[]).await;
    workspace.write_as(["a", "web", "", ""]).await.unwrap();
    let mut request = CallToolRequestParams::new(Erasure::TOOL);
    request.meta = Some(RequestMetaObject(MetaObject(object(json!({"cogwheel.dev/forget": {"namespace": "a"}})))));
    assert!(workspace.client.call_tool(request).await.is_err());
    assert_eq!(workspace.get("mine"), "a web  ");
}
