//! What an `extract` stage looks for.

use dom_query::Matcher;
use serde_json_path::JsonPath;

use super::toml_tree::{Parsed, TomlEntry};
use super::{ActionSpec, Stage};
use crate::text::hint;

const PRODUCT_FIELDS: &str = "name price currency availability evidence_note was_price sku gtin \
    brand condition seller tax unit_price unit shipping";

/// What to extract: a product, or named fields.
#[derive(Debug)]
pub enum ExtractReader {
    Product,
    Fields(Vec<(String, FieldSpec)>),
}

/// One field to extract.
#[derive(Debug)]
pub struct FieldSpec {
    pub locator: Locator,
    /// The selector or path as it was written.
    pub source: String,
    pub pick: Pick,
    pub optional: bool,
}

/// Where a field is, in HTML or in JSON.
#[derive(Debug)]
pub enum Locator {
    Css { matcher: Matcher, attribute: Option<String> },
    Json(JsonPath),
}

/// What to do with several matches.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Pick {
    /// They must agree.
    #[default]
    Only,
    First,
    All,
}

impl ExtractReader {
    pub(super) fn result_fields(&self) -> Vec<&str> {
        match self {
            Self::Product => PRODUCT_FIELDS.split(' ').collect(),
            Self::Fields(fields) => fields.iter().map(|(name, _)| name.as_str()).collect(),
        }
    }
}

pub(super) fn parse(entry: TomlEntry, earlier: &[Stage]) -> Parsed<ActionSpec> {
    let table = entry.table(&["from", "product", "fields"])?;
    let source = table.required("from")?;
    let name = source.text()?;
    let from = earlier.iter().position(|stage| stage.name == name).ok_or_else(|| {
        let diagnostic = source.error(format!("no earlier stage is called `{name}`"));
        diagnostic.help(hint(name, earlier.iter().map(|stage| &stage.name)))
    })?;
    let reader = match table.one_of(&["product", "fields"])? {
        Some(fields) if fields.key == "fields" => ExtractReader::Fields(fields.named(parse_field)?),
        Some(product) if product.flag()? => ExtractReader::Product,
        _ => return Err(entry.key_error("`extract` needs `product = true` or `fields`")),
    };
    Ok(ActionSpec::Extract { from, reader })
}

fn parse_field(entry: TomlEntry) -> Parsed<FieldSpec> {
    if entry.is_text() {
        let source = entry.string()?;
        let locator = if source.starts_with('$') { json(entry)? } else { css(entry, None)? };
        return Ok(FieldSpec { locator, source, pick: Pick::Only, optional: false });
    }
    let table = entry.table(&["css", "attr", "jsonpath", "pick", "optional"])?;
    table.one_of(&["attr", "jsonpath"])?;
    let place = table.one_of(&["css", "jsonpath"])?;
    let place = place.ok_or_else(|| entry.key_error("a field needs `css` or `jsonpath`"))?;
    let picks = [("only", Pick::Only), ("first", Pick::First), ("all", Pick::All)];
    Ok(FieldSpec {
        locator: match place.key {
            "css" => css(place, table.optional("attr", TomlEntry::string)?)?,
            _ => json(place)?,
        },
        source: place.string()?,
        pick: table.or_default("pick", |pick| pick.choice(&picks))?,
        optional: table.or_default("optional", TomlEntry::flag)?,
    })
}

fn css(entry: TomlEntry, attribute: Option<String>) -> Parsed<Locator> {
    Ok(Locator::Css { matcher: parse_selector(entry)?, attribute })
}

pub(super) fn parse_selector(entry: TomlEntry) -> Parsed<Matcher> {
    Matcher::new(entry.text()?).map_err(|_| entry.error("this is not a CSS selector"))
}

fn json(entry: TomlEntry) -> Parsed<Locator> {
    let path = JsonPath::parse(entry.text()?);
    path.map(Locator::Json).map_err(|error| entry.error(format!("this is not a JSONPath: {error}")))
}

impl ExtractReader {
    pub fn reads_json(&self) -> bool {
        let is_json = |(_, field): &(String, FieldSpec)| matches!(field.locator, Locator::Json(_));
        matches!(self, Self::Fields(fields) if fields.iter().any(is_json))
    }
}
