//! The values that an `extract` stage considered, as corrections that a person can pick.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::run_view::RunView;
use crate::engine::{Event, EvidenceKind, Record, ReviewDecision};
use crate::money;
use crate::product::{self, PriceSource, Role};
use crate::store::EvidenceSource;
use crate::text::shorten;
use crate::value::Value;

const MAX_CANDIDATES: usize = 9;

/// One value that a person can pick as a correction.
#[derive(Clone, Debug, Serialize)]
pub struct CandidateValue {
    pub label: String,
    /// The outputs that picking it sets.
    pub values: IndexMap<String, String>,
}

/// What an `extract` stage saved.
#[derive(Deserialize)]
#[serde(untagged)]
enum Fragment {
    Product(Reading),
    Fields(Vec<Field>),
}

#[derive(Deserialize)]
struct Reading {
    name: Option<String>,
    availability: Option<String>,
    sku: Option<String>,
    gtin: Option<String>,
    brand: Option<String>,
    candidates: Vec<Amount>,
}

#[derive(Deserialize)]
struct Amount {
    price: Option<String>,
    currency: Option<String>,
    text: String,
    source: PriceSource,
    role: Role,
}

#[derive(Deserialize)]
struct Field {
    field: String,
    matches: Vec<Match>,
}

#[derive(Deserialize)]
struct Match {
    value: serde_json::Value,
}

impl RunView {
    /// From the latest fragment that offers any. Evidence that is damaged offers none.
    pub(super) fn candidates(&self, journal: &[Record]) -> Vec<CandidateValue> {
        let events = journal.iter().rev().map(|record| &record.event);
        let recent = events.take_while(|event| **event != Event::Review(ReviewDecision::Reopen));
        let fragments =
            recent.flat_map(Event::pieces).filter(|it| it.kind == EvidenceKind::Fragment);
        let mut offers = fragments.filter_map(|piece| {
            Some(match self.snapshot.blob(piece).ok()?.read_json()? {
                Fragment::Product(reading) => self.amounts(&reading),
                Fragment::Fields(fields) => self.matches(&fields),
            })
        });
        let mut distinct: Vec<CandidateValue> = Vec::new();
        for candidate in offers.find(|offers| !offers.is_empty()).unwrap_or_default() {
            let is_new = distinct.iter().all(|known| known.values != candidate.values);
            if is_new && distinct.len() < MAX_CANDIDATES {
                distinct.push(candidate);
            }
        }
        distinct
    }

    /// What is not in doubt where only the price is: the values that all candidates share.
    pub(super) fn undisputed(&self, journal: &[Record]) -> IndexMap<String, String> {
        let candidates = self.candidates(journal);
        let picked = ["price", "evidence_note"].map(|field| self.outputs_of(field, ""));
        let mut shared = candidates.first().map(|first| first.values.clone()).unwrap_or_default();
        shared.retain(|name, value| {
            picked.iter().all(|outputs| !outputs.contains_key(name))
                && candidates.iter().all(|it| it.values.get(name) == Some(value))
        });
        shared
    }

    fn amounts(&self, reading: &Reading) -> Vec<CandidateValue> {
        let mut amounts: Vec<&Amount> = reading.candidates.iter().collect();
        amounts.sort_by_key(|amount| amount.role != Role::Current);
        let offers = amounts.into_iter().filter_map(|amount| {
            let mut values = self.outputs_of("price", amount.price.as_ref()?);
            if values.is_empty() {
                return None;
            }
            let printed = money::read(&amount.text).ok().and_then(|money| money.currency);
            let is_code = |it: &String| it.len() == 3 && it.bytes().all(|c| c.is_ascii_uppercase());
            let note = "A person picked this price from those on the page.";
            for (field, value) in [
                ("currency", amount.currency.clone().filter(is_code).or(printed.filter(is_code))),
                ("name", reading.name.clone()),
                ("availability", reading.availability.clone()),
                ("sku", reading.sku.clone()),
                ("gtin", reading.gtin.clone()),
                ("brand", reading.brand.clone()),
                ("evidence_note", Some(note.to_owned())),
            ] {
                values.extend(value.iter().flat_map(|value| self.outputs_of(field, value)));
            }
            let (text, source, role) = (amount.text.clone(), amount.source, amount.role);
            let candidate = product::Candidate { price: None, currency: None, text, source, role };
            Some(CandidateValue { label: candidate.to_string(), values })
        });
        offers.collect()
    }

    fn matches(&self, fields: &[Field]) -> Vec<CandidateValue> {
        let differ = |pair: &[Match]| pair[0].value != pair[1].value;
        let unsettled = fields.iter().filter(|field| field.matches.windows(2).any(differ));
        let offers = unsettled.flat_map(|Field { field, matches }| {
            matches.iter().map(move |found| {
                let text = Value::from(&found.value).to_string();
                let label = format!("{field}: {}", shorten(&text, 120));
                CandidateValue { label, values: self.outputs_of(field, &text) }
            })
        });
        offers.filter(|candidate| !candidate.values.is_empty()).collect()
    }

    /// The outputs that are nothing but this field of some stage's result.
    fn outputs_of(&self, field: &str, value: &str) -> IndexMap<String, String> {
        let outputs = self.task.done_when.output.iter().filter(|(_, expr)| {
            let path = expr.source().trim();
            path.chars().all(|c| c.is_alphanumeric() || "_.".contains(c))
                && path.rsplit('.').next() == Some(field)
                && !expr.reads().stages.is_empty()
        });
        outputs.map(|(name, _)| (name.clone(), value.to_owned())).collect()
    }
}
