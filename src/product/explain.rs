//! Puts a finding or an objection into words.

use super::markup::Offer;
use super::verdict::{DoubtReason, Finding};
use super::{Candidate, Doubt, DoubtKind, Role};
use crate::html::TooDeep;

const MAX_LISTED: usize = 8;

pub fn finding(finding: &Finding) -> String {
    let mut sources: Vec<_> = finding.offers.iter().map(|offer| offer.source).collect();
    sources.sort_unstable();
    sources.dedup();
    let agree = if sources.len() == 1 { "agrees" } else { "agree" };
    let sources = list(sources.iter().map(ToString::to_string).collect());
    let mut note = match finding.shown.map(|shown| shown.candidate()) {
        Some(shown) if sources.is_empty() && shown.role != Role::Current => {
            format!("The page shows only {}, as {}", shown.text, shown.role)
        }
        Some(shown) if sources.is_empty() => {
            format!("The page shows {} as the product's only current price", shown.text)
        }
        Some(shown) if shown.role == Role::Current => {
            format!("The page shows {}, and {sources} {agree}", shown.text)
        }
        Some(shown) => {
            format!("The page shows only {}, as {}, and {sources} {agree}", shown.text, shown.role)
        }
        None => format!(
            "The price of {} {} comes from {sources}, and nothing visible contradicts it",
            finding.price, finding.currency.code
        ),
    };
    if let Some(offer) = finding.overruled.map(Offer::candidate) {
        note += &format!(
            "; {} gives {}, which is outdated, before tax or in cents",
            offer.source, offer.text
        );
    }
    if let Some(clue) = finding.currency.clue {
        note += &format!("; the currency is {}, going by {clue}", finding.currency.code);
    }
    note + "."
}

pub fn objection(objection: DoubtReason, candidates: &[Candidate]) -> Doubt {
    let check = "Open the page and check which price applies.";
    let pick = "Use the address of the variant that you want.";
    let (problem, advice) = match objection {
        DoubtReason::Nothing => {
            let detail = "No price for the product was found on the page. It may have none, or \
                need a browser to show it.";
            return Doubt::new(DoubtKind::NoPrice, detail);
        }
        DoubtReason::Withheld => {
            ("The page says that the price is given on request or after logging in".into(), check)
        }
        DoubtReason::Rivals => ("The page gives more than one price for the product".into(), check),
        DoubtReason::Range => ("The page gives a range or a starting price".into(), pick),
        DoubtReason::Variants => {
            ("The product's variants differ in price, and none is chosen".into(), pick)
        }
        DoubtReason::MarkupDisagrees => {
            ("The price on the page differs from the one in its markup".into(), check)
        }
        DoubtReason::ShownAs(role) => (format!("The page shows {role}, but no plain price"), check),
        DoubtReason::TaxUnclear => {
            ("The page gives a price with tax and one without".into(), check)
        }
        DoubtReason::CurrencyUnknown => (
            "The page does not say which currency its price is in".into(),
            "Open the page and check the currency.",
        ),
        DoubtReason::CurrenciesDisagree => {
            ("The page gives the price in more than one currency".into(), check)
        }
        DoubtReason::Unreadable => (
            "It is unclear whether the price's separator marks thousands or decimals".into(),
            check,
        ),
    };
    let listed = list(candidates.iter().take(MAX_LISTED).map(ToString::to_string).collect());
    Doubt::new(DoubtKind::Conflict, format!("{problem}: found {listed}. {advice}"))
}

impl From<TooDeep> for Doubt {
    fn from(error: TooDeep) -> Self {
        Self::new(
            DoubtKind::Conflict,
            format!("The page cannot be read, because {error}. Open it to read the price."),
        )
    }
}

fn list(mut items: Vec<String>) -> String {
    let last = items.pop().unwrap_or_default();
    if items.is_empty() { last } else { format!("{} and {last}", items.join(", ")) }
}
