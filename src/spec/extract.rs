//! What an `extract` stage looks for.

use dom_query::Matcher;
use serde_json_path::JsonPath;

use super::toml_tree::{Entry, Parsed};
use super::{ActionSpec, Stage};
use crate::suggest::hint;

#[derive(Debug)]
pub enum Reader {
    Product,
    Fields(Vec<(String, Field)>),
}

#[derive(Debug)]
pub struct Field {
    pub locator: Locator,
    /// The selector or path as it was written.
    pub source: String,
    pub pick: Pick,
    pub optional: bool,
}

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

impl Reader {
    pub(super) fn result_fields(&self) -> Vec<&str> {
        match self {
            Self::Product => {
                vec!["name", "price", "currency", "availability", "sku", "evidence_note"]
            }
            Self::Fields(fields) => fields.iter().map(|(name, _)| name.as_str()).collect(),
        }
    }
}

pub(super) fn parse(entry: Entry, earlier: &[Stage]) -> Parsed<ActionSpec> {
    let table = entry.table(&["from", "product", "fields"])?;
    let source = table.required("from")?;
    let name = source.text()?;
    let from = earlier.iter().position(|stage| stage.name == name).ok_or_else(|| {
        let mistake = source.mistake(format!("no earlier stage is called `{name}`"));
        mistake.help(hint(name, earlier.iter().map(|stage| &stage.name)))
    })?;
    let reader = match table.one_of(&["product", "fields"])? {
        Some(fields) if fields.key == "fields" => Reader::Fields(fields.named(parse_field)?),
        Some(product) if product.flag()? => Reader::Product,
        _ => return Err(entry.key_mistake("`extract` needs `product = true` or `fields`")),
    };
    Ok(ActionSpec::Extract { from, reader })
}

fn parse_field(entry: Entry) -> Parsed<Field> {
    if entry.is_text() {
        let source = entry.string()?;
        let locator = if source.starts_with('$') { json(entry)? } else { css(entry, None)? };
        return Ok(Field { locator, source, pick: Pick::Only, optional: false });
    }
    let table = entry.table(&["css", "attr", "jsonpath", "pick", "optional"])?;
    table.one_of(&["attr", "jsonpath"])?;
    let place = table.one_of(&["css", "jsonpath"])?;
    let place = place.ok_or_else(|| entry.key_mistake("a field needs `css` or `jsonpath`"))?;
    let picks = [("only", Pick::Only), ("first", Pick::First), ("all", Pick::All)];
    Ok(Field {
        locator: match place.key {
            "css" => css(place, table.optional("attr", Entry::string)?)?,
            _ => json(place)?,
        },
        source: place.string()?,
        pick: table.or_default("pick", |pick| pick.choice(&picks))?,
        optional: table.or_default("optional", Entry::flag)?,
    })
}

fn css(entry: Entry, attribute: Option<String>) -> Parsed<Locator> {
    Ok(Locator::Css { matcher: parse_selector(entry)?, attribute })
}

pub(super) fn parse_selector(entry: Entry) -> Parsed<Matcher> {
    Matcher::new(entry.text()?).map_err(|_| entry.mistake("this is not a CSS selector"))
}

fn json(entry: Entry) -> Parsed<Locator> {
    let path = JsonPath::parse(entry.text()?);
    path.map(Locator::Json)
        .map_err(|error| entry.mistake(format!("this is not a JSONPath: {error}")))
}
