//! Whether two descriptions are of the same product.

use std::collections::BTreeSet;

use super::name_words::NameWords;

/// Where a model number is the same, this share of the shorter name's words must be in the longer.
const MIN_SHARED_PERCENT_WITH_MODEL: usize = 50;

/// Units as [`NameWords`] knows them. Millimetres and centimetres give a size, and no quantity.
const SPELLINGS: [(&str, &str); 8] = [
    ("mm", ""),
    ("cm", ""),
    ("kilogram", "kg"),
    ("kilo", "kg"),
    ("litre", "l"),
    ("liter", "l"),
    ("metre", "m"),
    ("meter", "m"),
];

/// What identifies a product. Any part may be unknown.
#[derive(Clone, Debug, Default)]
pub struct Identity {
    pub gtin: Option<String>,
    pub sku: Option<String>,
    pub name: Option<String>,
}

impl Identity {
    /// Whether nothing that both know shows them to be different products.
    pub fn matches(&self, other: &Self) -> bool {
        // On most nights the name is as it was, and need not be taken apart.
        let names = both(&self.name, &other.name).filter(|(one, other)| one != other);
        let names = || names.map(|(one, other)| (NameWords::of(one), NameWords::of(other)));
        let (own_gtins, other_gtins) = (self.gtins(), other.gtins());
        if !own_gtins.is_empty() && !other_gtins.is_empty() {
            // A seller's multipack often carries the GTIN of one piece.
            let is_other_pack = names().is_some_and(|(one, other)| one.is_other_pack(&other));
            return !own_gtins.is_disjoint(&other_gtins) && !is_other_pack;
        }
        let same_sku =
            both(&self.sku, &other.sku).map(|(one, other)| compact(one) == compact(other));
        let Some((one, other)) = names() else { return same_sku != Some(false) };
        match same_sku {
            Some(false) => false,
            // Shops keep a SKU for another size, or use it again for another product.
            _ if one.has_other_numbers(&other) || one.is_other_edition(&other) => false,
            Some(true) => one.shared_percent(&other) > 0,
            None if one.has_unshared_size(&other) => false,
            None if one.shares_model(&other) => {
                one.shared_percent(&other) >= MIN_SHARED_PERCENT_WITH_MODEL
            }
            None => one.shared_percent(&other) == 100,
        }
    }

    /// A cell may list several. A spreadsheet drops leading zeros, and a UPC is an EAN without one.
    fn gtins(&self) -> BTreeSet<String> {
        let listed = self.gtin.iter().flat_map(|cell| cell.split([',', ';', '|', '/']));
        let codes = listed.map(|code| compact(code).trim_start_matches('0').to_owned());
        codes.filter(|code| code.contains(char::is_numeric)).collect()
    }
}

/// Whether a product of this name is not what a price per `unit`, such as `kg` or `100 g`, buys.
pub fn is_other_quantity(name: &str, unit: &str) -> bool {
    let (name, unit) = (name.to_lowercase(), unit.to_lowercase());
    let is_sold_so = ["per ", "/", "/ "].iter().any(|per| name.contains(&format!("{per}{unit}")))
        // "4 kg (€11/kg)" is not.
        && crate::money::mentions(&name).iter().all(|amount| amount.sign.is_none());
    let measure = if unit.starts_with(char::is_numeric) { unit } else { format!("1 {unit}") };
    let words = |text: &str| {
        NameWords::of(
            &SPELLINGS.iter().fold(text.to_owned(), |text, (from, to)| text.replace(from, to)),
        )
    };
    !is_sold_so && words(&name).has_other_quantity(&words(&measure))
}

fn both<'t>(one: &'t Option<String>, other: &'t Option<String>) -> Option<(&'t str, &'t str)> {
    let known = |text: &'t Option<String>| text.as_deref().filter(|text| !text.trim().is_empty());
    known(one).zip(known(other))
}

fn compact(code: &str) -> String {
    code.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// The digits of a GTIN, if it has a GTIN's length and its check digit is right.
pub fn valid_gtin(text: &str) -> Option<String> {
    let code = compact(text);
    let digits: Vec<u32> = code.chars().rev().map(|c| c.to_digit(10)).collect::<Option<_>>()?;
    let weighted = digits.iter().zip([1, 3].into_iter().cycle()).map(|(digit, by)| digit * by);
    let sum: u32 = weighted.sum();
    (matches!(digits.len(), 8 | 12 | 13 | 14) && sum > 0 && sum.is_multiple_of(10)).then_some(code)
}
