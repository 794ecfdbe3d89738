//! Finds a catalogue's columns by their usual names, and reads their cells.

use std::collections::HashMap;

use rust_decimal::{Decimal, RoundingStrategy};
use strum::VariantArray;

use super::Amount;
use crate::money::{self, Money, MoneyError, Sign};
use crate::product::tax_basis_in;
use crate::tables::{Input, Row, UrlChoice, fold};
use crate::task::{CatalogueSpec, ColumnRole, PROVENANCE_COLUMNS, STATUS_COLUMNS, Task};
use crate::text::hint;
use crate::value::Value;

const TAX_WORDS: &str = "vat tax taxes gst mwst ust btw iva tva moms net netto gross brutto ht ttc \
    inc incl including included inkl with ex exc excl excluding excluded exclusive of exkl zzgl ohne \
    without w o before pre plus no not";
/// What people type for a code that they lack, without case or punctuation.
const PLACEHOLDERS: &str =
    "0 na none null unknown tbc tbd tba doesnotapply notapplicable ka nv keine entfällt";

/// Without case, spaces or punctuation, the likeliest first.
fn usual_names(role: ColumnRole) -> impl Iterator<Item = &'static str> {
    let names = match role {
        ColumnRole::Sku => {
            "sku oursku productsku variantsku skucode productcode itemcode stockcode articlenumber \
            articleno itemnumber itemno partnumber productid artikelnummer artikelnr artnr reference"
        }
        ColumnRole::Gtin => "gtin ean gtin13 ean13 eancode upc barcode isbn",
        ColumnRole::Name => {
            "productname name product producttitle title itemname item bezeichnung produkt description"
        }
        ColumnRole::OurPrice => {
            "ourprice myprice ownprice yourprice sellingprice salesprice currentprice retailprice \
            unserpreis verkaufspreis price preis prix precio prezzo"
        }
        ColumnRole::Cost => {
            "cost costprice unitcost ourcost costperitem purchaseprice buyprice buyingprice einkaufspreis"
        }
        ColumnRole::TargetPrice => "targetprice target alertprice alertbelow",
        ColumnRole::Currency => "currency ourcurrency währung",
        ColumnRole::CostCurrency => "costcurrency purchasecurrency suppliercurrency",
        ColumnRole::Competitor => "competitor competitorname rival shop store retailer",
    };
    names.split_whitespace()
}

/// What the reader of tables needs in order to find the competitors' columns.
pub fn url_choice(spec: &CatalogueSpec) -> UrlChoice {
    let descriptions = [ColumnRole::Sku, ColumnRole::Name].into_iter().flat_map(usual_names);
    UrlChoice {
        competitors: spec.competitors.clone(),
        own_shop: spec.own_shop.clone(),
        descriptions: descriptions.map(String::from).collect(),
    }
}

pub(super) fn is_placeholder(text: &str) -> bool {
    let bare = fold(&text.replace(|c: char| !c.is_alphanumeric(), ""));
    let is_formula_error = text.starts_with('#') && text.ends_with(['!', '?']);
    bare.is_empty() || is_formula_error || PLACEHOLDERS.split(' ').any(|it| it == bare)
}

fn is_export(input: &Input) -> bool {
    STATUS_COLUMNS.iter().all(|name| input.columns().iter().any(|heading| heading == name))
}

/// The user's own headings. In an export, the others are about an earlier run and the rivals' pages.
pub(super) fn own_headings(task: &Task, input: &Input) -> Vec<String> {
    let mut headings = input.columns().to_vec();
    if is_export(input) {
        let outputs = task.done_when.output.iter().map(|(name, _)| name.as_str());
        let added: Vec<&str> = outputs.chain(STATUS_COLUMNS).chain(PROVENANCE_COLUMNS).collect();
        headings.retain(|heading| !added.contains(&heading.as_str()));
    }
    headings
}

/// The headings for each role. Only the GTIN can have several.
pub(super) struct Columns {
    headings: HashMap<ColumnRole, Vec<String>>,
    may_have_decimal_commas: bool,
}

impl Columns {
    pub fn find(spec: &CatalogueSpec, headings: &[String], input: &Input) -> Result<Self, String> {
        let mut columns = HashMap::new();
        for (role, wanted) in &spec.columns {
            let found = headings.iter().find(|heading| fold(heading) == fold(wanted));
            let missing = || format!("has no column {wanted:?}; {}", hint(wanted, headings));
            columns.insert(*role, vec![found.ok_or_else(missing)?.clone()]);
        }
        let is_free =
            |heading: &&String| spec.columns.iter().all(|it| fold(&it.1) != fold(heading));
        let free: Vec<_> = headings.iter().filter(is_free).map(|it| (bare(it), it)).collect();
        for role in ColumnRole::VARIANTS {
            let called = |name| free.iter().filter(move |(bare, _)| bare == name).map(|it| it.1);
            let found: Vec<String> = match role {
                _ if columns.contains_key(role) => continue,
                ColumnRole::Gtin => usual_names(*role).flat_map(called).cloned().collect(),
                _ => usual_names(*role)
                    .map(|name| called(name).cloned().collect::<Vec<_>>())
                    .find(|found| !found.is_empty())
                    .unwrap_or_default(),
            };
            if let ([one, other, ..], ColumnRole::OurPrice | ColumnRole::Cost) = (&found[..], role)
            {
                let role: &str = role.into();
                let example =
                    format_args!("{one:?} or {other:?} (name one in the variable `{role}_column`)");
                input
                    .note("these columns are not compared, because either could be meant", example);
                continue;
            }
            columns.insert(*role, found);
        }
        // An export has the cells as they were, whatever parted them.
        let may_have_decimal_commas = input.separator() == Some(';') || is_export(input);
        Ok(Self { headings: columns, may_have_decimal_commas })
    }

    pub fn heading(&self, role: ColumnRole) -> Option<&str> {
        self.headings.get(&role)?.first().map(String::as_str)
    }

    pub fn has_role(&self, heading: &str, roles: &[ColumnRole]) -> bool {
        roles.iter().filter_map(|role| self.headings.get(role)).flatten().any(|own| own == heading)
    }

    pub fn text(&self, row: &Row, role: ColumnRole) -> Option<String> {
        let cells =
            self.headings.get(&role)?.iter().filter_map(|heading| row.cells.get(heading.as_str()));
        cells.map(|cell| cell.to_string().trim().to_owned()).find(|text| !text.is_empty())
    }

    /// A code that identifies one product. A spreadsheet shortens many long ones to the same text.
    pub fn code(&self, row: &Row, role: ColumnRole) -> Option<String> {
        let is_shortened = |text: &str| {
            let text = text.to_uppercase().replace(',', ".");
            text.contains("E+") && text.parse::<f64>().is_ok()
        };
        self.text(row, role).filter(|text| !is_placeholder(text) && !is_shortened(text))
    }

    /// The amount in a cell and its currency, or why it cannot be read.
    pub fn amount(
        &self,
        row: &Row,
        role: ColumnRole,
    ) -> Option<Result<(Amount, Option<String>), String>> {
        let (heading, text) = (self.heading(role)?, self.text(row, role)?);
        let format = row.number_format(heading);
        let is_number = !matches!(row.cells.get(heading), Some(Value::Text(_))) || format.is_some();
        let money = match Decimal::from_str_exact(&text) {
            Ok(amount) if is_number && role == ColumnRole::Cost => Ok((amount, None)),
            Ok(amount) if is_number => {
                Ok((as_shown(amount, format.and_then(|it| it.decimals)), None))
            }
            _ => self.money_in(&text).map(|it| (it.amount, it.currency)).map_err(explain),
        };
        Some(
            match money {
                Ok((amount, _)) if amount <= Decimal::ZERO => {
                    Err("it is not more than zero".to_owned())
                }
                Ok((amount, currency)) => {
                    let currency = currency.or_else(|| currency_in(heading));
                    Ok((Amount(amount), currency.or_else(|| currency_named(&format?.label))))
                }
                Err(why) => Err(why),
            }
            .map_err(|why| format!("{heading} is {text:?}, and {why}")),
        )
    }

    fn money_in(&self, text: &str) -> Result<Money, MoneyError> {
        let usual = money::read(text)?;
        if !self.may_have_decimal_commas {
            return Ok(usual);
        }
        match money::read_with_separator(text, ',') {
            Ok(Money { amount, .. }) if amount < usual.amount => {
                Err(MoneyError::UnclearSeparator { grouped: usual.amount, fractional: amount })
            }
            _ => Ok(usual),
        }
    }
}

/// A computed price of 16.992 is charged as the 16.99 that its cell shows. A format that hides
/// the cents, or most of a small amount, says nothing of what is charged.
fn as_shown(price: Decimal, decimals: Option<u32>) -> Decimal {
    match decimals {
        Some(decimals @ 2..) if price >= Decimal::ONE => {
            price.round_dp_with_strategy(decimals, RoundingStrategy::MidpointAwayFromZero)
        }
        _ => price,
    }
}

/// A catalogue has no way to name a decimal separator.
fn explain(error: MoneyError) -> String {
    match error {
        MoneyError::UnclearSeparator { grouped, fractional } => {
            format!("it could mean {grouped} or {fractional}; write it with two decimals")
        }
        other => other.to_string(),
    }
}

/// `Our price (€)`, `Price EUR` and `Price inc VAT` without their currency and tax.
fn bare(heading: &str) -> String {
    let heading = heading.strip_prefix("input_").unwrap_or(heading);
    let start = heading.split(['(', '[']).next().unwrap_or(heading);
    let words = start.split(|c: char| !c.is_alphanumeric()).enumerate();
    let words = words.filter(|(place, word)| *place == 0 || money::iso_code(word).is_none());
    let says_tax = tax_basis_in(heading).is_some();
    let is_about_tax = |word: &str| says_tax && TAX_WORDS.split_whitespace().any(|it| it == word);
    words.map(|(_, word)| fold(word)).filter(|word| !is_about_tax(word)).collect()
}

fn currency_in(heading: &str) -> Option<String> {
    let mut words = heading.split([' ', '(', ')', '[', ']', ',']).skip(1);
    words.find_map(currency_named)
}

/// The code for a code or a certain sign, and the sign itself if several currencies share it.
pub(super) fn currency_named(text: &str) -> Option<String> {
    let sign = || Sign::exactly(text).map(|sign| sign.usual_code().unwrap_or(sign.printed));
    money::iso_code(text).or_else(sign).map(String::from)
}
