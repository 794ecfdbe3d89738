//! What the reader makes of a page.

use std::fmt;

use rust_decimal::Decimal;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::Value;

/// `price` and `currency` are present exactly when `doubt` is absent.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Reading {
    pub doubt: Option<Doubt>,
    pub name: Option<String>,
    #[serde(serialize_with = "as_text")]
    pub price: Option<Decimal>,
    /// An ISO 4217 code.
    pub currency: Option<String>,
    pub availability: Option<Availability>,
    pub sku: Option<String>,
    /// One sentence: where the price was found and what agreed with it.
    pub evidence_note: String,
    pub candidates: Vec<Candidate>,
    /// The pieces of markup and text that the values came from.
    pub fragment: Value,
    /// A CSS selector for the visible element that shows the price.
    pub price_selector: Option<String>,
    pub canonical: Option<String>,
}

/// Why no price is given.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Doubt {
    pub kind: DoubtKind,
    /// What a person needs to know to settle it.
    pub detail: String,
}

impl Doubt {
    pub(super) fn new(kind: DoubtKind, detail: impl Into<String>) -> Self {
        Self { kind, detail: detail.into() }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum DoubtKind {
    /// Nothing was found. Another fetch, or a browser, may find something.
    NoPrice,
    /// Rival prices, a range, unchosen variants, an unknown currency or an unreadable amount.
    Conflict,
    /// The page says that it does not exist.
    Gone,
    /// A bot check, a login form or a consent form stands in for the page.
    Blocked,
    /// A list of products, or a home page.
    NotAProduct,
}

/// An amount that was weighed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Candidate {
    /// Absent when `text` could be read in two ways.
    #[serde(serialize_with = "as_text")]
    pub price: Option<Decimal>,
    /// An ISO code from markup, or a symbol as the page prints it.
    pub currency: Option<String>,
    pub text: String,
    pub source: Source,
    pub role: Role,
}

impl fmt::Display for Candidate {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.role {
            Role::Current => write!(f, "{} ({})", self.text, self.source),
            role => write!(f, "{} ({}, {role})", self.text, self.source),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    JsonLd,
    Microdata,
    Rdfa,
    OpenGraph,
    ShopData,
    VisibleText,
    Selector,
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::JsonLd => "JSON-LD",
            Self::Microdata => "microdata",
            Self::Rdfa => "RDFa",
            Self::OpenGraph => "Open Graph",
            Self::ShopData => "the shop's embedded data",
            Self::VisibleText => "visible text",
            Self::Selector => "your selector",
        })
    }
}

/// What an amount is the amount of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Current,
    Former,
    Range,
    Variant,
    BeforeTax,
    Instalment,
    PerUnit,
    Conditional,
    Bid,
    Incidental,
    OtherProduct,
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Current => "the current price",
            Self::Former => "a former or list price",
            Self::Range => "one end of a range",
            Self::Variant => "one variant's price",
            Self::BeforeTax => "a price before tax",
            Self::Instalment => "an instalment",
            Self::PerUnit => "a price per unit",
            Self::Conditional => "a price for members or on other conditions",
            Self::Bid => "an auction's bid",
            Self::Incidental => "a saving, a fee or a threshold",
            Self::OtherProduct => "another product's price",
        })
    }
}

/// A schema.org `ItemAvailability`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[allow(clippy::enum_variant_names, reason = "the names are schema.org's")]
pub enum Availability {
    InStock,
    LimitedAvailability,
    InStoreOnly,
    OnlineOnly,
    BackOrder,
    PreOrder,
    PreSale,
    MadeToOrder,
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
        Some(match name.to_lowercase().as_str() {
            "instock" => Self::InStock,
            "limitedavailability" => Self::LimitedAvailability,
            "instoreonly" => Self::InStoreOnly,
            "onlineonly" => Self::OnlineOnly,
            "backorder" | "availablefororder" => Self::BackOrder,
            "preorder" => Self::PreOrder,
            "presale" => Self::PreSale,
            "madetoorder" => Self::MadeToOrder,
            "outofstock" | "oos" => Self::OutOfStock,
            "soldout" => Self::SoldOut,
            "discontinued" => Self::Discontinued,
            _ => return None,
        })
    }
}

impl fmt::Display for Availability {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

fn as_text<S: Serializer>(amount: &Option<Decimal>, serializer: S) -> Result<S::Ok, S::Error> {
    amount.map(|amount| amount.to_string()).serialize(serializer)
}
