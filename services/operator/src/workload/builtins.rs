//! What sets the pods of Cogwheel's own tool servers apart from each other.

use cogwheel_resources::{Builtin, ToolServerSpec};

use crate::config::Installation;
use crate::status::{Reason, Verdict};

/// Where `builtin: workspace` has its volume.
pub(super) const VOLUME_PATH: &str = "/workspace";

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
pub(super) fn settings(spec: &ToolServerSpec) -> Vec<(&'static str, String)> {
    match spec.builtin {
        Some(Builtin::Workspace) => vec![
            // The top of a volume belongs to root, and may hold `lost+found`. Git minds both.
            ("COGWHEEL_ROOT", format!("{VOLUME_PATH}/files")),
            ("COGWHEEL_CREATE_ROOT", "true".to_owned()),
            // A greedy command must be stopped before the kernel stops the whole container.
            ("COGWHEEL_MAX_MEMORY", ((mebibytes(memory(spec).1) * 0.75) as u32).max(16).to_string()),
        ],
        // Chromium's own sandbox needs namespaces that a restricted pod may not make. The pod stands in for it.
        Some(Builtin::Browser) => vec![("COGWHEEL_NO_SANDBOX", "true".to_owned())],
        Some(Builtin::Sql) | None => Vec::new(),
    }
}

/// Of a size that a ToolServer's `resources.memory` allows.
fn mebibytes(size: &str) -> f64 {
    let units = [("Mi", 1.0), ("Gi", 1024.0), ("M", 1e6 / 1_048_576.0), ("G", 1e9 / 1_048_576.0)];
    units.iter().find_map(|(unit, factor)| Some(size.strip_suffix(unit)?.parse::<f64>().ok()? * factor)).unwrap_or(0.0)
}
