//! The Anthropic Messages API.

use serde::Deserialize;
use serde_json::{Value as Json, json};

use super::{CachedTokens, Message, Part, Prompt, Reply, Stop, ToolCall};
use crate::task::ModelSpec;

pub const SERVICE: &str = "https://api.anthropic.com";
pub const PATH: &str = "messages";
pub const VERSION: &str = "2023-06-01";
/// About the 1,024 tokens below which the service caches nothing.
const MIN_CACHED_BYTES: usize = 4000;

pub fn request(model: &ModelSpec, prompt: &Prompt) -> Json {
    // The results of one turn's tools go back in one message.
    let turns = prompt.messages.chunk_by(|one, next| role(one) == role(next));
    let messages: Vec<Json> = turns
        .map(|turn| json!({ "role": role(&turn[0]), "content": turn.iter().flat_map(blocks).collect::<Vec<_>>() }))
        .collect();
    let mut body =
        json!({ "model": model.name, "max_tokens": model.max_tokens, "messages": messages });
    let cache = json!({ "type": "ephemeral" });
    if model.caches && prompt.system.len() >= MIN_CACHED_BYTES {
        body["system"] = json!([{ "type": "text", "text": prompt.system, "cache_control": cache }]);
    } else if !prompt.system.is_empty() {
        body["system"] = prompt.system.into();
    }
    // Writing to the cache costs more, which pays only if another turn follows.
    if model.caches && !prompt.tools.is_empty() {
        body["cache_control"] = cache;
    }
    if !prompt.tools.is_empty() {
        let tools = prompt.tools.iter().map(|tool| {
            json!({ "name": tool.name, "description": tool.description, "input_schema": tool.parameters })
        });
        body["tools"] = tools.collect();
    }
    if let Some(schema) = prompt.schema {
        body["output_config"] = json!({ "format": { "type": "json_schema", "schema": schema } });
    }
    body
}

fn role(message: &Message) -> &'static str {
    if matches!(message, Message::Assistant(_)) { "assistant" } else { "user" }
}

fn blocks(message: &Message) -> Vec<Json> {
    match message {
        Message::User(parts) => parts.iter().map(block).collect(),
        Message::Assistant(reply) => reply.blocks.clone(),
        Message::ToolResult { call, text, failed } => {
            let result = json!({ "type": "tool_result", "tool_use_id": call, "content": text, "is_error": failed });
            vec![result]
        }
    }
}

fn block(part: &Part) -> Json {
    match part {
        Part::Text(text) => json!({ "type": "text", "text": text }),
        Part::Image { media_type, base64 } => json!({
            "type": "image", "source": { "type": "base64", "media_type": media_type, "data": base64 },
        }),
    }
}

#[derive(Deserialize)]
struct ResponseBody {
    content: Vec<Json>,
    stop_reason: String,
    usage: Usage,
}

#[derive(Deserialize)]
struct Usage {
    input_tokens: u64,
    output_tokens: u64,
    cache_creation_input_tokens: Option<u64>,
    cache_read_input_tokens: Option<u64>,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Block {
    Text {
        text: String,
    },
    ToolUse {
        id: String,
        name: String,
        input: Json,
    },
    #[serde(other)]
    Other,
}

pub fn reply(body: &[u8]) -> serde_json::Result<Reply> {
    let ResponseBody { content, stop_reason, usage } = serde_json::from_slice(body)?;
    let (mut all_text, mut calls) = (String::new(), Vec::new());
    for block in &content {
        match Block::deserialize(block)? {
            Block::Text { text } => all_text.push_str(&text),
            Block::ToolUse { id, name, input } => {
                calls.push(ToolCall { id, name, arguments: input.to_string() });
            }
            Block::Other => {}
        }
    }
    let cached = CachedTokens {
        read: usage.cache_read_input_tokens.unwrap_or(0),
        written: usage.cache_creation_input_tokens.unwrap_or(0),
    };
    Ok(Reply {
        text: all_text,
        calls,
        stop: match stop_reason.as_str() {
            "end_turn" | "stop_sequence" => Stop::Finished,
            "tool_use" => Stop::Tools,
            "pause_turn" => Stop::Paused,
            "max_tokens" => Stop::CutOff,
            "model_context_window_exceeded" => Stop::ContextFull,
            "refusal" => Stop::Refused,
            _ => Stop::Other(stop_reason),
        },
        input_tokens: usage.input_tokens.saturating_add(cached.read).saturating_add(cached.written),
        cached,
        output_tokens: usage.output_tokens,
        blocks: content,
    })
}
