//! How an amount is worded, in a form that stays the same when its figure changes.

use serde::{Deserialize, Serialize};

use super::{Phrase, Shown};
use crate::product::Role;
use crate::product::dom::Dom;
use crate::product::phrases::Words;
use crate::product::region::Regions;

/// All that a page says about one amount, apart from its figure.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Wording {
    /// Its line, such as `club price €0 each`.
    pub label: String,
    /// The other lines that may label it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    lines: Vec<String>,
    role: Role,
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
            role: shown.role,
            struck: shown.element.is_struck(),
        }
    }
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
