//! Downloads from a loopback hub into a temporary cache.

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;
use std::task::{Context, Waker};
use std::time::Duration;

use axum::http::StatusCode;
use cogwheel_chat::ErrorKind;
use tempfile::TempDir;

use super::fake_hub::{COMMIT, FakeHub, Faults};
use super::tiny::{END, Tiny};
use super::{ask, request};
use crate::hub::Settings;
use crate::loader::Loader;
use crate::{DEFAULT_MODEL, LocalModel, Options, Source};

const WEIGHTS: &str = "model.safetensors";

struct Machine {
    hub: Arc<FakeHub>,
    home: TempDir,
}

impl Machine {
    async fn new() -> Self {
        Self::with(&Tiny::reciting("ok", END)).await
    }

    async fn with(tiny: &Tiny) -> Self {
        Self { hub: FakeHub::serve(tiny).await, home: TempDir::new().unwrap() }
    }

    /// Each shares nothing with the others but the disk, like another process.
    fn process(&self, name: &str, variables: &[(&str, &str)]) -> LocalModel {
        let usual = [("HF_ENDPOINT", &*self.hub.endpoint), ("HF_HOME", self.home.path().to_str().unwrap())];
        let variable = |name: &str| {
            variables.iter().chain(&usual).find(|(key, _)| *key == name).map(|(_, value)| value.to_string())
        };
        LocalModel {
            loader: Loader::new(Source::parse(name).unwrap(), Settings::read(variable)),
            options: Options::default(),
        }
    }

    fn model(&self) -> LocalModel {
        self.process("acme/tiny", &[])
    }

    fn cached(&self, path: &str) -> PathBuf {
        self.home.path().join("hub/models--acme--tiny").join(path)
    }

    fn weights_link(&self) -> PathBuf {
        self.cached(&format!("snapshots/{COMMIT}/{WEIGHTS}"))
    }

    fn leave_partial_weights(&self, bytes: &[u8]) {
        fs::create_dir_all(self.cached("blobs")).unwrap();
        fs::write(self.cached(&format!("blobs/{}.incomplete", self.hub.tag(WEIGHTS))), bytes).unwrap();
    }

    fn set(&self, faults: Faults) {
        *self.hub.faults.lock() = faults;
    }
}

#[tokio::test]
async fn downloads_once_and_then_needs_no_network() {
    for shards in [1, 2] {
        let machine = Machine::with(&Tiny { shards, ..Tiny::reciting("ok", END) }).await;
        machine.model().prepare().await.unwrap();
        assert_eq!(fs::read_to_string(machine.cached("refs/main")).unwrap(), COMMIT);
        for (name, bytes) in &machine.hub.files {
            assert!(fs::read(machine.cached(&format!("snapshots/{COMMIT}/{name}"))).unwrap() == *bytes);
            assert!(machine.cached("blobs").join(machine.hub.tag(name)).is_file());
        }

        machine.hub.seen.lock().clear();
        assert_eq!(ask(&machine.model(), &request("Hi")).await.unwrap().0.text, "ok");
        machine.process(&format!("acme/tiny@{COMMIT}"), &[("HF_HUB_OFFLINE", "1")]).prepare().await.unwrap();
        assert!(machine.hub.seen.lock().is_empty());
    }
}

#[tokio::test]
async fn offline_asks_nobody() {
    let machine = Machine::new().await;
    for name in ["acme/tiny", DEFAULT_MODEL] {
        let error = machine.process(name, &[("HF_HUB_OFFLINE", "1")]).prepare().await.unwrap_err();
        assert!(error.message.contains("HF_HUB_OFFLINE"), "{error}");
    }
    assert!(machine.hub.seen.lock().is_empty());
}

#[tokio::test]
async fn the_token_stays_on_the_hub() {
    let machine = Machine::new().await;
    machine.process("acme/tiny", &[("HF_TOKEN", "made-up")]).prepare().await.unwrap();
    assert_eq!(machine.hub.store_offsets(), [0]);
    for seen in machine.hub.seen.lock().iter() {
        assert_eq!(seen.authorization.as_deref(), (!seen.at_store).then_some("Bearer made-up"));
    }
}

#[tokio::test]
async fn resumes_what_an_earlier_process_and_an_earlier_connection_left() {
    let machine = Machine::new().await;
    machine.leave_partial_weights(&machine.hub.files[WEIGHTS][..1000]);
    machine.set(Faults { cut_after: Some(150_000), ..Faults::default() });
    machine.model().prepare().await.unwrap();
    assert_eq!(machine.hub.store_offsets(), [1000, 151_000, 301_000]);
}

#[tokio::test]
async fn starts_again_if_the_range_is_ignored_or_the_start_was_damaged() {
    for (ignore_range, offsets) in [(true, &[9][..]), (false, &[9, 0])] {
        let machine = Machine::new().await;
        machine.leave_partial_weights(b"not right");
        machine.set(Faults { ignore_range, ..Faults::default() });
        machine.model().prepare().await.unwrap();
        assert_eq!(machine.hub.store_offsets(), offsets);
    }
}

#[tokio::test]
async fn a_bad_download_is_never_used_and_can_be_tried_again() {
    let machine = Machine::new().await;
    let model = machine.model();
    machine.set(Faults { corrupt: true, ..Faults::default() });
    assert!(model.prepare().await.unwrap_err().message.contains("checksum"));
    machine.set(Faults { cut_after: Some(0), ..Faults::default() });
    assert_eq!(model.prepare().await.unwrap_err().kind, ErrorKind::Unreachable);
    assert!(!machine.weights_link().exists());

    machine.set(Faults::default());
    model.prepare().await.unwrap();
}

#[tokio::test]
async fn a_hub_cannot_replace_the_default_model() {
    let mut other = Tiny::random();
    other.config["notes"] = "x".repeat(2000).into();
    let error = Machine::with(&other).await.process(DEFAULT_MODEL, &[]).prepare().await.unwrap_err();
    assert!(error.message.contains("config.json does not match its checksum"), "{error}");
}

#[tokio::test]
async fn two_processes_share_one_download() {
    let machine = Machine::new().await;
    let (first, second) = (machine.model(), machine.model());
    tokio::try_join!(first.prepare(), second.prepare()).unwrap();
    assert_eq!(machine.hub.store_offsets(), [0]);
}

#[tokio::test]
async fn a_deleted_blob_is_downloaded_again() {
    let machine = Machine::new().await;
    machine.model().prepare().await.unwrap();
    fs::remove_file(machine.cached("blobs").join(machine.hub.tag(WEIGHTS))).unwrap();
    machine.model().prepare().await.unwrap();
    assert_eq!(machine.hub.store_offsets(), [0, 0]);
}

#[tokio::test]
async fn the_download_outlives_its_caller() {
    let machine = Machine::new().await;
    assert!(Box::pin(machine.model().prepare()).as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending());
    let arrived = async {
        while !machine.weights_link().exists() {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(120), arrived).await.unwrap();
}

#[tokio::test]
async fn another_architecture_is_refused_before_its_weights_are_fetched() {
    let mut other = Tiny::random();
    other.config["model_type"] = "bert".into();
    let machine = Machine::with(&other).await;
    assert!(machine.model().prepare().await.unwrap_err().message.contains("`bert`"));
    assert!(machine.hub.store_offsets().is_empty());
}

#[tokio::test]
async fn each_failure_has_its_own_kind() {
    let machine = Machine::new().await;
    for (status, kind) in [
        (StatusCode::NOT_FOUND, ErrorKind::UnknownModel),
        (StatusCode::UNAUTHORIZED, ErrorKind::Unauthorized),
        (StatusCode::BAD_GATEWAY, ErrorKind::Unreachable),
        (StatusCode::OK, ErrorKind::WrongAddress),
    ] {
        machine.set(Faults { status: Some(status), ..Faults::default() });
        assert_eq!(machine.model().prepare().await.unwrap_err().kind, kind);
    }
    let no_address = machine.process("acme/tiny", &[("HF_ENDPOINT", "the hub")]);
    assert_eq!(no_address.prepare().await.unwrap_err().kind, ErrorKind::WrongAddress);
}
