//! A scripted HTTP server on loopback, which logs what it is asked.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use serde_json::Value;

use super::wait_until;

#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    /// As it was sent, with its query.
    pub path: String,
    pub body: String,
    /// 1 for the first request with this method and path, 2 for the second.
    pub nth: usize,
    pub at: Instant,
    headers: HashMap<String, String>,
}

impl Request {
    /// By its lower-case name; empty if it was not sent.
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", String::as_str)
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap()
    }

    /// The number that ends the path, such as 19 for `/p/19`, or else 0.
    pub fn number(&self) -> usize {
        self.path.rsplit('/').next().and_then(|last| last.parse().ok()).unwrap_or(0)
    }

    fn read(stream: &TcpStream) -> Option<Self> {
        let mut reader = BufReader::new(stream);
        let mut lines = reader.by_ref().lines();
        let first = lines.next()?.ok()?;
        let mut headers = HashMap::new();
        while let Some((name, value)) = lines.next()?.ok()?.split_once(':') {
            headers.insert(name.to_lowercase(), value.trim().to_owned());
        }
        let length = headers.get("content-length").map_or(Some(0), |text| text.parse().ok())?;
        let mut body = vec![0; length];
        reader.read_exact(&mut body).ok()?;
        let mut words = first.split(' ').map(String::from);
        let (method, path) = (words.next()?, words.next()?);
        let body = String::from_utf8_lossy(&body).into_owned();
        Some(Self { method, path, body, nth: 0, at: Instant::now(), headers })
    }
}

#[derive(Clone)]
pub struct Reply {
    /// With none, the connection is closed unanswered.
    status: Option<u16>,
    headers: Vec<(String, Vec<u8>)>,
    body: Vec<u8>,
    keeps_alive: bool,
}

impl Reply {
    pub fn status(status: u16) -> Self {
        Self { status: Some(status), headers: Vec::new(), body: Vec::new(), keeps_alive: false }
    }

    pub fn of(content_type: &str, body: impl Into<Vec<u8>>) -> Self {
        Self { body: body.into(), ..Self::status(200) }.header("content-type", content_type)
    }

    pub fn text(text: &str) -> Self {
        Self::of("text/plain", text)
    }

    pub fn html(html: impl Into<String>) -> Self {
        Self::of("text/html; charset=utf-8", html.into())
    }

    pub fn json(json: Value) -> Self {
        Self::of("application/json", json.to_string())
    }

    pub fn redirect(to: &str) -> Self {
        Self::status(302).header("location", to)
    }

    /// The request arrived, and its reply is lost.
    pub fn dropped() -> Self {
        Self { status: None, ..Self::status(0) }
    }

    pub fn with_status(self, status: u16) -> Self {
        Self { status: Some(status), ..self }
    }

    pub fn header(self, name: &str, value: &str) -> Self {
        self.raw_header(name, value.as_bytes())
    }

    pub fn raw_header(mut self, name: &str, value: &[u8]) -> Self {
        self.headers.push((name.to_owned(), value.to_owned()));
        self
    }

    /// The connection stays open for another request.
    pub fn kept_alive(self) -> Self {
        Self { keeps_alive: true, ..self }
    }

    fn write(mut self, mut stream: &TcpStream) {
        let Some(status) = self.status else { return };
        let connection = if self.keeps_alive { "keep-alive" } else { "close" };
        if self.headers.iter().all(|(name, _)| name != "content-length") {
            self.headers.push(("content-length".to_owned(), self.body.len().to_string().into()));
        }
        let mut head =
            format!("HTTP/1.1 {status} Scripted\r\nconnection: {connection}\r\n").into_bytes();
        for (name, value) in &self.headers {
            head.extend([name.as_bytes(), b": ", value, b"\r\n"].concat());
        }
        // The client may have been killed.
        let _ = stream.write_all(&[&head[..], b"\r\n", &self.body].concat());
    }
}

pub trait Script: Fn(&Request) -> Reply + Send + Sync + 'static {}

impl<F: Fn(&Request) -> Reply + Send + Sync + 'static> Script for F {}

pub struct Server {
    address: SocketAddr,
    log: Arc<Log>,
}

#[derive(Default)]
struct Log {
    requests: Mutex<Vec<Request>>,
    /// By method and path.
    counts: Mutex<HashMap<(String, String), usize>>,
    connections: AtomicUsize,
    in_flight: AtomicUsize,
    most_in_flight: AtomicUsize,
    stopped: AtomicBool,
}

impl Server {
    /// A server with no robots.txt. Each request has a thread of its own, so the script may block.
    pub fn start(script: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Self {
        Self::with_own_robots(without_robots(script))
    }

    /// A server whose script answers for `/robots.txt` too.
    pub fn with_own_robots(script: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Self {
        Self::serve(TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap(), script)
    }

    fn serve(listener: TcpListener, script: impl Script) -> Self {
        let server = Self { address: listener.local_addr().unwrap(), log: Arc::default() };
        let (log, script) = (server.log.clone(), Arc::new(script));
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten().take_while(|_| !log.stopped.load(SeqCst)) {
                log.connections.fetch_add(1, SeqCst);
                let (log, script) = (log.clone(), script.clone());
                std::thread::spawn(move || while log.answer(&stream, &*script) {});
            }
        });
        server
    }

    /// Such as `127.0.0.1:4321`.
    pub fn host(&self) -> String {
        self.address.to_string()
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.address)
    }

    /// The addresses `/p/1` to `/p/COUNT`.
    pub fn products(&self, count: usize) -> Vec<String> {
        (1..=count).map(|number| self.url(&format!("/p/{number}"))).collect()
    }

    /// Every request so far, in the order of arrival.
    pub fn requests(&self) -> Vec<Request> {
        self.log.requests.lock().unwrap().clone()
    }

    /// The requests whose path begins with `prefix`.
    pub fn requests_under(&self, prefix: &str) -> Vec<Request> {
        let requests = self.log.requests.lock().unwrap();
        requests.iter().filter(|request| request.path.starts_with(prefix)).cloned().collect()
    }

    /// How often exactly this path was asked for.
    pub fn count(&self, path: &str) -> usize {
        self.log.requests.lock().unwrap().iter().filter(|request| request.path == path).count()
    }

    /// Connections accepted, whether or not a request followed.
    pub fn connections(&self) -> usize {
        self.log.connections.load(SeqCst)
    }

    /// The most requests that have waited for their replies at one time.
    pub fn most_in_flight(&self) -> usize {
        self.log.most_in_flight.load(SeqCst)
    }

    #[track_caller]
    pub fn wait_for(&self, path: &str) {
        wait_until(&format!("{path} is requested"), || self.count(path) > 0);
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.log.stopped.store(true, SeqCst);
        let _wakes_the_listener = TcpStream::connect(self.address);
    }
}

impl Log {
    /// Says whether another request may follow.
    fn answer(&self, stream: &TcpStream, script: &impl Script) -> bool {
        let Some(mut request) = Request::read(stream) else { return false };
        let mut requests = self.requests.lock().unwrap();
        let same = (request.method.clone(), request.path.clone());
        request.nth = *self.counts.lock().unwrap().entry(same).and_modify(|n| *n += 1).or_insert(1);
        requests.push(request.clone());
        self.most_in_flight.fetch_max(self.in_flight.fetch_add(1, SeqCst) + 1, SeqCst);
        drop(requests);
        let reply = script(&request);
        self.in_flight.fetch_sub(1, SeqCst);
        let keeps_alive = reply.keeps_alive;
        reply.write(stream);
        keeps_alive
    }
}

fn without_robots(script: impl Script) -> impl Script {
    move |request: &Request| {
        if request.path.ends_with("/robots.txt") { Reply::status(404) } else { script(request) }
    }
}

/// A port that refuses connections, and that no other test can take meanwhile.
pub struct ClosedPort(tokio::net::TcpSocket);

impl ClosedPort {
    pub fn reserve() -> Self {
        let socket = tokio::net::TcpSocket::new_v4().unwrap();
        socket.bind((Ipv4Addr::LOCALHOST, 0).into()).unwrap();
        Self(socket)
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.0.local_addr().unwrap())
    }

    /// Starts a server on it.
    pub fn open(self, script: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Server {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build().unwrap();
        let listener = runtime.block_on(async { self.0.listen(128)?.into_std() }).unwrap();
        listener.set_nonblocking(false).unwrap();
        Server::serve(listener, without_robots(script))
    }
}

/// A value, fit for a query.
pub fn url_encoded(text: &str) -> String {
    url::form_urlencoded::byte_serialize(text.as_bytes()).collect()
}
