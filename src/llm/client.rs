//! One call to a model: sending it, retrying, and classifying its failure.

use std::time::Duration;

use reqwest::header::CONTENT_TYPE;
use reqwest::{Client, RequestBuilder};
use rust_decimal::Decimal;
use serde_json::Value as Json;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use url::Url;

use super::{CachedTokens, Prompt, Reply, Stop, anthropic, openai, responses};
use crate::engine::Usage;
use crate::net::{describe, read_body, retry_after, retry_after_header};
use crate::task::{Api, EscalationSpec, ModelSpec};
use crate::text::shorten;
use crate::time::format_duration;

const MAX_TRIES: u32 = 5;
const MAX_RETRY_WAIT: Duration = Duration::from_secs(300);
const MAX_BODY_BYTES: usize = 32_000_000;

/// Why a call to a model gave no reply.
#[derive(Debug)]
pub enum CallError {
    /// No call can succeed until somebody fixes the account, the key or the model's name.
    Account(String),
    /// This call will never succeed.
    Rejected(String),
    /// It failed every time that it was tried.
    Unavailable(String),
    /// The run is stopping.
    Stopped,
}

/// Calls one model, and retries what may succeed later.
pub struct LlmClient<'a> {
    pub client: &'a Client,
    pub model: &'a ModelSpec,
    /// For each try.
    pub timeout: Duration,
    pub escalation: &'a EscalationSpec,
    pub stop: &'a CancellationToken,
}

/// The form of a model's requests and replies.
#[derive(Clone, Copy)]
enum Protocol {
    Messages,
    ChatCompletions,
    Responses,
}

impl Protocol {
    /// OpenAI's newer models call tools only through its Responses API.
    fn of(model: &ModelSpec) -> Self {
        let is_responses = |url: &Url| url.path().trim_end_matches('/').ends_with("/responses");
        match model.api {
            Api::Anthropic => Self::Messages,
            Api::OpenAi if model.url.as_ref().is_none_or(is_responses) => Self::Responses,
            Api::OpenAi => Self::ChatCompletions,
        }
    }

    /// The task's address may be the server's, its API's or the endpoint's, and may have a query.
    fn endpoint(self, model: &ModelSpec) -> String {
        let (service, path) = match self {
            Self::Messages => (anthropic::SERVICE, anthropic::PATH),
            Self::ChatCompletions => (openai::SERVICE, openai::PATH),
            Self::Responses => (openai::SERVICE, responses::PATH),
        };
        let Some(mut url) = model.url.clone() else { return format!("{service}/v1/{path}") };
        let base = url.path().trim_end_matches('/').to_owned();
        if base.ends_with(path) {
            url.set_path(&base);
        } else if base.ends_with("/v1") || model.api == Api::OpenAi && !base.is_empty() {
            url.set_path(&format!("{base}/{path}"));
        } else {
            url.set_path(&format!("{base}/v1/{path}"));
        }
        url.into()
    }
}

enum Failure {
    Final(CallError),
    Transient(String, Option<Duration>),
    /// A malformed reply that was paid for.
    Charged(Box<Reply>),
}

/// The model's key, or why it is missing.
pub fn key(model: &ModelSpec) -> Result<Option<String>, String> {
    let Some(name) = &model.key_env else { return Ok(None) };
    let key = std::env::var(name).ok().map(|key| key.trim().to_owned());
    key.filter(|key| !key.is_empty() && key.chars().all(|c| c.is_ascii_graphic()))
        .map(Some)
        .ok_or_else(|| format!("{model} needs its key in the environment variable {name}"))
}

impl LlmClient<'_> {
    pub async fn call(&self, prompt: &Prompt<'_>) -> Result<(Reply, Usage), CallError> {
        let (model, began, mut failures) = (self.model, Instant::now(), 0);
        let mut body = match Protocol::of(model) {
            Protocol::Messages => anthropic::request(model, prompt),
            Protocol::ChatCompletions => openai::request(model, prompt),
            Protocol::Responses => responses::request(model, prompt),
        };
        if let Some(temperature) = model.temperature {
            body["temperature"] = temperature.into();
        }
        let body = body.to_string();
        if body.len() > MAX_BODY_BYTES {
            let why = format!("The request to {model} is over the limit of 32 MB");
            return Err(CallError::Rejected(why));
        }
        let mut wasted = Usage::default();
        loop {
            let (cause, delay) = match self.try_once(body.clone()).await {
                Ok(reply) => {
                    let usage = wasted + self.usage(&reply, began.elapsed());
                    return Ok((reply, usage));
                }
                // No budget is tested between tries, so it is asked for only once more.
                Err(Failure::Charged(reply)) if wasted.turns == 0 => {
                    wasted = self.usage(&reply, Duration::ZERO);
                    continue;
                }
                Err(Failure::Charged(reply)) => {
                    let usage = wasted + self.usage(&reply, began.elapsed());
                    return Ok((*reply, usage));
                }
                Err(Failure::Final(error)) => return Err(error),
                Err(Failure::Transient(cause, delay)) => (cause, delay),
            };
            let wait = delay.unwrap_or_else(|| self.escalation.wait(failures, fastrand::f64()));
            failures += 1;
            if failures == MAX_TRIES {
                return Err(CallError::Unavailable(format!("{cause}, {MAX_TRIES} times over")));
            }
            let pause = tokio::time::sleep(wait.min(MAX_RETRY_WAIT));
            self.stop.run_until_cancelled(pause).await.ok_or(CallError::Stopped)?;
        }
    }

    async fn try_once(&self, body: String) -> Result<Reply, Failure> {
        let model = self.model;
        let lost = |error: reqwest::Error| {
            let cause = match error.is_timeout() {
                true => format!("no answer within {}", format_duration(self.timeout)),
                false => describe(&error),
            };
            Failure::Transient(format!("The call to {model} failed: {cause}"), None)
        };
        let response = self.request()?.body(body).send().await.map_err(lost)?;
        let delay = retry_after_header(&response).and_then(retry_after);
        let status = response.status().as_u16();
        let (body, _) = read_body(response, MAX_BODY_BYTES).await.map_err(lost)?;
        if status != 200 {
            return Err(self.failure(status, &body, delay));
        }
        let reply = match Protocol::of(model) {
            Protocol::Messages => anthropic::reply(&body),
            Protocol::ChatCompletions => openai::reply(&body),
            Protocol::Responses => responses::reply(&body),
        };
        reply.map_err(|cause| match charged_reply(&body, &cause) {
            Some(reply) => Failure::Charged(Box::new(reply)),
            None => Failure::Transient(format!("The reply of {model} is malformed: {cause}"), None),
        })
    }

    fn request(&self) -> Result<RequestBuilder, Failure> {
        let model = self.model;
        let url = Protocol::of(model).endpoint(model);
        let request =
            self.client.post(url).header(CONTENT_TYPE, "application/json").timeout(self.timeout);
        let key = key(model).map_err(|cause| Failure::Final(CallError::Account(cause)))?;
        Ok(match (model.api, key) {
            (Api::Anthropic, key) => {
                let request = request.header("anthropic-version", anthropic::VERSION);
                key.into_iter().fold(request, |request, key| request.header("x-api-key", key))
            }
            (Api::OpenAi, Some(key)) => request.bearer_auth(key),
            (Api::OpenAi, None) => request,
        })
    }

    fn failure(&self, status: u16, body: &[u8], delay: Option<Duration>) -> Failure {
        let json: Json = serde_json::from_slice(body).unwrap_or_default();
        let error = &json["error"];
        let words = error["message"].as_str().or(error.as_str());
        let mut words =
            words.map_or_else(|| String::from_utf8_lossy(body).into_owned(), String::from);
        if let Ok(Some(key)) = key(self.model) {
            words = words.replace(&key, "[the key]");
        }
        let codes = [&error["type"], &error["code"], &error["details"]["error_code"]];
        let is_exhausted =
            codes.into_iter().filter_map(Json::as_str).any(|code| EXHAUSTED_CODES.contains(&code))
                || status == 400 && names_a_spend_limit(&words);
        let cause = format!("{} answered {status}: {}", self.model, shorten(words.trim(), 300));
        match status {
            _ if is_exhausted => {
                Failure::Final(CallError::Account(format!("the account is exhausted: {cause}")))
            }
            300..=399 | 401..=404 => Failure::Final(CallError::Account(cause)),
            408 | 409 | 429 | 500.. => {
                Failure::Transient(format!("The call failed: {cause}"), delay)
            }
            _ => Failure::Final(CallError::Rejected(format!("The call failed: {cause}"))),
        }
    }

    fn usage(&self, reply: &Reply, time: Duration) -> Usage {
        let dollars = self.model.price.and_then(|price| {
            // The service did not count them.
            if reply.input_tokens == 0 {
                return None;
            }
            let CachedTokens { read, written } = reply.cached;
            let plain = reply.input_tokens.saturating_sub(read).saturating_sub(written);
            let parts = [
                (price.input, plain),
                (price.cache_read, read),
                (price.cache_write, written),
                (price.output, reply.output_tokens),
            ];
            let total = parts.into_iter().try_fold(Decimal::ZERO, |total, (price, tokens)| {
                total.checked_add(price.checked_mul(tokens.into())?)
            })?;
            Some(total / Decimal::from(1_000_000))
        });
        Usage::new(1, reply.input_tokens.saturating_add(reply.output_tokens), dollars, time)
    }
}

/// A malformed reply that counts its tokens was paid for.
fn charged_reply(body: &[u8], cause: &serde_json::Error) -> Option<Reply> {
    let json: Json = serde_json::from_slice(body).ok()?;
    let count = |names: [&str; 2]| names.iter().find_map(|name| json["usage"][name].as_u64());
    Some(Reply {
        text: String::new(),
        calls: Vec::new(),
        stop: Stop::Other(format!("a malformed reply ({cause})")),
        input_tokens: count(["input_tokens", "prompt_tokens"])?,
        output_tokens: count(["output_tokens", "completion_tokens"]).unwrap_or(0),
        cached: CachedTokens::default(),
        blocks: Vec::new(),
    })
}

const EXHAUSTED_CODES: [&str; 3] =
    ["insufficient_quota", "enforced_spend_limit_reached", "billing_error"];

/// A customer's own limit is an ordinary 400, and only its words tell it apart.
pub fn names_a_spend_limit(words: &str) -> bool {
    const SIGNS: [&str; 5] = [
        "usage limit",
        "spend limit",
        "credit balance",
        "exceeded your current quota",
        "insufficient_quota",
    ];
    let words = words.to_lowercase();
    SIGNS.iter().any(|sign| words.contains(sign))
}
