//! OpenAI's Responses API.

use serde::Deserialize;
use serde::de::Error;
use serde_json::{Value as Json, json};

use super::{CachedTokens, Message, Part, Prompt, Reply, Stop, ToolCall};
use crate::task::ModelSpec;

pub const PATH: &str = "responses";

pub fn request(model: &ModelSpec, prompt: &Prompt) -> Json {
    let input: Vec<Json> = prompt.messages.iter().flat_map(items).collect();
    // The service keeps nothing, so its reasoning comes back encrypted, to be sent with the next turn.
    let mut body = json!({
        "model": model.name, "input": input, "max_output_tokens": model.max_tokens, "store": false,
    });
    if !prompt.system.is_empty() {
        body["instructions"] = prompt.system.into();
    }
    if !prompt.tools.is_empty() {
        let tools = prompt.tools.iter().map(|tool| {
            json!({ "type": "function", "name": tool.name, "description": tool.description, "parameters": tool.parameters, "strict": false })
        });
        body["tools"] = tools.collect();
        body["include"] = json!(["reasoning.encrypted_content"]);
    }
    if let Some(schema) = prompt.schema {
        let strict = super::schema::is_strict(schema);
        body["text"] = json!({ "format": { "type": "json_schema", "name": "answer", "schema": schema, "strict": strict } });
    }
    body
}

fn items(message: &Message) -> Vec<Json> {
    match message {
        Message::User(parts) => {
            vec![json!({ "role": "user", "content": parts.iter().map(part).collect::<Vec<_>>() })]
        }
        Message::Assistant(reply) if !reply.blocks.is_empty() => reply.blocks.clone(),
        // A stored conversation may have begun on chat completions.
        Message::Assistant(reply) => {
            let calls = reply.calls.iter().map(|call| {
                json!({ "type": "function_call", "call_id": call.id, "name": call.name, "arguments": call.arguments })
            });
            [json!({ "role": "assistant", "content": reply.text })]
                .into_iter()
                .chain(calls)
                .collect()
        }
        Message::ToolResult { call, text, .. } => {
            vec![json!({ "type": "function_call_output", "call_id": call, "output": text })]
        }
    }
}

fn part(part: &Part) -> Json {
    match part {
        Part::Text(text) => json!({ "type": "input_text", "text": text }),
        Part::Image { media_type, base64 } => json!({
            "type": "input_image", "detail": "auto", "image_url": format!("data:{media_type};base64,{base64}"),
        }),
    }
}

#[derive(Deserialize)]
struct ResponseBody {
    status: String,
    output: Vec<Json>,
    #[serde(default)]
    incomplete_details: Json,
    #[serde(default)]
    error: Json,
    #[serde(default)]
    usage: Json,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Item {
    Message {
        content: Vec<Content>,
    },
    FunctionCall {
        call_id: String,
        name: String,
        arguments: String,
    },
    #[serde(other)]
    Other,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Content {
    OutputText {
        text: String,
    },
    Refusal,
    #[serde(other)]
    Other,
}

pub fn reply(body: &[u8]) -> serde_json::Result<Reply> {
    let ResponseBody { status, output, incomplete_details, error, usage } =
        serde_json::from_slice(body)?;
    if status == "failed" {
        return Err(Error::custom(format!("it failed with {error}")));
    }
    let (mut last_text, mut calls, mut is_refused) = (String::new(), Vec::new(), false);
    for item in &output {
        match Item::deserialize(item)? {
            // Earlier messages are remarks on the way to the answer.
            Item::Message { content } => {
                last_text.clear();
                for content in content {
                    match content {
                        Content::OutputText { text } => last_text.push_str(&text),
                        Content::Refusal => is_refused = true,
                        Content::Other => {}
                    }
                }
            }
            Item::FunctionCall { call_id, name, arguments } => {
                calls.push(ToolCall { id: call_id, name, arguments });
            }
            Item::Other => {}
        }
    }
    let count = |json: &Json| json.as_u64().unwrap_or(0);
    Ok(Reply {
        stop: match (status.as_str(), incomplete_details["reason"].as_str()) {
            _ if is_refused => Stop::Refused,
            ("completed", _) if calls.is_empty() => Stop::Finished,
            ("completed", _) => Stop::Tools,
            (_, Some("max_output_tokens")) => Stop::CutOff,
            (_, Some("content_filter")) => Stop::Refused,
            (status, reason) => Stop::Other(reason.unwrap_or(status).to_owned()),
        },
        text: last_text,
        calls,
        input_tokens: count(&usage["input_tokens"]),
        output_tokens: count(&usage["output_tokens"]),
        cached: CachedTokens {
            read: count(&usage["input_tokens_details"]["cached_tokens"]),
            written: count(&usage["input_tokens_details"]["cache_write_tokens"]),
        },
        blocks: output,
    })
}
