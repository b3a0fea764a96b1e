//! What users built on a release, and the data that it wrote, keep working. See `CONTRIBUTING.md`.

mod data;
mod fixture;

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::harness::dev::Dev;
use crate::harness::process;
use crate::harness::release::Release;

const RELEASES: [Release; 2] = [Release::Current, Release::Previous];

fn folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/compatibility")
}

/// The release whose files are written before they are checked.
fn updated_release() -> Option<Release> {
    let name = std::env::var("UPDATE_COMPATIBILITY").ok()?;
    Some(RELEASES.into_iter().find(|release| release.name() == name).expect("name `current` or `previous`"))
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

    let update = updated_release().filter(|release| *release == Release::Current).map(|release| ("write", release));
    for (action, release) in update.into_iter().chain(RELEASES.map(|release| ("check", release))) {
        let mut command =
            python(&["surface.py", action, &format!("{}/surface.json", release.name()), &process::binary()]);
        command.arg(&openapi);
        let output = process::run(command).await;
        assert!(output.status.success(), "{}", output.stderr);
    }
}

#[tokio::test]
async fn the_check_tells_a_break_from_an_addition() {
    process::run(python(&["-m", "unittest", "test_breaks"])).await.success();
}
