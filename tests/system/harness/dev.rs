//! `cogwheel dev` in a folder of its own, with a scripted model and the bank.

use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;

use super::api::Api;
use super::bank::Bank;
use super::model::Model;
use super::process::cogwheel;
use super::resources;
use super::service::Service;

pub(crate) struct Dev {
    pub(crate) api: Api,
    pub(crate) service: Service,
    pub(crate) model: Model,
    pub(crate) bank: Bank,
    pub(crate) folder: TempDir,
}

impl Dev {
    pub(crate) async fn start() -> Self {
        let (model, bank, folder) = (Model::start().await, Bank::start().await, tempfile::tempdir().unwrap());
        std::fs::write(folder.path().join("agent.yaml"), resources::standard(&model, &bank)).unwrap();
        let service = Service::start("dev", command_in(&folder, &["-f", "agent.yaml"])).await;
        Self { api: service.api.clone(), service, model, bank, folder }
    }

    pub(crate) fn resource_file(&self) -> PathBuf {
        self.folder.path().join("agent.yaml")
    }
}

/// `cogwheel dev`, with its data in `folder`.
pub(crate) fn command_in(folder: &TempDir, args: &[&str]) -> Command {
    let mut command = cogwheel(&["dev", "--data", "data"]);
    command.args(args).current_dir(folder);
    command
}

/// Lets `command` find the built-in model in this machine's cache, or download it there.
pub(crate) fn allow_model_download(command: &mut Command) {
    // Not HF_TOKEN: the model is public, and a test uses nobody's key.
    let exact = ["HOME", "XDG_CACHE_HOME", "HF_HOME", "HF_ENDPOINT", "SSL_CERT_FILE", "SSL_CERT_DIR"];
    command.envs(std::env::vars().filter(|(name, _)| exact.contains(&name.as_str()) || name.starts_with("HF_HUB_")));
}
