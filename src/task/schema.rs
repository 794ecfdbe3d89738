//! A JSON Schema that a task names: for its output, or for a model's answer.

use counterfoil_wrappers::json_schema::{Validator, Violation};
use serde_json::Value as Json;

use super::toml_tree::{Parsed, TomlEntry};
use crate::text::shorten;
use crate::value::{Numeric, Value};

/// Gives the text of a file that the task names, or why it cannot.
pub(super) type NamedFile<'a> = &'a dyn Fn(&str) -> Result<String, String>;

/// A schema as it was written, and compiled.
#[derive(Debug)]
pub struct Schema {
    pub json: Json,
    pub validator: Validator,
}

impl Schema {
    /// From the name of a file, or from a table.
    pub(super) fn parse(entry: TomlEntry, read_file: NamedFile) -> Parsed<Self> {
        let name = if entry.is_table() { String::new() } else { format!(" {}", entry.text()?) };
        let unusable = |why: String| entry.error(format!("cannot use the schema{name}: {why}"));
        let text = match entry.is_table() {
            true => serde_json::to_string(&Numeric(&entry.value()?)).map_err(|it| it.to_string()),
            false => read_file(entry.text()?),
        };
        let json = serde_json::from_str(&text.map_err(unusable)?);
        let json = json.map_err(|error| unusable(error.to_string()))?;
        Ok(Self { validator: Validator::strict(&json).map_err(unusable)?, json })
    }

    /// Why an output does not fit, in words that follow its name. A decimal is a string to the
    /// schema, and is held to its limits on numbers too.
    pub fn misfit(&self, output: &Value) -> Option<String> {
        let json = serde_json::to_value(output).unwrap_or_default();
        self.validator.validate(&json).err().map(describe)
    }

    /// As [`Self::misfit`], for a value in which a decimal was a number.
    pub fn misfit_of_json(&self, value: &Value) -> Option<String> {
        let json = serde_json::from_str(&crate::value::json::write(value)).unwrap_or_default();
        self.validator.validate(&json).err().map(describe)
    }
}

fn describe(violation: Violation) -> String {
    let place = violation.path.replacen('/', " ", 1);
    format!("{place} does not fit the schema: {}", shorten(&violation.message, 300))
}
