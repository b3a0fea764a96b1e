//! Clients for the addresses in the catalogue, and each namespace's share of the requests to them.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::sync::Arc;

use cogwheel_remote::{Delivery, Endpoint, Failure, RemoteError, a2a};
use cogwheel_resources::SecretValue;
use cogwheel_server::{Reach, Secret};
use lru::LruCache;
use parking_lot::Mutex;

const CLIENTS_KEPT: NonZeroUsize = NonZeroUsize::new(256).unwrap();
/// One tenant's slow receivers must leave room for everyone's other posts.
const MAX_REQUESTS_PER_NAMESPACE: usize = 256;

/// An address, its secret and its certificates.
type Settings = (String, Option<String>, Option<String>);

pub(super) struct Endpoints {
    reach: Reach,
    clients: Mutex<LruCache<Settings, Arc<Client>>>,
    requests: Mutex<BTreeMap<String, usize>>,
}

pub(super) struct Client {
    pub(super) endpoint: Endpoint,
    /// What its agent card said last.
    peer: Mutex<Option<a2a::Peer>>,
}

pub(super) struct Share<'a> {
    endpoints: &'a Endpoints,
    namespace: &'a str,
}

impl Endpoints {
    pub(super) fn new(reach: Reach) -> Self {
        Self { reach, clients: Mutex::new(LruCache::new(CLIENTS_KEPT)), requests: Mutex::default() }
    }

    pub(super) fn client(
        &self,
        url: &str,
        secret: Option<&SecretValue>,
        ca_bundle: Option<&str>,
    ) -> Result<Arc<Client>, RemoteError> {
        let secret = secret.and_then(SecretValue::expose);
        let settings = (url.to_owned(), secret.map(str::to_owned), ca_bundle.map(str::to_owned));
        if let Some(client) = self.clients.lock().get(&settings) {
            return Ok(client.clone());
        }
        let url = url.parse().map_err(|error| misconfigured(format!("The address is not a URL: {error}.")))?;
        let endpoint = Endpoint::new(&url, secret.map(Secret::new), ca_bundle, &self.reach)?;
        let client = Arc::new(Client { endpoint, peer: Mutex::default() });
        self.clients.lock().put(settings, client.clone());
        Ok(client)
    }

    /// `None` if the namespace has all that it may have.
    pub(super) fn share<'a>(&'a self, namespace: &'a str) -> Option<Share<'a>> {
        let mut requests = self.requests.lock();
        let count = requests.entry(namespace.to_owned()).or_default();
        (*count < MAX_REQUESTS_PER_NAMESPACE).then(|| {
            *count += 1;
            Share { endpoints: self, namespace }
        })
    }
}

impl Drop for Share<'_> {
    fn drop(&mut self) {
        let mut requests = self.endpoints.requests.lock();
        if let Some((namespace, count @ 2..)) = requests.remove_entry(self.namespace) {
            requests.insert(namespace, count - 1);
        }
    }
}

impl Client {
    /// Reads the peer's card anew.
    pub(super) async fn discover(&self) -> Result<a2a::Peer, RemoteError> {
        let peer = a2a::Peer::discover(&self.endpoint).await?;
        *self.peer.lock() = Some(peer.clone());
        Ok(peer)
    }

    pub(super) async fn peer(&self) -> Result<a2a::Peer, RemoteError> {
        let known = self.peer.lock().clone();
        match known {
            Some(peer) => Ok(peer),
            None => self.discover().await,
        }
    }
}

pub(super) fn misconfigured(message: impl Into<String>) -> RemoteError {
    RemoteError {
        failure: Failure::Misconfigured,
        delivery: Delivery::NotSent,
        message: message.into(),
        retry_after: None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_namespace_that_has_its_share_leaves_room_for_others() {
        let endpoints = Endpoints::new(Reach::default());
        let mut held: Vec<_> = std::iter::from_fn(|| endpoints.share("slow")).collect();
        assert_eq!(held.len(), MAX_REQUESTS_PER_NAMESPACE);
        assert!(endpoints.share("other").is_some());
        held.pop();
        assert!(endpoints.share("slow").is_some());
        held.clear();
        assert!(endpoints.requests.lock().is_empty());
    }
}
