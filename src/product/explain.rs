//! Writes the sentence that explains a price, or a doubt about it.

use super::markup::Offer;
use super::verdict::{DoubtReason, FoundPrice, MarkedUpPrice};
use super::{Candidate, Doubt, DoubtKind, Role};
use crate::html::OverLimit;
use crate::text::{one_line, shorten};

const MAX_LISTED: usize = 8;
const MAX_QUOTE_CHARS: usize = 80;

pub fn finding(finding: &FoundPrice, selector: Option<&str>) -> String {
    let mut sources: Vec<_> = finding.offers.iter().map(|offer| offer.source).collect();
    sources.sort_unstable();
    sources.dedup();
    let agree = if sources.len() == 1 { "agrees" } else { "agree" };
    let sources = list(sources.iter().map(ToString::to_string).collect());
    let Candidate { text, role, .. } = finding.shown.candidate();
    let mut note = match (selector, role, sources.is_empty()) {
        (Some(selector), ..) => format!("The price selector `{selector}` matches \"{text}\""),
        _ if finding.is_taught => format!("The page shows {text} where this layout has its price"),
        (_, Role::Current, true) => {
            format!("The page shows {text} as the product's only current price")
        }
        (_, Role::Current, false) => format!("The page shows {text}, and {sources} {agree}"),
        (_, _, true) => format!("The page shows only {text}, as {role}"),
        (_, _, false) => format!("The page shows only {text}, as {role}, and {sources} {agree}"),
    };
    if let Some(Candidate { source, text, .. }) = finding.overruled.map(Offer::candidate) {
        note += &format!(
            "; {source} gives {text}, which is outdated, rounded, in cents or with other tax"
        );
    }
    if let Some(clue) = finding.currency.clue {
        note += &format!("; the currency is {}, going by {clue}", finding.currency.code);
    }
    note + "."
}

pub fn marked_up(found: &MarkedUpPrice) -> String {
    let source = found.offers.first().map(|offer| offer.source.to_string()).unwrap_or_default();
    format!(
        "This layout has its price in {source}, which gives {} {}.",
        found.price, found.currency
    )
}

/// The doubt, as a sentence with no full stop.
pub fn problem(reason: DoubtReason) -> String {
    let problem = match reason {
        DoubtReason::Nothing => "No price for the product was found on the page",
        DoubtReason::MarkupAlone => "The page's markup gives a price, but the page shows none",
        DoubtReason::NeedsScript => "The address names a variant that only a script can choose",
        DoubtReason::Loading => "The page shows its price as a placeholder, until a script has run",
        DoubtReason::NotForSale => "The page shows an amount, but no way to buy the product",
        DoubtReason::Withheld => {
            "The page says that the price is given on request, in the cart or after logging in"
        }
        DoubtReason::UnknownAmount(amount) => {
            &format!("Nothing says what {} beside the price is", amount.replace('\n', " "))
        }
        DoubtReason::SplitNumber(parts) => {
            &format!("The page may draw {} as one number", quote(parts))
        }
        DoubtReason::UnknownWords(words) => {
            &format!("The words {} beside the price may change its meaning", quote(words))
        }
        DoubtReason::Condition(words) => &format!("The price has a condition, {}", quote(words)),
        DoubtReason::NotOffered(words) => {
            &format!("Beside the price, the page says {}", quote(words))
        }
        DoubtReason::BeforeTax => "The page gives the price only before tax",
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
        DoubtReason::LessonDisagrees => {
            "The reader's rules and this shop's lessons do not agree on the price"
        }
    };
    problem.to_owned()
}

pub fn doubt(reason: DoubtReason, candidates: &[Candidate]) -> Doubt {
    let problem = problem(reason);
    let advice = match reason {
        DoubtReason::Nothing => {
            let detail = format!("{problem}. It may have none, or need a browser to show it.");
            return Doubt::new(DoubtKind::NoPrice, detail);
        }
        DoubtReason::Range | DoubtReason::Variants => {
            "Use the address of the variant that you want."
        }
        DoubtReason::MarkupAlone | DoubtReason::NeedsScript | DoubtReason::Loading => {
            "Open the page, or have a browser read it with `--var browser=auto`."
        }
        DoubtReason::NotForSale => {
            "If its buy button has an unusual name, start the next run with `--var add_to_cart=NAME`."
        }
        DoubtReason::CurrencyUnknown => "Open the page and check the currency.",
        _ => "Open the page and check which price applies.",
    };
    let listed = list(candidates.iter().take(MAX_LISTED).map(ToString::to_string).collect());
    let is_about_variants =
        matches!(reason, DoubtReason::Range | DoubtReason::Variants | DoubtReason::NeedsScript);
    Doubt { is_about_variants, ..Doubt::conflict(format!("{problem}: found {listed}. {advice}")) }
}

impl From<OverLimit> for Doubt {
    fn from(error: OverLimit) -> Self {
        let detail =
            format!("The page cannot be read, because {error}. Open it to read the price.");
        Self::conflict(detail)
    }
}

fn quote(words: &str) -> String {
    format!("\"{}\"", shorten(&one_line(words), MAX_QUOTE_CHARS))
}

fn list(mut items: Vec<String>) -> String {
    let last = items.pop().unwrap_or_default();
    if items.is_empty() { last } else { format!("{} and {last}", items.join(", ")) }
}
