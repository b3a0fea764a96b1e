//! Sensitive values stay out of snapshots, pictures and artifacts.

use std::{fs, path::Path};

use base64::{Engine, prelude::BASE64_STANDARD};
use cogwheel_tool_host::Erasure;
use rmcp::model::{CallToolRequestParams, RequestMetaObject};
use serde_json::{Value, json};

use super::{
    Client, Site, exists,
    site::{EMAIL, PASSWORD},
};

const MOBILE: &str = "0701234567";

/// Which of the sign-in page's sensitive parts, and its heading, are black in a picture. The browser decodes it.
async fn black_parts(client: &Client, jpeg: &str) -> String {
    let expression = format!(
        "fetch('data:image/jpeg;base64,{jpeg}').then((reply) => reply.blob()).then(createImageBitmap).then((picture) => {{
          const pen = new OffscreenCanvas(picture.width, picture.height).getContext('2d');
          pen.drawImage(picture, 0, 0);
          return ['h1', '[name=email]', '#secret', '#echo', '[name=mobile]'].filter((selector) => {{
            const {{x, y}} = document.querySelector(selector).getBoundingClientRect();
            return pen.getImageData(x + 2, y + 4, 100, 10).data.every((level, index) => index % 4 == 3 || level < 60);
          }}).join(' ');
        }})"
    );
    let reply = client.ok("evaluate", json!({"expression": expression})).await;
    serde_json::from_str(reply.json["step"]["value"].as_str().unwrap()).unwrap()
}

#[tokio::test]
async fn a_password_is_never_shown_and_artifacts_hold_nothing_personal() {
    let (site, folder) = (Site::start().await, tempfile::tempdir().unwrap());
    let client = Client::of(&site, &["--allow-evaluate", "--artifacts", folder.path().to_str().unwrap()]).await;
    client.open(&site.url("/sign-in")).await;
    client.fill("name=Email", EMAIL).await;
    client.fill("name=Mobile", MOBILE).await;
    let typed = client.fill("name=Password", PASSWORD).await;
    client.click("text=Show", exists("text^='You typed'")).await;

    let snapshot = client.ok("snapshot", json!({})).await;
    snapshot.says(EMAIL).says(r#""Password" value="[hidden]""#).says("You typed [hidden]");
    assert!(!format!("{typed:?}{:?}", client.ok("snapshot", json!({"format": "json"})).await).contains(PASSWORD));
    let screenshot = client.call("screenshot", json!({})).await.content[0].as_image().unwrap().data.clone();
    assert_eq!(black_parts(&client, &screenshot).await, "#secret #echo");

    assert!(!client.holds(exists("text=Welcome")).await);
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 0, "nothing that was required has failed yet");
    let check = json!({"value_equals": {"selector": "name=Mobile", "value": EMAIL}});
    let failed = client.fails("verify", json!({"predicate": check, "required": true}), "state_mismatch").await;

    let saved = Path::new(failed.json["step"]["artifacts"].as_str().unwrap());
    let [manifest, steps, snapshot] = ["manifest.json", "steps.json", "snapshot.json"].map(|name| {
        let text = fs::read_to_string(saved.join(name)).unwrap();
        assert!([EMAIL, PASSWORD, MOBILE].iter().all(|value| !text.contains(value)), "{text}");
        serde_json::from_str::<Value>(&text).unwrap()
    });
    assert_eq!((&manifest["reason_code"], &snapshot["title"]), (&json!("state_mismatch"), &json!("Sign in")));
    assert_eq!(manifest["step"], steps.as_array().unwrap().len());
    let last_frame = manifest["frames"].as_array().unwrap().last().unwrap()["file"].as_str().unwrap();
    let frame = BASE64_STANDARD.encode(fs::read(saved.join(last_frame)).unwrap());
    assert_eq!(black_parts(&client, &frame).await, "[name=email] #secret #echo [name=mobile]");
}

#[tokio::test]
async fn an_erased_thread_loses_its_cookies_downloads_and_artifacts_and_its_neighbour_keeps_them() {
    let (site, folder) = (Site::start().await, tempfile::tempdir().unwrap());
    let path = folder.path().to_str().unwrap();
    let ada = Client::of(&site, &["--artifacts", path, "--downloads", path]).await;
    let bo = ada.in_thread("bo");
    let mut kept = Vec::new();
    for client in [&ada, &bo] {
        client.sign_in(&site).await;
        client.step("navigate", json!({"url": site.url("/receipt")}), json!({"download_completed": true})).await;
        let download = client.ok("downloads", json!({})).await.json["downloads"][0]["path"].clone();
        let check = json!({"predicate": exists("text=Nowhere"), "required": true, "within_seconds": 0});
        let artifacts = client.fails("verify", check, "no_match").await.json["step"]["artifacts"].clone();
        kept.extend([download, artifacts].map(|path| path.as_str().unwrap().to_owned()));
    }

    for _ in 0..2 {
        let scope = json!({"namespace": "", "identity": "", "user": "", "thread": "bo"});
        let mut request = CallToolRequestParams::new(Erasure::TOOL);
        request.meta.get_or_insert_with(RequestMetaObject::new).insert("cogwheel.dev/forget".into(), scope);
        assert_ne!(ada.mcp.call_tool(request).await.unwrap().is_error, Some(true));
    }
    assert_eq!(kept.iter().map(|path| Path::new(path).exists()).collect::<Vec<_>>(), [true, true, false, false]);
    bo.fails("snapshot", json!({}), "no_page").await;
    assert!(ada.holds(json!({"url_contains": "/checkout"})).await);
}
