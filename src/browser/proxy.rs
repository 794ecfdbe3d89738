//! The SOCKS servers that are a tab's only way to the network.
//!
//! SOCKS names only a host and a port. Each tab therefore has its own servers, one for each kind
//! of traffic, and the port that the browser calls tells the rest.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;
use url::Url;

use super::interceptor::Interceptor;
use super::policy::BlockReason;
use super::state::Tracker;
use super::upstream::{Link, Upstream, read_socks_address};
use crate::net::{Access, all_private, is_private, resolve};

const GRANTED: [u8; 10] = [5, 0, 0, 1, 0, 0, 0, 0, 0, 0];
const DENIED: [u8; 10] = [5, 2, 0, 1, 0, 0, 0, 0, 0, 0];
const TLS_HANDSHAKE: u8 = 0x16;
/// Shorter than the browser's own patience, so that the cause is known when it gives up.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);

#[derive(Clone, Copy, PartialEq, Eq)]
enum TrafficKind {
    Http,
    Https,
    WebSocket,
}

/// Dropping a gate closes it and all its connections.
pub struct TabProxy {
    /// The value of Chromium's proxy setting that leads here.
    pub proxy_rules: String,
    _servers: JoinSet<()>,
}

impl TabProxy {
    pub async fn open(
        guard: Arc<Interceptor>,
        upstream: Arc<Upstream>,
        tracker: Tracker,
    ) -> io::Result<Self> {
        let keeper = Arc::new(ProxyHandler { guard, upstream, tracker });
        let mut servers = JoinSet::new();
        let mut rules = Vec::new();
        // Chromium sends WebSockets to the `socks` entry.
        for (name, lane) in [
            ("http", TrafficKind::Http),
            ("https", TrafficKind::Https),
            ("socks", TrafficKind::WebSocket),
        ] {
            let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
            rules.push(format!("{name}=socks5://{}", listener.local_addr()?));
            servers.spawn(Arc::clone(&keeper).serve(listener, lane));
        }
        Ok(Self { proxy_rules: rules.join(";"), _servers: servers })
    }
}

/// Hangs up on every caller. The browser's own calls home are sent here.
pub async fn refuse_all(listener: TcpListener) {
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
    guard: Arc<Interceptor>,
    upstream: Arc<Upstream>,
    tracker: Tracker,
}

impl ProxyHandler {
    async fn serve(self: Arc<Self>, listener: TcpListener, lane: TrafficKind) {
        let mut tunnels = JoinSet::new();
        loop {
            let browser = accept(&listener).await;
            while tunnels.try_join_next().is_some() {}
            let cut = match lane {
                TrafficKind::WebSocket => self.tracker.borrow().sockets.clone(),
                _ => self.tracker.borrow().connections.clone(),
            };
            let keeper = Arc::clone(&self);
            tunnels.spawn(async move {
                tokio::select! {
                    biased;
                    () = cut.cancelled() => {}
                    _ = keeper.tunnel(browser, lane) => {}
                }
            });
        }
    }

    async fn tunnel(&self, mut browser: TcpStream, lane: TrafficKind) -> io::Result<()> {
        browser.set_nodelay(true)?;
        let url = read_request(&mut browser, lane).await?;
        if !self.admits(&url, lane).await {
            return browser.write_all(&DENIED).await;
        }
        let connected = tokio::time::timeout(CONNECT_TIMEOUT, self.connect(&url, lane)).await;
        let (link, lapse) = match connected.unwrap_or_else(|_| Err(io::ErrorKind::TimedOut.into()))
        {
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
        if lane == TrafficKind::Https && first != [TLS_HANDSHAKE] {
            return Ok(());
        }
        lapse.run_until_cancelled(link.carry(browser)).await.unwrap_or(Ok(()))
    }

    async fn admits(&self, url: &Url, lane: TrafficKind) -> bool {
        let policy = &self.guard.policy;
        let (method, verdict) = match lane {
            TrafficKind::WebSocket => {
                ("WEBSOCKET", policy.judge_socket(self.tracker.borrow().mode, url))
            }
            _ if (policy.domains)(url) || (policy.assets)(url) => {
                return self.guard.expects_connection(url).await;
            }
            _ => ("CONNECT", Err(BlockReason::Outside)),
        };
        verdict.map_err(|refusal| self.record(method, url, refusal)).is_ok()
    }

    /// The link, and a token that ends it if the item may use it only for now.
    async fn connect(&self, url: &Url, lane: TrafficKind) -> io::Result<(Link, CancellationToken)> {
        let proxy = self.upstream.proxy_for(url);
        // The addresses that are checked are the ones that are dialled, so that a name cannot
        // change its answer in between.
        let addresses = match resolve(url).await {
            Ok(addresses) => addresses,
            // Behind a proxy, it may be that only the proxy can resolve names.
            Err(_) if proxy.is_some() => Vec::new(),
            Err(error) => return Err(error),
        };
        let is_home = (self.guard.policy.domains)(url);
        if !is_home {
            self.check_asset(url, &addresses)?;
        }
        let reach = self.tracker.borrow().reach.clone().filter(|_| is_home);
        let access = match &reach {
            Some(reach) => reach.access(url).await,
            None => Access::Any,
        };
        let addresses = self.select(url, access, addresses, proxy.is_some())?;
        let is_local = all_private(&addresses);
        if is_home {
            self.tracker
                .send_modify(|state| *state.home_is_private.get_or_insert(true) &= is_local);
        }
        let link = match &proxy {
            Some(proxy) => Link::through(proxy, url, lane == TrafficKind::Http).await?,
            None => Link::direct(&addresses).await?,
        };
        let mut lapse = CancellationToken::new();
        if let Some(reach) = reach {
            let is_public =
                if proxy.is_some() { !is_local } else { !is_private(link.peer()?.ip()) };
            reach.visited.note(url, is_public);
            // A public page that comes later could use the connection that a private one left.
            if access == Access::WhilePrivate && !is_public {
                lapse = reach.visited.went_public.clone();
            }
        }
        Ok((link, lapse))
    }

    fn check_asset(&self, url: &Url, addresses: &[SocketAddr]) -> io::Result<()> {
        let any_private = addresses.iter().any(|address| is_private(address.ip()));
        if any_private && self.tracker.borrow().home_is_private != Some(true) {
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
        if access == Access::KnownPublic && (self.guard.policy.assets)(url) {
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

    fn record(&self, method: &str, url: &Url, refusal: BlockReason) {
        self.tracker.send_modify(|state| {
            let known = state.blocked.len();
            let sentence = state.block(method, url.as_str(), refusal);
            // A socket that keeps trying to reconnect is not the doing of a step.
            if refusal == BlockReason::Socket && state.blocked.len() > known {
                state.thwarted.get_or_insert(sentence);
            }
        });
    }
}

async fn read_request(browser: &mut TcpStream, lane: TrafficKind) -> io::Result<Url> {
    let [_version, methods] = browser.read_u16().await?.to_be_bytes();
    browser.read_exact(&mut vec![0; methods.into()]).await?;
    browser.write_all(&[5, 0]).await?;
    let mut command = [0; 3];
    browser.read_exact(&mut command).await?;
    if command != [5, 1, 0] {
        return Err(io::Error::other("not a SOCKS request to connect"));
    }
    let (host, port) = read_socks_address(browser).await?;
    let secure = lane == TrafficKind::Https || (lane == TrafficKind::WebSocket && port == 443);
    let scheme = if secure { "https" } else { "http" };
    Url::parse(&format!("{scheme}://{host}:{port}/")).map_err(io::Error::other)
}
