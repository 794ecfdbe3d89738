//! `[tools]`: what a task lets a model do. Each is a task of one stage, so that a tool which
//! writes goes through the same intent, read-back and approval as any other write.

use std::sync::Arc;

use counterfoil_wrappers::json_schema::Validator;
use serde_json::{Map, Value as Json, json};

use super::declarations::Declarations;
use super::toml_tree::{self, Parsed, TomlEntry};
use super::{Stage, Task};
use crate::text::hint;

const BUILT_IN: &str = include_str!("tools.toml");

const OWN_KEYS: [&str; 2] = ["description", "parameters"];
const STAGE_KEYS: [&str; 5] = ["effect", "autonomy", "timeout", "expect", "checks"];
const WRITE_KEYS: [&str; 6] =
    ["read_back", "applied", "unchanged", "settle", "resend_after", "once_per"];

/// An action that a model may call.
#[derive(Debug)]
pub struct Tool {
    pub name: String,
    /// The word in `agent.tools` that grants it: its name, or `http` or `browser`.
    pub grant: String,
    pub description: String,
    /// Its arguments, as the JSON schema that the model is given.
    pub parameters: Json,
    pub validator: Validator,
    /// The parameters whose values the task restricts.
    pub restricted: Vec<String>,
    pub task: Arc<Task>,
}

impl Tool {
    pub fn stage(&self) -> &Stage {
        &self.task.stages[0]
    }

    pub(super) fn parse_all(entry: TomlEntry, declared: &Declarations) -> Parsed<Vec<Arc<Self>>> {
        entry.each_entry(|tool| match tool.key {
            "http" | "browser" => Err(tool.key_error(format!("`{}` is built in", tool.key))),
            name => Self::parse(tool, name, declared),
        })
    }

    pub(super) fn grant(entry: TomlEntry, declared: &Declarations) -> Parsed<Vec<Arc<Self>>> {
        let tree = toml_tree::parse(BUILT_IN)?;
        let built_in = TomlEntry::root(&tree, BUILT_IN).entries()?;
        let mut granted: Vec<Arc<Self>> = Vec::new();
        for entry in entry.one_or_more()? {
            let word = entry.text()?;
            let own = declared.tools.iter().find(|tool| tool.name == word);
            let tools = match (own, built_in.iter().find(|group| group.key == word)) {
                (Some(tool), _) => vec![tool.clone()],
                (None, Some(group)) => group.each_entry(|it| Self::parse(it, word, declared))?,
                (None, None) => {
                    let known = declared.tools.iter().map(|tool| tool.name.as_str());
                    let help = hint(word, known.chain(["http", "browser"]));
                    return Err(entry.error(format!("there is no tool `{word}`")).help(help));
                }
            };
            for tool in tools {
                if granted.iter().any(|other| other.name == tool.name) {
                    return Err(entry.error(format!("`{}` is granted twice", tool.name)));
                }
                granted.push(tool);
            }
        }
        Ok(granted)
    }

    fn parse(entry: TomlEntry, grant: &str, declared: &Declarations) -> Parsed<Arc<Self>> {
        let keys = [&OWN_KEYS[..], &STAGE_KEYS, &WRITE_KEYS, &["http", "command", "browser"]];
        let table = entry.table(&keys.concat())?;
        let stage = Stage::of_tool(&table, declared)?;
        let (mut properties, mut restricted) = (Map::new(), Vec::new());
        for parameter in table.or_default("parameters", TomlEntry::entries)? {
            let schema = parse_parameter(parameter)?;
            let has = |key| schema.get(key).is_some();
            if schema["type"] != "string" || has("enum") || has("pattern") {
                restricted.push(parameter.key.to_owned());
            }
            properties.insert(parameter.key.to_owned(), schema);
        }
        let required: Vec<&String> = properties.keys().collect();
        let parameters = json!({
            "type": "object", "properties": properties, "required": required, "additionalProperties": false,
        });
        Ok(Arc::new(Self {
            name: entry.key.to_owned(),
            grant: grant.to_owned(),
            description: table.required("description")?.string()?,
            validator: Validator::new(&parameters).map_err(|cause| entry.key_error(cause))?,
            parameters,
            restricted,
            task: Arc::new((declared.inner_task)(vec![stage])?),
        }))
    }
}

/// Text alone is a description.
fn parse_parameter(entry: TomlEntry) -> Parsed<Json> {
    if entry.is_text() {
        return Ok(json!({ "type": "string", "description": entry.text()? }));
    }
    let table = entry.table(&["description", "type", "choices", "pattern"])?;
    let types = ["string", "integer", "number", "boolean"].map(|name| (name, name));
    let mut schema = json!({
        "type": table.optional("type", |word| word.choice(&types))?.unwrap_or("string"),
        "description": table.required("description")?.text()?,
    });
    if let Some(choices) = table.get("choices") {
        schema["enum"] = json!(choices.each(TomlEntry::scalar)?);
    }
    if let Some(pattern) = table.get("pattern") {
        let whole = format!("^(?:{})$", pattern.text()?);
        regex::Regex::new(&whole).map_err(|_| pattern.error("this is not a regular expression"))?;
        schema["pattern"] = whole.into();
    }
    Ok(schema)
}
