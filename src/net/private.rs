//! Telling private addresses from public ones, and connecting to public ones alone.

use std::error::Error;
use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use url::{Host, Url};

/// The prefix by which NAT64 reaches an IPv4 address, from RFC 6052.
const NAT64: [u16; 6] = [0x64, 0xff9b, 0, 0, 0, 0];

/// Whether an address belongs to this machine or its own network, rather than to the internet.
pub fn is_private(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(v4) => {
            let unspecified_or_shared = matches!(v4.octets(), [0, ..] | [100, 64..128, ..]);
            v4.is_loopback() || v4.is_private() || v4.is_link_local() || unspecified_or_shared
        }
        IpAddr::V6(v6) if v6.segments().starts_with(&NAT64) => {
            let [.., a, b, c, d] = v6.octets();
            is_private(Ipv4Addr::new(a, b, c, d).into())
        }
        IpAddr::V6(v6) => {
            v6.is_loopback()
                || v6.is_unspecified()
                || v6.is_unique_local()
                || v6.is_unicast_link_local()
        }
    }
}

/// Whether there are addresses, and all of them are private.
pub fn all_private(addresses: &[SocketAddr]) -> bool {
    !addresses.is_empty() && addresses.iter().all(|address| is_private(address.ip()))
}

pub async fn resolve(url: &Url) -> io::Result<Vec<SocketAddr>> {
    let port = url.port_or_known_default().unwrap_or_default();
    Ok(match url.host().ok_or(io::ErrorKind::InvalidInput)? {
        Host::Domain(name) => tokio::net::lookup_host((name, port)).await?.collect(),
        Host::Ipv4(address) => vec![(address, port).into()],
        Host::Ipv6(address) => vec![(address, port).into()],
    })
}

/// Why a host that another row names is closed to this item.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Barred {
    #[error(
        "its address is private, and a page from a public address may not lead there; \
         to allow it, name the host in `domains`"
    )]
    Private,
    #[error(
        "only the proxy can resolve its name, so its address may be private; \
         to allow it, name the host in `domains`"
    )]
    Unresolved,
}

impl Barred {
    /// The refusal of [`PublicResolver`], if that is what failed a request.
    pub fn behind(error: &(dyn Error + 'static)) -> Option<Self> {
        let mut causes = std::iter::successors(Some(error), |&error| error.source());
        causes.find_map(|cause| cause.downcast_ref().copied())
    }
}

/// Gives a name's public addresses alone, so that it cannot change its answer after a check.
pub struct PublicResolver;

impl Resolve for PublicResolver {
    fn resolve(&self, name: Name) -> Resolving {
        Box::pin(async move {
            let addresses = tokio::net::lookup_host((name.as_str(), 0)).await?;
            let public: Vec<_> = addresses.filter(|address| !is_private(address.ip())).collect();
            if public.is_empty() {
                return Err(Barred::Private.into());
            }
            Ok(Box::new(public.into_iter()) as Addrs)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn private_addresses_are_known() {
        let private = "127.0.0.2 0.0.0.0 10.1.2.3 172.16.0.1 192.168.0.1 169.254.1.1 100.64.0.1 \
                       ::1 fd00::1 fe80::1 ::ffff:10.0.0.1 64:ff9b::10.0.0.1";
        for address in private.split_whitespace() {
            assert!(is_private(address.parse().unwrap()), "{address}");
        }
        for address in ["192.0.2.1", "100.128.0.1", "2001:db8::1", "64:ff9b::192.0.2.1"] {
            assert!(!is_private(address.parse().unwrap()), "{address}");
        }
    }

    #[tokio::test]
    async fn a_name_that_has_become_private_is_refused_when_connecting() {
        let listener = tokio::net::TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.unwrap();
        let url = format!("http://localhost:{}/", listener.local_addr().unwrap().port());
        let client = reqwest::Client::builder().no_proxy().dns_resolver(PublicResolver);
        let client = client.timeout(std::time::Duration::from_secs(60)).build().unwrap();
        let error = client.get(url).send().await.unwrap_err();
        assert_eq!(Barred::behind(&error), Some(Barred::Private));
    }
}
