//! What snapshots, checks and scripts see of a page.

use serde_json::json;

use super::{Client, Site, exists};

#[tokio::test]
async fn shadow_roots_and_frames_are_seen_and_hidden_text_is_not() {
    let site = Site::start().await;
    let client = Client::of(&site, &[]).await;
    client.open(&site.url("/parts")).await;

    let expected = [
        r#"text "Read the terms first.""#,
        r#"link "terms" #terms"#,
        r#"button "In a shadow""#,
        r#"iframe "In a frame" name="Inner""#,
        r#"textbox "Framed""#,
        r#"button "In a frame" offscreen"#,
        r#"checkbox "Styled box""#,
        r#"textbox "Draft" name="Editor" value="Draft""#,
        r#"text "Bare span" clickable"#,
        r#"button "More" collapsed"#,
        r#"link "Drawn" #drawn"#,
        r#"textbox "Labels""#,
        r#"text "Too short""#,
        r#"textbox "Matches""#,
    ];
    let snapshot = client.ok("snapshot", json!({"order": "page"})).await.text;
    let lines: Vec<_> = snapshot.lines().skip(2).map(|line| line.split_once(' ').unwrap()).collect();
    assert_eq!(lines.iter().map(|(_, line)| *line).collect::<Vec<_>>(), expected);

    let by_id = format!("id={}", lines[2].0);
    client.click(&by_id, exists("text='Shadow clicked'")).await;
    client.click("text='In a frame'", exists("text='Frame clicked'")).await;
    for name in ["name=Framed", "name=Editor"] {
        client.step("type", json!({"selector": name, "text": "hej"}), exists(&format!("{name} value=hej"))).await;
    }
    client.click("text='Styled box'", json!({"is_checked": "role=checkbox"})).await;
    client.click("text='Bare span'", exists("text='Half \u{fffd} pair'")).await;
    client.click("text=More", json!({"all_of": [{"is_expanded": "text=More"}, exists("text='Unseen detail'")]})).await;

    // An id from an earlier page must not come to mean something else.
    client.open(&site.url("/parts")).await;
    assert!(!client.holds(exists(&by_id)).await);
}

#[tokio::test]
async fn a_long_page_is_checked_whole_and_can_be_sampled() {
    let site = Site::start().await;
    let client = Client::of(&site, &["--allow-evaluate"]).await;
    let rows = "<!doctype html><body onscroll='if (scrollY > 15000) end.hidden = false'>\
        <script>for (let i = 0; i < 700; i++) document.write(`<p>Line ${i}`)</script><p id=end hidden>Loaded late";
    client.open(&site.page(rows)).await;

    let snapshot = client.ok("snapshot", json!({"format": "json"})).await.json;
    assert_eq!((snapshot["elements"].as_array().unwrap().len(), &snapshot["total"]), (50, &json!(700)));
    assert!(!client.holds(json!({"not_exists": "text='Line 699'"})).await);
    assert!(client.holds(json!({"element_count": {"selector": "text^=Line", "count": 700}})).await);

    client.step("scroll", json!({}), exists("text='Line 0' in_viewport=false")).await;
    let position = async || client.ok("evaluate", json!({"expression": "scrollY"})).await.json["step"]["value"].clone();
    let before = position().await;
    let sampled = client.ok("snapshot", json!({"sampled": true, "limit": 500})).await;
    sampled.says("\ntext \"Line 0\"").says("\ntext \"Line 699\"").says("Loaded late");
    assert!(before != "0" && position().await == before);
    client.step("scroll", json!({"selector": "text='Line 400'"}), exists("text='Line 400' visible=true")).await;

    let long = client.ok("evaluate", json!({"expression": "Promise.resolve('é'.repeat(1e6))"})).await;
    assert_eq!(long.json["step"]["value"].as_str().unwrap().chars().count(), 10_001);
    client.fails("evaluate", json!({"expression": "missing()"}), "script_failed").await.says("missing is not defined");
    client.ok("capabilities", json!({})).await.says("evaluate");
}
