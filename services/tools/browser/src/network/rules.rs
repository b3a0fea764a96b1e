//! The address rules.

use std::{
    fmt,
    net::{IpAddr, Ipv4Addr, Ipv6Addr},
    str::FromStr,
};

use cogwheel_resources::is_metadata_address;
use url::{Host, Url};

/// A value of `--allow-host`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct HostPattern {
    hosts: Hosts,
    port: Option<u16>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
enum Hosts {
    Public,
    Under(String),
    One(Host),
}

/// How far from the public internet an address is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Zone {
    Public,
    Private,
    /// Where clouds keep their metadata services.
    LinkLocal,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Rules(Vec<HostPattern>);

impl Rules {
    pub(crate) fn new(allowed: Vec<HostPattern>) -> Self {
        Self(allowed)
    }

    pub(crate) fn patterns(&self) -> Vec<String> {
        self.0.iter().map(ToString::to_string).collect()
    }

    /// Refuses what can be refused before a name is resolved.
    pub(crate) fn check_url(&self, url: &Url) -> Result<(), String> {
        match (url.scheme(), url.host(), url.port_or_known_default()) {
            ("http" | "https", Some(host), Some(port)) => self.check_host(&host.to_owned(), port),
            _ if url.as_str() == "about:blank" => Ok(()),
            (scheme, ..) => Err(format!("{scheme}: URLs are refused. Only http: and https: pages can be opened.")),
        }
    }

    pub(crate) fn check_host(&self, host: &Host, port: u16) -> Result<(), String> {
        match host {
            Host::Ipv4(address) => self.check_address(host, port, (*address).into()),
            Host::Ipv6(address) => self.check_address(host, port, (*address).into()),
            Host::Domain(_) => self.reach(host, port).map(drop),
        }
    }

    /// `address` is what `host` resolved to, and the very one that will be connected to.
    pub(crate) fn check_address(&self, host: &Host, port: u16, address: IpAddr) -> Result<(), String> {
        match (zone(address), self.reach(host, port)?) {
            (zone, reach) if zone <= reach => Ok(()),
            (Zone::LinkLocal, _) => Err(format!("{host}:{port} is refused, because its address is link-local.")),
            _ => Err(format!(
                "{host}:{port} is refused, because its address is loopback or private. --allow-host can name it."
            )),
        }
    }

    /// The furthest zone that `host` may be in. To name a host is to trust where it points, short of link-local.
    fn reach(&self, host: &Host, port: u16) -> Result<Zone, String> {
        if self.0.is_empty() {
            return Ok(Zone::Public);
        }
        let normal = normal(host.clone());
        let on_port = self.0.iter().filter(|pattern| pattern.port.is_none_or(|allowed| allowed == port));
        let reaches = on_port.filter_map(|pattern| match (&pattern.hosts, &normal) {
            (Hosts::Public, _) => Some(Zone::Public),
            (Hosts::Under(suffix), Host::Domain(name)) => name.ends_with(suffix).then_some(Zone::Private),
            (Hosts::Under(_), _) => None,
            (Hosts::One(one), Host::Domain(_)) => (*one == normal).then_some(Zone::Private),
            (Hosts::One(one), _) => (*one == normal).then_some(Zone::LinkLocal),
        });
        reaches.max().ok_or_else(|| format!("{host}:{port} is refused, because --allow-host does not name it."))
    }
}

fn normal(host: Host) -> Host {
    match host {
        Host::Domain(name) => Host::Domain(name.trim_end_matches('.').to_owned()),
        Host::Ipv6(address) => address.to_ipv4_mapped().map_or(host, Host::Ipv4),
        Host::Ipv4(_) => host,
    }
}

fn zone(address: IpAddr) -> Zone {
    let embedded = |high: u16, low: u16| zone(Ipv4Addr::from(u32::from(high) << 16 | u32::from(low)).into());
    match address {
        _ if is_metadata_address(address) => Zone::LinkLocal,
        IpAddr::V4(address) => match address.octets() {
            [0 | 10 | 127 | 224.., ..] | [100, 64..=127, ..] | [172, 16..=31, ..] => Zone::Private,
            [192, 168, ..] | [192, 0, 0, _] | [198, 18 | 19, ..] => Zone::Private,
            _ => Zone::Public,
        },
        IpAddr::V6(address) => match address.segments() {
            // Mapped, NAT64 and 6to4 addresses lead to the IPv4 address in them.
            [0, 0, 0, 0, 0, 0xffff, high, low] | [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => {
                embedded(high, low)
            }
            [0x2001, 0, ..] => Zone::Private,
            [0x2000..=0x3fff, ..] => Zone::Public,
            _ => Zone::Private,
        },
    }
}

/// A host as a person or a SOCKS client writes it: an IPv6 address may lack its brackets.
pub(super) fn parse_host(text: &str) -> Option<Host> {
    text.parse::<Ipv6Addr>().map(Host::Ipv6).ok().or_else(|| Host::parse(text).ok())
}

impl FromStr for HostPattern {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const FORMS: &str =
            "expected a host such as example.com, *.example.com or 127.0.0.1:8080, with no scheme or path";
        let text = text.trim();
        let (host, port) = match text.rsplit_once(':') {
            Some((host, port)) if parse_host(text).is_none() => (host, Some(port.parse().map_err(|_| FORMS)?)),
            _ => (text, None),
        };
        let parse = |host: &str| parse_host(host).filter(|_| !host.contains('*')).map(normal);
        let hosts = match host.strip_prefix("*.").map(parse) {
            _ if host == "*" => Hosts::Public,
            Some(Some(Host::Domain(name))) => Hosts::Under(format!(".{name}")),
            Some(_) => return Err(FORMS),
            None => Hosts::One(parse(host).ok_or(FORMS)?),
        };
        Ok(Self { hosts, port })
    }
}

impl fmt::Display for HostPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.hosts {
            Hosts::Public => f.write_str("*"),
            Hosts::Under(suffix) => write!(f, "*{suffix}"),
            Hosts::One(host) => write!(f, "{host}"),
        }?;
        self.port.map_or(Ok(()), |port| write!(f, ":{port}"))
    }
}

/// These only judge addresses. Nothing here connects or resolves.
#[cfg(test)]
mod tests {
    use super::*;

    const PUBLIC: &str = "203.0.113.7";

    fn rules(patterns: &[&str]) -> Rules {
        Rules::new(patterns.iter().map(|pattern| pattern.parse().unwrap()).collect())
    }

    fn allows_url(rules: &Rules, url: &str) -> bool {
        rules.check_url(&url.parse().unwrap()).is_ok()
    }

    fn allows_answer(rules: &Rules, name: &str, address: &str) -> bool {
        rules.check_address(&parse_host(name).unwrap(), 443, address.parse().unwrap()).is_ok()
    }

    #[test]
    fn by_default_only_public_addresses_are_allowed_however_they_are_written() {
        let hosts = "127.0.0.1 127.1 2130706433 0x7f.1 0.0.0.0 10.1.2.3 172.16.0.1 172.31.255.255 192.168.1.1 100.64.0.1 \
            169.254.169.254 168.63.129.16 224.0.0.1 255.255.255.255 [::1] [::] [::ffff:127.0.0.1] [::127.0.0.1] [fe80::1] \
            [fc00::1] [fd00:ec2::254] [64:ff9b::a00:1] [2002:a9fe:a9fe::] [ff02::1]";
        for rules in [rules(&[]), rules(&["*"])] {
            for host in hosts.split_whitespace() {
                assert!(!allows_url(&rules, &format!("http://{host}/")), "{host}");
            }
            for host in ["example.com", PUBLIC, "172.32.0.1", "[2001:db8::1]", "[64:ff9b::cb00:7107]"] {
                assert!(allows_url(&rules, &format!("https://{host}/")), "{host}");
            }
            assert!(allows_answer(&rules, "example.com", PUBLIC));
            assert!(!allows_answer(&rules, "example.com", "10.0.0.1"));
        }
    }

    #[test]
    fn only_web_pages_can_be_opened() {
        for url in ["file:///tmp/a", "chrome://version", "view-source:http://example.com", "javascript:1", "data:,a"] {
            assert!(!allows_url(&rules(&[]), url) && !allows_url(&rules(&["*", "localhost"]), url), "{url}");
        }
    }

    #[test]
    fn a_list_allows_what_it_names_and_nothing_else() {
        let rules = rules(&["Shop.Example", "*.cdn.example", "127.0.0.1:8080", "::1", "bücher.example:443"]);
        for (url, expected) in [
            ("https://shop.example./", true),
            ("http://shop.example:81/", true),
            ("https://www.shop.example/", false),
            ("https://shop.example.other.example/", false),
            ("https://shop.example@other.example/", false),
            ("https://a.b.cdn.example/", true),
            ("https://cdn.example/", false),
            ("https://notcdn.example/", false),
            ("http://127.0.0.1:8080/", true),
            ("http://127.0.0.1:8081/", false),
            ("http://localhost:8080/", false),
            ("http://[::1]:9/", true),
            ("https://BÜCHER.example/", true),
            ("http://bücher.example/", false),
        ] {
            assert_eq!(allows_url(&rules, url), expected, "{url}");
        }
    }

    #[test]
    fn a_listed_name_may_be_private_but_never_link_local() {
        let rules = rules(&["*", "wiki.corp", "*.svc"]);
        for name in ["wiki.corp", "shop.svc"] {
            assert!(allows_answer(&rules, name, "10.0.0.1"));
            assert!(!allows_answer(&rules, name, "169.254.169.254"));
            assert!(!allows_answer(&rules, name, "::ffff:169.254.169.254"));
        }
        assert!(!allows_answer(&rules, "other.corp", "10.0.0.1"));
    }

    #[test]
    fn a_pattern_that_is_not_a_host_is_refused() {
        for pattern in
            ["", "https://example.com", "example.com/a", "a*.example", "*.*.example", "*.10.0.0.1", "a:99999"]
        {
            assert!(pattern.parse::<HostPattern>().is_err(), "{pattern}");
        }
        assert_eq!(rules(&[" [::1]:80", "*.A.example", "*:443"]).patterns(), ["[::1]:80", "*.a.example", "*:443"]);
    }
}
