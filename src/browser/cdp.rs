//! The browser-level DevTools connection, which carries the commands and events of every tab.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use futures_util::{SinkExt, StreamExt};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use tokio::net::TcpStream;
use tokio::sync::{mpsc, oneshot};
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::protocol::WebSocketConfig;
use tokio_tungstenite::{MaybeTlsStream, WebSocketStream};

use super::error::{PageError, Result, StartError};
use super::events::CdpEvent;

/// Room for the largest page allowed, with every character escaped.
const MAX_MESSAGE_BYTES: usize = 256 << 20;

type Reply = oneshot::Sender<Result<Box<RawValue>, String>>;

struct Outgoing {
    id: u64,
    text: String,
    reply: Option<Reply>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Incoming<'a> {
    id: Option<u64>,
    result: Option<Box<RawValue>>,
    error: Option<CdpError>,
    session_id: Option<&'a str>,
    method: Option<&'a str>,
    #[serde(borrow)]
    params: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct CdpError {
    message: String,
}

/// Sends DevTools commands to the browser and its tabs.
#[derive(Clone)]
pub struct CdpClient {
    outgoing: mpsc::UnboundedSender<Outgoing>,
    next_id: Arc<AtomicU64>,
}

/// The other half of a [`CdpClient`]. Nothing is sent or received unless it runs.
pub struct CdpConnection {
    stream: WebSocketStream<MaybeTlsStream<TcpStream>>,
    outgoing: mpsc::UnboundedReceiver<Outgoing>,
}

impl CdpClient {
    pub async fn connect(address: &str) -> Result<(Self, CdpConnection), StartError> {
        let limit = Some(MAX_MESSAGE_BYTES);
        let config = WebSocketConfig::default().max_message_size(limit).max_frame_size(limit);
        let (stream, _) = tokio_tungstenite::connect_async_with_config(address, Some(config), true)
            .await
            .map_err(StartError::failed)?;
        let (sender, outgoing) = mpsc::unbounded_channel();
        Ok((Self { outgoing: sender, next_id: Arc::default() }, CdpConnection { stream, outgoing }))
    }

    /// Sends a command to a tab's session, or with none to the browser, and awaits its result.
    pub async fn call<T: DeserializeOwned>(
        &self,
        session: Option<&str>,
        method: &str,
        params: Value,
    ) -> Result<T> {
        let (reply, result) = oneshot::channel();
        self.enqueue(session, method, params, Some(reply));
        let result = result.await.map_err(|_| PageError::failed("the browser stopped"))?;
        result
            .and_then(|raw| serde_json::from_str(raw.get()).map_err(|error| error.to_string()))
            .map_err(|why| PageError::Failed(format!("the browser failed at {method}: {why}")))
    }

    /// Sends a command whose result is of no use.
    pub fn post(&self, session: Option<&str>, method: &str, params: Value) {
        self.enqueue(session, method, params, None);
    }

    fn enqueue(&self, session: Option<&str>, method: &str, params: Value, reply: Option<Reply>) {
        let id = self.next_id.fetch_add(1, Ordering::Relaxed) % i32::MAX as u64;
        let mut message = json!({ "id": id, "method": method, "params": params });
        if let Some(session) = session {
            message["sessionId"] = session.into();
        }
        // If the connection is gone, the dropped `reply` tells the caller.
        let _ = self.outgoing.send(Outgoing { id, text: message.to_string(), reply });
    }
}

impl CdpConnection {
    /// Runs until the connection ends.
    ///
    /// Events are handled in line, so whoever gets a result has seen all that came before it.
    pub async fn run(mut self, on_event: impl Fn(Option<&str>, CdpEvent)) {
        let mut waiting: HashMap<u64, Reply> = HashMap::new();
        loop {
            tokio::select! {
                Some(Outgoing { id, text, reply }) = self.outgoing.recv() => {
                    if let Some(reply) = reply {
                        // A tab that hung or crashed never answers.
                        waiting.retain(|_, reply| !reply.is_closed());
                        waiting.insert(id, reply);
                    }
                    if self.stream.send(Message::text(text)).await.is_err() {
                        return;
                    }
                }
                message = self.stream.next() => match message {
                    Some(Ok(Message::Text(text))) => deliver(&text, &mut waiting, &on_event),
                    Some(Ok(Message::Close(_)) | Err(_)) | None => return,
                    Some(Ok(_)) => {}
                },
            }
        }
    }
}

fn deliver(
    text: &str,
    waiting: &mut HashMap<u64, Reply>,
    on_event: impl Fn(Option<&str>, CdpEvent),
) {
    let Ok(message) = serde_json::from_str::<Incoming>(text) else { return };
    if let Some(reply) = message.id.and_then(|id| waiting.remove(&id)) {
        let error = message.error.map(|error| error.message);
        let _ = reply.send(message.result.ok_or_else(|| error.unwrap_or_default()));
    } else if let (Some(method), Some(params)) = (message.method, message.params)
        && let Some(event) = CdpEvent::parse(method, params)
    {
        on_event(message.session_id, event);
    }
}
