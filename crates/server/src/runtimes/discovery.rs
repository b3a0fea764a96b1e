//! Keeps the list of replicas in step with DNS.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::net::SocketAddr;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use futures::{Stream, StreamExt, stream};
use http::uri::Authority;
use tokio::sync::{Notify, watch};
use tokio_util::task::AbortOnDropHandle;

use super::{Link, Replica};
use crate::ClusterToken;

const RESOLVE_EVERY: Duration = Duration::from_secs(1);

/// An entry of `--runtime`: `HOST:PORT`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RuntimeAddress(String);

impl FromStr for RuntimeAddress {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.trim().trim_start_matches("http://").trim_end_matches('/');
        match Authority::from_str(text) {
            Ok(parts) if parts.port().is_some() && !parts.host().is_empty() && !text.contains('@') => {
                Ok(Self(text.to_owned()))
            }
            _ => Err("expected HOST:PORT, such as 127.0.0.1:7701"),
        }
    }
}

impl std::fmt::Display for RuntimeAddress {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl From<SocketAddr> for RuntimeAddress {
    fn from(address: SocketAddr) -> Self {
        Self(address.to_string())
    }
}

pub(super) fn start(
    addresses: Vec<RuntimeAddress>,
    token: ClusterToken,
    recovered: Arc<Notify>,
) -> (watch::Receiver<Vec<Replica>>, AbortOnDropHandle<()>) {
    let (published, replicas) = watch::channel(Vec::new());
    let mut roster = Roster { found: BTreeMap::new(), members: BTreeMap::new(), published, token, recovered };
    let mut names = Vec::new();
    for RuntimeAddress(text) in addresses {
        match text.parse() {
            Ok(address) => roster.update(text, BTreeSet::from([address])),
            Err(_) => names.push(text),
        }
    }
    // Each name has its own pace, so that a slow one delays no other.
    let mut answers = stream::select_all(names.into_iter().map(|name| Box::pin(answers(name, look_up))));
    let task = tokio::spawn(async move {
        while let Some((name, addresses)) = answers.next().await {
            roster.update(name, addresses);
        }
        // The roster owns the probes, which must go on even if there is nothing to resolve.
        std::future::pending::<()>().await;
        drop(roster);
    });
    (replicas, AbortOnDropHandle::new(task))
}

async fn look_up(name: String) -> io::Result<BTreeSet<SocketAddr>> {
    Ok(tokio::net::lookup_host(name).await?.collect())
}

/// Every answer for `name`. A failure is no answer: an outage of DNS must not take away replicas that are well.
fn answers<F>(name: String, look_up: impl Fn(String) -> F + Copy) -> impl Stream<Item = (String, BTreeSet<SocketAddr>)>
where
    F: Future<Output = io::Result<BTreeSet<SocketAddr>>>,
{
    let mut ticks = tokio::time::interval(RESOLVE_EVERY);
    ticks.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
    stream::unfold((name, ticks), move |(name, mut ticks)| async move {
        let mut reported = false;
        loop {
            ticks.tick().await;
            match look_up(name.clone()).await {
                Ok(addresses) => return Some(((name.clone(), addresses), (name, ticks))),
                Err(error) if !reported => tracing::warn!(name, %error, "cannot resolve the runtime's name"),
                Err(_) => {}
            }
            reported = true;
        }
    })
}

struct Roster {
    /// The latest answer for each entry of `--runtime`.
    found: BTreeMap<String, BTreeSet<SocketAddr>>,
    members: BTreeMap<SocketAddr, (Replica, AbortOnDropHandle<()>)>,
    published: watch::Sender<Vec<Replica>>,
    token: ClusterToken,
    recovered: Arc<Notify>,
}

impl Roster {
    /// Calls in progress on a replica that leaves go on: they hold its connection.
    fn update(&mut self, name: String, addresses: BTreeSet<SocketAddr>) {
        self.found.insert(name, addresses);
        let wanted: BTreeSet<_> = self.found.values().flatten().copied().collect();
        if wanted.iter().eq(self.members.keys()) {
            return;
        }
        self.members.retain(|address, _| wanted.contains(address));
        for address in wanted {
            if !self.members.contains_key(&address)
                && let Ok(link) = Link::new(&address.to_string(), self.token.clone())
            {
                let replica = Replica::new(link);
                let probe = tokio::spawn(replica.clone().probe_forever(Arc::clone(&self.recovered)));
                self.members.insert(address, (replica, AbortOnDropHandle::new(probe)));
            }
        }
        self.published.send_replace(self.members.values().map(|(replica, _)| replica.clone()).collect());
    }
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;

    use tokio::time::Instant;

    use super::*;

    fn ports(ports: &[u16]) -> BTreeSet<SocketAddr> {
        ports.iter().map(|&port| SocketAddr::from(([127, 0, 0, 1], port))).collect()
    }

    #[tokio::test(start_paused = true)]
    async fn a_name_is_asked_each_second_and_a_failure_changes_nothing() {
        let script = [Ok(ports(&[1])), Err(io::Error::other("no DNS")), Ok(ports(&[1, 2]))];
        let script = RefCell::new(script.into_iter());
        let start = Instant::now();
        let answers = answers("runtime".into(), |_| std::future::ready(script.borrow_mut().next().unwrap()));
        let seen: Vec<_> = answers.map(|(_, found)| (start.elapsed().as_secs(), found)).take(2).collect().await;
        assert_eq!(seen, [(0, ports(&[1])), (2, ports(&[1, 2]))]);
    }

    /// Nothing is awaited, so no probe runs.
    #[tokio::test]
    async fn members_are_the_union_of_the_latest_answers() {
        let (published, mut replicas) = watch::channel(Vec::new());
        let (token, recovered) = (ClusterToken::random().unwrap(), Arc::default());
        let mut roster = Roster { found: BTreeMap::new(), members: BTreeMap::new(), published, token, recovered };
        roster.update("one".into(), ports(&[1, 2]));
        roster.update("two".into(), ports(&[2]));
        roster.update("one".into(), ports(&[3]));
        let members = replicas.borrow_and_update().clone();
        let addresses: Vec<_> = members.iter().map(|replica| replica.link().address()).collect();
        assert_eq!(addresses, ["127.0.0.1:2", "127.0.0.1:3"]);

        roster.update("one".into(), ports(&[3]));
        assert!(!replicas.has_changed().unwrap());
    }
}
