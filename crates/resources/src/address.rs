//! What an address gives away, and where it may not lead. Nothing here connects or resolves.

use std::net::{IpAddr, Ipv4Addr};

use percent_encoding::percent_decode_str;
use url::Url;

const SHORTEST_TOKEN_BYTES: usize = 20;

/// Whether it is link-local, or one of the few other addresses at which a cloud serves credentials.
pub fn is_metadata_address(address: IpAddr) -> bool {
    match innermost_address(address) {
        // The last two are those of Alibaba Cloud and Azure.
        IpAddr::V4(address) => matches!(address.octets(), [169, 254, ..] | [100, 100, 100, 200] | [168, 63, 129, 16]),
        // The second is EC2's.
        IpAddr::V6(address) => matches!(address.segments(), [0xfe80..=0xfebf, ..] | [0xfd00, 0xec2, ..]),
    }
}

/// Compatible, mapped, NAT64 and 6to4 addresses lead to the IPv4 address in them.
pub fn innermost_address(address: IpAddr) -> IpAddr {
    let IpAddr::V6(outer) = address else { return address };
    match outer.segments() {
        _ if outer.is_loopback() => address,
        [0, 0, 0, 0, 0, 0 | 0xffff, high, low] | [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => {
            Ipv4Addr::from(u32::from(high) << 16 | u32::from(low)).into()
        }
        _ => address,
    }
}

/// What a server may quote of `url`'s secrets: the password and a user name that may be a token, each as written and
/// as sent, and the query's values.
pub fn url_secrets(url: &Url) -> Vec<String> {
    let mut secrets: Vec<String> = Vec::new();
    // Beside a password, a short name is a word such as `orders`, which an error message needs.
    let token = Some(url.username()).filter(|name| url.password().is_none() || name.len() >= SHORTEST_TOKEN_BYTES);
    for written in token.into_iter().chain(url.password()) {
        secrets.extend([written.to_owned(), percent_decode_str(written).decode_utf8_lossy().into_owned()]);
    }
    secrets.extend(url.query_pairs().map(|(_, value)| value.into_owned()));
    secrets.retain(|secret| !secret.is_empty());
    secrets.dedup();
    secrets
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_metadata_address_is_known_however_it_is_written() {
        let metadata = "169.254.0.1 100.100.100.200 168.63.129.16 fe80::1 febf::1 fd00:ec2::254 fd00:ec2::23 \
            ::169.254.0.1 ::ffff:100.100.100.200 64:ff9b::a9fe:1 2002:a9fe:1::";
        let others = "127.0.0.1 10.0.0.1 169.253.255.255 100.100.100.201 ::1 fd00::1 ::ffff:10.0.0.1 2002:a00:1::";
        for (addresses, expected) in [(metadata, true), (others, false)] {
            for address in addresses.split_whitespace() {
                assert_eq!(is_metadata_address(address.parse().unwrap()), expected, "{address}");
            }
        }
    }

    #[test]
    fn a_urls_secrets_are_given_as_written_and_as_sent() {
        let secrets = |url: &str| url_secrets(&Url::parse(url).unwrap());
        assert_eq!(secrets("https://to%2Fken@a.example"), ["to%2Fken", "to/ken"]);
        assert_eq!(secrets("https://me:a+b%3Dc&d@a.example?key=e%20f"), ["a+b%3Dc&d", "a+b=c&d", "e f"]);
        assert_eq!(secrets("https://0123456789abcdefghij:x@a.example"), ["0123456789abcdefghij", "x"]);
        assert!(secrets("https://a.example/path").is_empty());
    }
}
