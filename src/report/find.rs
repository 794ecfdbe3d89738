//! Finding items in a large run, from its indexes alone.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::Serialize;

use super::{ItemResult, both};
use crate::domains::HostPattern;
use crate::engine::{Cause, CauseId, ItemNo, Lane, Reason, Status};
use crate::error::{Error, StoreError};
use crate::store::{RunHeader, RunId, Snapshot, StatusIndexEntry, Store};
use crate::text::Search;

/// Conditions that must all hold. `reason`, `cause` and `host` match only items that need a person.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    pub status: Option<Status>,
    pub reason: Option<Reason>,
    pub cause: Option<CauseId>,
    pub host: Option<String>,
    /// The host that an item goes to first, whatever its status.
    pub shop: Option<String>,
    /// Part of the key, of a cell of the input, or of the last known output.
    pub search: Option<String>,
}

/// One page of the items that match a filter.
#[derive(Serialize)]
pub struct ItemPage {
    /// How many items match, on all pages.
    pub total: u64,
    pub items: Vec<ItemResult>,
}

/// Items of one host that need a person for one cause.
#[derive(Serialize)]
pub struct HostCause {
    pub count: u64,
    pub host: Option<String>,
    pub id: CauseId,
    pub reason: Reason,
    pub stage: Option<String>,
    pub cause: String,
}

impl Filter {
    pub fn with_status(status: Status) -> Self {
        Self { status: Some(status), ..Self::default() }
    }

    /// The items that match, in the order of the input.
    pub fn apply(&self, snapshot: &Snapshot, run: &RunHeader) -> Result<Vec<ItemNo>, StoreError> {
        let mut items = self.by_status(snapshot, run)?;
        if let Some(shop) = &self.shop {
            let (lane, lanes) = (lane_of(snapshot, run, shop)?, snapshot.lanes(run.number)?);
            items.retain(|item| lanes.get(*item as usize).copied() == lane);
        }
        if let Some(search) = self.search.as_deref().map(Search::new) {
            let found = found_by(snapshot, run, &search)?;
            items.retain(|item| found.get(*item as usize) == Some(&true));
        }
        Ok(items)
    }

    pub fn is_set(&self) -> bool {
        let Self { status, reason, cause, host, shop, search } = self;
        status.is_some()
            || reason.is_some()
            || cause.is_some()
            || [host, shop, search].iter().any(|it| it.is_some())
    }

    fn by_status(&self, snapshot: &Snapshot, run: &RunHeader) -> Result<Vec<ItemNo>, StoreError> {
        let matching = |wanted: &dyn Fn(&StatusIndexEntry) -> bool| {
            snapshot.status_index_where(run.number, usize::MAX, wanted)
        };
        let pending =
            || snapshot.pending(run.number).map(|all| all.into_iter().map(|(item, _)| item));
        if self.reason.is_some() || self.cause.is_some() || self.host.is_some() {
            let lane =
                self.host.as_ref().map(|host| lane_of(snapshot, run, host)).transpose()?.flatten();
            let causes = causes(snapshot, run)?;
            return matching(&|item| {
                let cause = item.cause.and_then(|id| causes.get(&id));
                cause.is_some_and(|cause| self.reason.is_none_or(|reason| reason == cause.reason))
                    && (self.cause.is_none() || self.cause == item.cause)
                    && (self.host.is_none() || lane == Some(item.lane))
                    && self.status.is_none_or(|status| status == item.status)
            });
        }
        match self.status {
            None => Ok((0..run.total).collect()),
            Some(Status::Pending) => Ok(pending()?.collect()),
            Some(Status::Verified) => {
                let mut others = matching(&|item| item.status != Status::Verified)?;
                others.extend(pending()?);
                others.sort_unstable();
                let mut others = others.into_iter().peekable();
                Ok((0..run.total).filter(|item| others.next_if_eq(item).is_none()).collect())
            }
            Some(status) => matching(&|item| item.status == status),
        }
    }
}

fn lane_of(snapshot: &Snapshot, run: &RunHeader, host: &str) -> Result<Option<Lane>, StoreError> {
    let typed = HostPattern::parse(host).map(|host| host.to_string());
    let hosts = (0..).zip(snapshot.manifest(run.number)?.lanes);
    Ok(hosts
        .into_iter()
        .find(|(_, name)| name == host || Some(name) == typed.as_ref())
        .map(|(lane, _)| lane))
}

/// For each item, whether it matches.
fn found_by(
    snapshot: &Snapshot,
    run: &RunHeader,
    search: &Search,
) -> Result<Vec<bool>, StoreError> {
    let in_input = || {
        let mut items = Vec::new();
        snapshot
            .each_key(run.number, |key, item| items.extend(search.matches(key).then_some(item)))?;
        if run.catalogue.is_none() {
            return Ok([items, snapshot.items_with_cell(run.number, search)?].concat());
        }
        let rows = snapshot.rows_with_cell(run.number, search)?;
        let offers = snapshot.offers(run.number)?.into_iter();
        let offers = offers
            .filter(|it| rows.binary_search(&it.row).is_ok() || search.matches(&it.competitor));
        Ok(items.into_iter().chain(offers.map(|offer| offer.item)).collect())
    };
    let in_outputs = || {
        let digests = snapshot.output_digests(run.number, run.total)?;
        let has_none = |item: ItemNo| digests.get(item as usize).is_some_and(|it| !it.has_output);
        let remembered = snapshot.items_remembered_as(run, search, has_none)?;
        Ok([snapshot.with_output_like(run.number, search)?, remembered].concat())
    };
    let (by_input, by_output) = both(in_input, in_outputs)?;
    let mut found = vec![false; run.total as usize];
    for item in by_input.into_iter().chain(by_output) {
        if let Some(found) = found.get_mut(item as usize) {
            *found = true;
        }
    }
    Ok(found)
}

fn causes(snapshot: &Snapshot, run: &RunHeader) -> Result<BTreeMap<CauseId, Cause>, StoreError> {
    Ok(snapshot.tally(run.number)?.causes.into_keys().map(|cause| (cause.id(), cause)).collect())
}

pub fn page(
    store: &Store,
    run: Option<&RunId>,
    filter: &Filter,
    offset: usize,
    limit: usize,
) -> Result<ItemPage, Error> {
    let (run, snapshot) = (store.find_run(run)?, store.snapshot()?);
    let found = filter.apply(&snapshot, &run)?;
    let items = ItemResult::read_all(&snapshot, &run, found.iter().skip(offset).take(limit))?;
    Ok(ItemPage { total: found.len() as u64, items })
}

/// Why items need a person, by the host that each goes to first. The commonest come first.
pub fn causes_by_host(store: &Store, run: Option<&RunId>) -> Result<Vec<HostCause>, Error> {
    let (run, snapshot) = (store.find_run(run)?, store.snapshot()?);
    let (causes, hosts) = (causes(&snapshot, &run)?, snapshot.manifest(run.number)?.lanes);
    let mut counts: BTreeMap<(Lane, CauseId), u64> = BTreeMap::new();
    for entry in snapshot.status_index(run.number)? {
        if let (_, StatusIndexEntry { lane, cause: Some(cause), .. }) = entry? {
            *counts.entry((lane, cause)).or_default() += 1;
        }
    }
    let groups = counts.into_iter().filter_map(|((lane, id), count)| {
        let Cause { reason, stage, label } = causes.get(&id)?.clone();
        let host = hosts.get(lane as usize).filter(|host| !host.is_empty()).cloned();
        Some(HostCause { count, host, id, reason, stage, cause: label })
    });
    let mut groups: Vec<HostCause> = groups.collect();
    groups.sort_by_key(|group| Reverse(group.count));
    Ok(groups)
}

#[cfg(test)]
mod tests {
    use super::{Filter, page};
    use crate::engine::{Reason, Status};
    use crate::executor::Reviewer;
    use crate::report::results_where;
    use crate::review::{Choice, ItemRef, Selection, decide};
    use crate::runner::{Options, Runner};
    use crate::store::Store;
    use crate::task::Task;

    /// The stage never runs. It is there to give each item a host.
    const TASK: &str = r#"
        goal = "Sort the items."
        inputs.key = "id"
        inputs.items = [
          { id = "Fine-1", host = "a" }, { id = "odd-2", host = "a" }, { id = "odd-3", host = "b" },
          { id = "far-4", host = "b" }, { id = "odd-5", host = "b" }, { id = "fine-6", host = "a" },
          { id = "odd-7", host = "a" }, { id = "fine-8", host = "a" },
        ]
        constraints = {}
        stage = [{ name = "page", when = "false", http.url = "http://{{ item.host }}.invalid/" }]
        done_when.checks.named = "item.id != 'far-4'"
        escalation.when.odd = "item.id.startsWith('odd')"
    "#;

    #[tokio::test(flavor = "multi_thread")]
    async fn items_are_found_by_status_cause_host_and_key() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::open(folder.path()).unwrap();
        let options = Options { limit: Some(7), ..Options::default() };
        Runner::new(store.clone(), options).run(Task::parse(TASK, &[]).unwrap()).await.unwrap();
        let seen = [ItemRef { key: "odd-7".to_owned(), seq: None }];
        let reviewer = Reviewer::new(None, None);
        decide(
            &store,
            None,
            Selection::Items(&seen),
            &Choice::Reject,
            Default::default(),
            &reviewer,
        )
        .unwrap();

        let groups = super::causes_by_host(&store, None).unwrap();
        let top = &groups[0];
        assert_eq!((groups.len(), top.count, top.host.as_deref()), (3, 2, Some("b.invalid")));
        let (any, search) = (Filter::default, Some("FINE".to_owned()));
        for (filter, expected) in [
            (Filter::with_status(Status::Verified), "Fine-1 fine-6"),
            (Filter::with_status(Status::Pending), "fine-8"),
            (Filter::with_status(Status::Rejected), "odd-7"),
            (Filter { reason: Some(Reason::AttemptsExhausted), ..any() }, "far-4"),
            (Filter { cause: Some(top.id), ..any() }, "odd-2 odd-3 odd-5"),
            (Filter { cause: Some(top.id), host: top.host.clone(), ..any() }, "odd-3 odd-5"),
            (Filter { host: Some("c.invalid".to_owned()), ..any() }, ""),
            (Filter { search, ..any() }, "Fine-1 fine-6 fine-8"),
        ] {
            let keys = results_where(&store, None, &filter).unwrap().map(|item| item.unwrap().key);
            assert_eq!(keys.collect::<Vec<_>>().join(" "), expected, "{filter:?}");
        }
        let page = page(&store, None, &Filter::with_status(Status::NeedsHuman), 1, 2).unwrap();
        assert_eq!((page.total, page.items.len(), &*page.items[0].key), (4, 2, "odd-3"));
    }
}
