//! TLS between the services.

use std::path::Path;

use tempfile::TempDir;

use crate::harness::cluster::{self, Cluster, Setup, token};
use crate::harness::process;
use crate::harness::release::Release;
use crate::harness::service::Service;
use crate::harness::wait;

const NAME: &str = "runtime.cogwheel.test";

async fn openssl(folder: &Path, args: &str) {
    let mut command = process::command("openssl");
    let new_key = "req -x509 -days 2 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256";
    command.current_dir(folder).args(new_key.split(' ')).args(args.split(' '));
    process::run(command).await.success();
}

/// A new CA, and from it a certificate for [`NAME`], under the names that cert-manager gives them.
async fn issue() -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    openssl(folder.path(), "-subj /CN=ca -keyout ca.key -out ca.crt").await;
    let extensions = format!("-addext subjectAltName=DNS:{NAME} -addext basicConstraints=CA:FALSE");
    let leaf = format!("-subj /CN=runtime -CA ca.crt -CAkey ca.key -keyout tls.key -out tls.crt {extensions}");
    openssl(folder.path(), &leaf).await;
    folder
}

fn trusting(files: &TempDir, name: &str) -> Vec<(&'static str, String)> {
    vec![("COGWHEEL_TLS_CA", path(files, "ca.crt")), ("COGWHEEL_TLS_SERVER_NAME", name.to_owned())]
}

fn path(files: &TempDir, name: &str) -> String {
    files.path().join(name).display().to_string()
}

async fn encrypted(runtimes: usize, files: &TempDir) -> Cluster {
    let own = vec![("COGWHEEL_TLS_CERT", path(files, "tls.crt")), ("COGWHEEL_TLS_KEY", path(files, "tls.key"))];
    Cluster::with(Setup { runtimes, env: [own, trusting(files, NAME)].concat(), ..Setup::default() }).await
}

async fn frontend(cluster: &Cluster, env: Vec<(&'static str, String)>) -> Service {
    let mut command = cluster::edge("frontend", &cluster.runtimes, &[]);
    command.envs(env);
    let mut frontend = Service::start("frontend", command).await;
    frontend.api = frontend.api.with_token(token::ADMIN);
    frontend
}

async fn complains(frontend: &Service, complaint: &str) {
    wait::until(complaint, async || frontend.log().contains(complaint)).await;
}

/// The harness asks `/readyz` and `/metrics` over plain HTTP, as a kubelet and Prometheus do.
#[tokio::test]
async fn a_tool_call_survives_a_takeover_over_tls_and_no_call_is_taken_without() {
    let files = issue().await;
    let mut cluster = encrypted(2, &files).await;
    let (run, call) = cluster.begin_charge("looper").await;
    let killed = cluster.kill_owner().await;
    cluster.finish_charge(&run, call).await;
    cluster.runtimes[killed].start_again().await;

    let plain = frontend(&cluster, Vec::new()).await;
    assert_eq!(plain.api.get("/api/agents").await.problem(502), "tls_required");
    complains(&frontend(&cluster, trusting(&files, "other.cogwheel.test")).await, "not valid for name").await;
}

#[tokio::test]
async fn both_sides_take_up_new_files_without_a_restart() {
    let (served, trusted, renewed) = (issue().await, issue().await, issue().await);
    let renew = |files, name| std::fs::copy(path(&renewed, name), path(files, name)).unwrap();
    let cluster = encrypted(1, &served).await;
    let waiting = frontend(&cluster, trusting(&trusted, NAME)).await;
    complains(&waiting, "invalid peer certificate").await;

    // A certificate without its key is not taken up.
    renew(&served, "tls.crt");
    frontend(&cluster, trusting(&served, NAME)).await.api.get("/api/agents").await.json();

    renew(&served, "tls.key");
    renew(&trusted, "ca.crt");
    waiting.api.get("/api/agents").await.json();
}

#[tokio::test]
async fn while_tls_is_optional_the_previous_release_needs_none() {
    let files = issue().await;
    let seen = path(&files, "plain-text-seen");
    std::fs::write(&seen, "yes").unwrap();
    let client = [trusting(&files, NAME), vec![("COGWHEEL_TLS_OPTIONAL_WHILE", seen.clone())]].concat();
    let own = vec![("COGWHEEL_TLS_CERT", path(&files, "tls.crt")), ("COGWHEEL_TLS_KEY", path(&files, "tls.key"))];
    let cluster = Cluster::with(Setup { env: [own, client.clone()].concat(), ..Setup::default() }).await;
    let url = cluster.database.url_through(cluster.database.address()).to_string();
    let old_runtimes = [Service::start("runtime", Release::Previous.version_of(&cluster::runtime(&url))).await];

    let start = async |command| {
        let mut frontend = Service::start("frontend", command).await;
        frontend.api = frontend.api.with_token(token::ADMIN);
        frontend
    };
    let old_to_new = || Release::Previous.version_of(&cluster::edge("frontend", &cluster.runtimes, &[]));
    let new_to_old = || {
        let mut command = cluster::edge("frontend", &old_runtimes, &[]);
        command.envs(client.clone());
        command
    };
    for command in [old_to_new(), new_to_old()] {
        start(command).await.api.get("/api/agents").await.json();
    }
    // A bad certificate is no reason to do without.
    let misled = [client.clone(), trusting(&files, "other.cogwheel.test")].concat();
    complains(&frontend(&cluster, misled).await, "not valid for name").await;

    std::fs::write(&seen, "").unwrap();
    assert_eq!(start(old_to_new()).await.api.get("/api/agents").await.problem(502), "tls_required");
    complains(&start(new_to_old()).await, "a runtime is unreachable").await;
}
