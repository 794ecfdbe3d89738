//! Writes the sentence that explains a price, or a doubt about it.

use super::markup::Offer;
use super::verdict::{DoubtReason, FoundPrice};
use super::visible::Shown;
use super::{Candidate, Doubt, DoubtKind, Role};
use crate::html::TooDeep;

const MAX_LISTED: usize = 8;

pub fn finding(finding: &FoundPrice) -> String {
    let mut sources: Vec<_> = finding.offers.iter().map(|offer| offer.source).collect();
    sources.sort_unstable();
    sources.dedup();
    let agree = if sources.len() == 1 { "agrees" } else { "agree" };
    let sources = list(sources.iter().map(ToString::to_string).collect());
    let mut note = match finding.shown.map(Shown::candidate) {
        Some(Candidate { text, role, .. }) => match (role, sources.is_empty()) {
            (Role::Current, true) => {
                format!("The page shows {text} as the product's only current price")
            }
            (Role::Current, false) => format!("The page shows {text}, and {sources} {agree}"),
            (_, true) => format!("The page shows only {text}, as {role}"),
            (_, false) => format!("The page shows only {text}, as {role}, and {sources} {agree}"),
        },
        None => format!(
            "The price of {} {} comes from {sources}, and nothing visible contradicts it",
            finding.price, finding.currency.code
        ),
    };
    if let Some(Candidate { source, text, .. }) = finding.overruled.map(Offer::candidate) {
        note += &format!("; {source} gives {text}, which is outdated, before tax or in cents");
    }
    if let Some(clue) = finding.currency.clue {
        note += &format!("; the currency is {}, going by {clue}", finding.currency.code);
    }
    note + "."
}

pub fn doubt(reason: DoubtReason, candidates: &[Candidate]) -> Doubt {
    let problem = match reason {
        DoubtReason::Nothing => {
            let detail = "No price for the product was found on the page. It may have none, or \
                need a browser to show it.";
            return Doubt::new(DoubtKind::NoPrice, detail);
        }
        DoubtReason::Withheld => {
            "The page says that the price is given on request or after logging in"
        }
        DoubtReason::Rivals => "The page gives more than one price for the product",
        DoubtReason::Range => "The page gives a range or a starting price",
        DoubtReason::Variants => "The product's variants differ in price, and none is chosen",
        DoubtReason::MarkupDisagrees => "The price on the page differs from the one in its markup",
        DoubtReason::ShownAs(role) => &format!("The page shows {role}, but no plain price"),
        DoubtReason::TaxUnclear => "The page gives a price with tax and one without",
        DoubtReason::CurrencyUnknown => "The page does not say which currency its price is in",
        DoubtReason::CurrenciesDisagree => "The page gives the price in more than one currency",
        DoubtReason::Unreadable => {
            "It is unclear whether the price's separator marks thousands or decimals"
        }
    };
    let advice = match reason {
        DoubtReason::Range | DoubtReason::Variants => {
            "Use the address of the variant that you want."
        }
        DoubtReason::CurrencyUnknown => "Open the page and check the currency.",
        _ => "Open the page and check which price applies.",
    };
    let listed = list(candidates.iter().take(MAX_LISTED).map(ToString::to_string).collect());
    Doubt::conflict(format!("{problem}: found {listed}. {advice}"))
}

impl From<TooDeep> for Doubt {
    fn from(error: TooDeep) -> Self {
        let detail =
            format!("The page cannot be read, because {error}. Open it to read the price.");
        Self::conflict(detail)
    }
}

fn list(mut items: Vec<String>) -> String {
    let last = items.pop().unwrap_or_default();
    if items.is_empty() { last } else { format!("{} and {last}", items.join(", ")) }
}
