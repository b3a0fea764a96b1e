//! Actions, checks and verdicts.

use serde_json::json;

use super::{Client, PATIENCE, Site, exists};

#[tokio::test]
async fn a_sign_in_and_checkout_is_done_only_when_its_check_passes() {
    let site = Site::start().await;
    let client = Client::of(&site, &[]).await;
    client.fails("verify", json!({"predicate": {"not_exists": "role=alert"}}), "no_page").await;
    client.sign_in(&site).await;

    let ambiguous = client.fails("click", json!({"selector": "text=Remove"}), "ambiguous").await;
    assert_eq!(ambiguous.says(r#"within="Teapot 40.00 Remove""#).json["step"]["acted"], false);
    client.click("text=Remove within~teapot", json!({"element_count": {"selector": "role=row", "count": 1}})).await;

    let value = |selector, value| json!({"value_equals": {"selector": selector, "value": value}});
    for (field, text) in [("name=City", ""), ("name=City", "Malmö"), ("name^=deliver", "2030-01-31")] {
        client.step("type", json!({"selector": field, "text": text}), value(field, text)).await;
    }
    client.fails("type", json!({"selector": "name^=deliver", "text": "31 January"}), "not_usable").await;
    client.step("select", json!({"selector": "name=Country", "option": "sweden"}), value("name=Country", "se")).await;
    let absent = json!({"selector": "name=Country", "option": "Peru", "within_seconds": 0});
    client.fails("select", absent, "no_match").await.says(r#"options=["Norway","Sweden"]"#);

    let too_soon = json!({"selector": "text='Place order'", "within_seconds": 0});
    client.fails("click", too_soon, "not_usable").await.says("is disabled");
    let accepted = client.click("role=checkbox", json!({"is_enabled": "text='Place order'"})).await;
    assert_eq!(accepted.json.get("done"), None);

    let placed = exists("role=heading text='Order placed'");
    let early = client.fails("finish", json!({"predicate": placed, "within_seconds": 0}), "no_match").await;
    assert_eq!(early.json["done"], false);

    let step = &client
        .step("click", json!({"selector": "text='Place order'", "goal": "Buy"}), placed.clone())
        .await
        .json["step"];
    assert_eq!([&step["goal"], &step["action"]], ["Buy", "click text='Place order'"]);
    assert_eq!([&step["before"]["url"], &step["after"]["url"]], [&site.url("/checkout"), &site.url("/orders")]);
    assert_ne!(step["before"]["digest"], step["after"]["digest"]);
    assert_eq!(step["checks"], json!([{"predicate": placed, "required": true, "passed": true, "reason_code": "ok"}]));
    assert_eq!(client.ok("finish", json!({"predicate": placed})).await.json["done"], true);
    assert_eq!(site.orders(), ["city=Malm%C3%B6&country=se&day=2030-01-31"]);
}

#[tokio::test]
async fn dead_covered_and_late_buttons_are_told_apart() {
    let site = Site::start().await;
    let client = Client::of(&site, &[]).await;
    client.open(&site.url("/hazards")).await;

    let save = json!({"selector": "text=Save", "expect": exists("role=status text=Saved"), "within_seconds": 1});
    let dead = client.fails("click", save, "no_match").await;
    let step = &dead.says("did not change").says(r#"status "Ready""#).json["step"];
    assert_eq!((&step["verdict"], &step["acted"], &step["before"]), (&json!("failed"), &json!(true), &step["after"]));
    let unchecked = client.ok("click", json!({"selector": "text=Save"})).await;
    assert_eq!((&unchecked.json["step"]["verdict"], unchecked.json.get("passed")), (&json!("unverified"), None));
    client.click("text=Save", exists("text=Ready")).await.says("already true before");

    let covered = client.fails("click", json!({"selector": "text=Subscribe", "within_seconds": 0}), "covered").await;
    covered.says("We use cookies");
    assert!(client.holds(json!({"all_of": [exists("text=Ready"), exists("text=Subscribe visible=false")]})).await);
    client.click("text=Agree", json!({"not_exists": "text~cookies"})).await;
    client.click("text=Subscribe", exists("text=Subscribed")).await;

    site.hold(true);
    client.ok("click", json!({"selector": "text=Load"})).await;
    site.requested("/slow").await;
    assert!(!client.holds(exists("text=Continue")).await);
    client.fails("verify", json!({"predicate": exists("text=Continue"), "required": true}), "no_match").await;
    let release = async {
        tokio::time::sleep(std::time::Duration::from_millis(600)).await;
        site.hold(false);
    };
    tokio::join!(client.click("text=Continue", exists("text='Late one clicked'")), release);

    client.click("text=Delete", exists("text=Kept")).await.says("confirm dialog was dismissed").says("Really delete?");
    client.step("click", json!({"selector": "text=Delete", "dialog": "accept"}), exists("text=Deleted")).await;
    client.click("text=Delete", exists("text=Kept")).await;
    client.step("click", json!({"selector": "text=Greet", "dialog_text": "Ada"}), exists("text='Hello Ada'")).await;

    client.step("press", json!({"selector": "name=Code", "key": "Control+k"}), exists("text='Key k true'")).await;
    client.step("press", json!({"key": "x"}), exists("name=Code value=x")).await;
    client.step("hover", json!({"selector": "text^=Menu"}), exists("role=link text=Account")).await;
    client.click("role=link text=Account", json!({"url_matches": "/sign-in$"})).await;
    client.step("go_back", json!({}), json!({"url_contains": "/hazards"})).await;
}

#[tokio::test]
async fn a_second_tab_and_a_download_are_followed() {
    let site = Site::start().await;
    let client = Client::of(&site, &[]).await;
    client.sign_in(&site).await;

    client.ok("click", json!({"selector": "text=Help"})).await;
    client.step("switch_tab", json!({"tab": 2}), exists("text=Ready")).await;
    let tab = |number: u32, title, path, current| json!({"tab": number, "title": title, "url": site.url(path), "current": current});
    let both = json!([tab(1, "Checkout", "/checkout", false), tab(2, "Hazards", "/hazards", true)]);
    assert_eq!(client.ok("list_tabs", json!({})).await.json["tabs"], both);

    client.click("text=Receipt", json!({"download_completed": "receipt.csv"})).await;
    assert_eq!(client.ok("downloads", json!({"read": "receipt.csv"})).await.text, "item,price\nmug,12.50\n");
    let listed = &client.ok("downloads", json!({})).await.json["downloads"][0];
    assert_eq!(std::fs::metadata(listed["path"].as_str().unwrap()).unwrap().len(), listed["bytes"]);
    // An earlier download does not vouch for a later click.
    let dead = json!({"selector": "text=Save", "expect": {"download_completed": true}, "within_seconds": 0.5});
    client.fails("click", dead, "no_match").await;
    client.step("navigate", json!({"url": site.url("/receipt")}), json!({"download_completed": true})).await;

    client.click("text=Leave", json!({"url_contains": "/checkout"})).await.says("Tab 2 has closed");
    client.step("open_tab", json!({"url": site.url("/checkout")}), exists("text=Teapot")).await;
    client.fails("switch_tab", json!({"tab": 2, "within_seconds": PATIENCE}), "no_match").await.says("[1, 3]");
    client.ok("close_tab", json!({"tab": 1})).await;
    client.ok("close_tab", json!({})).await;
    client.fails("snapshot", json!({}), "no_page").await;
}

#[tokio::test]
async fn the_python_documentation_can_be_searched() {
    const DOCUMENTATION: &str = "/usr/share/doc/python3/html";
    assert!(std::path::Path::new(DOCUMENTATION).exists(), "this test needs Debian's python3-doc");
    let site = Site::with(super::site::files(DOCUMENTATION)).await;
    let client = Client::of(&site, &[]).await;

    client.step("navigate", json!({"url": site.url("/search.html")}), exists("role=heading text=Search")).await;
    let query = json!({"selector": "role=textbox name=Search", "text": "shlex", "submit": true});
    client.step("type", query, exists("role=link text=shlex.quote")).await;
    client.click("role=link text=shlex.quote", json!({"url_contains": "library/shlex.html"})).await;
    client.ok("snapshot", json!({})).await.says("Return a shell-escaped version of the string");
    client.ok("finish", json!({"predicate": exists("text~'shell-escaped version' visible=true")})).await;
}
