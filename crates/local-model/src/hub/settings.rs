//! The environment variables that Hugging Face's own clients read.

use std::path::PathBuf;
use std::time::Duration;

const DEFAULT_TIMEOUT_SECONDS: u64 = 30;
const MAX_TIMEOUT_SECONDS: u64 = 600;

/// Not `Debug`: it holds a token.
#[derive(Clone)]
pub(crate) struct Settings {
    pub(super) endpoint: String,
    pub(super) cache: Option<PathBuf>,
    pub(super) offline: bool,
    pub(super) token: Option<String>,
    pub(super) listing_timeout: Duration,
    /// How long a download may be silent.
    pub(super) read_timeout: Duration,
}

impl Settings {
    pub(crate) fn read(environment: impl Fn(&str) -> Option<String>) -> Self {
        let text = |name| environment(name).map(|value| value.trim().to_owned()).filter(|value| !value.is_empty());
        let home = text("HOME").map(PathBuf::from);
        // Env files and manifests have no shell to expand `~`.
        let folder = |name| {
            text(name).map(|path| match (path.strip_prefix("~/"), &home) {
                (Some(rest), Some(home)) => home.join(rest),
                _ => path.into(),
            })
        };
        let timeout = |name| {
            let seconds = text(name).and_then(|value| value.parse().ok()).unwrap_or(DEFAULT_TIMEOUT_SECONDS);
            Duration::from_secs(seconds.clamp(1, MAX_TIMEOUT_SECONDS))
        };
        let user_cache = folder("XDG_CACHE_HOME").or_else(|| Some(home.as_ref()?.join(".cache")));
        let hf_home = folder("HF_HOME").or_else(|| Some(user_cache?.join("huggingface")));
        Self {
            endpoint: text("HF_ENDPOINT").unwrap_or_else(|| "https://huggingface.co".into()),
            cache: folder("HF_HUB_CACHE").or_else(|| Some(hf_home?.join("hub"))),
            offline: text("HF_HUB_OFFLINE")
                .is_some_and(|value| matches!(value.to_ascii_lowercase().as_str(), "1" | "on" | "yes" | "true")),
            token: text("HF_TOKEN"),
            listing_timeout: timeout("HF_HUB_ETAG_TIMEOUT"),
            read_timeout: timeout("HF_HUB_DOWNLOAD_TIMEOUT"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(variables: &[(&str, &str)]) -> Settings {
        Settings::read(|name| variables.iter().find(|(key, _)| *key == name).map(|(_, value)| value.to_string()))
    }

    #[test]
    fn the_most_specific_cache_variable_wins() {
        let all = [("HF_HUB_CACHE", "~/a"), ("HF_HOME", "/b"), ("XDG_CACHE_HOME", "/c"), ("HOME", "/d")];
        let expected = ["/d/a", "/b/hub", "/c/huggingface/hub", "/d/.cache/huggingface/hub"];
        for (skipped, expected) in expected.into_iter().enumerate() {
            assert_eq!(read(&all[skipped..]).cache, Some(expected.into()));
        }
        assert_eq!(read(&[("HF_HOME", " ")]).cache, None);
    }

    #[test]
    fn reads_switches_and_bounds_time_outs() {
        assert!(read(&[("HF_HUB_OFFLINE", "True")]).offline);
        assert!(!read(&[("HF_HUB_OFFLINE", "0")]).offline);
        assert_eq!(read(&[("HF_HUB_ETAG_TIMEOUT", "99999999")]).listing_timeout.as_secs(), MAX_TIMEOUT_SECONDS);
    }
}
