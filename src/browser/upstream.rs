//! The far side of the gate: the host itself, or the proxy that the environment names.

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::time::Duration;

use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use url::{Host, Url};

const MAX_HEAD_BYTES: usize = 256 << 10;
/// How long one address of a host is tried alone before the next is tried too.
const HEAD_START: Duration = Duration::from_millis(250);

/// Unless given a proxy, it reads the same variables as reqwest, such as `HTTPS_PROXY`.
pub struct Upstream(pub Matcher);

impl Upstream {
    pub fn new(proxy: Option<&Url>) -> Self {
        Self(crate::net::proxies(proxy))
    }

    pub fn proxy_for(&self, url: &Url) -> Option<Intercept> {
        self.0.intercept(&url.as_str().parse().ok()?)
    }
}

pub struct Link {
    stream: TcpStream,
    forwarding: Option<Forwarding>,
}

/// Most HTTP proxies refuse a tunnel to port 80, and want the request itself.
struct Forwarding {
    origin: String,
    authorization: String,
}

impl Link {
    pub async fn direct(addresses: &[SocketAddr]) -> io::Result<Self> {
        if addresses.is_empty() {
            return Err(io::Error::other("the host has no address"));
        }
        let attempts = addresses.iter().zip(0..).map(|(&address, turn)| {
            Box::pin(async move {
                if turn > 0 {
                    tokio::time::sleep(HEAD_START * turn).await;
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
        let proxy_port = proxy.uri().port_u16().unwrap_or(if speaks_http { 80 } else { 1080 });
        let proxy_host = proxy.uri().host().unwrap_or_default();
        let mut stream = TcpStream::connect(format!("{proxy_host}:{proxy_port}"))
            .await
            .map_err(|error| io::Error::other(format!("the proxy did not answer: {error}")))?;

        let host = url.host_str().unwrap_or_default();
        let port = url.port_or_known_default().unwrap_or_default();
        let authorization = proxy
            .basic_auth()
            .and_then(|value| value.to_str().ok())
            .map(|value| format!("Proxy-Authorization: {value}\r\n"))
            .unwrap_or_default();
        let mut forwarding = None;
        if !speaks_http {
            socks_tunnel(&mut stream, host, port, proxy.raw_auth()).await?;
        } else if plain_http {
            let origin = url.origin().ascii_serialization();
            forwarding = Some(Forwarding { origin, authorization });
        } else {
            http_tunnel(&mut stream, &format!("{host}:{port}"), &authorization).await?;
        }
        Ok(Self { stream, forwarding })
    }

    /// The address of the host, or of the proxy.
    pub fn peer(&self) -> io::Result<SocketAddr> {
        self.stream.peer_addr()
    }

    /// Copies bytes both ways until the connection ends.
    pub async fn carry(mut self, browser: TcpStream) -> io::Result<()> {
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

async fn http_tunnel(proxy: &mut TcpStream, to: &str, authorization: &str) -> io::Result<()> {
    let request = format!("CONNECT {to} HTTP/1.1\r\nHost: {to}\r\n{authorization}\r\n");
    proxy.write_all(request.as_bytes()).await?;
    let head = read_head(proxy).await?;
    match head.split_whitespace().nth(1).unwrap_or_default() {
        status if status.starts_with('2') => Ok(()),
        status => Err(io::Error::other(format!("the proxy answered {status}"))),
    }
}

async fn socks_tunnel(
    proxy: &mut TcpStream,
    host: &str,
    port: u16,
    login: Option<(&str, &str)>,
) -> io::Result<()> {
    let counted = |text: &str| {
        let length = u8::try_from(text.len()).map_err(io::Error::other)?;
        io::Result::Ok([&[length], text.as_bytes()].concat())
    };
    let refused = || io::Error::other("the proxy refused");
    proxy.write_all(if login.is_some() { &[5, 2, 0, 2] } else { &[5, 1, 0] }).await?;
    match (proxy.read_u16().await?.to_be_bytes(), login) {
        ([5, 0], _) => {}
        ([5, 2], Some((user, password))) => {
            proxy.write_all(&[vec![1], counted(user)?, counted(password)?].concat()).await?;
            let [_, 0] = proxy.read_u16().await?.to_be_bytes() else { return Err(refused()) };
        }
        _ => return Err(refused()),
    }
    let host = counted(host.trim_matches(['[', ']']))?;
    proxy.write_all(&[&[5, 1, 0, 3], &host[..], &port.to_be_bytes()].concat()).await?;
    let mut reply = [0; 3];
    proxy.read_exact(&mut reply).await?;
    let [5, 0, _] = reply else { return Err(refused()) };
    read_socks_address(proxy).await.map(drop)
}

pub async fn read_socks_address(stream: &mut TcpStream) -> io::Result<(Host, u16)> {
    let host = match stream.read_u8().await? {
        1 => Host::Ipv4(Ipv4Addr::from(stream.read_u32().await?)),
        4 => Host::Ipv6(Ipv6Addr::from(stream.read_u128().await?)),
        3 => {
            let mut name = vec![0; stream.read_u8().await?.into()];
            stream.read_exact(&mut name).await?;
            let name = String::from_utf8_lossy(&name);
            match name.parse() {
                Ok(address) => Host::Ipv6(address),
                Err(_) => Host::parse(&name).map_err(io::Error::other)?,
            }
        }
        _ => return Err(io::Error::other("not a SOCKS address")),
    };
    Ok((host, stream.read_u16().await?))
}
