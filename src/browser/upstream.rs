//! Where a tab's proxy connects to: the host itself, or the user's own proxy.

use std::error::Error;
use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::{SocksV5, Tunnel};
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tower_service::Service;
use url::Url;

use crate::net::{describe, proxies};

const MAX_HEAD_BYTES: usize = 256 << 10;
/// How long one address of a host is tried alone before the next is tried too.
const HEAD_START: Duration = Duration::from_millis(250);

/// Chooses the user's proxy for a URL. Unless given one, it reads the same variables as reqwest.
pub struct Upstream(pub Matcher);

impl Upstream {
    pub fn new(proxy: Option<&Url>) -> Self {
        Self(proxies(proxy))
    }

    pub fn proxy_for(&self, url: &Url) -> Option<Intercept> {
        self.0.intercept(&url.as_str().parse().ok()?)
    }
}

/// A connection to a host, direct or through the user's proxy.
pub struct Outbound {
    stream: TcpStream,
    forwarding: Option<Forwarding>,
}

/// Most HTTP proxies refuse a tunnel to port 80, and want the request itself.
struct Forwarding {
    origin: String,
    authorization: String,
}

impl Outbound {
    pub async fn direct(addresses: &[SocketAddr]) -> io::Result<Self> {
        if addresses.is_empty() {
            return Err(io::Error::other("the host has no address"));
        }
        let attempts = addresses.iter().zip(0..).map(|(&address, index)| {
            Box::pin(async move {
                if index > 0 {
                    tokio::time::sleep(HEAD_START * index).await;
                }
                TcpStream::connect(address).await
            })
        });
        let (stream, _) = futures_util::future::select_ok(attempts).await?;
        Ok(Self { stream, forwarding: None })
    }

    pub async fn through(proxy: &Intercept, url: &Url, plain_http: bool) -> io::Result<Self> {
        let speaks_http = match proxy.uri().scheme_str().unwrap_or("http") {
            "http" => true,
            "socks5" | "socks5h" => false,
            other => {
                return Err(io::Error::other(format!("the browser cannot use {other} proxies")));
            }
        };
        let port = proxy.uri().port_u16().unwrap_or(if speaks_http { 80 } else { 1080 });
        let address = format!("http://{}:{port}", proxy.uri().host().unwrap_or_default());
        let address = address.parse().map_err(io::Error::other)?;
        let origin = url.origin().ascii_serialization();
        let target = origin.parse().map_err(io::Error::other)?;
        let mut connector = HttpConnector::new();
        let mut forwarding = None;
        let stream = if !speaks_http {
            let mut socks = SocksV5::new(address, connector);
            if let Some((user, password)) = proxy.raw_auth() {
                socks = socks.with_auth(user.to_owned(), password.to_owned());
            }
            socks.call(target).await.map_err(proxy_failed)?
        } else if plain_http {
            let login = proxy.basic_auth().and_then(|value| value.to_str().ok());
            let header = login.map(|value| format!("Proxy-Authorization: {value}\r\n"));
            forwarding = Some(Forwarding { origin, authorization: header.unwrap_or_default() });
            connector.call(address).await.map_err(proxy_failed)?
        } else {
            let mut tunnel = Tunnel::new(address, connector);
            if let Some(login) = proxy.basic_auth() {
                tunnel = tunnel.with_auth(login.clone());
            }
            tunnel.call(target).await.map_err(proxy_failed)?
        };
        Ok(Self { stream: stream.into_inner(), forwarding })
    }

    /// The address of the host, or of the proxy.
    pub fn peer(&self) -> io::Result<SocketAddr> {
        self.stream.peer_addr()
    }

    /// Copies bytes both ways until the connection ends.
    pub async fn relay(mut self, browser: TcpStream) -> io::Result<()> {
        self.stream.set_nodelay(true)?;
        let mut browser = BufReader::new(browser);
        if let Some(Forwarding { origin, authorization }) = &self.forwarding {
            let head = read_head(&mut browser).await?;
            let head = head.replacen(" /", &format!(" {origin}/"), 1);
            let head = with_headers(&head, authorization);
            self.stream.write_all(head.as_bytes()).await?;
        }
        tokio::io::copy_bidirectional(&mut browser, &mut self.stream).await.map(drop)
    }
}

/// Only the first request of a connection is rewritten, so it must also be the last.
fn with_headers(head: &str, headers: &str) -> String {
    let kept = head
        .split_inclusive("\r\n")
        .filter(|line| *line != "\r\n" && !line.to_ascii_lowercase().starts_with("connection:"));
    kept.chain([headers, "Connection: close\r\n\r\n"]).collect()
}

async fn read_head(stream: &mut (impl AsyncRead + Unpin)) -> io::Result<String> {
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") {
        if head.len() == MAX_HEAD_BYTES {
            return Err(io::Error::other("the headers are too long"));
        }
        head.push(stream.read_u8().await?);
    }
    Ok(String::from_utf8_lossy(&head).into_owned())
}

fn proxy_failed(error: impl Error + 'static) -> io::Error {
    io::Error::other(format!("the proxy gave no connection: {}", describe(&error)))
}
