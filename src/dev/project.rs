//! The resources that `dev` runs, kept in step with their files.

use std::convert::Infallible;
use std::path::PathBuf;
use std::time::Duration;

use cogwheel_api::{AppliedResource, Change};
use cogwheel_proto::v1;
use cogwheel_resources::{LoadError, Resource, Source};
use cogwheel_server::Runtimes;
use tokio::task::block_in_place;
use tokio::time::sleep;
use uuid::Uuid;

use super::data::DataFolder;
use super::example;
use super::overrides::Overrides;
use crate::commands::apply::{describe, warn};
use crate::terminal;

/// Comparing contents works wherever notifications do not: through renames, links, mounts and network disks.
const POLL_INTERVAL: Duration = Duration::from_millis(250);

pub(super) struct Project {
    /// Empty for the example.
    paths: Vec<PathBuf>,
    sources: Vec<Source>,
    overrides: Overrides,
    resources: Vec<Resource>,
}

impl Project {
    pub(super) fn read(paths: Vec<PathBuf>, overrides: Overrides, data: &DataFolder) -> anyhow::Result<Self> {
        let sources = Source::read_all(&paths)?;
        let resources = if paths.is_empty() {
            let mut resources = example::install(data.path(), overrides.adds_tools())?;
            overrides.apply_to(&mut resources, env)?;
            resources
        } else {
            load(&sources, &overrides)?
        };
        Ok(Self { paths, sources, overrides, resources })
    }

    pub(super) fn is_example(&self) -> bool {
        self.paths.is_empty()
    }

    /// A pipe can be read only once.
    pub(super) fn is_watched(&self) -> bool {
        !self.is_example() && self.paths.iter().all(|path| path.is_file() || path.is_dir())
    }

    pub(super) fn resources(&self) -> &[Resource] {
        &self.resources
    }

    pub(super) fn main_agent(&self) -> anyhow::Result<&str> {
        self.overrides.main_agent(&self.resources).map(|(name, _)| name)
    }

    pub(super) async fn apply(&self, runtimes: &Runtimes) -> anyhow::Result<()> {
        apply(&self.resources, runtimes).await.map(drop)
    }

    /// Applies each edit. A bad one is reported once, and changes nothing.
    pub(super) async fn watch(&self, runtimes: &Runtimes) -> Infallible {
        if !self.is_watched() {
            return std::future::pending().await;
        }
        let mut handled = Ok(self.sources.clone());
        let mut previous = handled.clone();
        loop {
            sleep(POLL_INTERVAL).await;
            let current = block_in_place(|| Source::read_all(&self.paths));
            // Two equal readings, so that a file is not caught half written.
            if current == previous && current != handled {
                handled = current.clone();
                if let Err(error) = self.reload(&current, runtimes).await {
                    terminal::error(&format!("{error:#}\nNothing has changed."));
                }
            }
            previous = current;
        }
    }

    async fn reload(&self, sources: &Result<Vec<Source>, LoadError>, runtimes: &Runtimes) -> anyhow::Result<()> {
        let resources = load(sources.as_ref().map_err(LoadError::clone)?, &self.overrides)?;
        let applied = apply(&resources, runtimes).await?;
        let changes: Vec<_> = applied.iter().filter(|one| one.change != Change::Unchanged).map(describe).collect();
        terminal::note(&format!(
            "Reloaded: {}",
            if changes.is_empty() { "no changes".into() } else { changes.join(", ") }
        ));
        Ok(())
    }
}

/// A variable may be unset if only a Model that `--model` replaces needs it.
fn load(sources: &[Source], overrides: &Overrides) -> anyhow::Result<Vec<Resource>> {
    let overridden = |mut resources| overrides.apply_to(&mut resources, env).map(|()| resources);
    let error = match cogwheel_resources::load(sources, env) {
        Ok(resources) => return overridden(resources),
        Err(error) => error,
    };
    let unset = Uuid::new_v4().to_string();
    let lenient = cogwheel_resources::load(sources, |name| env(name).or_else(|| Some(unset.clone())));
    let resources = overridden(lenient.map_err(|_| error.clone())?)?;
    if resources.iter().any(|resource| resource.to_json().contains(&unset)) { Err(error.into()) } else { Ok(resources) }
}

fn env(name: &str) -> Option<String> {
    std::env::var(name).ok()
}

/// Goes straight to the runtime, because only the manager `file` may prune, and bring commands without a token.
pub(super) async fn apply(resources: &[Resource], runtimes: &Runtimes) -> anyhow::Result<Vec<AppliedResource>> {
    let request = v1::ApplyRequest {
        caller: Some(admin()),
        resources_json: resources.iter().map(Resource::to_json).collect(),
        manager: "file".to_owned(),
        prune: true,
        ..v1::ApplyRequest::default()
    };
    let attempt = |link: cogwheel_server::Link| {
        let request = request.clone();
        async move { link.runtime().apply(request).await }
    };
    let applied: Vec<_> = runtimes.call(attempt).await?.resources.into_iter().map(from_wire).collect();
    warn(resources, &applied);
    Ok(applied)
}

pub(super) fn admin() -> v1::Caller {
    let (namespace, name) = ("default".to_owned(), "admin".to_owned());
    v1::Caller { namespace, name, role: v1::Role::Admin.into(), ..v1::Caller::default() }
}

fn from_wire(applied: v1::AppliedResource) -> AppliedResource {
    let change = match applied.change() {
        v1::Change::Unchanged => Change::Unchanged,
        v1::Change::Created => Change::Created,
        v1::Change::Updated => Change::Updated,
        v1::Change::Deleted => Change::Deleted,
    };
    AppliedResource {
        kind: applied.kind,
        name: applied.name,
        change,
        warning: applied.warning,
        version: applied.version,
    }
}
