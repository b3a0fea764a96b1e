//! The flags of `cogwheel tools browser`.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use clap::{builder::BoolishValueParser, value_parser};
use cogwheel_server::Secret;
use cogwheel_tool_host::HostArgs;
use url::Url;

use crate::{
    Error,
    browser::{Launch, Source},
    network::{HostPattern, Rules},
    session::{Artifacts, Captcha, Keep, Policy},
};

#[derive(Debug, Clone, clap::Args)]
#[group(id = "browser")]
pub struct Config {
    /// A host that pages may reach, such as example.com, *.example.com or 127.0.0.1:8080. Then no others may be,
    /// unless * adds every public one. Without it: every public host, and no loopback or private address
    #[arg(long, env = "COGWHEEL_ALLOW_HOST", value_name = "HOST", value_delimiter = ',')]
    allow_host: Vec<HostPattern>,

    /// Offer the evaluate tool, which runs a model's JavaScript in the page
    #[arg(long, env = "COGWHEEL_ALLOW_EVALUATE", value_parser = BoolishValueParser::new())]
    allow_evaluate: bool,

    /// The Chromium or Chrome program to start. Default: the first that is found on PATH
    #[arg(long, env = "COGWHEEL_CHROMIUM", value_name = "FILE")]
    chromium: Option<PathBuf>,

    /// Attach to a running browser, at http://HOST:PORT or its ws:// URL, instead of starting one
    #[arg(long, env = "COGWHEEL_CDP_URL", value_name = "URL", hide_env_values = true)]
    cdp_url: Option<Secret>,

    /// Start Chromium without its sandbox, for a container that cannot give it one. As root there never is one
    #[arg(long, env = "COGWHEEL_NO_SANDBOX", value_parser = BoolishValueParser::new())]
    no_sandbox: bool,

    /// Show the browser's windows
    #[arg(long, env = "COGWHEEL_HEADED", value_parser = BoolishValueParser::new())]
    headed: bool,

    /// The most threads that may have a browser context at once
    #[arg(long, env = "COGWHEEL_MAX_CONTEXTS", value_name = "N", default_value_t = 8)]
    #[arg(value_parser = value_parser!(u16).range(1..=1000))]
    max_contexts: u16,

    /// How long a context lives without a call
    #[arg(long, env = "COGWHEEL_IDLE_TIMEOUT", value_name = "SECONDS", default_value = "900", value_parser = seconds)]
    idle_timeout: Duration,

    /// How long a page may take to load or to answer
    #[arg(long, env = "COGWHEEL_PAGE_TIMEOUT", value_name = "SECONDS", default_value = "30", value_parser = seconds)]
    page_timeout: Duration,

    /// Keep downloads in this folder. Default: they are deleted with their context
    #[arg(long, env = "COGWHEEL_DOWNLOADS", value_name = "DIR")]
    downloads: Option<PathBuf>,

    /// Save the pictures, steps and snapshot that led to a failed step in this folder
    #[arg(long, env = "COGWHEEL_ARTIFACTS", value_name = "DIR")]
    artifacts: Option<PathBuf>,

    /// After which steps to save artifacts
    #[arg(long, env = "COGWHEEL_KEEP_ARTIFACTS", value_name = "WHEN", default_value = "failure")]
    #[arg(requires = "artifacts")]
    keep_artifacts: Keep,

    /// Look for CAPTCHAs, and do this on finding one. Nothing solves them
    #[arg(long, env = "COGWHEEL_CAPTCHA", value_name = "POLICY")]
    captcha: Option<Policy>,

    /// The confidence, above 0 and up to 1, from which a page counts as a CAPTCHA
    #[arg(long, env = "COGWHEEL_CAPTCHA_THRESHOLD", value_name = "N", default_value = "0.7", value_parser = fraction)]
    captcha_threshold: f64,

    /// How long to wait for a person to clear a CAPTCHA
    #[arg(long, env = "COGWHEEL_CAPTCHA_WAIT", value_name = "SECONDS", default_value = "120", value_parser = seconds)]
    captcha_wait: Duration,

    /// Look for CAPTCHAs, and post each to this URL, which may tell a person and choose the policy
    #[arg(long, env = "COGWHEEL_CAPTCHA_HANDLER_URL", value_name = "URL", hide_env_values = true)]
    captcha_handler_url: Option<Secret>,

    #[command(flatten)]
    pub(crate) host: HostArgs,
}

/// The flags, checked.
pub(crate) struct Settings {
    pub source: Source,
    pub rules: Rules,
    pub allow_evaluate: bool,
    pub max_contexts: usize,
    pub idle_timeout: Duration,
    pub page_timeout: Duration,
    pub downloads: Option<PathBuf>,
    pub artifacts: Option<Artifacts>,
    pub captcha: Option<Captcha>,
}

impl Config {
    pub(crate) fn settings(&self) -> Result<Settings, Error> {
        let source = match &self.cdp_url {
            Some(address) => Source::Attach(url("--cdp-url", address, ["http", "ws"])?),
            None => Source::Launch(Launch::new(self.chromium.as_deref(), self.no_sandbox, self.headed)?),
        };
        let handler = self.captcha_handler_url.as_ref();
        let handler = handler.map(|address| url("--captcha-handler-url", address, ["http", "https"])).transpose()?;
        let captcha = (self.captcha.is_some() || handler.is_some()).then(|| Captcha {
            policy: self.captcha.unwrap_or(Policy::Abort),
            threshold: self.captcha_threshold,
            wait: self.captcha_wait,
            handler,
        });
        let artifacts = self.artifacts.as_deref().map(|path| folder("--artifacts", path)).transpose()?;
        Ok(Settings {
            source,
            rules: Rules::new(self.allow_host.clone()),
            allow_evaluate: self.allow_evaluate,
            max_contexts: self.max_contexts.into(),
            idle_timeout: self.idle_timeout,
            page_timeout: self.page_timeout,
            downloads: self.downloads.as_deref().map(|path| folder("--downloads", path)).transpose()?,
            artifacts: artifacts.map(|folder| Artifacts { folder, keep: self.keep_artifacts }),
            captcha,
        })
    }
}

fn url(flag: &str, text: &Secret, schemes: [&str; 2]) -> Result<Url, Error> {
    let url = Url::parse(text.expose().trim()).ok().filter(|url| schemes.contains(&url.scheme()));
    url.ok_or_else(|| Error(format!("{flag} must be a URL that starts with {}://", schemes.join(":// or "))))
}

fn folder(flag: &str, path: &Path) -> Result<PathBuf, Error> {
    let writable = std::fs::create_dir_all(path).and_then(|()| tempfile::tempfile_in(path));
    let absolute = writable.and_then(|_| path.canonicalize());
    absolute.map_err(|error| Error(format!("{flag} needs a folder to write in, but {}: {error}", path.display())))
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let allowed = Duration::from_millis(1)..=Duration::from_hours(24);
    let seconds = cogwheel_server::parse_seconds(text).ok().filter(|seconds| allowed.contains(seconds));
    seconds.ok_or("expected a number of seconds from 0.001 to 86400")
}

fn fraction(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|number| *number > 0.0 && *number <= 1.0).ok_or("expected a number above 0 and up to 1")
}
