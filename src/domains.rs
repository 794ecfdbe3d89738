//! The hosts that a task may reach.

use std::collections::HashSet;
use std::fmt;

use counterfoil_wrappers::public_suffix::registrable_domain;
use url::{Host, Url};

/// A name, such as `shop.example` or `*.shop.example`, with or without a port.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct HostPattern {
    name: String,
    subdomains: bool,
    port: Option<u16>,
}

impl HostPattern {
    /// Also takes a whole URL, so that one variable can serve as an address and as its domain.
    pub fn parse(text: &str) -> Option<Self> {
        let text = text.trim();
        let (subdomains, text) = text.strip_prefix("*.").map_or((false, text), |rest| (true, rest));
        let address = text.split_once("://").map_or(text, |(_, rest)| rest);
        // With a made-up scheme, no port is dropped as the default.
        let url = Url::parse(&format!("host://{address}")).ok()?;
        let bare = text.contains("://") || matches!(url.path(), "" | "/");
        let name = Host::parse(url.host_str()?).ok()?.to_string();
        (bare && !name.contains('*')).then(|| Self::new(&name, subdomains, url.port()))
    }

    /// The URL's host, and its port unless that is the scheme's default.
    pub fn of(url: &Url) -> Option<Self> {
        Some(Self::new(url.host_str()?, false, url.port()))
    }

    fn new(name: &str, subdomains: bool, port: Option<u16>) -> Self {
        let name = name.trim_end_matches('.');
        // People say `shop.example` and mean `www.shop.example` too.
        let bare = name.strip_prefix("www.").filter(|rest| !subdomains && rest.contains('.'));
        Self { name: bare.unwrap_or(name).to_owned(), subdomains, port }
    }

    /// Every pattern that would match the URL, the most exact first.
    pub fn matching(url: &Url) -> Vec<Self> {
        let Some(host) = url.host_str() else { return Vec::new() };
        let parents = host.match_indices('.').map(|(at, _)| (&host[at + 1..], true));
        let names = [(host, false)].into_iter().chain(parents.filter(|_| url.domain().is_some()));
        let ports = [url.port_or_known_default(), None];
        names.flat_map(|(name, wild)| ports.map(|port| Self::new(name, wild, port))).collect()
    }
}

impl fmt::Display for HostPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", if self.subdomains { "*." } else { "" }, self.name)?;
        self.port.map_or(Ok(()), |port| write!(f, ":{port}"))
    }
}

/// A set of hosts. The default allows none.
#[derive(Clone, Debug, Default)]
pub struct Domains(HashSet<HostPattern>);

impl Domains {
    pub fn allows(&self, url: &Url) -> bool {
        HostPattern::matching(url).iter().any(|pattern| self.0.contains(pattern))
    }
}

impl FromIterator<HostPattern> for Domains {
    fn from_iter<I: IntoIterator<Item = HostPattern>>(patterns: I) -> Self {
        Self(patterns.into_iter().collect())
    }
}

/// The URL in a cell, or each of them if it holds nothing else.
pub fn addresses_in(cell: &str) -> Vec<Url> {
    let words = cell.split_whitespace().map(|word| Url::parse(word).ok().filter(Url::has_host));
    words.collect::<Option<_>>().unwrap_or_else(|| Url::parse(cell).into_iter().collect())
}

/// The name that a host is registered under: `shop.co.uk` for `www.shop.co.uk`.
pub fn site(host: &str) -> &str {
    match Host::parse(host) {
        Ok(Host::Domain(_)) => registrable_domain(host).unwrap_or(host),
        _ => host,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_allows_its_own_host_only() {
        for (pattern, url, allowed) in [
            ("shop.example", "https://SHOP.example./p", true),
            ("shop.example", "https://www.shop.example/", true),
            ("www.shop.example", "https://shop.example:8443/", true),
            ("shop.example", "https://cdn.shop.example/", false),
            ("shop.example", "https://shop.example.evil.example/", false),
            ("shop.example", "https://shop.example@evil.example/", false),
            ("*.shop.example", "https://a.b.shop.example/", true),
            ("*.shop.example", "https://myshop.example/", false),
            ("127.0.0.1:81", "http://127.0.0.1:82/", false),
            ("http://127.0.0.1:81/api", "http://127.0.0.1:81/x", true),
            ("shop.example:80", "https://shop.example/", false),
            ("bücher.example", "https://xn--bcher-kva.example/", true),
            ("[::1]", "http://[::1]:9/", true),
        ] {
            let domains: Domains = HostPattern::parse(pattern).into_iter().collect();
            assert_eq!(domains.allows(&url.parse().unwrap()), allowed, "{pattern} and {url}");
        }
    }
}
