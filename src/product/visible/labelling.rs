//! How an amount is worded, in a form that stays the same when its figure changes.

use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};

use super::{Phrase, Shown};
use crate::product::Role;
use crate::product::dom::Dom;
use crate::product::phrases::{Phrases, Words, pattern};
use crate::product::region::Regions;

static NUMBER_AND_WORD: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\b([0-9]{1,4}(?:[.,][0-9]{1,3})?)[ -]?(\pL+)\b"));
static UNITS: Phrases = Phrases::anywhere(
    "g|kg|mg|lb|lbs|oz|ml|cl|l|litre*|liter*|m|cm|mm|x|pack*|pcs|piece*|unit*|bottle*|can|cans|box*|\
    month*|year*|gb|tb|stück|stk|flaschen|monat*|pièce*|unidad*|pezzi",
);

/// All that a page says about one amount, apart from its figure.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Wording {
    /// Its line, such as `club price €0 each`.
    pub label: String,
    /// The other lines that may label it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    lines: Vec<String>,
    /// The numbers that say how much the amount buys, such as `500 g`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    quantities: Vec<String>,
    pub role: Role,
    struck: bool,
}

impl Wording {
    pub fn of<'d>(shown: &Shown<'d>, all: &[Shown<'d>], dom: &'d Dom, regions: &Regions) -> Self {
        let phrase = Phrase::of(shown, all, dom, regions);
        let [before, after] = phrase.own_line().map(without_figures);
        let sign = shown.sign.map_or("", |sign| sign.printed);
        Self {
            label: format!("{before} {sign}0 {after}").trim().to_owned(),
            lines: phrase.labelling_lines().map(without_figures).collect(),
            quantities: quantities(&phrase),
            role: shown.role,
            struck: shown.element.is_struck(),
        }
    }

    /// With the amount in its place, such as `club price €12.50 each`.
    pub fn describe(&self, amount: &str) -> String {
        let label = self.label.replace('0', "…");
        let struck = self.struck.then_some("struck through");
        let more = self.lines.iter().chain(&self.quantities).map(String::as_str).chain(struck);
        format!(
            "{amount} as \"{}\"",
            [label.as_str()].into_iter().chain(more).collect::<Vec<_>>().join(", ")
        )
    }
}

/// On the amount's own line, any number before a word. On another, one before a unit.
fn quantities(phrase: &Phrase) -> Vec<String> {
    let own = phrase.own_line().into_iter().flat_map(|text| NUMBER_AND_WORD.captures_iter(text));
    let others = phrase.labelling_lines().flat_map(|line| NUMBER_AND_WORD.captures_iter(line));
    let others = others.filter(|found| UNITS.found_in_text(&found[2]));
    own.chain(others).map(|found| format!("{} {}", &found[1], found[2].to_lowercase())).collect()
}

/// The words of a text, with `0` for each number, code and token.
pub fn without_figures(text: &str) -> String {
    let words = text.split_whitespace().map(|word| {
        let parts = word.split_inclusive(['/', '%']);
        let parts = parts.map(|part| match part.contains(char::is_numeric) {
            true => format!("0{}", part.trim_start_matches(|c| c != '/' && c != '%')),
            false => part.to_owned(),
        });
        parts.collect::<String>()
    });
    Words::of(&words.collect::<Vec<_>>().join(" ")).unmasked().collect::<Vec<_>>().join(" ")
}
