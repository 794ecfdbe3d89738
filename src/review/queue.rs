//! The items that need a person, in the order in which to ask about them.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use serde::Serialize;

use super::Card;
use super::run_view::RunView;
use crate::actions::NO_SINGLE_PRICE;
use crate::engine::{CauseId, ItemNo, Reason, Status};
use crate::error::Error;
use crate::report::Filter;
use crate::store::{RunHeader, RunId, Snapshot, Store};

/// One item to ask about, and the others that a lesson from its answer may settle.
pub struct Question {
    pub item: ItemNo,
    pub others: Vec<ItemNo>,
}

/// An item's card in the queue.
#[derive(Serialize)]
pub struct QueuedCard {
    #[serde(flatten)]
    pub card: Card,
    /// How many items an answer to it may settle, itself included.
    pub settles: usize,
    /// The key of the item that is asked about in its place.
    pub follows: Option<String>,
}

/// Which waiting items to list.
#[derive(Clone, Copy)]
pub struct QueueFilter<'a> {
    /// With none, any.
    pub reasons: &'a [Reason],
    pub host: Option<&'a str>,
    pub only_new: bool,
}

/// The pages of one shop that have no single price are one question. The largest come first.
pub fn questions(
    snapshot: &Snapshot,
    run: &RunHeader,
    items: &[ItemNo],
) -> Result<Vec<Question>, Error> {
    let causes = snapshot.tally(run.number)?.causes.into_keys();
    let teachable = causes.filter(|cause| cause.label == NO_SINGLE_PRICE);
    let teachable: Vec<CauseId> = teachable.map(|cause| cause.id()).collect();
    let mut questions: Vec<Question> = Vec::new();
    let mut of_shop = HashMap::new();
    for entry in snapshot.status_index(run.number)? {
        let (item, entry) = entry?;
        if items.binary_search(&item).is_err() {
            continue;
        }
        let place = match entry.cause.is_some_and(|cause| teachable.contains(&cause)) {
            true => *of_shop.entry(entry.lane).or_insert(questions.len()),
            false => questions.len(),
        };
        match questions.get_mut(place) {
            Some(question) => question.others.push(item),
            None => questions.push(Question { item, others: Vec::new() }),
        }
    }
    questions.sort_by_key(|question| Reverse(question.others.len()));
    Ok(questions)
}

/// Every matching item's card. The others of a question follow its own.
pub fn queue(
    store: &Store,
    run: Option<&RunId>,
    only: QueueFilter,
) -> Result<Vec<QueuedCard>, Error> {
    let view = RunView::open(store, run)?;
    let tally = view.snapshot.tally(view.run.number)?;
    let host = only.host.map(|host| view.host_named(host)).transpose()?;
    let waiting = Filter { host, ..Filter::with_status(Status::NeedsHuman) };
    let causes = tally.causes.keys();
    let causes = causes.filter(|it| only.reasons.is_empty() || only.reasons.contains(&it.reason));
    let causes: HashSet<u64> = causes.map(|cause| cause.id().0).collect();
    let mut cards = HashMap::new();
    let mut items = Vec::new();
    for number in waiting.apply(&view.snapshot, &view.run)? {
        let cause = view.state(number)?.waiting_cause().map(|cause| cause.id().0);
        if cause.is_some_and(|cause| causes.contains(&cause)) {
            let card = view.card(number, &tally)?;
            if card.is_new || !only.only_new {
                cards.insert(number, card);
                items.push(number);
            }
        }
    }
    let mut queue = Vec::new();
    for Question { item, others } in questions(&view.snapshot, &view.run, &items)? {
        let (settles, mut follows) = (1 + others.len(), None);
        for card in [item].iter().chain(&others).filter_map(|number| cards.remove(number)) {
            let first = follows.clone().unwrap_or_else(|| card.result.key.clone());
            queue.push(QueuedCard { card, settles, follows: follows.replace(first) });
        }
    }
    Ok(queue)
}

impl RunView {
    /// The run's own name for a host that a user typed, or pasted an address of.
    pub(super) fn host_named(&self, typed: &str) -> Result<String, Error> {
        let name = crate::domains::HostPattern::parse(typed).map(|host| host.to_string());
        let name = name.unwrap_or_else(|| typed.to_owned());
        let exact = self.hosts.iter().find(|host| **host == name);
        let on_a_port = self.hosts.iter().filter(|host| {
            host.rsplit_once(':').is_some_and(|(without_port, _)| without_port == name)
        });
        match (exact, on_a_port.collect::<Vec<_>>().as_slice()) {
            (Some(host), _) | (None, &[host]) => Ok(host.clone()),
            _ => {
                let hint = crate::text::hint(
                    typed,
                    self.hosts.iter().filter(|it| !it.is_empty()).take(20),
                );
                Err(Error::Usage(format!("no item of {} goes to {typed}; {hint}", self.run.id)))
            }
        }
    }
}
