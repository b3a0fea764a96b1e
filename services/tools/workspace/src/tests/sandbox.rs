//! Every file, listener and process that a command tries for here is the test's own.

use std::{
    net::{TcpListener, UdpSocket},
    os::{
        linux::net::SocketAddrExt,
        unix::{
            fs::MetadataExt,
            net::{SocketAddr, UnixDatagram, UnixListener},
        },
    },
    time::Duration,
};

use rmcp::{
    model::{ClientRequest, Request},
    service::PeerRequestOptions,
};
use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};

use super::*;

/// Leaves processes in the background, in a session of their own and with no parent. Their ids are in `ids`.
const SCATTER: &str = "sleep 600 & echo $! >> ids; setsid sleep 600 & echo $! >> ids; \
    (setsid sh -c 'trap \"\" TERM; sleep 600' & echo $! >> ids); echo $TMPDIR > temporary";

impl Workspace {
    async fn shell(&self, command: &str) -> Outcome {
        self.call("shell_command", json!({"command": command, "timeout_seconds": 200})).await
    }

    async fn python(&self, program: &str) -> Outcome {
        self.shell(&format!("python3 - <<'END'\nfrom socket import *\n{program}\nEND")).await
    }

    fn is_cleared_up(&self) -> bool {
        assert_eq!(self.get("ids").lines().count(), 3);
        self.get("ids").lines().all(|id| !Path::new("/proc").join(id).exists())
            && !Path::new(self.get("temporary").trim()).exists()
    }
}

async fn until(condition: impl Fn() -> bool) {
    let waiting = async {
        while !condition() {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(120), waiting).await.unwrap();
}

#[tokio::test]
async fn a_command_gives_its_output_and_exit_code() {
    let workspace = Workspace::new(&[]).await;
    assert_eq!(
        workspace.shell("echo a; echo b >&2; cat; echo c > /dev/stdout").await.unwrap(),
        "Exit code: 0\na\nb\nc\n"
    );
    assert_eq!(workspace.shell("printf '\\xff'; exit 3").await.unwrap_err(), "Exit code: 3\n\u{fffd}");
    assert_fails(workspace.shell("kill -KILL $$").await, "Exit code: 137");

    workspace.put("sub/file", "here");
    let call = |arguments| workspace.call("shell_command", arguments);
    assert_eq!(call(json!({"command": "cat file", "workdir": "sub"})).await.unwrap(), "Exit code: 0\nhere");
    assert_fails(call(json!({"command": "pwd", "workdir": ".."})).await, "in the workspace");
    assert_fails(call(json!({"command": "pwd", "timeout_seconds": 1e30})).await, "at most 240");
}

#[tokio::test]
async fn everyday_work_is_possible() {
    let workspace = Workspace::new(&[]).await;
    let script = "set -e; git init -q .; echo 'echo ran' > run; chmod +x run; ./run; touch -d @86400 run; ln -s run link
        git add .; git -c user.name=a -c user.email=a@example.com commit -qm first
        tar cf $TMPDIR/all.tar run link; mkdir copy; tar xf $TMPDIR/all.tar -C copy; cp -a copy again; mv again/run ~
        sed -i s/ran/walked/ run; diff <(./run) <(echo walked); timeout 100 python3 -c 'import asyncio; asyncio.run(asyncio.sleep(0))'";
    assert_eq!(workspace.shell(script).await.unwrap(), "Exit code: 0\nran\n");
    let copy = workspace.root.join("copy/run").metadata().unwrap();
    assert_eq!((copy.mode() & 0o100, copy.mtime()), (0o100, 86400));
}

#[tokio::test]
async fn files_outside_can_be_neither_read_nor_changed() {
    let workspace = Workspace::new(&[]).await;
    let secret = workspace.outside.join("secret");
    let changed = || secret.metadata().map(|file| (file.ctime(), file.ctime_nsec())).unwrap();
    let before = changed();
    workspace.shell("ln -s ../outside/secret link").await.unwrap();
    for command in [
        "cat ../outside/secret",
        "cat link",
        "ls ../outside",
        "echo x > link",
        "echo x > ../outside/new",
        "mkdir ../outside/new",
        "rm ../outside/secret",
        "mv ../outside/secret .",
        "chmod 777 link",
        "chmod 777 ../outside/secret",
        "chgrp $(id -g) ../outside/secret",
        "touch -c ../outside/secret",
        "python3 -c 'import os; os.truncate(\"link\", 0)'",
    ] {
        assert_fails(workspace.shell(command).await, "Permission denied");
    }
    assert_fails(workspace.shell("ln ../outside/secret hard").await, "failed to create hard link");
    assert_fails(workspace.python("import os; os.setxattr('link', 'user.a', b'b')").await, "not supported");
    assert_eq!(changed(), before);
    workspace.assert_outside_is_untouched();
}

#[tokio::test]
async fn a_path_that_may_be_read_cannot_be_changed() {
    let tools = TempDir::new().unwrap();
    fs::write(tools.path().join("file"), "shared").unwrap();
    let path = tools.path().to_str().unwrap();
    let workspace = Workspace::new(&["--allow-read", path]).await;
    assert_eq!(workspace.shell(&format!("cat {path}/file")).await.unwrap(), "Exit code: 0\nshared");
    assert_fails(workspace.shell(&format!("echo x >> {path}/file")).await, "Permission denied");
    assert_fails(
        workspace.python(&format!("import os; os.fchmod(os.open('{path}/file', 0), 0)")).await,
        "Permission denied",
    );
}

#[tokio::test]
async fn other_threads_folders_are_closed() {
    let workspace = Workspace::new(&["--per-thread"]).await;
    let shell = |thread, arguments| {
        let meta = json!({"cogwheel.dev/thread": thread, "cogwheel.dev/approved-by": "ada"});
        workspace.call_with(meta, "shell_command", arguments)
    };
    let theirs = shell("theirs", json!({"command": format!("echo {SECRET} > file; pwd")})).await.unwrap();
    let theirs = theirs.lines().last().unwrap();
    for command in [format!("cat {theirs}/file"), format!("touch {theirs}/new"), "ls ..".into(), "chmod 0 ..".into()] {
        assert_fails(shell("mine", json!({"command": command})).await, "Permission denied");
    }
    for path in [Path::new(theirs), workspace.root.parent().unwrap()] {
        assert_fails(shell("mine", json!({"command": "true", "write_paths": [path]})).await, "other threads' files");
    }
}

#[tokio::test]
async fn the_servers_environment_and_arguments_are_hidden() {
    let server = std::process::id();
    let workspace = Workspace::new(&["--pass-env", "CARGO_PKG_NAME"]).await;
    let passed = workspace.shell("env | grep CARGO").await.unwrap();
    assert_eq!(passed, "Exit code: 0\nCARGO_PKG_NAME=cogwheel-tool-workspace\n");
    assert_fails(workspace.shell(&format!("cat /proc/{server}/cmdline")).await, "Permission denied");

    let workspace = Workspace::new(&["--allow-read", "/proc"]).await;
    assert_fails(workspace.shell(&format!("cat /proc/{server}/environ")).await, "Permission denied");
    assert!(workspace.shell("grep CapEff /proc/self/status").await.unwrap().ends_with("\t0000000000000000\n"));
}

#[tokio::test]
async fn the_network_needs_a_flag_and_unix_sockets_outside_stay_closed() {
    let (tcp, udp) = (TcpListener::bind("127.0.0.1:0").unwrap(), UdpSocket::bind("127.0.0.1:0").unwrap());
    let connect = format!("socket().connect(('127.0.0.1', {}))", tcp.local_addr().unwrap().port());
    let send = format!("socket(type=SOCK_DGRAM).sendto(b'hi', ('127.0.0.1', {}))", udp.local_addr().unwrap().port());
    let (closed, open) = (Workspace::new(&[]).await, Workspace::new(&["--allow-network"]).await);
    for program in [connect, send] {
        assert_fails(closed.python(&program).await, "PermissionError");
        open.python(&program).await.unwrap();
    }
    assert_eq!((tcp.accept().is_ok(), udp.recv(&mut [0; 9]).unwrap()), (true, 2));

    for workspace in [closed, open] {
        let name = workspace.outside.to_str().unwrap();
        let _stream = UnixListener::bind(workspace.outside.join("stream")).unwrap();
        let _datagram = UnixDatagram::bind(workspace.outside.join("datagram")).unwrap();
        let _nameless = UnixListener::bind_addr(&SocketAddr::from_abstract_name(name).unwrap()).unwrap();
        for program in [
            "socket(AF_UNIX).connect('../outside/stream')",
            "socketpair(type=SOCK_DGRAM)[0].sendto(b'hi', '../outside/datagram')",
            &format!("socket(AF_UNIX).connect('\\0{name}')"),
        ] {
            assert_fails(workspace.python(program).await, "PermissionError");
        }
    }
}

#[tokio::test]
async fn a_command_cannot_end_its_supervisor() {
    assert_fails(Workspace::new(&[]).await.shell("kill -KILL $PPID").await, "not permitted");
}

#[tokio::test]
async fn write_paths_open_for_one_approved_call() {
    let workspace = Workspace::new(&[]).await;
    let write = |path: &Path| json!({"command": "echo x > ../outside/new", "write_paths": [path]});
    let approved =
        |arguments| workspace.call_with(json!({"cogwheel.dev/approved-by": "ada"}), "shell_command", arguments);
    assert_fails(workspace.call("shell_command", write(&workspace.outside)).await, "needs a person's approval");

    std::os::unix::fs::symlink(&workspace.outside, workspace.root.join("harmless")).unwrap();
    assert_fails(approved(write(&workspace.root.join("harmless"))).await, "leads to");
    assert_fails(approved(write(Path::new("../outside"))).await, "must be absolute");
    assert_fails(approved(write(&workspace.outside.join("secret"))).await, "Permission denied");
    workspace.assert_outside_is_untouched();

    approved(write(&workspace.outside)).await.unwrap();
    assert_fails(workspace.shell("echo y > ../outside/new").await, "Permission denied");
    assert_eq!(workspace.get("../outside/new"), "x\n");
}

#[tokio::test]
async fn long_output_keeps_its_start_and_its_end() {
    let output = Workspace::new(&[]).await.shell("seq 1000000").await.unwrap();
    assert!(output.starts_with("Exit code: 0\n1\n2\n") && output.ends_with("\n1000000\n") && output.len() < 20_100);
    assert!(output.contains("[6868896 bytes are left out here.]"));
}

#[tokio::test]
async fn memory_and_processes_are_counted_over_all_descendants() {
    let workspace = Workspace::new(&["--max-memory", "100", "--max-processes", "20"]).await;
    let hold = |seconds| format!("python3 -c 'import time; held = b\"x\" * (50 << 20); time.sleep({seconds})'");
    workspace.shell(&hold(0.1)).await.unwrap();
    assert_fails(workspace.shell(&format!("(setsid {0} &); {0}", hold(600.0))).await, "more than 100 MiB");

    workspace.shell("for n in {1..10}; do sleep 0.1 & done; wait").await.unwrap();
    assert_fails(
        workspace.shell("for n in {1..30}; do (setsid sleep 600 &); done; sleep 600").await,
        "more than 20 processes",
    );
}

#[tokio::test]
async fn nothing_outlives_a_command_that_exits() {
    let workspace = Workspace::new(&[]).await;
    workspace.shell(&format!("{SCATTER}; mkdir -p ~/a/b; chmod 0 ~/a")).await.unwrap();
    assert!(workspace.is_cleared_up());
}

#[tokio::test]
async fn nothing_outlives_a_time_out() {
    let workspace = Workspace::new(&["--command-timeout", "4"]).await;
    let outcome = workspace.call("shell_command", json!({"command": format!("{SCATTER}; echo so far; wait")})).await;
    assert_eq!(outcome.unwrap_err(), "Stopped: it timed out after 4 s.\nso far\n");
    assert!(workspace.is_cleared_up());
}

#[tokio::test]
async fn nothing_outlives_a_cancellation() {
    let workspace = Workspace::new(&["--max-commands", "1"]).await;
    let arguments = object(json!({"command": format!("{SCATTER}; touch ready; wait"), "timeout_seconds": 200}));
    let request = ClientRequest::CallToolRequest(Request::new(
        CallToolRequestParams::new("shell_command").with_arguments(arguments),
    ));
    let call = workspace.client.send_cancellable_request(request, PeerRequestOptions::no_options()).await.unwrap();
    until(|| workspace.root.join("ready").exists()).await;
    assert!(!workspace.is_cleared_up());
    let another = workspace.call("shell_command", json!({"command": "true", "timeout_seconds": 0.01}));
    assert_fails(another.await, "too many others");

    call.cancel(None).await.unwrap();
    until(|| workspace.is_cleared_up()).await;
}

/// Each filter stays on its own thread, which runs the server and starts its supervisors.
#[test]
fn without_landlock_or_seccomp_nothing_runs() {
    for (call, words) in [
        (libc::SYS_landlock_create_ruleset, "needs Linux 6.2"),
        (libc::SYS_landlock_restrict_self, "was not run"),
        (libc::SYS_seccomp, "seccomp filter"),
    ] {
        let without_the_call = move || {
            let (absent, machine) = (SeccompAction::Errno(libc::ENOSYS as u32), std::env::consts::ARCH.try_into());
            let filter = SeccompFilter::new([(call, vec![])].into(), SeccompAction::Allow, absent, machine.unwrap());
            seccompiler::apply_filter(&BpfProgram::try_from(filter.unwrap()).unwrap()).unwrap();
            tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
                let workspace = Workspace::new(&[]).await;
                assert_fails(workspace.shell("touch ran").await, words);
                assert_eq!(workspace.tree().await, "[The folder is empty.]");
            });
        };
        std::thread::spawn(without_the_call).join().unwrap();
    }
}
