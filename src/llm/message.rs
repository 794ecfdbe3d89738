//! A conversation, in a form that is the same for every API and can be stored.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use crate::image::ImageFormat;

/// All that a model is sent in one call.
pub struct Prompt<'a> {
    pub system: &'a str,
    pub messages: &'a [Message],
    pub tools: Vec<ToolOffer<'a>>,
    /// The JSON schema that the answer should fit. A server may ignore it.
    pub schema: Option<&'a Json>,
}

/// A tool as it is described to a model.
pub struct ToolOffer<'a> {
    pub name: &'a str,
    pub description: &'a str,
    pub parameters: &'a Json,
}

/// One turn of a conversation.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Message {
    User(Vec<Part>),
    Assistant(Reply),
    ToolResult { call: String, text: String, failed: bool },
}

/// A text or an image in a user's message.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Part {
    Text(String),
    Image { media_type: String, base64: String },
}

impl Part {
    /// `None` unless the bytes are a picture of a kind that both APIs read.
    pub fn image(bytes: &[u8]) -> Option<Self> {
        Some(Self::Image {
            media_type: ImageFormat::of(bytes)?.media_type().to_owned(),
            base64: BASE64_STANDARD.encode(bytes),
        })
    }
}

/// A model's reply, with the tokens that it used.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Reply {
    pub text: String,
    pub calls: Vec<ToolCall>,
    pub stop: Stop,
    pub input_tokens: u64,
    pub output_tokens: u64,
    #[serde(default)]
    pub cached: CachedTokens,
    /// Its blocks as the service sent them, where it wants them back unchanged.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub blocks: Vec<Json>,
}

/// The input tokens that were read from the service's cache, and those that were written to it.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct CachedTokens {
    pub read: u64,
    pub written: u64,
}

/// A model's request to use a tool.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ToolCall {
    pub id: String,
    pub name: String,
    /// Meant to be JSON.
    pub arguments: String,
}

/// Why a model stopped writing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stop {
    Finished,
    Tools,
    /// The same conversation is to be sent again.
    Paused,
    CutOff,
    ContextFull,
    Refused,
    Other(String),
}

impl Stop {
    /// Why the text of a reply that stopped so cannot be taken as an answer.
    pub fn flaw(&self) -> Option<String> {
        Some(match self {
            Self::Finished => return None,
            Self::Tools => "it asked for a tool".to_owned(),
            Self::Paused => "it paused before it had answered".to_owned(),
            Self::CutOff => "its answer was cut off at `max_tokens`".to_owned(),
            Self::ContextFull => "it ran out of context".to_owned(),
            Self::Refused => "it refused".to_owned(),
            Self::Other(reason) => format!("it stopped for the reason `{reason}`"),
        })
    }
}

/// The text as JSON, with or without a Markdown fence around it.
pub fn json_within<T: DeserializeOwned>(text: &str) -> serde_json::Result<T> {
    serde_json::from_str(without_fence(text))
}

pub fn without_fence(text: &str) -> &str {
    let text = text.trim().trim_start_matches('\u{feff}');
    let fenced = text.strip_prefix("```").and_then(|rest| rest.strip_suffix("```"));
    fenced.map_or(text, |inner| inner.trim_start_matches("json"))
}
