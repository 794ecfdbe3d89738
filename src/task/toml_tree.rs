//! Typed access to a TOML tree that remembers where everything was written.
//!
//! Serde would lose those positions inside tagged and flattened types.

use std::ops::{Range, RangeInclusive};
use std::time::Duration;

use rust_decimal::Decimal;
use strum::VariantArray;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::error::Diagnostic;
use crate::expr::{Expr, Names, SyntaxError, Template};
use crate::text::hint;
use crate::value::Value;

/// A value read from a TOML file, or an error that points into the file.
pub type Parsed<T> = Result<T, Diagnostic>;

/// A key and its value.
#[derive(Clone, Copy)]
pub struct TomlEntry<'a> {
    pub key: &'a str,
    key_start: usize,
    key_end: usize,
    value: &'a Spanned<DeValue<'a>>,
    file: &'a str,
}

/// A table whose keys have been checked against the known ones.
pub struct TomlTable<'a> {
    pub owner: TomlEntry<'a>,
    entries: Vec<TomlEntry<'a>>,
}

pub fn parse(file: &str) -> Parsed<Spanned<DeValue<'_>>> {
    let table = DeTable::parse(file).map_err(|error| Diagnostic {
        span: error.span(),
        ..Diagnostic::new(format!("this is not valid TOML: {}", error.message()))
    })?;
    Ok(Spanned::new(0..0, DeValue::Table(table.into_inner())))
}

impl<'a> TomlEntry<'a> {
    pub fn root(value: &'a Spanned<DeValue<'a>>, file: &'a str) -> Self {
        Self { key: "the task", key_start: 0, key_end: file.len(), value, file }
    }

    pub fn error(&self, message: impl Into<String>) -> Diagnostic {
        Diagnostic::at(self.value.span(), message)
    }

    pub fn key_error(&self, message: impl Into<String>) -> Diagnostic {
        Diagnostic::at(self.key_start..self.key_end, message)
    }

    fn expected(&self, what: &str) -> Diagnostic {
        let found = self.value.get_ref().type_str();
        self.error(format!("`{}` must be {what}, but this is of type {found}", self.key))
    }

    pub fn is_text(&self) -> bool {
        self.value.get_ref().is_str()
    }

    pub fn is_table(&self) -> bool {
        self.value.get_ref().is_table()
    }

    pub fn is_list(&self) -> bool {
        self.value.get_ref().is_array()
    }

    pub fn text(self) -> Parsed<&'a str> {
        self.value.get_ref().as_str().ok_or_else(|| self.expected("text in quotes"))
    }

    pub fn string(self) -> Parsed<String> {
        self.text().map(String::from)
    }

    pub fn flag(self) -> Parsed<bool> {
        self.value.get_ref().as_bool().ok_or_else(|| self.expected("true or false"))
    }

    pub fn number<T>(self, range: RangeInclusive<T>) -> Parsed<T>
    where
        T: TryFrom<i64> + PartialOrd + std::fmt::Display,
    {
        let Value::Int(number) = self.scalar()? else {
            return Err(self.expected("a whole number"));
        };
        T::try_from(number).ok().filter(|number| range.contains(number)).ok_or_else(|| {
            self.error(format!("`{}` must be from {} to {}", self.key, range.start(), range.end()))
        })
    }

    pub fn duration(self) -> Parsed<Duration> {
        let text = self.scalar_text()?;
        parse_duration(&text).map_err(|cause| self.error(format!("`{}`: {cause}", self.key)))
    }

    /// Written as `"10%"` or `0.1`.
    pub fn share(self) -> Parsed<f64> {
        parse_share(&self.scalar_text()?).map_err(|cause| self.error(cause))
    }

    /// One of a fixed set of words.
    pub fn choice<T: Copy>(self, choices: &[(&str, T)]) -> Parsed<T> {
        let word = self.text()?;
        choices.iter().find(|(name, _)| *name == word).map(|(_, choice)| *choice).ok_or_else(|| {
            let diagnostic = self.error(format!("`{}` cannot be `{word}`", self.key));
            diagnostic.help(hint(word, choices.iter().map(|(name, _)| name)))
        })
    }

    /// The name of one of an enum's variants.
    pub fn variant<T: VariantArray + Copy + Into<&'static str>>(self) -> Parsed<T> {
        self.choice(&T::VARIANTS.iter().map(|&it| (it.into(), it)).collect::<Vec<_>>())
    }

    /// A value that is neither a list nor a table. Fractions stay exact.
    pub fn scalar(self) -> Parsed<Value> {
        let value = match self.value.get_ref() {
            DeValue::String(text) => Some(Value::from(&**text)),
            DeValue::Boolean(truth) => Some(Value::Bool(*truth)),
            DeValue::Datetime(time) => Some(time.to_string().into()),
            DeValue::Integer(number) => {
                i64::from_str_radix(number.as_str(), number.radix()).ok().map(Value::Int)
            }
            DeValue::Float(number) => Decimal::from_str_exact(number.as_str())
                .or_else(|_| Decimal::from_scientific(number.as_str()))
                .ok()
                .map(Value::Decimal),
            DeValue::Array(_) | DeValue::Table(_) => return Err(self.expected("a single value")),
        };
        value.ok_or_else(|| self.error("this number is out of range"))
    }

    /// A scalar of any type, as text.
    pub fn scalar_text(self) -> Parsed<String> {
        Ok(self.scalar()?.to_string())
    }

    pub fn value(self) -> Parsed<Value> {
        if self.is_list() {
            self.each(Self::value).map(|values| Value::List(values.into()))
        } else if self.is_table() {
            self.named(Self::value).map(Value::map)
        } else {
            self.scalar()
        }
    }

    pub fn list(self) -> Parsed<Vec<Self>> {
        let list = self.value.get_ref().as_array().ok_or_else(|| self.expected("a list in [ ]"))?;
        let elements = list.iter().map(|value| {
            let Range { start, end } = value.span();
            Self { value, key_start: start, key_end: end, ..self }
        });
        Ok(elements.collect())
    }

    pub fn each<T>(self, read: impl FnMut(Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        self.list()?.into_iter().map(read).collect()
    }

    /// A list, or one value that stands for a list of one.
    pub fn one_or_more(self) -> Parsed<Vec<Self>> {
        if self.is_list() { self.list() } else { Ok(vec![self]) }
    }

    /// As [`Self::each`], for a list or for one value that stands for a list of one.
    pub fn one_or_each<T>(self, read: impl FnMut(Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        self.one_or_more()?.into_iter().map(read).collect()
    }

    /// HTTP statuses or exit codes.
    pub fn codes(self) -> Parsed<Vec<i32>> {
        self.one_or_each(|code| code.number(0..=999))
    }

    /// A table whose keys the author chooses.
    pub fn entries(self) -> Parsed<Vec<Self>> {
        let table = self.value.get_ref().as_table().ok_or_else(|| self.expected("a table"))?;
        let entries = table.iter().map(|(key, value)| {
            let Range { start, end } = key.span();
            Self { key: key.get_ref(), key_start: start, key_end: end, value, file: self.file }
        });
        Ok(entries.collect())
    }

    pub fn each_entry<T>(self, read: impl FnMut(Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        self.entries()?.into_iter().map(read).collect()
    }

    /// As [`Self::each_entry`], with each result paired with its key.
    pub fn named<T>(self, mut read: impl FnMut(Self) -> Parsed<T>) -> Parsed<Vec<(String, T)>> {
        self.each_entry(|entry| Ok((entry.key.to_owned(), read(entry)?)))
    }

    /// A table that may hold only the `known` keys.
    pub fn table(self, known: &[&str]) -> Parsed<TomlTable<'a>> {
        let entries = self.entries()?;
        if let Some(entry @ Self { key, .. }) = entries.iter().find(|it| !known.contains(&it.key)) {
            return Err(entry.key_error(format!("unknown key `{key}`")).help(hint(key, known)));
        }
        Ok(TomlTable { owner: self, entries })
    }

    pub fn expr(self, names: &Names) -> Parsed<Expr> {
        let source = self.scalar_text()?;
        Expr::compile(&source, names).map_err(|error| self.syntax_error(&source, error))
    }

    pub fn template(self, names: &Names) -> Parsed<Template> {
        let source = self.scalar_text()?;
        Template::compile(&source, names).map_err(|error| self.syntax_error(&source, error))
    }

    /// Points into a string, unless escapes have moved its characters.
    fn syntax_error(&self, source: &str, error: SyntaxError) -> Diagnostic {
        let whole = self.value.span();
        let offset = self.file.get(whole.clone()).and_then(|written| written.find(source));
        let span = offset.map_or(whole.clone(), |offset| {
            whole.start + offset + error.span.start..whole.start + offset + error.span.end
        });
        Diagnostic { message: error.message, help: error.help, span: Some(span) }
    }
}

impl<'a> TomlTable<'a> {
    pub fn get(&self, key: &str) -> Option<TomlEntry<'a>> {
        self.entries.iter().find(|entry| entry.key == key).copied()
    }

    pub fn required(&self, key: &str) -> Parsed<TomlEntry<'a>> {
        self.get(key)
            .ok_or_else(|| self.owner.key_error(format!("`{}` needs `{key}`", self.owner.key)))
    }

    pub fn optional<T>(
        &self,
        key: &str,
        read: impl FnOnce(TomlEntry<'a>) -> Parsed<T>,
    ) -> Parsed<Option<T>> {
        self.get(key).map(read).transpose()
    }

    pub fn or_default<T: Default>(
        &self,
        key: &str,
        read: impl FnOnce(TomlEntry<'a>) -> Parsed<T>,
    ) -> Parsed<T> {
        self.optional(key, read).map(Option::unwrap_or_default)
    }

    /// Fails at the first of `keys` that is present, with the key followed by `why`.
    pub fn ensure_absent(&self, keys: &[&str], why: &str) -> Parsed<()> {
        let present = keys.iter().find_map(|key| self.get(key));
        present.map_or(Ok(()), |entry| Err(entry.key_error(format!("`{}` {why}", entry.key))))
    }

    /// The entry for whichever of `keys` is present. Two are an error.
    pub fn one_of(&self, keys: &[&str]) -> Parsed<Option<TomlEntry<'a>>> {
        let mut present = self.entries.iter().filter(|entry| keys.contains(&entry.key));
        match (present.next(), present.next()) {
            (Some(first), Some(second)) => {
                Err(second.key_error(format!("`{}` cannot go with `{}`", second.key, first.key)))
            }
            (only, _) => Ok(only.copied()),
        }
    }
}

pub fn parse_share(text: &str) -> Result<f64, String> {
    let (digits, whole) = text.trim().strip_suffix('%').map_or((text, 1.0), |it| (it, 100.0));
    match digits.trim().parse::<f64>().map(|number| number / whole) {
        Ok(share @ 0.0..=1.0) => Ok(share),
        _ => Err(format!("`{text}` is not a share such as \"10%\" or 0.1")),
    }
}

pub fn parse_duration(text: &str) -> Result<Duration, String> {
    const MAX_DURATION: Duration = Duration::from_secs(365 * 24 * 3600);
    match humantime::parse_duration(text) {
        Ok(duration) if duration <= MAX_DURATION => Ok(duration),
        Ok(_) => Err("a duration may be a year at most".to_owned()),
        Err(_) => Err(format!("`{text}` is not a duration such as \"500ms\", \"30s\" or \"2h\"")),
    }
}
