//! Finds a peer's JSON-RPC address in its agent card.

use serde::Deserialize;
use url::Url;

use super::{VERSION, VERSION_HEADER};
use crate::{Endpoint, Failure, RemoteError};

const WELL_KNOWN: &str = "/.well-known/agent-card.json";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Card {
    supported_interfaces: Option<Vec<Interface>>,
    /// Only cards from before 1.0 have it here.
    protocol_version: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Interface {
    url: String,
    protocol_binding: String,
    protocol_version: Option<String>,
    tenant: Option<String>,
}

impl Interface {
    fn is_spoken(&self) -> bool {
        // A patch number makes no difference to the protocol.
        let matches = |version: &str| version.split('.').take(2).eq(VERSION.split('.'));
        self.protocol_binding.eq_ignore_ascii_case("JSONRPC") && self.protocol_version.as_deref().is_none_or(matches)
    }
}

/// The address and tenant that the card gives, or nothing if the peer shows no card.
pub(super) async fn find(peer: &Endpoint) -> Result<Option<(Url, Option<String>)>, RemoteError> {
    let names_card = peer.url().path().ends_with(".json");
    let card_url = if names_card { peer.url().clone() } else { peer.url_ending_in(WELL_KNOWN) };
    let request = peer.with_bearer(peer.get(card_url.clone()).header(VERSION_HEADER, VERSION))?;
    let card = peer.exchange(request).await.and_then(|body| peer.parse(&body, "an agent card"));
    let interfaces = match card {
        Ok(Card { supported_interfaces: Some(interfaces), .. }) => interfaces,
        Ok(Card { protocol_version: Some(_), .. }) => Vec::new(),
        Ok(_) if names_card => return Err(peer.bad_reply("is not an agent card. Check the address")),
        // Some servers answer 501 to any GET.
        Err(error) if names_card || (error.is_transient() && error.failure != Failure::Http(501)) => return Err(error),
        _ => return Ok(None),
    };
    let interface = interfaces.into_iter().find(Interface::is_spoken).ok_or_else(|| {
        RemoteError::misconfigured("The peer's agent card offers no JSON-RPC interface of A2A 1.0. Upgrade the peer.")
    })?;
    let advertised = card_url.join(&interface.url).map_err(|_| peer.bad_reply("is a card whose `url` is no URL"))?;

    // The secret goes only to the configured origin. A card often names the peer as it sees itself, as `localhost`.
    let mut url = peer.url().clone();
    if advertised.origin() == url.origin() || names_card || url.path() == "/" {
        url.set_path(advertised.path());
        url.set_query(advertised.query().or(peer.url().query()));
    }
    Ok(Some((url, interface.tenant.filter(|tenant| !tenant.is_empty()))))
}
