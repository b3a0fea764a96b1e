//! What users built on a release, and the data that it wrote, keep working. See `CONTRIBUTING.md`.

mod data;
mod fixture;

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::harness::dev::Dev;
use crate::harness::process;

const RELEASES: [&str; 2] = ["current", "previous"];

fn folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/compatibility")
}

/// Whether to write the files of `current` before checking them.
fn is_updating() -> bool {
    std::env::var_os("UPDATE_COMPATIBILITY").is_some()
}

fn python(args: &[&str]) -> Command {
    let mut command = process::command(process::setting("TEST_PROTOCOLS_PYTHON"));
    command.arg("-B").args(args).current_dir(folder());
    command
}

#[tokio::test]
async fn no_route_message_resource_flag_value_or_migration_has_changed_under_its_users() {
    let dev = Dev::start().await;
    let openapi = dev.folder.path().join("openapi.json");
    std::fs::write(&openapi, dev.api.get("/api/openapi.json").await.text).unwrap();

    let update = is_updating().then_some(("write", "current"));
    for (action, release) in update.into_iter().chain(RELEASES.map(|release| ("check", release))) {
        let mut command = python(&["surface.py", action, &format!("{release}/surface.json"), &process::binary()]);
        command.arg(&openapi);
        let output = process::run(command).await;
        assert!(output.status.success(), "{}", output.stderr);
    }
}

#[tokio::test]
async fn the_check_tells_a_break_from_an_addition() {
    process::run(python(&["-m", "unittest", "test_breaks"])).await.success();
}
