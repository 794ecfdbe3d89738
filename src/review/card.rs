//! One item, with all that a person needs in order to decide on it.

use std::collections::HashMap;

use indexmap::IndexMap;
use serde::Serialize;

use super::run_view::RunView;
use super::{ChoiceKind, LastDecision};
use crate::engine::{CauseId, EvidenceRef, ItemMemory, ItemNo, ItemState, Status, Tally};
use crate::error::Error;
use crate::memory::{CandidateValue, Proposal};
use crate::product::{self, Excerpt};
use crate::report::ItemResult;
use crate::store::{RunId, Store};
use crate::value::{Fields, Value};

/// One item, with all that a person needs in order to decide on it.
#[derive(Serialize)]
pub struct Card {
    #[serde(flatten)]
    pub result: ItemResult,
    /// The host that it goes to first.
    pub host: Option<String>,
    pub cause: Option<CauseId>,
    /// How many items wait for this cause, this one included.
    pub alike: u64,
    /// Whether it did not wait for this cause in the run before.
    pub is_new: bool,
    /// Each output as far as it is known, which is what accepting it would export.
    pub proposed: Fields,
    pub candidates: Vec<CandidateValue>,
    /// The values that its draft is made from, which an amendment can change.
    pub amendable: IndexMap<String, String>,
    /// What may be done with it now.
    pub moves: Vec<ChoiceKind>,
    /// Whether an answer to it could teach a lesson.
    pub may_teach: bool,
    pub in_sample: bool,
    pub decided: Option<LastDecision>,
    pub earlier: Option<EarlierAnswer>,
}

/// An answer from an earlier run that does not settle the item now.
#[derive(Serialize)]
pub struct EarlierAnswer {
    pub answer: String,
    pub run_id: String,
    /// What is different now, in words.
    pub changes: Vec<String>,
    /// What it was given on, once its run has been removed.
    pub evidence: Vec<EvidenceRef>,
}

/// The product's own part of an item's page, with what picking each amount would set.
#[derive(Serialize)]
pub struct ProductPart {
    pub excerpt: Excerpt,
    /// By where the amount starts in the page's text.
    picks: HashMap<usize, CandidateValue>,
    marked_up: Vec<CandidateValue>,
    others: Vec<CandidateValue>,
}

pub fn card(store: &Store, run: Option<&RunId>, key: &str) -> Result<Card, Error> {
    let view = RunView::open(store, run)?;
    view.card(view.find(key)?, &view.snapshot.tally(view.run.number)?)
}

/// `None` if the product reader was given no page for the item.
pub fn product_part(store: &Store, run: &RunId, key: &str) -> Result<Option<ProductPart>, Error> {
    let view = RunView::open(store, Some(run))?;
    let number = view.find(key)?;
    let Ok(ending) = view.ending(number, &view.state(number)?) else { return Ok(None) };
    let proposal = ending.attempt(&view).propose();
    let Some(page) = proposal.product_page() else { return Ok(None) };
    let excerpt = product::excerpt(page.source(), &page.lessons(&view.lessons));
    let pieces = excerpt.lines.iter().flat_map(|line| &line.pieces);
    let picks = pieces.filter_map(|piece| proposal.picking(piece.amount.as_ref()?));
    let [marked_up, others] = [&excerpt.marked_up, &excerpt.others]
        .map(|amounts| amounts.iter().filter_map(|amount| proposal.picking(amount)).collect());
    let picks = picks.filter_map(|pick| Some((pick.at?, pick))).collect();
    Ok(Some(ProductPart { excerpt, picks, marked_up, others }))
}

impl RunView {
    pub(super) fn card(&self, number: ItemNo, tally: &Tally) -> Result<Card, Error> {
        let (item, state) = (self.item(number)?, self.state(number)?);
        let memory = self.snapshot.memory(&self.run.task, &item.key)?;
        let cause = state.waiting_cause();
        let since = cause.and_then(|cause| memory.waiting_since(cause.id()));
        let mut card = Card {
            result: ItemResult::read(&self.snapshot, &self.run, number)?,
            host: self.hosts.get(item.lane as usize).filter(|host| !host.is_empty()).cloned(),
            cause: cause.map(|cause| cause.id()),
            alike: cause.and_then(|cause| tally.causes.get(cause)).copied().unwrap_or(0),
            is_new: cause.is_some() && since.is_none_or(|run| run == self.run.id.as_str()),
            proposed: Fields::new(),
            candidates: Vec::new(),
            amendable: IndexMap::new(),
            moves: ChoiceKind::all_open(&state),
            may_teach: false,
            in_sample: state.reviewed.drawn.is_some(),
            decided: LastDecision::in_journal(&self.journal(number)?),
            earlier: None,
        };
        // An item whose evidence is damaged must still be shown, so that it can be rejected.
        let Ok(ending) = self.ending(number, &state) else { return Ok(card) };
        let proposal = ending.attempt(self).propose();
        card.candidates = proposal.candidates();
        let proposed = self.proposed(&state, &proposal);
        let proposed = proposed.unwrap_or_else(|_| proposal.known_output(&card.candidates));
        if card.moves.contains(&ChoiceKind::Amend) {
            let values = self.amendable(&state, &proposal).into_iter();
            card.amendable = values.map(|(name, (_, value))| (name, value.to_string())).collect();
        }
        let has_unmade_write = self.unmade_write(&state, &proposal).is_some();
        card.moves.retain(|kind| match kind {
            ChoiceKind::Accept => {
                !has_unmade_write && self.empty_output(&state, &proposal, &proposed).is_none()
            }
            ChoiceKind::Correct => !has_unmade_write,
            ChoiceKind::Overrule => has_unmade_write,
            ChoiceKind::Amend => !card.amendable.is_empty(),
            _ => true,
        });
        card.may_teach =
            proposal.product_page().is_some() || !proposal.teachable_checks().is_empty();
        card.earlier = earlier_answer(&state, &memory, &proposal, self.run.id.as_str());
        if let Value::Map(fields) = proposed {
            card.proposed = Fields::clone(&fields);
        }
        Ok(card)
    }
}

fn earlier_answer(
    state: &ItemState,
    memory: &ItemMemory,
    proposal: &Proposal,
    run: &str,
) -> Option<EarlierAnswer> {
    let answer = memory.answers().find(|answer| answer.run != run)?;
    let changes = answer.situation.as_ref().map(|then| then.differences(&proposal.situation()));
    (state.status == Status::NeedsHuman).then(|| EarlierAnswer {
        answer: answer.to_string(),
        run_id: answer.run.clone(),
        changes: changes.unwrap_or_default(),
        evidence: memory.evidence_from(&answer.run).to_vec(),
    })
}
