//! Finding and starting Chromium.

use std::{
    env,
    ffi::OsString,
    io,
    os::unix::{fs::PermissionsExt, process::CommandExt},
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    sync::Arc,
    time::Duration,
};

use nix::{
    sys::signal::{Signal, killpg},
    unistd::{Pid, geteuid},
};
use tempfile::TempDir;
use tokio::{
    io::AsyncReadExt,
    process::{ChildStderr, ChildStdin, ChildStdout},
    task::JoinHandle,
    time::timeout,
};

use crate::{Error, cdp::Connection, text::cut};

const PROGRAMS: [&str; 7] = [
    "chromium",
    "chromium-browser",
    "google-chrome",
    "google-chrome-stable",
    "chrome-headless-shell",
    "/Applications/Chromium.app/Contents/MacOS/Chromium",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
];

/// Chromium wants its pipes as descriptors 3 and 4. It exits when they close, so even if this server is killed, no
/// browser and no profile is left.
const WRAPPER: &str = r#"exec 3<&0 4>&1 </dev/null >&2; "$@"; rm -rf -- "$0""#;

const FLAGS: &[&str] = &[
    "--remote-debugging-pipe",
    "--no-startup-window",
    "--no-first-run",
    "--no-default-browser-check",
    "--password-store=basic",
    "--use-mock-keychain",
    "--mute-audio",
    "--disable-dev-shm-usage",
    // A tab that is not in front must keep running, and a page that is left must be gone.
    "--disable-background-timer-throttling",
    "--disable-backgrounding-occluded-windows",
    "--disable-renderer-backgrounding",
    "--disable-back-forward-cache",
    // Chromium's own traffic. What these miss fails, because it can resolve no name except through a context's proxy.
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--disable-background-networking",
    "--disable-breakpad",
    "--disable-client-side-phishing-detection",
    "--disable-component-extensions-with-background-pages",
    "--disable-component-update",
    "--disable-default-apps",
    "--disable-domain-reliability",
    "--disable-extensions",
    "--disable-field-trial-config",
    "--disable-sync",
    "--no-pings",
    // The last three are parts of the window that would each run a process for every context.
    "--disable-features=AutofillServerCommunication,HttpsUpgrades,MediaRouter,NetworkTimeServiceQuerying,\
     OptimizationHints,Translate,InitialWebUI,WebUIOmniboxAimPopup,WebUIOmniboxPopup",
    // UDP would go around the proxy.
    "--disable-quic",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
];

/// All that Chromium gets of our environment, which holds tokens.
const INHERITED: [&str; 7] = ["PATH", "LANG", "TZ", "DISPLAY", "XAUTHORITY", "WAYLAND_DISPLAY", "XDG_RUNTIME_DIR"];
const KEPT_LOG_BYTES: u64 = 16 << 10;

pub(crate) struct Launch {
    program: PathBuf,
    sandbox: bool,
    headed: bool,
}

impl Launch {
    pub(crate) fn new(program: Option<&Path>, no_sandbox: bool, headed: bool) -> Result<Self, Error> {
        const REMEDY: &str = "Install it with `apt-get install chromium` or `brew install --cask chromium`, name it \
                              with --chromium, or attach to a running browser with --cdp-url";
        let found = match program {
            Some(program) => find(program).ok_or(format!("{} is not a program. {REMEDY}", program.display())),
            None => {
                PROGRAMS.iter().find_map(|name| find(name.as_ref())).ok_or(format!("no Chromium is on PATH. {REMEDY}"))
            }
        };
        // Chromium refuses to run its sandbox as root.
        Ok(Self { program: found.map_err(Error)?, sandbox: !no_sandbox && !geteuid().is_root(), headed })
    }

    pub(super) fn start(&self) -> io::Result<(Process, Arc<Connection>)> {
        let folder = tempfile::Builder::new()
            .prefix("cogwheel-browser.")
            .permissions(PermissionsExt::from_mode(0o700))
            .tempdir()?;
        let mut child = Command::new("/bin/sh")
            .args(["-c", WRAPPER])
            .args([folder.path(), &self.program])
            .args(self.arguments(folder.path()))
            .env_clear()
            .envs(INHERITED.into_iter().filter_map(|name| Some((name, env::var_os(name)?))))
            .envs([("HOME", folder.path()), ("TMPDIR", folder.path())])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .process_group(0)
            .spawn()?;
        let (Some(commands), Some(replies), Some(log)) = (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            return Err(io::ErrorKind::BrokenPipe.into());
        };
        let process = Process { child, log: tokio::spawn(start_of_log(ChildStderr::from_std(log)?)), folder };
        Ok((process, Connection::over_pipes(ChildStdin::from_std(commands)?, ChildStdout::from_std(replies)?)))
    }

    fn arguments(&self, folder: &Path) -> Vec<OsString> {
        let mut profile = OsString::from("--user-data-dir=");
        profile.push(folder.join("profile"));
        let chosen = [(!self.sandbox, "--no-sandbox"), (!self.headed, "--headless"), (!self.headed, "--disable-gpu")];
        let chosen = chosen.into_iter().filter_map(|(is_wanted, flag)| is_wanted.then_some(flag));
        FLAGS.iter().copied().chain(chosen).map(OsString::from).chain([profile]).collect()
    }
}

fn find(program: &Path) -> Option<PathBuf> {
    let is_program =
        |path: &PathBuf| path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0);
    if program.components().count() > 1 {
        return Some(program.to_owned()).filter(is_program);
    }
    env::split_paths(&env::var_os("PATH")?).map(|folder| folder.join(program)).find(is_program)
}

/// Reads the log to its end, so that Chromium never blocks on it.
async fn start_of_log(mut log: ChildStderr) -> String {
    let mut start = Vec::new();
    _ = (&mut log).take(KEPT_LOG_BYTES).read_to_end(&mut start).await;
    _ = tokio::io::copy(&mut log, &mut tokio::io::sink()).await;
    String::from_utf8_lossy(&start).into_owned()
}

pub(super) struct Process {
    child: Child,
    log: JoinHandle<String>,
    folder: TempDir,
}

impl Process {
    pub(super) fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub(super) async fn why_it_failed(&mut self) -> String {
        self.kill();
        let log = timeout(Duration::from_secs(2), &mut self.log).await.ok().and_then(Result::ok).unwrap_or_default();
        let remedy = match log.to_lowercase().contains("sandbox") {
            true => " If this is a container that cannot give it a sandbox, start the server with --no-sandbox.",
            false => "",
        };
        format!("Chromium did not start.{remedy} It said: {}", cut(log.trim(), 1500))
    }

    /// The child is reaped only on drop, so until then the group's id is nobody else's.
    fn kill(&self) {
        _ = killpg(Pid::from_raw(self.child.id().cast_signed()), Signal::SIGKILL);
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
        _ = self.child.wait();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_sandbox_is_left_out_only_as_root_or_when_asked() {
        let lacks_sandbox = |launch: Launch| launch.arguments("/a".as_ref()).contains(&"--no-sandbox".into());
        let launch = |no_sandbox| Launch::new(Some("sh".as_ref()), no_sandbox, false).unwrap();
        assert!(lacks_sandbox(launch(true)));
        assert_eq!(lacks_sandbox(launch(false)), geteuid().is_root());
        assert!(!lacks_sandbox(Launch { sandbox: true, ..launch(false) }));
    }

    #[test]
    fn a_missing_program_is_told_with_how_to_install_it() {
        let Err(Error(message)) = Launch::new(Some("/no/chromium".as_ref()), false, false) else { panic!() };
        assert!(message.contains("/no/chromium") && message.contains("apt-get install chromium"), "{message}");
    }
}
