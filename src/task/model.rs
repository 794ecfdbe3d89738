//! `[models]`: the language models that agents and judges call.

use std::fmt;
use std::sync::Arc;

use rust_decimal::Decimal;
use strum::{EnumString, IntoStaticStr, VariantArray};
use url::Url;

use super::budget::parse_dollars;
use super::toml_tree::{Parsed, TomlEntry};
use super::vars::TaskVars;
use crate::text::hint;

/// A model's thinking counts within it.
const MAX_TOKENS: u32 = 16_000;

/// The HTTP API that a model is called through.
#[derive(Clone, Copy, Debug, PartialEq, EnumString, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "lowercase")]
pub enum Api {
    Anthropic,
    OpenAi,
}

/// A language model, and how to call it.
#[derive(Debug)]
pub struct ModelSpec {
    pub api: Api,
    /// What the service calls it.
    pub name: String,
    /// `None` for the provider's own service.
    pub url: Option<Url>,
    /// The environment variable that holds its key, if it needs one.
    pub key_env: Option<String>,
    pub max_tokens: u32,
    pub temperature: Option<f64>,
    /// Whether requests ask for prompt caching, where the API needs that.
    pub caches: bool,
    pub price: Option<Price>,
}

/// US dollars for a million tokens.
#[derive(Clone, Copy, Debug)]
pub struct Price {
    pub input: Decimal,
    pub output: Decimal,
    pub cache_read: Decimal,
    pub cache_write: Decimal,
}

/// A task's models, by the names that it gives them.
pub type Models = Vec<(String, Arc<ModelSpec>)>;

impl ModelSpec {
    /// The default key is never sent to a custom `url`; the task must name a key for that.
    fn new(api: Api, name: String, url: Option<Url>) -> Self {
        let default_key = match api {
            Api::Anthropic => "ANTHROPIC_API_KEY",
            Api::OpenAi => "OPENAI_API_KEY",
        };
        let key_env = url.is_none().then(|| default_key.to_owned());
        Self {
            api,
            name,
            url,
            key_env,
            max_tokens: MAX_TOKENS,
            temperature: None,
            caches: true,
            price: None,
        }
    }

    pub(super) fn parse(entry: TomlEntry, vars: &TaskVars) -> Parsed<Arc<Self>> {
        let keys = ["api", "name", "url", "key_env", "max_tokens", "temperature", "cache", "price"];
        let table = entry.table(&keys)?;
        let defaults = Self::new(
            table.required("api")?.variant()?,
            vars.fill(table.required("name")?)?,
            table.or_default("url", |url| vars.url(url, &["https", "http"]))?,
        );
        let key_env = table.optional("key_env", |name| vars.fill(name))?;
        let max_tokens = table.optional("max_tokens", |count| count.number(1..=1_000_000))?;
        Ok(Arc::new(Self {
            key_env: key_env.or(defaults.key_env).filter(|name| !name.is_empty()),
            max_tokens: max_tokens.unwrap_or(defaults.max_tokens),
            temperature: table.optional("temperature", |it| match it.scalar_text()?.parse() {
                Ok(number @ 0.0..=2.0) => Ok(number),
                _ => Err(it.error("`temperature` is a number from 0 to 2")),
            })?,
            caches: table.optional("cache", |it| vars.flag(it))?.unwrap_or(true),
            price: table.optional("price", |it| parse_price(it, defaults.api))?,
            ..defaults
        }))
    }

    /// One of the task's models, or one written as `anthropic:NAME` or `openai:NAME`.
    pub(super) fn find(word: &str, entry: TomlEntry, models: &Models) -> Parsed<Arc<Self>> {
        if let Some((_, model)) = models.iter().find(|(name, _)| name == word) {
            return Ok(model.clone());
        }
        if let Some((api, name)) = word.split_once(':').filter(|(_, name)| !name.is_empty())
            && let Ok(api) = api.parse()
        {
            return Ok(Arc::new(Self::new(api, name.to_owned(), None)));
        }
        Err(entry.error(format!("the task has no model `{word}`")).help(match models.is_empty() {
            true => "add [models.NAME], or write anthropic:NAME or openai:NAME".to_owned(),
            false => hint(word, models.iter().map(|(name, _)| name)),
        }))
    }
}

impl fmt::Display for ModelSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the model {}", self.name)
    }
}

fn parse_price(entry: TomlEntry, api: Api) -> Parsed<Price> {
    let table = entry.table(&["input", "output", "cache_read", "cache_write"])?;
    let dollars =
        |entry: TomlEntry| parse_dollars(&entry.scalar_text()?).map_err(|cause| entry.error(cause));
    let input = dollars(table.required("input")?)?;
    // Anthropic's cache prices are fixed shares of the input's. OpenAI's differ by model.
    let (read, write) = match api {
        Api::Anthropic => (Decimal::new(1, 1), Decimal::new(125, 2)),
        Api::OpenAi => (Decimal::ONE, Decimal::ONE),
    };
    Ok(Price {
        input,
        output: dollars(table.required("output")?)?,
        cache_read: table.optional("cache_read", dollars)?.unwrap_or(input.saturating_mul(read)),
        cache_write: table.optional("cache_write", dollars)?.unwrap_or(input.saturating_mul(write)),
    })
}
