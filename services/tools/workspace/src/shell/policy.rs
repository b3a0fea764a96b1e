//! What every command may read, and the environment that it gets.

use std::{
    collections::BTreeMap,
    env,
    path::{Path, PathBuf},
};

use super::job::Policy;
use crate::{Config, Error, folder::Root};

/// Programs and libraries, and facts about the machine. The rest of `/proc` has other processes' arguments.
const SYSTEM: &str = "/usr /bin /sbin /lib /lib32 /lib64 /dev/random /dev/urandom \
    /proc/cpuinfo /proc/filesystems /proc/loadavg /proc/meminfo /proc/stat /proc/sys/vm /proc/uptime /proc/version \
    /sys/devices/system/cpu /sys/fs/cgroup /sys/kernel/mm/transparent_hugepage \
    /etc/ssl/certs /etc/ssl/cert.pem /etc/ssl/openssl.cnf /etc/pki/ca-trust /etc/pki/tls/certs /etc/pki/tls/openssl.cnf";

/// The entries of `/etc` that programs need, since others hold secrets. A version may follow the name.
const SETTINGS: &str = "alternatives ca-certificates crypto-policies debian_version fonts gai.conf gitattributes \
    gitconfig group host.conf hosts java ld-musl-aarch64.path ld-musl-x86_64.path ld.so.cache ld.so.conf ld.so.conf.d \
    locale.alias localtime magic mime.types nsswitch.conf os-release passwd perl protocols python resolv.conf services \
    terminfo timezone";

const USUAL_PATH: &str = "/usr/local/bin:/usr/bin:/bin";

impl Policy {
    pub(super) fn new(config: &Config, root: &Root) -> Result<Self, Error> {
        let mut readable: Vec<_> = system_paths().filter_map(|path| path.canonicalize().ok()).collect();
        for path in &config.allow_read {
            let real = path.canonicalize();
            readable.push(real.map_err(|error| Error(format!("--allow-read {}: {error}", path.display())))?);
        }
        let temporary = env::temp_dir().canonicalize().unwrap_or_else(|_| env::temp_dir());
        if root.per_thread {
            let exposes = |path: &&PathBuf| overlap(path, &root.path) || temporary.starts_with(path);
            if let Some(path) = readable.iter().find(exposes) {
                let path = path.display();
                return Err(Error(format!(
                    "every command may read {path}, and so other threads' files. Keep --root and TMPDIR apart from it"
                )));
            }
        }
        let shell = ["/bin/bash", "/usr/bin/bash"].into_iter().find(|path| Path::new(path).exists());
        Ok(Self {
            shell: shell.unwrap_or("/bin/sh").into(),
            env: environment(config, &readable)?,
            readable,
            temporary,
            network: config.allow_network,
            memory_mib: config.max_memory,
            processes: config.max_processes,
        })
    }
}

pub(super) fn overlap(a: &Path, b: &Path) -> bool {
    a.starts_with(b) || b.starts_with(a)
}

fn system_paths() -> impl Iterator<Item = PathBuf> {
    let settings = std::fs::read_dir("/etc").into_iter().flatten().flatten().filter(|entry| {
        let name = entry.file_name().to_string_lossy().into_owned();
        let is_version = |rest: &str| rest.is_empty() || rest.trim_start_matches('-').starts_with(char::is_numeric);
        SETTINGS.split(' ').any(|setting| name.strip_prefix(setting).is_some_and(is_version))
    });
    SYSTEM.split(' ').map(PathBuf::from).chain(settings.map(|entry| entry.path()))
}

fn environment(config: &Config, readable: &[PathBuf]) -> Result<BTreeMap<String, String>, Error> {
    // A program that cannot be run must not hide one further along that can.
    let is_readable = |folder: &&str| {
        Path::new(folder).canonicalize().is_ok_and(|folder| readable.iter().any(|path| folder.starts_with(path)))
    };
    let ours = env::var("PATH").unwrap_or_default();
    let path: Vec<_> = ours.split(':').filter(is_readable).chain([USUAL_PATH]).collect();

    let fixed = [("PATH", path.join(":")), ("LANG", "C.UTF-8".to_owned()), ("TERM", "dumb".to_owned())];
    let mut variables = BTreeMap::from(fixed.map(|(name, value)| (name.to_owned(), value)));
    for name in &config.pass_env {
        let unset =
            |_| Error(format!("--pass-env {name}: set that variable for the server, as in a ToolServer's `env`"));
        variables.insert(name.clone(), env::var(name).map_err(unset)?);
    }
    Ok(variables)
}
