//! A user's table of products: each has offers, and each offer is an address that is fetched once.

mod amounts;
mod columns;
mod load;
mod quote;
mod tax;

use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};

pub use self::columns::url_choice;
pub use self::load::{Entry, Loader};
pub use self::quote::Quote;
use crate::engine::{ItemNo, TaggedValue};
use crate::product::TaxBasis;
use crate::value::{Fields, Value};

/// A product's position in its run.
pub type ProductNo = u32;
/// A row's position among those that its run keeps.
pub type RowNo = u32;

/// An exact number, stored and exported as text.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Amount(pub Decimal);

/// What a run's header says of its catalogue.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CatalogueHeader {
    /// Whether it has prices of the user's own, or several competitors for a product.
    pub has_comparison: bool,
    /// The user's own column that names the competitor.
    pub competitor_column: Option<String>,
    /// That of the user's prices.
    pub tax: TaxBasis,
}

/// One of the user's products, from one row or from several.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Product {
    /// The same for the same product in every run.
    pub id: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sku: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub our_price: Option<Amount>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost: Option<Amount>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target_price: Option<Amount>,
    /// A code, or a sign that several currencies share.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub currency: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost_currency: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target_currency: Option<String>,
    /// Whether its row may be no product, such as a row of totals.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_doubtful: bool,
    /// Why some of its amounts are left out.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub problems: Vec<String>,
}

/// A row's cells, under the user's headings.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CatalogueRow {
    pub cells: TaggedValue,
    /// The cells of text that a spreadsheet should get as numbers.
    pub numbers: Vec<(String, Amount)>,
}

/// One address in one row.
#[derive(Clone, Debug)]
pub struct Offer {
    pub product: ProductNo,
    pub row: RowNo,
    pub item: ItemNo,
    pub competitor: String,
    /// The row's own, which may differ from that of another row with this address.
    pub gtin: Option<String>,
    /// False for the user's own shop, and for a row that may be no product.
    pub is_rival: bool,
}

impl CatalogueRow {
    pub fn fields(&self) -> Fields {
        if let Value::Map(cells) = &self.cells.0 { Fields::clone(cells) } else { Fields::new() }
    }
}

impl From<Amount> for String {
    fn from(amount: Amount) -> Self {
        amount.0.to_string()
    }
}

impl TryFrom<String> for Amount {
    type Error = rust_decimal::Error;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        Decimal::from_str_exact(&text).map(Self)
    }
}

impl From<Amount> for Value {
    fn from(amount: Amount) -> Self {
        Self::Decimal(amount.0)
    }
}
