//! The values that an `extract` stage considered, as corrections that a person can pick.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::{Attempt, Proposal};
use crate::product::{self, Candidate, Role, TaxBasis};
use crate::text::shorten;
use crate::value::Value;

const MAX_CANDIDATES: usize = 9;

/// One value that a person can pick as a correction.
#[derive(Clone, Debug, Serialize)]
pub struct CandidateValue {
    pub label: String,
    /// The outputs that picking it sets.
    pub values: IndexMap<String, String>,
    /// The amount, with the words that stand around it on the page.
    pub words: Option<String>,
    /// Where it starts in the page's visible text.
    pub at: Option<usize>,
}

/// What an `extract` stage saved of one field.
#[derive(Deserialize)]
struct Field {
    field: String,
    matches: Vec<Match>,
}

#[derive(Deserialize)]
struct Match {
    value: serde_json::Value,
}

impl Proposal<'_> {
    pub fn candidates(&self) -> Vec<CandidateValue> {
        let mut distinct: Vec<CandidateValue> = Vec::new();
        for candidate in self.amounts().into_iter().chain(self.matches()) {
            let is_new = distinct.iter().all(|known| known.values != candidate.values);
            if is_new && distinct.len() < MAX_CANDIDATES {
                distinct.push(candidate);
            }
        }
        distinct
    }

    fn amounts(&self) -> Vec<CandidateValue> {
        let reading = self.product_page().and_then(|page| {
            product::read_for_review(page.source(), &page.lessons(self.attempt.lessons))
        });
        let mut amounts = reading.map(|reading| reading.candidates).unwrap_or_default();
        amounts.sort_by_key(|amount| amount.role != Role::Current);
        amounts.iter().filter_map(|amount| self.picking(amount)).collect()
    }

    /// What picking an amount sets. A currency that the page leaves open is set to nothing, so that
    /// the person is asked for it.
    pub fn picking(&self, amount: &Candidate) -> Option<CandidateValue> {
        let name = self.output_for("price")?;
        let mut values = IndexMap::from([(name.to_owned(), amount.price?.to_string())]);
        if let Some(name) = self.output_for("currency") {
            values.insert(name.to_owned(), amount.code.unwrap_or_default().to_owned());
        }
        if let Some(name) = self.output_for("tax").filter(|_| amount.basis.is_before_tax) {
            values.insert(name.to_owned(), TaxBasis::Excluded.to_string());
        }
        if let Some(unit) = &amount.basis.unit
            && let Some((name, price)) = self.output_for("unit").zip(self.output_for("unit_price"))
        {
            values.insert(name.to_owned(), unit.clone());
            values.insert(price.to_owned(), amount.price?.to_string());
        }
        let place = amount.place.as_ref();
        let words = place.map(|it| format!("{} {} {}", it.before, amount.text, it.after));
        Some(CandidateValue {
            label: amount.to_string(),
            values,
            words: words.map(|words| words.trim().to_owned()),
            at: place.map(|place| place.at),
        })
    }

    fn matches(&self) -> Vec<CandidateValue> {
        let fragments = self.extracted.iter().filter_map(|(_, fragment)| fragment.as_ref());
        let fields = fragments.filter_map(|it| it.read_json::<Vec<Field>>()).flatten();
        let differ = |pair: &[Match]| pair[0].value != pair[1].value;
        let mut offers = Vec::new();
        for Field { field, matches } in fields.filter(|it| it.matches.windows(2).any(differ)) {
            let Some(output) = self.output_for(&field) else { continue };
            offers.extend(matches.iter().map(|found| {
                let text = Value::from(&found.value).to_string();
                let label = format!("{field}: {}", shorten(&text, 120));
                let values = IndexMap::from([(output.to_owned(), text)]);
                CandidateValue { label, values, words: None, at: None }
            }));
        }
        offers
    }

    pub fn output_for(&self, field: &str) -> Option<&str> {
        self.attempt.output_for(field)
    }

    /// Each output as far as it is known. Where only the price is in doubt, its currency is known.
    pub fn known_output(&self, candidates: &[CandidateValue]) -> Value {
        let mut output = self.output.clone();
        if let (Value::Map(fields), Some(name)) = (&mut output, self.output_for("currency"))
            && fields.get(name) == Some(&Value::Null)
            && let Some(code) = candidates.first().and_then(|first| first.values.get(name))
            && !code.is_empty()
            && candidates.iter().all(|other| other.values.get(name) == Some(code))
        {
            std::sync::Arc::make_mut(fields).insert(name.into(), code.as_str().into());
        }
        output
    }
}

impl<'a> Attempt<'a> {
    /// The output that is nothing but this field of some stage's result.
    pub(super) fn output_for(&self, field: &str) -> Option<&'a str> {
        let mut outputs = self.task.done_when.output.iter();
        let found = outputs.find(|(_, expr)| {
            let location = expr.as_location().filter(|location| location.stage.is_some());
            location.is_some_and(|location| location.path.last().is_some_and(|last| last == field))
        });
        found.map(|(name, _)| name.as_str())
    }
}
