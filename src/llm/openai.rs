//! Chat completions, as OpenAI defined them and as llama.cpp, Ollama and others serve them.

use serde::Deserialize;
use serde::de::Error;
use serde_json::{Value as Json, json};

use super::{CachedTokens, Message, Part, Prompt, Reply, Stop, ToolCall};
use crate::task::ModelSpec;

pub const SERVICE: &str = "https://api.openai.com";
pub const PATH: &str = "chat/completions";

pub fn request(model: &ModelSpec, prompt: &Prompt) -> Json {
    let system =
        (!prompt.system.is_empty()).then(|| json!({ "role": "system", "content": prompt.system }));
    let messages: Vec<Json> =
        system.into_iter().chain(prompt.messages.iter().map(message)).collect();
    let mut body = json!({ "model": model.name, "messages": messages });
    // OpenAI's newer models refuse the old name, and Ollama knows no other.
    let host = model.url.as_ref().and_then(|url| url.host_str());
    let is_openai =
        host.is_none_or(|host| host.ends_with(".openai.com") || host.ends_with(".azure.com"));
    body[if is_openai { "max_completion_tokens" } else { "max_tokens" }] = model.max_tokens.into();
    if !prompt.tools.is_empty() {
        let tools = prompt.tools.iter().map(|tool| {
            let function = json!({ "name": tool.name, "description": tool.description, "parameters": tool.parameters });
            json!({ "type": "function", "function": function })
        });
        body["tools"] = tools.collect();
    }
    if let Some(schema) = prompt.schema {
        body["response_format"] = json!({
            "type": "json_schema", "json_schema": { "name": "answer", "schema": schema, "strict": super::schema::is_strict(schema) },
        });
    }
    body
}

fn message(message: &Message) -> Json {
    match message {
        Message::User(parts) => match parts.as_slice() {
            [Part::Text(text)] => json!({ "role": "user", "content": text }),
            _ => json!({ "role": "user", "content": parts.iter().map(part).collect::<Vec<_>>() }),
        },
        Message::Assistant(reply) => {
            let mut message = json!({ "role": "assistant", "content": reply.text });
            if !reply.calls.is_empty() {
                message["tool_calls"] = reply.calls.iter().map(call).collect();
            }
            reply.blocks.iter().for_each(|sent| add_server_fields(&mut message, sent));
            message
        }
        Message::ToolResult { call, text, .. } => {
            json!({ "role": "tool", "tool_call_id": call, "content": text })
        }
    }
}

/// Some servers refuse a conversation that lacks the reasoning or the signatures that they sent.
fn add_server_fields(message: &mut Json, sent: &Json) {
    for name in ["reasoning_content", "reasoning", "reasoning_details", "extra_content"] {
        if !sent[name].is_null() {
            message[name] = sent[name].clone();
        }
    }
    let calls = message.get_mut("tool_calls").and_then(Json::as_array_mut).into_iter().flatten();
    calls.enumerate().for_each(|(at, call)| add_server_fields(call, &sent["tool_calls"][at]));
}

fn part(part: &Part) -> Json {
    match part {
        Part::Text(text) => json!({ "type": "text", "text": text }),
        Part::Image { media_type, base64 } => json!({
            "type": "image_url", "image_url": { "url": format!("data:{media_type};base64,{base64}") },
        }),
    }
}

fn call(call: &ToolCall) -> Json {
    // Some servers refuse a history that holds arguments which are not JSON.
    let is_json = serde_json::from_str::<Json>(&call.arguments).is_ok();
    let arguments = if is_json { call.arguments.as_str() } else { "{}" };
    json!({ "id": call.id, "type": "function", "function": { "name": call.name, "arguments": arguments } })
}

#[derive(Deserialize)]
struct ResponseBody {
    choices: Vec<Choice>,
    usage: Option<Usage>,
}

#[derive(Deserialize)]
struct Choice {
    message: Json,
    finish_reason: String,
}

#[derive(Deserialize)]
struct ChoiceMessage {
    content: Option<String>,
    refusal: Option<String>,
    tool_calls: Option<Vec<RawToolCall>>,
}

#[derive(Deserialize)]
struct RawToolCall {
    id: Option<String>,
    function: Function,
}

#[derive(Deserialize)]
struct Function {
    name: String,
    #[serde(default)]
    arguments: Json,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Usage {
    prompt_tokens: u64,
    completion_tokens: u64,
    prompt_tokens_details: Json,
}

pub fn reply(body: &[u8]) -> serde_json::Result<Reply> {
    let ResponseBody { choices, usage } = serde_json::from_slice(body)?;
    let Choice { message: sent, finish_reason } =
        choices.into_iter().next().ok_or_else(|| Error::custom("it has no choices"))?;
    let message = ChoiceMessage::deserialize(&sent)?;
    let calls = message.tool_calls.into_iter().flatten().zip(1..).map(|(call, number)| ToolCall {
        id: call.id.unwrap_or_else(|| format!("call_{number}")),
        name: call.function.name,
        arguments: match call.function.arguments {
            Json::String(text) => text,
            other => other.to_string(),
        },
    });
    let (calls, usage): (Vec<_>, _) = (calls.collect(), usage.unwrap_or_default());
    Ok(Reply {
        stop: match finish_reason.as_str() {
            _ if message.refusal.is_some_and(|words| !words.is_empty()) => Stop::Refused,
            "stop" if calls.is_empty() => Stop::Finished,
            "stop" | "tool_calls" => Stop::Tools,
            "length" => Stop::CutOff,
            "content_filter" => Stop::Refused,
            _ => Stop::Other(finish_reason),
        },
        text: message.content.unwrap_or_default(),
        calls,
        input_tokens: usage.prompt_tokens,
        output_tokens: usage.completion_tokens,
        cached: CachedTokens {
            read: usage.prompt_tokens_details["cached_tokens"].as_u64().unwrap_or(0),
            written: usage.prompt_tokens_details["cache_write_tokens"].as_u64().unwrap_or(0),
        },
        blocks: vec![sent],
    })
}
