mod crds;
mod election;
mod flags;
mod pruning;
mod readiness;
mod secrets;
mod workloads;

use std::sync::Arc;

use clap::Parser;
use cogwheel_proto::v1::InventoryItem;
use cogwheel_resources::Kind;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::Config;
use crate::custom::{Custom, Key};
use crate::status::{Reason, Verdict};

fn config(flags: &[&str]) -> Config {
    #[derive(Parser)]
    struct Command {
        #[command(flatten)]
        config: Config,
    }
    Command::parse_from(["operator", "--listen=127.0.0.1:0", "--runtime=127.0.0.1:1"].iter().chain(flags)).config
}

fn key(kind: Kind, name: &str) -> Key {
    Key { namespace: "shop".into(), kind, name: name.into() }
}

/// By way of text, as the API's replies come.
fn parse<T: DeserializeOwned>(object: &Value) -> T {
    serde_json::from_str(&object.to_string()).unwrap()
}

fn custom(kind: Kind, name: &str, spec: Value) -> Custom {
    let object = json!({"metadata": {"name": name, "namespace": "shop", "uid": "uid-1"}, "spec": spec});
    Custom::new(kind, Arc::new(parse(&object))).unwrap()
}

fn item(key: &Key, manager: &str) -> InventoryItem {
    let Key { namespace, kind, name } = key.clone();
    InventoryItem { namespace, kind: kind.to_string(), name, manager: manager.into(), ..InventoryItem::default() }
}

#[track_caller]
fn assert_says(verdict: &Verdict, reason: Reason, part: &str) {
    assert!(verdict.reason == reason && verdict.message.contains(part), "expected {reason:?}, `{part}`: {verdict:?}");
}
