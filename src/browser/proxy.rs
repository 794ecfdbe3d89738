//! The SOCKS servers that are a tab's only way to the network.
//!
//! SOCKS names only a host and a port. Each tab therefore has its own servers, one for each kind
//! of traffic, and the port that the browser calls tells the rest.

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;
use url::{Host, Url};

use super::interceptor::Interceptor;
use super::policy::BlockReason;
use super::state::Tracker;
use super::upstream::{Outbound, Upstream};
use crate::net::{Access, all_private, is_private, resolve};

const GRANTED: [u8; 10] = [5, 0, 0, 1, 0, 0, 0, 0, 0, 0];
const DENIED: [u8; 10] = [5, 2, 0, 1, 0, 0, 0, 0, 0, 0];
const TLS_HANDSHAKE: u8 = 0x16;
/// Shorter than the browser's own timeout, so that the cause is known when it gives up.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);

#[derive(Clone, Copy, PartialEq, Eq)]
enum TrafficKind {
    Http,
    Https,
    WebSocket,
}

/// One tab's SOCKS servers. Dropping it closes them and all their connections.
pub struct TabProxy {
    /// The value of Chromium's proxy setting that leads here.
    pub proxy_rules: String,
    _servers: JoinSet<()>,
}

impl TabProxy {
    pub async fn open(
        interceptor: Arc<Interceptor>,
        upstream: Arc<Upstream>,
        tracker: Tracker,
    ) -> io::Result<Self> {
        use TrafficKind::{Http, Https, WebSocket};
        let handler = Arc::new(ProxyHandler { interceptor, upstream, tracker });
        let mut servers = JoinSet::new();
        let mut rules = Vec::new();
        // Chromium sends WebSockets to the `socks` entry.
        for (name, kind) in [("http", Http), ("https", Https), ("socks", WebSocket)] {
            let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
            rules.push(format!("{name}=socks5://{}", listener.local_addr()?));
            servers.spawn(Arc::clone(&handler).serve(listener, kind));
        }
        Ok(Self { proxy_rules: rules.join(";"), _servers: servers })
    }
}

/// Closes every connection at once. The browser's own background traffic is sent here.
pub async fn reject_all(listener: TcpListener) {
    loop {
        drop(accept(&listener).await);
    }
}

async fn accept(listener: &TcpListener) -> TcpStream {
    loop {
        match listener.accept().await {
            Ok((stream, _)) => return stream,
            // Most likely out of file descriptors, which takes a moment to pass.
            Err(_) => tokio::time::sleep(Duration::from_millis(50)).await,
        }
    }
}

struct ProxyHandler {
    interceptor: Arc<Interceptor>,
    upstream: Arc<Upstream>,
    tracker: Tracker,
}

impl ProxyHandler {
    async fn serve(self: Arc<Self>, listener: TcpListener, kind: TrafficKind) {
        let mut tunnels = JoinSet::new();
        loop {
            let browser = accept(&listener).await;
            while tunnels.try_join_next().is_some() {}
            let closed = match kind {
                TrafficKind::WebSocket => self.tracker.borrow().sockets.clone(),
                _ => self.tracker.borrow().connections.clone(),
            };
            let handler = Arc::clone(&self);
            tunnels.spawn(async move {
                tokio::select! {
                    biased;
                    () = closed.cancelled() => {}
                    _ = handler.tunnel(browser, kind) => {}
                }
            });
        }
    }

    async fn tunnel(&self, mut browser: TcpStream, kind: TrafficKind) -> io::Result<()> {
        browser.set_nodelay(true)?;
        let url = read_request(&mut browser, kind).await?;
        if !self.admits(&url, kind).await {
            return browser.write_all(&DENIED).await;
        }
        let connected = tokio::time::timeout(CONNECT_TIMEOUT, self.connect(&url, kind)).await;
        let (outbound, end) =
            match connected.unwrap_or_else(|_| Err(io::ErrorKind::TimedOut.into())) {
                Ok(connected) => connected,
                Err(error) => {
                    let origin = url.origin().ascii_serialization();
                    let why = format!("could not connect to {origin}: {error}");
                    self.tracker.send_modify(|state| state.connect_error = Some(why));
                    return browser.write_all(&DENIED).await;
                }
            };
        browser.write_all(&GRANTED).await?;
        // WebRTC calls its relays through the HTTPS proxy too, but in a protocol of its own.
        let mut first = [0];
        browser.peek(&mut first).await?;
        if kind == TrafficKind::Https && first != [TLS_HANDSHAKE] {
            return Ok(());
        }
        end.run_until_cancelled(outbound.relay(browser)).await.unwrap_or(Ok(()))
    }

    async fn admits(&self, url: &Url, kind: TrafficKind) -> bool {
        let policy = &self.interceptor.policy;
        let (method, verdict) = match kind {
            TrafficKind::WebSocket => {
                ("WEBSOCKET", policy.judge_socket(self.tracker.borrow().mode, url))
            }
            _ if (policy.domains)(url) || (policy.assets)(url) => {
                return self.interceptor.expects_connection(url).await;
            }
            _ => ("CONNECT", Err(BlockReason::Outside)),
        };
        verdict.map_err(|reason| self.record(method, url, reason)).is_ok()
    }

    /// The connection, and a token that ends it if the item may use it only for now.
    async fn connect(
        &self,
        url: &Url,
        kind: TrafficKind,
    ) -> io::Result<(Outbound, CancellationToken)> {
        let proxy = self.upstream.proxy_for(url);
        // The addresses that are checked are the ones that are dialled, so that a name cannot
        // change its answer in between.
        let addresses = match resolve(url).await {
            Ok(addresses) => addresses,
            // Behind a proxy, it may be that only the proxy can resolve names.
            Err(_) if proxy.is_some() => Vec::new(),
            Err(error) => return Err(error),
        };
        let in_domains = (self.interceptor.policy.domains)(url);
        if !in_domains {
            self.check_asset(url, &addresses)?;
        }
        let reach = if in_domains { self.tracker.borrow().reach.clone() } else { None };
        let access = match &reach {
            Some(reach) => reach.access(url).await,
            None => Access::Any,
        };
        let addresses = self.select(url, access, addresses, proxy.is_some())?;
        let is_local = all_private(&addresses);
        if in_domains {
            self.tracker
                .send_modify(|state| *state.domains_are_private.get_or_insert(true) &= is_local);
        }
        let outbound = match &proxy {
            Some(proxy) => Outbound::through(proxy, url, kind == TrafficKind::Http).await?,
            None => Outbound::direct(&addresses).await?,
        };
        let mut end = CancellationToken::new();
        if let Some(reach) = reach {
            let is_public =
                if proxy.is_some() { !is_local } else { !is_private(outbound.peer()?.ip()) };
            reach.visited.note(url, is_public);
            // A public page that comes later could use the connection that a private one left.
            if access == Access::WhilePrivate && !is_public {
                end = reach.visited.went_public.clone();
            }
        }
        Ok((outbound, end))
    }

    fn check_asset(&self, url: &Url, addresses: &[SocketAddr]) -> io::Result<()> {
        let any_private = addresses.iter().any(|address| is_private(address.ip()));
        if any_private && self.tracker.borrow().domains_are_private != Some(true) {
            self.record("CONNECT", url, BlockReason::PrivateAsset);
            return Err(io::Error::other(BlockReason::PrivateAsset));
        }
        Ok(())
    }

    /// The addresses that `access` allows. A refusal is recorded.
    fn select(
        &self,
        url: &Url,
        mut access: Access,
        addresses: Vec<SocketAddr>,
        is_proxied: bool,
    ) -> io::Result<Vec<SocketAddr>> {
        // A host that any page may read from loses nothing by being in another row.
        if access == Access::KnownPublic && (self.interceptor.policy.assets)(url) {
            access = Access::NotPrivate;
        }
        access.select(addresses, is_proxied).map_err(|why| {
            self.record("CONNECT", url, BlockReason::Barred(why));
            self.tracker.send_modify(|state| {
                state.barred.insert(url.origin(), why);
            });
            io::Error::other(why)
        })
    }

    fn record(&self, method: &str, url: &Url, reason: BlockReason) {
        self.tracker.send_modify(|state| {
            let known = state.blocked.len();
            let sentence = state.block(method, url.as_str(), reason);
            // A socket that keeps trying to reconnect is not the doing of a step.
            if reason == BlockReason::Socket && state.blocked.len() > known {
                state.blocked_step.get_or_insert(sentence);
            }
        });
    }
}

async fn read_request(browser: &mut TcpStream, kind: TrafficKind) -> io::Result<Url> {
    let [_version, methods] = browser.read_u16().await?.to_be_bytes();
    browser.read_exact(&mut vec![0; methods.into()]).await?;
    browser.write_all(&[5, 0]).await?;
    let mut command = [0; 3];
    browser.read_exact(&mut command).await?;
    if command != [5, 1, 0] {
        return Err(io::Error::other("not a SOCKS request to connect"));
    }
    let host = match browser.read_u8().await? {
        1 => Host::Ipv4(Ipv4Addr::from(browser.read_u32().await?)),
        4 => Host::Ipv6(Ipv6Addr::from(browser.read_u128().await?)),
        3 => {
            let mut name = vec![0; browser.read_u8().await?.into()];
            browser.read_exact(&mut name).await?;
            let name = String::from_utf8_lossy(&name);
            match name.parse() {
                Ok(address) => Host::Ipv6(address),
                Err(_) => Host::parse(&name).map_err(io::Error::other)?,
            }
        }
        _ => return Err(io::Error::other("not a SOCKS address")),
    };
    let port = browser.read_u16().await?;
    let secure = kind == TrafficKind::Https || (kind == TrafficKind::WebSocket && port == 443);
    let scheme = if secure { "https" } else { "http" };
    Url::parse(&format!("{scheme}://{host}:{port}/")).map_err(io::Error::other)
}
