//! A network grant's target: `host`, `host:port`, `*.domain` or `*`.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// The addresses that lead to this machine or its own network, each with the length of its prefix.
/// A name that resolves to one is no use without a grant of the address.
pub const PRIVATE_RANGES: [(IpAddr, u8); 12] = {
    const fn v4(a: u8, b: u8, length: u8) -> (IpAddr, u8) {
        (IpAddr::V4(Ipv4Addr::new(a, b, 0, 0)), length)
    }
    const fn v6(start: u16, length: u8) -> (IpAddr, u8) {
        (
            IpAddr::V6(Ipv6Addr::new(start, 0, 0, 0, 0, 0, 0, 0)),
            length,
        )
    }
    [
        v4(0, 0, 8),
        v4(10, 0, 8),
        v4(100, 64, 10),
        v4(127, 0, 8),
        v4(169, 254, 16),
        v4(172, 16, 12),
        v4(192, 168, 16),
        v4(224, 0, 3),
        v6(0, 96),
        v6(0xfc00, 7),
        v6(0xfe80, 9),
        v6(0xff00, 8),
    ]
};

pub fn is_private(address: IpAddr) -> bool {
    let address = match address.to_canonical() {
        // NAT64 (RFC 6052) has an IPv4 address in the last four bytes.
        IpAddr::V6(v6) if v6.segments()[..6] == [0x64, 0xff9b, 0, 0, 0, 0] => {
            Ipv4Addr::from_bits(v6.to_bits() as u32).into()
        }
        address => address,
    };
    PRIVATE_RANGES.iter().any(|range| is_in(address, *range))
}

fn is_in(address: IpAddr, (start, length): (IpAddr, u8)) -> bool {
    let shared = match (address, start) {
        (IpAddr::V4(a), IpAddr::V4(b)) => (a.to_bits() ^ b.to_bits()).leading_zeros(),
        (IpAddr::V6(a), IpAddr::V6(b)) => (a.to_bits() ^ b.to_bits()).leading_zeros(),
        _ => return false,
    };
    shared >= length.into()
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct HostPattern {
    /// In the form that a URL has it: lower case, punycode, IPv6 in brackets.
    name: String,
    /// `None` is every port.
    pub port: Option<u16>,
}

impl HostPattern {
    pub fn of_url(text: &str) -> Option<Self> {
        let url = url::Url::parse(text).ok()?;
        format!("{}:{}", url.host_str()?, url.port_or_known_default()?)
            .parse()
            .ok()
    }

    /// One host at one port. `None` if the name is not a host's.
    pub fn at(name: &str, port: u16) -> Option<Self> {
        let host: Self = name.parse().ok().filter(|_| !name.contains('*'))?;
        let port = Some(port).filter(|port| *port != 0);
        Some(Self { port, ..host })
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn is_any(&self) -> bool {
        self.name == "*"
    }

    /// Whether it covers some address in one of [`PRIVATE_RANGES`].
    pub fn overlaps(&self, range: (IpAddr, u8)) -> bool {
        let loopback = [Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()];
        match &*self.name {
            "*" => true,
            "localhost" => loopback.iter().any(|address| is_in(*address, range)),
            _ => self.address().is_some_and(|address| is_in(address, range)),
        }
    }

    pub fn covers(&self, other: &Self) -> bool {
        let is_named = match self.name.strip_prefix('*') {
            Some(suffix) => other.name.ends_with(suffix),
            None => {
                self.name == other.name
                    || self.name == "localhost" && matches!(&*other.name, "127.0.0.1" | "[::1]")
            }
        };
        is_named && self.port.is_none_or(|port| other.port == Some(port))
    }

    /// Whether it covers that name at some port.
    pub fn matches_name(&self, name: &str) -> bool {
        name.parse().is_ok_and(|other| {
            self.covers(&Self {
                port: self.port,
                ..other
            })
        })
    }

    /// Whether a server here could listen on it.
    pub fn is_local(&self) -> bool {
        let is_own = |address: IpAddr| address.is_loopback() || address.is_unspecified();
        matches!(&*self.name, "*" | "localhost") || self.address().is_some_and(is_own)
    }

    pub fn needs_dns(&self) -> bool {
        self.name != "localhost" && self.address().is_none()
    }

    pub fn address(&self) -> Option<IpAddr> {
        self.name.trim_matches(['[', ']']).parse().ok()
    }
}

impl From<SocketAddr> for HostPattern {
    fn from(address: SocketAddr) -> Self {
        let host = match address.ip().to_canonical() {
            IpAddr::V4(address) => url::Host::<&str>::Ipv4(address),
            IpAddr::V6(address) => url::Host::Ipv6(address),
        };
        Self {
            name: host.to_string(),
            port: Some(address.port()).filter(|port| *port != 0),
        }
    }
}

impl FromStr for HostPattern {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let invalid = || {
            format!("{text:?} is not a host; write example.com, example.com:443 or *.example.com")
        };
        if text.parse::<Ipv6Addr>().is_ok() {
            return format!("[{text}]").parse();
        }
        let (name, port) = match text.rsplit_once(':').filter(|_| !text.ends_with(']')) {
            Some((name, port)) => (name, Some(port.parse::<u16>().map_err(|_| invalid())?)),
            None => (text, None),
        };
        let (wildcard, rest) = name
            .strip_prefix("*.")
            .map_or(("", name), |rest| ("*.", rest));
        let name = match url::Host::parse(rest) {
            _ if name == "*" => name.to_owned(),
            Ok(url::Host::Domain(domain)) => {
                let domain = domain.strip_suffix('.').unwrap_or(&domain);
                let is_label = |label: &str| {
                    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_".contains(c);
                    !label.is_empty() && !label.starts_with('-') && label.chars().all(is_plain)
                };
                if !domain.split('.').all(is_label) {
                    return Err(invalid());
                }
                format!("{wildcard}{domain}")
            }
            Ok(address) if wildcard.is_empty() => address.to_string(),
            _ => return Err(invalid()),
        };
        // Listening on port 0 takes whichever is free.
        Ok(Self {
            name,
            port: port.filter(|port| *port != 0),
        })
    }
}

impl fmt::Display for HostPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)?;
        self.port.map_or(Ok(()), |port| write!(f, ":{port}"))
    }
}

impl TryFrom<String> for HostPattern {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<HostPattern> for String {
    fn from(host: HostPattern) -> Self {
        host.to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::{HostPattern, is_private};

    #[test]
    fn only_addresses_on_the_internet_are_public() {
        let private = "0.0.0.0 10.1.2.3 100.100.1.1 127.9.9.9 169.254.1.1 172.31.0.1 192.168.1.1 \
            255.255.255.255 :: ::1 ::ffff:10.0.0.1 64:ff9b::7f00:1 fd00::1 fe80::1 ff02::1";
        let public = "100.128.0.1 172.32.0.1 198.18.0.1 203.0.113.1 64:ff9b::cb00:7101 2001:db8::1";
        for (list, expected) in [(private, true), (public, false)] {
            for address in list.split(' ') {
                assert_eq!(is_private(address.parse().unwrap()), expected, "{address}");
            }
        }
    }

    #[test]
    fn a_grant_covers_its_own_names_and_ports() {
        for (grant, wanted, is_covered) in [
            ("Example.com.", "example.com:8080", true),
            ("example.com", "api.example.com:443", false),
            ("example.com:443", "example.com:80", false),
            ("example.com:443", "example.com", false),
            ("*.example.com", "a.b.example.com:443", true),
            ("*.example.com", "badexample.com:443", false),
            ("*:443", "[::1]:443", true),
            ("::1", "[0::1]:80", true),
            ("localhost:80", "127.0.0.1:80", true),
            ("localhost", "127.0.0.2:80", false),
            ("127.0.0.1:80", "0x7f000001:80", true),
            ("bücher.example", "xn--bcher-kva.example:443", true),
        ] {
            let [grant, wanted] = [grant, wanted].map(|text| text.parse::<HostPattern>().unwrap());
            assert_eq!(grant.covers(&wanted), is_covered, "{grant} {wanted}");
        }
        for text in [
            "",
            "https://a.com",
            "a.com/x",
            "a:70000",
            "a*.com",
            "*.0.0.1",
            "-a",
            "a b",
        ] {
            assert!(text.parse::<HostPattern>().is_err(), "{text}");
        }
    }

    #[test]
    fn whatever_parses_prints_as_something_that_parses_the_same() {
        let pieces = [
            "a", "B", ".", "*", "*.", ":", "::", "1", "0", "443", "[", "]", "é", "-", "%41",
        ];
        let mut random = fastrand::Rng::with_seed(4);
        let mut parsed = 0;
        for _ in 0..5000 {
            let text: String = (0..random.usize(1..7))
                .map(|_| pieces[random.usize(..pieces.len())])
                .collect();
            if let Ok(host) = text.parse::<HostPattern>() {
                assert_eq!(host.to_string().parse(), Ok(host.clone()), "{text}");
                assert!(host.covers(&host), "{text}");
                parsed += 1;
            }
        }
        assert!(parsed > 500, "{parsed}");
    }
}
