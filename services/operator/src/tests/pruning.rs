use kube::api::DynamicObject;
use kube::core::DeserializeGuard;
use kube::runtime::watcher::Event;

use super::*;
use crate::catalogue::{Inventory, MANAGER};
use crate::config::Scope;
use crate::mirror::Mirror;

fn object(name: &str) -> DeserializeGuard<DynamicObject> {
    parse(&json!({"metadata": {"name": name, "namespace": "shop"}}))
}

#[test]
fn only_our_own_undeclared_resources_in_listed_scopes_are_orphans() {
    let [kept, gone, foreign] = ["kept", "gone", "foreign"].map(|name| key(Kind::Agent, name));
    let elsewhere = Key { namespace: "other".into(), ..gone.clone() };
    let later_kind = InventoryItem { kind: "Schedule".into(), ..item(&gone, MANAGER) };
    let ours = [&kept, &gone, &elsewhere].map(|key| item(key, MANAGER));
    let inventory = Inventory::new(ours.into_iter().chain([item(&foreign, "api"), later_kind]).collect());

    let declared = [kept].into();
    assert_eq!(inventory.orphans(&[], &declared), []);
    assert_eq!(inventory.orphans(&[&Scope::Namespace("shop".into())], &declared), std::slice::from_ref(&gone));
    assert_eq!(inventory.orphans(&[&Scope::Cluster], &declared), [elsewhere, gone]);
}

#[test]
fn another_version_or_manager_is_not_what_we_applied() {
    let model = key(Kind::Model, "main");
    let has = |manager, digest: &[u8]| {
        Inventory::new(vec![InventoryItem { digest: digest.to_vec(), ..item(&model, manager) }]).has(&model, b"new")
    };
    assert!(has(MANAGER, b"new"));
    assert!(!has(MANAGER, b"old") && !has(MANAGER, b"") && !has("api", b"new"));
}

#[test]
fn a_mirror_never_shows_part_of_a_list() {
    let mirror = Mirror::default();
    let has = |name| mirror.get("shop", name).is_some();
    for event in [Event::Init, Event::InitApply(object("a")), Event::InitApply(object("b"))] {
        assert!(!mirror.record(event) && !mirror.is_complete());
    }
    assert!(mirror.record(Event::InitDone) && mirror.is_complete());

    // A second list breaks off, and a third completes.
    for event in [Event::Init, Event::InitApply(object("c")), Event::Init, Event::InitApply(object("b"))] {
        mirror.record(event);
        assert_eq!(["a", "b", "c"].map(has), [true, true, false]);
    }
    mirror.record(Event::InitDone);
    assert_eq!(["a", "b", "c"].map(has), [false, true, false]);
    mirror.record(Event::Delete(object("b")));
    assert!(mirror.all().is_empty());
}

#[test]
fn an_object_that_cannot_be_read_is_still_declared() {
    let object = r#"{"metadata": {"name": "a", "namespace": "shop"}, "spec": {"$serde_json::private::Number": "x"}}"#;
    let custom = Custom::new(Kind::Agent, Arc::new(serde_json::from_str(object).unwrap())).unwrap();
    assert_says(&custom.read().unwrap_err(), Reason::Invalid, "cannot be read");
}

#[test]
fn an_object_that_is_being_deleted_is_not_declared() {
    let metadata = json!({"name": "a", "namespace": "shop", "deletionTimestamp": "2030-01-01T00:00:00Z"});
    assert!(Custom::new(Kind::Agent, Arc::new(parse(&json!({"metadata": metadata})))).is_none());
}
