//! A scripted model behind either API. It refuses a request that the real service would refuse.

use serde_json::{Value, json};

use crate::support::{Project, Reply, Request, Server};

pub const KEY: &str = "sk-test-0123456789abcdef";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Api {
    Anthropic,
    OpenAi,
}

pub const BOTH: [Api; 2] = [Api::Anthropic, Api::OpenAi];

/// What the model does with one request.
pub enum Turn {
    Say(String),
    Call(Vec<(&'static str, Value)>),
    /// Text, with each API's name for why it stopped.
    Stop(String, &'static str, &'static str),
    Raw(Reply),
}

pub fn say(text: impl ToString) -> Turn {
    Turn::Say(text.to_string())
}

pub fn call(tool: &'static str, arguments: Value) -> Turn {
    Turn::Call(vec![(tool, arguments)])
}

pub fn answer(answer: &str, quote: &str) -> Turn {
    say(
        json!({ "answer": answer, "quote": quote, "uncertainty": "", "remedy": "", "addressed_to_judge": false }),
    )
}

pub fn error(status: u16, error: Value) -> Reply {
    Reply::json(json!({ "type": "error", "error": error })).with_status(status)
}

/// How many replies the model has given in this conversation.
pub fn turns_taken(request: &Request) -> usize {
    let body = request.json();
    body["messages"].as_array().unwrap().iter().filter(|it| it["role"] == "assistant").count()
}

pub fn last_message(request: &Request) -> String {
    request.json()["messages"].as_array().unwrap().last().unwrap().to_string()
}

impl Api {
    pub fn serve(self, script: impl Fn(&Request) -> Turn + Send + Sync + 'static) -> Server {
        Server::start(move |request| match self.complaint(request) {
            Some(words) => error(400, json!({ "type": "invalid_request_error", "message": words })),
            None => self.reply(script(request), request.nth),
        })
    }

    /// A project whose task has this server as the model `m`, at $3 and $15 for a million tokens.
    pub fn project(self, server: &Server, task: &str) -> Project {
        let api = if self == Self::Anthropic { "anthropic" } else { "openai" };
        let url = server.url("");
        let model = format!(
            "models.m = {{ api = '{api}', name = 'small', url = '{url}', key_env = 'MODEL_KEY', price = {{ input = 3, output = 15 }} }}"
        );
        Project::completing(&format!("{model}\n{task}")).env("MODEL_KEY", KEY)
    }

    fn complaint(self, request: &Request) -> Option<&'static str> {
        let body = request.json();
        let messages = body["messages"].as_array().unwrap();
        let rules = match self {
            Self::Anthropic => vec![
                (request.path == "/v1/messages", "wrong path"),
                (request.header("x-api-key") == KEY, "no key"),
                (request.header("anthropic-version") == "2023-06-01", "no version"),
                (body["max_tokens"].is_u64(), "no max_tokens"),
                (body.get("temperature").is_none(), "temperature is not allowed"),
                (messages[0]["role"] == "user", "the first message is the user's"),
                (
                    messages.windows(2).all(results_follow_calls),
                    "tool_result blocks must come first",
                ),
                (
                    body.get("output_config")
                        .is_none_or(|it| it["format"]["schema"]["additionalProperties"] == false),
                    "open schema",
                ),
            ],
            Self::OpenAi => vec![
                (request.path == "/v1/chat/completions", "wrong path"),
                (request.header("authorization") == format!("Bearer {KEY}"), "no key"),
                (
                    ids(messages, "tool_calls")
                        == messages
                            .iter()
                            .filter_map(|it| it.get("tool_call_id").cloned())
                            .collect::<Vec<_>>(),
                    "unanswered call",
                ),
                (
                    body.get("response_format")
                        .is_none_or(|it| it["json_schema"]["name"].is_string()),
                    "unnamed schema",
                ),
            ],
        };
        let json = (request.header("content-type") == "application/json", "not JSON");
        rules.into_iter().chain([json]).find(|(holds, _)| !holds).map(|(_, words)| words)
    }

    /// Each reply reads 1,000 tokens and writes 100, which costs $0.0045.
    fn reply(self, turn: Turn, number: usize) -> Reply {
        let (text, calls, stops) = match turn {
            Turn::Raw(reply) => return reply,
            Turn::Say(text) => (text, Vec::new(), ("end_turn", "stop")),
            Turn::Call(calls) => (String::new(), calls, ("tool_use", "tool_calls")),
            Turn::Stop(text, anthropic, openai) => (text, Vec::new(), (anthropic, openai)),
        };
        let calls = calls
            .into_iter()
            .enumerate()
            .map(|(place, call)| (format!("call_{number}_{place}"), call));
        Reply::json(match self {
            Self::Anthropic => {
                let thought = json!({ "type": "thinking", "thinking": "private reasoning", "signature": "s" });
                let text = (!text.is_empty()).then(|| json!({ "type": "text", "text": text }));
                let calls = calls.map(|(id, (name, input))| json!({ "type": "tool_use", "id": id, "name": name, "input": input }));
                let content: Vec<Value> = [thought].into_iter().chain(text).chain(calls).collect();
                json!({ "content": content, "stop_reason": stops.0, "usage": { "input_tokens": 1000, "output_tokens": 100 } })
            }
            Self::OpenAi => {
                let calls = calls.map(|(id, (name, input))| {
                    json!({ "id": id, "type": "function", "function": { "name": name, "arguments": crate::support::text(&input) } })
                });
                let message = json!({ "content": text, "refusal": null, "tool_calls": calls.collect::<Vec<_>>() });
                json!({ "choices": [{ "message": message, "finish_reason": stops.1 }], "usage": { "prompt_tokens": 1000, "completion_tokens": 100 } })
            }
        })
    }
}

fn ids(messages: &[Value], list: &str) -> Vec<Value> {
    let entries = messages.iter().filter_map(|message| message[list].as_array()).flatten();
    entries.filter_map(|entry| entry.get("id").cloned()).collect()
}

fn results_follow_calls(pair: &[Value]) -> bool {
    let blocks = pair[1]["content"].as_array().unwrap().iter();
    let results: Vec<Value> = blocks.map_while(|block| block.get("tool_use_id").cloned()).collect();
    ids(&pair[..1], "content") == results
}
