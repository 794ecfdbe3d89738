//! An `llm` stage: one question to a model, which sees nothing else.

use std::sync::Arc;

use super::declarations::Declarations;
use super::toml_tree::{Parsed, TomlEntry};
use super::{ModelSpec, Schema};
use crate::expr::{ContextVar, Names, Template};

/// An `llm` action.
#[derive(Debug)]
pub struct LlmSpec {
    pub model: Arc<ModelSpec>,
    pub system: Option<Template>,
    pub prompt: Template,
    pub schema: Option<Schema>,
}

impl LlmSpec {
    pub(super) fn parse(entry: TomlEntry, names: &Names, declared: &Declarations) -> Parsed<Self> {
        let table = entry.table(&["model", "system", "prompt", "schema"])?;
        let (names, model) = (names.without(ContextVar::Secrets), table.required("model")?);
        let schema = table.optional("schema", |entry| {
            let schema = Schema::parse(entry, declared.read_file)?;
            if schema.json["type"] != "object" {
                let diagnostic = entry.error("the schema of an answer needs \"type\": \"object\"");
                return Err(diagnostic.help("a list or a single value goes in a property of it"));
            }
            Ok(schema)
        })?;
        Ok(Self {
            model: ModelSpec::find(&declared.vars.fill(model)?, model, &declared.models)?,
            system: table.optional("system", |text| text.template(&names))?,
            prompt: table.required("prompt")?.template(&names)?,
            schema,
        })
    }
}
