//! Calls to language models, through the Anthropic Messages API or an OpenAI-compatible server.

mod anthropic;
mod client;
mod message;
mod openai;
mod responses;
pub mod schema;

pub use self::client::{CallError, LlmClient, key, names_a_spend_limit};
pub use self::message::{
    CachedTokens, Message, Part, Prompt, Reply, Stop, ToolCall, ToolOffer, json_within,
    without_fence,
};
