//! What sets the pods of Cogwheel's own tool servers apart from each other.

use cogwheel_resources::{Builtin, ToolServerSpec};
use k8s_openapi::api::core::v1::PersistentVolumeClaim;
use kube::ResourceExt;

use crate::config::Installation;
use crate::status::{Reason, Verdict};

/// Where `builtin: workspace` has its volume.
pub(super) const VOLUME_PATH: &str = "/workspace";

/// Marks a claim that was made with a folder for each thread of each user.
pub(super) const PER_THREAD: (&str, &str) = ("cogwheel.dev/folders", "per-thread");

/// How a workspace's volume is laid out, unless its ToolServer says otherwise.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Volume {
    PerThread,
    /// One folder for everyone, as on volumes that were made before users had their own.
    Shared,
}

impl Volume {
    pub(super) fn of(claim: &PersistentVolumeClaim) -> Self {
        let is_marked = claim.annotations().get(PER_THREAD.0).is_some_and(|value| value == PER_THREAD.1);
        if is_marked { Self::PerThread } else { Self::Shared }
    }
}

pub(super) fn image(builtin: Builtin, installation: &Installation) -> Result<&str, Verdict> {
    let (image, remedy) = match builtin {
        Builtin::Sql => (&installation.image, "--image, the Cogwheel image"),
        Builtin::Workspace => (&installation.workspace_image, "--workspace-image"),
        Builtin::Browser => (&installation.browser_image, "--browser-image"),
    };
    image.as_deref().ok_or_else(|| Reason::Refused.because(format!("spec.builtin: start the operator with {remedy}")))
}

/// It keeps files or pages between calls, so every call must reach the same pod.
pub(super) fn has_state(spec: &ToolServerSpec) -> bool {
    matches!(spec.builtin, Some(Builtin::Workspace | Builtin::Browser))
}

/// The request and the limit.
pub(super) fn memory(spec: &ToolServerSpec) -> (&str, &str) {
    match spec.resources.as_ref().and_then(|resources| resources.memory.as_deref()) {
        Some(memory) => (memory, memory),
        None if has_state(spec) => ("256Mi", "2Gi"),
        None => ("64Mi", "512Mi"),
    }
}

/// The ToolServer's `args` and `env` win over these.
pub(super) fn settings(spec: &ToolServerSpec, volume: Volume) -> Vec<(&'static str, String)> {
    match spec.builtin {
        Some(Builtin::Workspace) => {
            let is_per_thread = volume == Volume::PerThread && !chooses_folders(spec);
            // Apart, so that whatever shares `files` later does not show the users' folders.
            let root = if is_per_thread { "threads" } else { "files" };
            let mut settings = vec![
                // The top of a volume belongs to root, and may hold `lost+found`. Git minds both.
                ("COGWHEEL_ROOT", format!("{VOLUME_PATH}/{root}")),
                ("COGWHEEL_CREATE_ROOT", "true".to_owned()),
                // A greedy command must be stopped before the kernel stops the whole container.
                ("COGWHEEL_MAX_MEMORY", ((mebibytes(memory(spec).1) * 0.75) as u32).max(16).to_string()),
            ];
            settings.extend(is_per_thread.then(|| ("COGWHEEL_PER_THREAD", "true".to_owned())));
            settings
        }
        // Chromium's own sandbox needs namespaces that a restricted pod may not make. The pod stands in for it.
        Some(Builtin::Browser) => vec![("COGWHEEL_NO_SANDBOX", "true".to_owned())],
        Some(Builtin::Sql) | None => Vec::new(),
    }
}

fn chooses_folders(spec: &ToolServerSpec) -> bool {
    spec.args.iter().any(|arg| arg.split('=').next() == Some("--root"))
        || ["COGWHEEL_ROOT", "COGWHEEL_PER_THREAD"].iter().any(|name| spec.env.contains_key(*name))
}

/// Of a size that a ToolServer's `resources.memory` allows.
fn mebibytes(size: &str) -> f64 {
    let units = [("Mi", 1.0), ("Gi", 1024.0), ("M", 1e6 / 1_048_576.0), ("G", 1e9 / 1_048_576.0)];
    units.iter().find_map(|(unit, factor)| Some(size.strip_suffix(unit)?.parse::<f64>().ok()? * factor)).unwrap_or(0.0)
}
