//! A network grant's target: `host`, `host:port`, `*.domain` or `*`.

use std::fmt;
use std::net::{IpAddr, Ipv6Addr};
use std::str::FromStr;

use serde::{Deserialize, Serialize};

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

    fn address(&self) -> Option<IpAddr> {
        self.name.trim_matches(['[', ']']).parse().ok()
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
    use super::HostPattern;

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
