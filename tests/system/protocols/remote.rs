use serde_json::json;

use super::python;
use crate::harness::cluster::Cluster;
use crate::harness::net::Port;
use crate::harness::process::Process;
use crate::harness::resources::resource;
use crate::harness::wait;

#[tokio::test]
async fn an_agent_written_with_the_a2a_sdk_works_as_a_remote() {
    let port = Port::reserve();
    let mut peer = Process::start("a2a_agent.py", python("a2a_agent.py", &[&port.number().to_string()]));
    let cluster = Cluster::start().await;
    peer.until(async || port.is_open().await).await;
    let remote = json!({"remote": {"protocol": "a2a", "url": format!("http://{port}")}});
    cluster.apply(&resource("Agent", "shouter", remote)).await.success();
    let api = &cluster.api;

    // The peer counts the turns of each context.
    for (text, answer) in [
        ("café", "Turn 1: CAFÉ"),
        ("briefly", "A message, and no task."),
        ("ask", "Shout what?"),
        ("this", "Turn 4: THIS, AS ASKED"),
        ("again", "Turn 5: AGAIN"),
    ] {
        assert_eq!(api.response(&api.send_to("shouter", text).await).await, answer);
    }

    let failed = api.ended(&api.send_to("shouter", "fail").await).await;
    assert_eq!(failed["error"]["code"], "remote_task_failed");
    assert!(failed["error"].to_string().contains("Out of breath."), "{failed}");

    let held = api.send_to("shouter", "hold").await;
    wait::until("the peer to hold the task", async || peer.log().contains("holding")).await;
    assert_eq!(api.cancel(&held).await["status"], "cancelled");
    wait::until("the peer to hear of the cancel", async || peer.log().contains("cancelled")).await;
}
