//! Which private addresses one item may be led to.
//!
//! `from-inputs` allows the hosts of all rows to every item. Without this, a page on the internet
//! could send its item to an internal server that another row names.

use std::net::SocketAddr;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio_util::sync::CancellationToken;
use url::Url;

use super::private::{Barred, all_private, is_private, resolve};
use crate::domains::{Domains, HostPattern, site};

/// The addresses that one request may go to.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Access {
    Any,
    /// Any, for as long as the item has read nothing from a public address.
    WhilePrivate,
    /// Public ones. A name that only the proxy can resolve is left to the proxy.
    NotPrivate,
    /// Those that are known to be public.
    KnownPublic,
}

impl Access {
    pub fn allows_private(self) -> bool {
        matches!(self, Self::Any | Self::WhilePrivate)
    }

    /// Those of a host's addresses that may be used. It has none if its name was not resolved.
    pub fn select(
        self,
        mut addresses: Vec<SocketAddr>,
        is_proxied: bool,
    ) -> Result<Vec<SocketAddr>, Barred> {
        if self.allows_private() {
            return Ok(addresses);
        }
        let found = addresses.len();
        if found == 0 && is_proxied && self == Self::KnownPublic {
            return Err(Barred::Unresolved);
        }
        addresses.retain(|address| !is_private(address.ip()));
        // A proxy makes its own choice among them.
        if addresses.len() < found && (is_proxied || addresses.is_empty()) {
            return Err(Barred::Private);
        }
        Ok(addresses)
    }
}

/// The hosts that an item has read from since the runner started.
#[derive(Default)]
pub struct Visited {
    /// One URL for each host, and whether the host has answered from a public address.
    hosts: Mutex<Vec<(Url, bool)>>,
    /// Cancelled when the first one does.
    pub went_public: CancellationToken,
}

impl Visited {
    pub fn note(&self, url: &Url, is_public: bool) {
        let mut hosts = self.hosts();
        match hosts.iter_mut().find(|(known, _)| known.host() == url.host()) {
            Some((_, was_public)) => *was_public |= is_public,
            None => hosts.push((url.clone(), is_public)),
        }
        if is_public {
            self.went_public.cancel();
        }
    }

    fn was_public(&self, url: &Url) -> bool {
        self.hosts().iter().any(|(known, is_public)| *is_public && known.host() == url.host())
    }

    fn hosts(&self) -> MutexGuard<'_, Vec<(Url, bool)>> {
        self.hosts.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// What decides the [`Access`] of a request that a page or a model may have chosen.
#[derive(Clone, Default)]
pub struct Reach {
    /// The hosts that the task itself names.
    pub named: Arc<Domains>,
    /// The addresses that the item's own row gives.
    pub own: Vec<Url>,
    /// Where its earlier stages' results came from, which may have been before a resume.
    pub earlier: Vec<Url>,
    pub visited: Arc<Visited>,
    /// Whether a model chose the request, after reading anything at all.
    pub is_tool: bool,
}

impl Reach {
    pub async fn access(&self, url: &Url) -> Access {
        // A host that was public a moment ago has changed its name's answer.
        if self.named.allows(url) || (self.is_own(url) && !self.visited.was_public(url)) {
            return Access::Any;
        }
        let sources = self.sources();
        if !self.is_tool && !self.visited.went_public.is_cancelled() && are_private(&sources).await
        {
            return Access::WhilePrivate;
        }
        let wanted = url.host_str().map(site);
        if sources.iter().any(|source| source.host_str().map(site) == wanted) {
            Access::NotPrivate
        } else {
            Access::KnownPublic
        }
    }

    /// Unlike in `domains`, the `www` form of a name is another host, with addresses of its own.
    fn is_own(&self, url: &Url) -> bool {
        let same_host = self.own.iter().filter(|own| own.host() == url.host());
        same_host.filter_map(HostPattern::of).collect::<Domains>().allows(url)
    }

    /// One URL for each host that the item may have read from. A command may read the row's own.
    fn sources(&self) -> Vec<Url> {
        let mut sources: Vec<Url> =
            self.visited.hosts().iter().map(|(url, _)| url.clone()).collect();
        for url in self.own.iter().chain(&self.earlier) {
            if sources.iter().all(|known| known.host() != url.host()) {
                sources.push(url.clone());
            }
        }
        sources
    }
}

async fn are_private(urls: &[Url]) -> bool {
    for url in urls {
        if !all_private(&resolve(url).await.unwrap_or_default()) {
            return false;
        }
    }
    true
}

#[cfg(test)]
mod tests {
    use super::*;

    fn url(text: &str) -> Url {
        text.parse().unwrap()
    }

    #[tokio::test]
    async fn a_rows_own_name_is_held_to_public_addresses_once_it_has_answered_from_one() {
        let reach = Reach { own: vec![url("http://shop.test/p")], ..Reach::default() };
        let admin = url("http://shop.test:8080/admin");
        assert_eq!(reach.access(&admin).await, Access::Any);
        reach.visited.note(&reach.own[0], true);
        assert_eq!(reach.access(&admin).await, Access::NotPrivate);
        assert_eq!(reach.access(&url("http://www.shop.test/")).await, Access::NotPrivate);
        assert_eq!(reach.access(&url("http://other.test/")).await, Access::KnownPublic);
    }

    #[test]
    fn a_name_with_both_kinds_of_address_keeps_the_public_one_unless_a_proxy_chooses() {
        let both: Vec<SocketAddr> = vec![([10, 0, 0, 1], 80).into(), ([192, 0, 2, 1], 80).into()];
        assert_eq!(Access::KnownPublic.select(both.clone(), false), Ok(both[1..].to_vec()));
        assert_eq!(Access::KnownPublic.select(both, true), Err(Barred::Private));
    }

    #[test]
    fn a_name_that_only_the_proxy_resolves_is_refused_on_another_site() {
        assert_eq!(Access::KnownPublic.select(Vec::new(), true), Err(Barred::Unresolved));
        assert_eq!(Access::NotPrivate.select(Vec::new(), true), Ok(Vec::new()));
    }
}
