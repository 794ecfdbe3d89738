//! The result of reading a page.

use std::str::FromStr;

use std::fmt;

use rust_decimal::Decimal;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::Value;
use strum::{Display, EnumString};

/// What was read from a page. `price` and `currency` are present exactly when `doubt` is absent.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Reading {
    pub doubt: Option<Doubt>,
    pub name: Option<String>,
    #[serde(serialize_with = "as_text")]
    pub price: Option<Decimal>,
    /// An ISO 4217 code.
    pub currency: Option<String>,
    pub availability: Option<Availability>,
    #[serde(flatten)]
    pub details: Details,
    /// One sentence: where the price was found and what agreed with it.
    pub evidence_note: String,
    pub candidates: Vec<Candidate>,
    /// The pieces of markup and text that the values came from.
    pub fragment: Value,
    /// A CSS selector for the visible element that shows the price.
    pub price_selector: Option<String>,
    pub canonical: Option<String>,
    /// The lessons that the price rests on, by their places among those that were given.
    #[serde(skip)]
    pub lessons: Vec<usize>,
}

/// What else a page says about its product and its offer. Each is absent unless the page says it.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Details {
    #[serde(serialize_with = "as_text")]
    pub was_price: Option<Decimal>,
    pub sku: Option<String>,
    pub gtin: Option<String>,
    pub brand: Option<String>,
    pub condition: Option<Condition>,
    pub seller: Option<String>,
    pub tax: Option<TaxBasis>,
    #[serde(serialize_with = "as_text")]
    pub unit_price: Option<Decimal>,
    /// What `unit_price` buys, as the page writes it: `kg`, `100 ml`.
    pub unit: Option<String>,
    #[serde(serialize_with = "as_text")]
    pub shipping: Option<Decimal>,
}

/// Whether a price has tax in it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, serde::Deserialize, Display, EnumString)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum TaxBasis {
    Included,
    Excluded,
}

/// A schema.org `OfferItemCondition`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Display, EnumString)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Condition {
    New,
    Used,
    Refurbished,
    Damaged,
}

impl Condition {
    /// Reads a schema.org name, with or without its prefix, or an Open Graph value.
    pub(super) fn from_markup(value: &str) -> Option<Self> {
        let name = value.trim_end_matches('/').rsplit(['/', ':', '#']).next()?.to_lowercase();
        name.trim_end_matches("condition").parse().ok()
    }
}

/// Why no price is given.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Doubt {
    pub kind: DoubtKind,
    /// What a person needs to know to resolve it.
    pub detail: String,
    /// Whether it is about which variant is meant, which no lesson can settle.
    #[serde(skip)]
    pub is_about_variants: bool,
}

impl Doubt {
    pub(super) fn new(kind: DoubtKind, detail: impl Into<String>) -> Self {
        Self { kind, detail: detail.into(), is_about_variants: false }
    }

    pub(super) fn conflict(detail: String) -> Self {
        Self::new(DoubtKind::Conflict, detail)
    }
}

/// The kind of problem behind a [`Doubt`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum DoubtKind {
    /// Nothing was found. Another fetch, or a browser, may find something.
    NoPrice,
    /// Rival prices, a range, unchosen variants, an unknown currency or an unreadable amount.
    Conflict,
    /// The page says that it does not exist.
    Gone,
    /// A bot check, a login form or a consent form is served instead of the page.
    Blocked,
    /// A list of products, an article or a home page.
    NotAProduct,
}

/// An amount that was considered for the price.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Candidate {
    /// Absent when `text` could be read in two ways.
    #[serde(serialize_with = "as_text")]
    pub price: Option<Decimal>,
    /// An ISO code from markup, or a symbol as the page prints it.
    pub currency: Option<String>,
    /// The ISO code of that, where the page shows which it is.
    #[serde(skip)]
    pub code: Option<&'static str>,
    pub text: String,
    pub source: PriceSource,
    pub role: Role,
    /// Absent for an amount that is not in the visible text.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub place: Option<TextPlace>,
    /// Known only where a person may pick it.
    #[serde(skip)]
    pub basis: PriceBasis,
}

/// What keeps an amount from being the whole price of one product.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PriceBasis {
    pub is_before_tax: bool,
    /// What it buys, if it is a price per unit.
    pub unit: Option<String>,
}

/// Where an amount is in a page's visible text.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct TextPlace {
    pub at: usize,
    /// The words on either side of it.
    pub before: String,
    pub after: String,
}

impl fmt::Display for Candidate {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.role {
            Role::Current => write!(f, "{} ({})", self.text, self.source),
            role => write!(f, "{} ({}, {role})", self.text, self.source),
        }
    }
}

/// Where an amount was found. Among kinds of markup, an earlier one outranks a later one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, Display)]
#[serde(rename_all = "snake_case")]
pub enum PriceSource {
    #[strum(to_string = "JSON-LD")]
    JsonLd,
    #[strum(to_string = "microdata")]
    Microdata,
    #[strum(to_string = "RDFa")]
    Rdfa,
    #[strum(to_string = "Open Graph")]
    OpenGraph,
    #[strum(to_string = "the shop's embedded data")]
    ShopData,
    #[strum(to_string = "visible text")]
    VisibleText,
    #[strum(to_string = "your selector")]
    Selector,
}

/// What an amount stands for: the current price, a former one, a fee, and so on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    #[strum(to_string = "the current price")]
    Current,
    #[strum(to_string = "a former or list price")]
    Former,
    #[strum(to_string = "one end of a range")]
    Range,
    #[strum(to_string = "one variant's price")]
    Variant,
    #[strum(to_string = "a price before tax")]
    BeforeTax,
    #[strum(to_string = "an instalment")]
    Instalment,
    #[strum(to_string = "a price per unit")]
    PerUnit,
    #[strum(to_string = "a price for members or on other conditions")]
    Conditional,
    #[strum(to_string = "an auction's bid")]
    Bid,
    #[strum(to_string = "a saving, a fee or a threshold")]
    Incidental,
    #[strum(to_string = "another product's price")]
    OtherProduct,
}

/// A schema.org `ItemAvailability`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Display, EnumString)]
#[strum(ascii_case_insensitive)]
#[allow(clippy::enum_variant_names, reason = "the names are schema.org's")]
pub enum Availability {
    InStock,
    LimitedAvailability,
    InStoreOnly,
    OnlineOnly,
    #[strum(to_string = "BackOrder", serialize = "availablefororder")]
    BackOrder,
    PreOrder,
    PreSale,
    MadeToOrder,
    #[strum(to_string = "OutOfStock", serialize = "oos")]
    OutOfStock,
    SoldOut,
    Discontinued,
}

impl Availability {
    /// Whether the product cannot be ordered.
    pub fn is_sold_out(self) -> bool {
        matches!(self, Self::OutOfStock | Self::SoldOut | Self::Discontinued)
    }

    /// Reads a schema.org name, with or without its prefix, or an Open Graph value.
    pub(super) fn from_markup(value: &str) -> Option<Self> {
        let name = value.trim_end_matches('/').rsplit(['/', ':', '#']).next()?;
        let name: String = name.chars().filter(|c| c.is_alphabetic()).collect();
        name.to_lowercase().parse().ok()
    }
}

/// What a person typed for a field, as the reader would give it. The error names the usual values.
pub fn typed_term(field: &str, text: &str) -> Result<String, &'static str> {
    match field {
        "availability" => Availability::from_markup(text)
            .map(|it| it.to_string())
            .ok_or("a value such as InStock, OutOfStock or PreOrder"),
        "condition" => Condition::from_markup(text)
            .map(|it| it.to_string())
            .ok_or("new, used, refurbished or damaged"),
        "tax" => TaxBasis::from_str(&text.to_lowercase())
            .map(|it| it.to_string())
            .map_err(|_| "included or excluded"),
        _ => Ok(text.to_owned()),
    }
}

fn as_text<S: Serializer>(amount: &Option<Decimal>, serializer: S) -> Result<S::Ok, S::Error> {
    amount.map(|amount| amount.to_string()).serialize(serializer)
}
