//! A task's variables, and the settings that they fill when it is loaded.

use std::collections::BTreeMap;
use std::time::Duration;

use url::Url;

use super::toml_tree::{Parsed, TomlEntry, TomlTable, parse_duration};
use crate::error::Diagnostic;
use crate::expr::{Names, Scope, Template};
use crate::text::hint;
use crate::value::{Fields, Value};

/// A task's variables: their names, for compiling templates, and their values.
pub(super) struct TaskVars {
    pub names: Names,
    pub scope: Scope,
}

impl TaskVars {
    pub fn parse(root: &TomlTable, given: &BTreeMap<String, String>) -> Parsed<Self> {
        let vars =
            root.or_default("vars", |vars| vars.named(|var| parse_var(var, given.get(var.key))))?;
        let names: Vec<String> = vars.iter().map(|(name, _)| name.clone()).collect();
        if let Some(name) = given.keys().find(|name| !names.contains(name)) {
            let diagnostic = Diagnostic::new(format!("the task has no variable `{name}`"));
            return Err(diagnostic.help(hint(name, &names)));
        }
        Ok(Self {
            names: Names { vars: names, ..Names::default() },
            scope: Scope { vars: Value::map(vars), ..Scope::default() },
        })
    }

    pub fn fill(&self, entry: TomlEntry) -> Parsed<String> {
        self.text(&entry.template(&self.names)?).map_err(|cause| entry.error(cause))
    }

    /// True or false, which a variable may give.
    pub fn flag(&self, entry: TomlEntry) -> Parsed<bool> {
        let word = self.fill(entry)?;
        word.parse().map_err(|_| {
            entry.error(format!("`{}` must be true or false, and is `{word}`", entry.key))
        })
    }

    /// A duration, which a variable may give.
    pub fn duration(&self, entry: TomlEntry) -> Parsed<Duration> {
        parse_duration(&self.fill(entry)?).map_err(|cause| entry.error(cause))
    }

    pub fn fill_key(&self, entry: TomlEntry) -> Parsed<String> {
        let template = Template::compile(entry.key, &self.names).map_err(|error| error.message);
        template.and_then(|template| self.text(&template)).map_err(|cause| entry.key_error(cause))
    }

    /// An address with one of the `schemes`, or none if the text is empty.
    pub fn url(&self, entry: TomlEntry, schemes: &[&str]) -> Parsed<Option<Url>> {
        let text = self.fill(entry)?;
        let wanted = schemes.join(" or ");
        match Url::parse(&text) {
            Ok(url) if schemes.contains(&url.scheme()) => Ok(Some(url)),
            _ if text.is_empty() => Ok(None),
            _ => Err(entry.error(format!("`{text}` is not an address that begins with {wanted}"))),
        }
    }

    fn text(&self, template: &Template) -> Result<String, String> {
        if !template.reads().is_constant() {
            return Err("only `vars` can be used here".to_owned());
        }
        template.text(&self.scope).map_err(|cause| cause.0)
    }
}

/// A default, or a table of a default and the choices.
fn parse_var(entry: TomlEntry, given: Option<&String>) -> Parsed<Value> {
    let or_default =
        |default| given.map_or_else(|| var_value(default), |text| Ok(text.as_str().into()));
    if !entry.is_table() {
        return or_default(entry);
    }
    let table = entry.table(&["default", "choices"])?;
    let value = or_default(table.required("default")?)?;
    let choices = table.required("choices")?.each(var_value)?;
    if !choices.contains(&value) {
        let diagnostic =
            entry.key_error(format!("the variable `{}` cannot be `{value}`", entry.key));
        return Err(diagnostic.help(hint(&value.to_string(), choices.iter().map(Value::to_string))));
    }
    Ok(value)
}

/// A row of input that is written out in TOML. Its cells keep their types, as in JSON.
pub fn parse_item(entry: TomlEntry) -> Parsed<Fields> {
    Ok(entry.named(TomlEntry::value)?.into_iter().map(|(name, cell)| (name.into(), cell)).collect())
}

/// Single values become text, as they are on the command line.
fn var_value(entry: TomlEntry) -> Parsed<Value> {
    let is_single = !entry.is_list() && !entry.is_table();
    if is_single { entry.scalar_text().map(Value::from) } else { entry.value() }
}
