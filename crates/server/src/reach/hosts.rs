//! Hosts, as URLs and flags write them.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr};

use url::{Host, Url};

use crate::StartError;

/// Where a URL leads.
#[derive(Clone)]
pub(super) struct Place {
    /// In lower case, without brackets or a final dot.
    pub(super) host: String,
    pub(super) port: u16,
}

impl Place {
    pub(super) fn of(url: &Url) -> Option<Self> {
        let host = url.host_str()?.trim_matches(['[', ']']).trim_end_matches('.').to_owned();
        Some(Self { host, port: url.port_or_known_default()? })
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { host, port } = self;
        if host.contains(':') { write!(f, "[{host}]:{port}") } else { write!(f, "{host}:{port}") }
    }
}

/// `HOST`, `*.DOMAIN` or `*`, with a port or without.
#[derive(Debug, Clone)]
pub(super) struct HostPattern {
    /// A final dot stays, since it spares the resolver its search list.
    pub(super) host: String,
    port: Option<u16>,
}

impl HostPattern {
    pub(super) fn list(flag: &str, entries: &[String]) -> Result<Vec<Self>, StartError> {
        let invalid = |entry| StartError(format!("{flag}: {entry:?} is not HOST, HOST:PORT, *.DOMAIN or *"));
        let entries = entries.iter().map(|entry| entry.trim()).filter(|entry| !entry.is_empty());
        entries.map(|entry| Self::parse(entry).ok_or_else(|| invalid(entry))).collect()
    }

    pub(super) fn parse(text: &str) -> Option<Self> {
        let (host, port) = match text.rsplit_once(':') {
            Some((host, port)) if !text.ends_with(']') => (host, Some(port.parse().ok()?)),
            _ => (text, None),
        };
        let host = match Host::parse(host).ok()? {
            Host::Ipv6(address) => address.to_string(),
            other => other.to_string(),
        };
        let is_valid = host == "*" || !host.strip_prefix("*.").unwrap_or(&host).contains('*');
        is_valid.then_some(Self { host, port })
    }

    pub(super) fn is_exact(&self) -> bool {
        !self.host.starts_with('*')
    }

    pub(super) fn has_port(&self, port: u16) -> bool {
        self.port.is_none_or(|own| own == port)
    }

    pub(super) fn matches(&self, place: &Place) -> bool {
        let host = self.host.trim_end_matches('.');
        self.has_port(place.port)
            && host.strip_prefix('*').map_or(host == place.host, |domain| place.host.ends_with(domain))
    }
}

/// One form for all the addresses that lead to the same place.
pub(super) fn canonical(address: IpAddr) -> IpAddr {
    let address = cogwheel_resources::innermost_address(address);
    if address.is_loopback() || address.is_unspecified() { Ipv4Addr::LOCALHOST.into() } else { address }
}
