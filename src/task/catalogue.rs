//! `[catalogue]`: the input is a user's table of products, with competitors' addresses in it.

use std::time::Duration;

use rust_decimal::Decimal;
use strum::VariantArray;

use super::toml_tree::{Parsed, TomlEntry};
use super::vars::TaskVars;
use crate::money;
use crate::product::TaxBasis;

const DEFAULT_MAX_AGE: Duration = Duration::from_secs(24 * 3600);

/// What a column of a catalogue says about a product.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum ColumnRole {
    Sku,
    Gtin,
    Name,
    OurPrice,
    Cost,
    TargetPrice,
    Currency,
    CostCurrency,
    Competitor,
}

/// How to read a catalogue, and which offers can be compared with the user's prices.
#[derive(Debug)]
pub struct CatalogueSpec {
    /// The headings that the user has named, in place of the usual ones.
    pub columns: Vec<(ColumnRole, String)>,
    pub competitors: Vec<String>,
    pub own_shop: Vec<String>,
    /// That of the user's prices, where the table does not say.
    pub currency: Option<&'static str>,
    pub tax: Option<TaxBasis>,
    /// In percent, to put a cost on the tax basis of the user's prices.
    pub tax_rate: Option<Decimal>,
    pub max_age: Duration,
}

impl CatalogueSpec {
    pub(super) fn parse(entry: TomlEntry, vars: &TaskVars) -> Parsed<Self> {
        let keys = ["columns", "competitors", "own_shop", "currency", "tax", "tax_rate", "max_age"];
        let table = entry.table(&keys)?;
        let list = |key| {
            let text = table.or_default(key, |entry| vars.fill(entry))?;
            let names = text.split(',').map(str::trim).filter(|name| !name.is_empty());
            Parsed::Ok(names.map(String::from).collect())
        };
        let currency = table.or_default("currency", |entry| match vars.fill(entry)?.trim() {
            "" => Ok(None),
            code => money::iso_code(&code.to_uppercase()).map(Some).ok_or_else(|| {
                entry.error(format!("`{code}` is not a currency's code, such as EUR"))
            }),
        })?;
        let tax = table.or_default("tax", |entry| match vars.fill(entry)?.as_str() {
            "" => Ok(None),
            word => word.parse().map(Some).map_err(|_| {
                entry.error(format!("`tax` is `included` or `excluded`, not `{word}`"))
            }),
        })?;
        let tax_rate = table.or_default("tax_rate", |entry| {
            let text = vars.fill(entry)?;
            match Decimal::from_str_exact(text.trim_end_matches('%')) {
                _ if text.is_empty() => Ok(None),
                Ok(rate) if (Decimal::ZERO..Decimal::ONE_HUNDRED).contains(&rate) => Ok(Some(rate)),
                _ => Err(entry.error(format!("`{text}` is not a percentage, such as 20"))),
            }
        })?;
        let max_age = table.optional("max_age", |entry| vars.duration(entry))?;
        Ok(Self {
            columns: table.or_default("columns", |columns| parse_columns(columns, vars))?,
            competitors: list("competitors")?,
            own_shop: list("own_shop")?,
            currency,
            tax,
            tax_rate,
            max_age: max_age.unwrap_or(DEFAULT_MAX_AGE),
        })
    }
}

fn parse_columns(entry: TomlEntry, vars: &TaskVars) -> Parsed<Vec<(ColumnRole, String)>> {
    let keys: Vec<&str> = ColumnRole::VARIANTS.iter().map(<&str>::from).collect();
    let table = entry.table(&keys)?;
    let mut columns = Vec::new();
    for role in ColumnRole::VARIANTS {
        let heading = table.or_default(role.into(), |heading| vars.fill(heading))?;
        columns.extend((!heading.trim().is_empty()).then_some((*role, heading)));
    }
    Ok(columns)
}
