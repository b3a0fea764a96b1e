//! The hub's HTTP interface: `ENDPOINT/REPO/resolve/REVISION/FILE`.

use std::net::IpAddr;

use reqwest::header::{ACCEPT_ENCODING, CONTENT_LENGTH, ETAG, HeaderMap, LOCATION, RANGE};
use reqwest::{Method, Response, StatusCode, Url, redirect};
use tokio::sync::OnceCell;

use super::digest::Digest;
use super::settings::Settings;
use crate::error::Error;

const MAX_REDIRECTS: usize = 8;
const COMMIT: &str = "x-repo-commit";
const LINKED_ETAG: &str = "x-linked-etag";
const LINKED_SIZE: &str = "x-linked-size";

/// What a file must be.
pub(super) struct Listing {
    pub(super) size: u64,
    pub(super) digest: Digest,
}

pub(super) struct Client {
    settings: Settings,
    repo: String,
    /// Made at first use: a cached model needs neither it nor the system's certificates.
    http: OnceCell<reqwest::Client>,
}

impl Client {
    pub(super) fn new(settings: &Settings, repo: &str) -> Self {
        Self { settings: settings.clone(), repo: repo.to_owned(), http: OnceCell::new() }
    }

    /// Gives the commit that a branch or tag points to.
    pub(super) async fn resolve(&self, revision: &str) -> Result<String, Error> {
        let (response, headers) = self.send(Method::HEAD, revision, "config.json", 0).await?;
        let commit = text(&headers, COMMIT).filter(|commit| super::is_commit(commit));
        // A repository without that file still names its commit, and is refused later with a better reason.
        match commit {
            Some(commit) => Ok(commit.to_ascii_lowercase()),
            None if response.status().is_success() => Err(Error::NotAHub("its reply names no commit".into())),
            None => Err(self.refusal(response.status())),
        }
    }

    pub(super) async fn list(&self, commit: &str, name: &str) -> Result<Option<Listing>, Error> {
        let (response, headers) = self.send(Method::HEAD, commit, name, 0).await?;
        let is_about_the_file = text(&headers, "x-error-code").is_none_or(|code| code == "EntryNotFound");
        if response.status() == StatusCode::NOT_FOUND && is_about_the_file {
            return Ok(None);
        }
        if !response.status().is_success() {
            return Err(self.refusal(response.status()));
        }
        // A large file is a redirect to a store, whose own entity tag is no checksum.
        let digest = text(&headers, LINKED_ETAG).or(text(response.headers(), ETAG.as_str())).and_then(Digest::parse);
        let size = text(&headers, LINKED_SIZE).or(text(response.headers(), CONTENT_LENGTH.as_str()));
        match (digest, size.and_then(|size| size.parse().ok())) {
            (Some(digest), Some(size)) => Ok(Some(Listing { size, digest })),
            _ => Err(Error::NotAHub(format!("it gives no checksum or no size for {name}"))),
        }
    }

    /// Asks for a file from `offset` on. The hub may send all of it instead, and then the status is 200.
    pub(super) async fn get(&self, commit: &str, name: &str, offset: u64) -> Result<Response, Error> {
        let (response, _) = self.send(Method::GET, commit, name, offset).await?;
        if response.status().is_success() { Ok(response) } else { Err(self.refusal(response.status())) }
    }

    /// Follows redirects itself, to keep the token on the hub's origin and to collect the headers of every hop.
    async fn send(
        &self,
        method: Method,
        revision: &str,
        name: &str,
        offset: u64,
    ) -> Result<(Response, HeaderMap), Error> {
        let mut url = self.url(revision, name)?;
        let hub = url.origin();
        let http = self.http.get_or_try_init(|| async { self.connect(&url) }).await?;
        let mut headers = HeaderMap::new();
        for _ in 0..MAX_REDIRECTS {
            let mut request = http.request(method.clone(), url.clone()).header(ACCEPT_ENCODING, "identity");
            if let Some(token) = self.settings.token.as_ref().filter(|_| url.origin() == hub) {
                request = request.bearer_auth(token);
            }
            if offset > 0 {
                request = request.header(RANGE, format!("bytes={offset}-"));
            }
            if method == Method::HEAD {
                request = request.timeout(self.settings.listing_timeout);
            }
            let response = request.send().await.map_err(network_error)?;
            headers.extend(response.headers().clone());
            let location = text(response.headers(), LOCATION.as_str()).filter(|_| response.status().is_redirection());
            let Some(location) = location else { return Ok((response, headers)) };
            url = (url.join(location).ok())
                .filter(|next| next.scheme() == "https" || next.scheme() == url.scheme())
                .ok_or_else(|| Error::NotAHub("it redirects to an address that is malformed or insecure".into()))?;
        }
        Err(Error::NotAHub("it redirects without end".into()))
    }

    fn url(&self, revision: &str, name: &str) -> Result<Url, Error> {
        let endpoint = self.settings.endpoint.trim_end_matches('/');
        Url::parse(&format!("{endpoint}/{}/resolve/{}/{name}", self.repo, revision.replace('/', "%2F")))
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https"))
            .ok_or_else(|| Error::NotAHub(String::new()))
    }

    fn connect(&self, hub: &Url) -> Result<reqwest::Client, Error> {
        let builder = reqwest::Client::builder()
            .user_agent(concat!("cogwheel/", env!("CARGO_PKG_VERSION")))
            .redirect(redirect::Policy::none())
            .connect_timeout(self.settings.listing_timeout)
            .read_timeout(self.settings.read_timeout);
        let host = hub.host_str().unwrap_or_default().trim_matches(['[', ']']);
        let is_loopback = host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback());
        if is_loopback { builder.no_proxy() } else { builder }.build().map_err(network_error)
    }

    fn refusal(&self, status: StatusCode) -> Error {
        match status {
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => Error::Forbidden(self.repo.clone()),
            StatusCode::NOT_FOUND => Error::NoRepository(self.repo.clone()),
            _ => Error::Download(format!("the hub answered {status}")),
        }
    }
}

/// Gives the root cause, and leaves out the URL, which may be signed.
pub(super) fn network_error(error: reqwest::Error) -> Error {
    let error = error.without_url();
    let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
    Error::Download(causes.last().map(ToString::to_string).unwrap_or_default())
}

fn text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}
