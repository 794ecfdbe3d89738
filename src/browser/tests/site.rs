//! A web server that records every connection and request.

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use axum::extract::Request;
use axum::http::{HeaderMap, StatusCode};
use axum::response::IntoResponse;
use axum::serve::ListenerExt;
use tokio::net::TcpListener;
use url::Url;

type Reply = (StatusCode, HeaderMap, String);

#[derive(Default)]
struct Shared {
    replies: Mutex<HashMap<String, Reply>>,
    requests: Mutex<Vec<(String, HeaderMap)>>,
    connections: AtomicUsize,
}

pub struct Site {
    base: Url,
    shared: Arc<Shared>,
}

impl Site {
    /// Starts a server that goes by `host`, which must be a name for 127.0.0.1.
    pub async fn named(host: &str) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let port = listener.local_addr().unwrap().port();
        let shared = Arc::new(Shared::default());
        let (counted, served) = (Arc::clone(&shared), Arc::clone(&shared));
        let listener = listener.tap_io(move |_| {
            counted.connections.fetch_add(1, Ordering::SeqCst);
        });
        let router = axum::Router::new().fallback(move |request: Request| async move {
            let socket = request.headers().contains_key("sec-websocket-key");
            let method = if socket { "SOCKET" } else { request.method().as_str() };
            let line = format!("{method} {}", request.uri());
            served.requests.lock().unwrap().push((line, request.headers().clone()));
            if request.uri().path() == "/never" {
                std::future::pending::<()>().await;
            }
            let reply = served.replies.lock().unwrap().get(request.uri().path()).cloned();
            reply.unwrap_or_default().into_response()
        });
        tokio::spawn(axum::serve(listener, router).into_future());
        Self { base: format!("http://{host}:{port}").parse().unwrap(), shared }
    }

    pub async fn start() -> Self {
        Self::named("127.0.0.1").await
    }

    pub fn url(&self, path: &str) -> Url {
        self.base.join(path).unwrap()
    }

    pub fn reply(&self, path: &str, status: u16, headers: &[(&str, &str)], body: &str) -> Url {
        let headers = [("content-type", "text/html; charset=utf-8")].iter().chain(headers);
        let mut map = HeaderMap::new();
        for (name, value) in headers {
            map.insert(name.parse::<axum::http::HeaderName>().unwrap(), value.parse().unwrap());
        }
        let reply = (StatusCode::from_u16(status).unwrap(), map, body.to_owned());
        self.shared.replies.lock().unwrap().insert(path.into(), reply);
        self.url(path)
    }

    pub fn page(&self, path: &str, body: &str) -> Url {
        self.reply(path, 200, &[], &format!("<!doctype html><link rel=icon href=data:,>{body}"))
    }

    pub fn script(&self, path: &str, body: &str) -> Url {
        self.reply(path, 200, &[("content-type", "text/javascript")], body)
    }

    pub fn redirect(&self, path: &str, to: &Url) -> Url {
        self.reply(path, 302, &[("location", to.as_str())], "")
    }

    /// Each request so far, as its method and target.
    pub fn requests(&self) -> Vec<String> {
        self.shared.requests.lock().unwrap().iter().map(|(line, _)| line.clone()).collect()
    }

    pub fn got(&self, request: &str) -> bool {
        self.requests().iter().any(|line| line == request)
    }

    /// A header of the latest such request.
    pub fn header(&self, request: &str, name: &str) -> Option<String> {
        let requests = self.shared.requests.lock().unwrap();
        let (_, headers) = requests.iter().rfind(|(line, _)| line == request).unwrap();
        headers.get(name).map(|value| value.to_str().unwrap().to_owned())
    }

    pub fn connections(&self) -> usize {
        self.shared.connections.load(Ordering::SeqCst)
    }
}
