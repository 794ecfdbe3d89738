//! Tests a task's alerts on each row that has a fresh result.

use std::collections::{BTreeMap, HashMap};

use super::withdrawn::{digest, is_withdrawn};
use crate::catalogue::Offer;
use crate::engine::{CauseId, ItemNo, ItemState, Observation, StoredValue};
use crate::error::Error;
use crate::expr::{EvalError, Scope, StageSet};
use crate::report::{ItemResult, Offers, Standing};
use crate::store::{
    Alert, AlertBasis, AlertId, Channel, Delivery, EvidenceSource, RowId, RunHeader, Snapshot,
    Store, TestedRow,
};
use crate::tables::fold;
use crate::task::{AlertRule, Task};
use crate::text::{one_line, shorten};
use crate::time::Timestamp;
use crate::value::{Fields, Value};

const MAX_TEXT_CHARS: usize = 600;

/// The alerts' states as the rows are gone through.
struct Raising<'a> {
    snapshot: &'a Snapshot,
    run: &'a RunHeader,
    task: &'a Task,
    channels: &'a [Channel],
    states: HashMap<AlertId, u64>,
    changes: Vec<(AlertId, Option<u64>)>,
    tested: Vec<(RowId, TestedRow)>,
    raised: Vec<Alert>,
    /// By alert: how many rows it has no answer for, and why not for the first.
    unclear: BTreeMap<&'a str, (usize, String)>,
}

/// Gives the texts of the alerts that have become true.
pub fn raise(
    store: &Store,
    run: &RunHeader,
    task: &Task,
    channels: &[Channel],
) -> Result<Vec<String>, Error> {
    let snapshot = &store.snapshot()?;
    let mut raising = Raising {
        states: snapshot.alert_states(&task.name)?,
        snapshot,
        run,
        task,
        channels,
        changes: Vec::new(),
        tested: Vec::new(),
        raised: Vec::new(),
        unclear: BTreeMap::new(),
    };
    if run.catalogue.is_some() {
        let offers = Offers::read(snapshot, run, None)?;
        for offer in offers.all.iter().filter(|it| it.is_rival && !offers.standing(it).is_unread())
        {
            let product = offers.product(offer.product).map_or(0, |product| product.id);
            raising.test(offer.item, product, Some(cells_of(snapshot, run, &offers, offer)?))?;
        }
    } else {
        (0..run.total).try_for_each(|item| raising.test(item, 0, None))?;
    }
    for (name, (count, why)) in &raising.unclear {
        tracing::warn!("the alert {name} has no answer for {count} of the rows, such as {why}");
    }
    if !raising.changes.is_empty() || !raising.tested.is_empty() {
        store.raise_alerts(&task.name, &raising.changes, &raising.tested, &raising.raised)?;
    }
    Ok(raising.raised.into_iter().map(|alert| alert.text).collect())
}

/// A row's own cells, and what the catalogue has made of them.
fn cells_of(
    snapshot: &Snapshot,
    run: &RunHeader,
    offers: &Offers,
    offer: &Offer,
) -> Result<Fields, Error> {
    let mut cells = snapshot.catalogue_row(run.number, offer.row)?.fields();
    let product = offers.product(offer.product).cloned().unwrap_or_default();
    let known: [(&str, Value); 9] = [
        ("sku", product.sku.into()),
        ("name", product.name.into()),
        ("gtin", offer.gtin.clone().into()),
        ("our_price", product.our_price.into()),
        ("cost", product.cost.into()),
        ("target_price", product.target_price.into()),
        ("currency", offers.currency_of(offer.product).map(String::from).into()),
        ("competitor", offer.competitor.as_str().into()),
        ("is_compared", (offers.standing(offer) == Standing::Compared).into()),
    ];
    cells.extend(known.map(|(name, value)| (name.into(), value)));
    Ok(cells)
}

impl Raising<'_> {
    fn test(&mut self, item: ItemNo, product: u64, cells: Option<Fields>) -> Result<(), Error> {
        let Self { snapshot, run, task, .. } = *self;
        let mut result = ItemResult::read(snapshot, run, item)?;
        if !result.status.has_output() {
            return Ok(());
        }
        let row = (product, result.key.clone());
        let tested = snapshot.tested_row(&task.name, &row)?;
        let state = snapshot.state(run.number, item)?;
        let observed_at = state.observed_at;
        // An old run that is resumed, or an old reading that is carried over, must not undo what a
        // later one has found.
        let is_later = |tested: &TestedRow| {
            tested.run_started > run.started || tested.observed_at > observed_at
        };
        if tested.as_ref().is_some_and(is_later) {
            return Ok(());
        }
        let earlier =
            tested.iter().flat_map(|it| &it.outputs).rfind(|it| it.run != run.id.as_str());
        let (previous, last_known) = self.previous(item, &result.key, earlier)?;
        let is_new_reading = tested
            .as_ref()
            .is_some_and(|it| it.run_started < run.started && it.observed_at < observed_at);
        let last_output = last_known.clone().unwrap_or_else(|| previous.clone());
        let outputs = earlier.cloned().into_iter().chain(self.observation(&state)).collect();
        let now = TestedRow { run_started: run.started, observed_at, outputs };
        if tested.as_ref() != Some(&now) {
            self.tested.push((row, now));
        }
        if let Some(cells) = cells {
            result.input = cells;
            result.input.insert("url".into(), result.key.as_str().into());
        }
        spell_as_read(&mut result.input, task);
        let own = Scope { previous: Some(previous), ..result.scope(task) };
        let before = match last_output {
            Value::Map(output) if is_new_reading => {
                result.output = Fields::clone(&output);
                Some(result.scope(task))
            }
            _ => None,
        };
        let other = last_known.map(|last| Scope { previous: Some(last), ..own.clone() });
        let output = state.output.as_ref();
        for rule in &task.alerts.rules {
            let id = (rule.name.clone(), product, result.key.clone());
            let holds = |scope: &&Scope| matches!(state_of(rule, scope), Ok(Some(_)));
            let scope =
                other.as_ref().filter(|other| !holds(&&own) && holds(other)).unwrap_or(&own);
            let state = match state_of(rule, scope) {
                Ok(state) => state,
                Err(EvalError(why)) => {
                    let first = (0, format!("{}: {why}", result.key));
                    self.unclear.entry(&rule.name).or_insert(first).0 += 1;
                    continue;
                }
            };
            // The last reading may have been corrected, or the row changed, since it was tested.
            let before = before.as_ref().filter(|_| !rule.when.reads().previous);
            let is_true_again =
                state.is_some() && before.is_some_and(|it| matches!(state_of(rule, it), Ok(None)));
            if state == self.states.get(&id).copied() && !is_true_again {
                continue;
            }
            match state {
                Some(about) => {
                    self.states.insert(id.clone(), about);
                    let read = rule.when.reads().stage_fields.iter();
                    let outputs: Vec<String> = read.map(|(_, name)| name.clone()).collect();
                    let basis = AlertBasis { product, digest: digest(output, &outputs), outputs };
                    self.raised.push(self.alert(rule, &result.key, basis, scope));
                }
                None => drop(self.states.remove(&id)),
            }
            self.changes.push((id, state));
        }
        Ok(())
    }

    /// The output that this row's alerts were last tested on. If a run has read the item since
    /// without testing them, that run's output comes second, and a change from either one counts.
    fn previous(
        &self,
        item: ItemNo,
        key: &str,
        tested: Option<&Observation>,
    ) -> Result<(Value, Option<Value>), Error> {
        let Self { snapshot, run, task, .. } = *self;
        let Some(last) = snapshot.last_known(run.number, item)? else {
            return Ok((Value::Null, None));
        };
        let output = snapshot.held(&last.output)?;
        let Some(tested) = tested.filter(|tested| tested.run != last.run) else {
            return Ok((output, None));
        };
        if snapshot.memory(&task.name, key)?.was_found_wrong(tested)
            || is_withdrawn(snapshot, (&tested.run, key), &[], digest(Some(&tested.output), &[]))?
        {
            return Ok((output, None));
        }
        Ok((snapshot.held(&tested.output)?, Some(output)))
    }

    /// `None` if no alert reads `previous`, or if the output is not to last or `gc` could remove it.
    fn observation(&self, state: &ItemState) -> Option<Observation> {
        let Self { run, task, .. } = *self;
        if !task.alerts.rules.iter().any(|rule| rule.when.reads().previous) {
            return None;
        }
        let output =
            state.lasting_output().cloned().filter(|it| matches!(it, StoredValue::Inline(_)))?;
        Some(Observation { run: run.id.to_string(), at: run.started, output })
    }

    fn alert(&self, rule: &AlertRule, key: &str, basis: AlertBasis, scope: &Scope) -> Alert {
        let text =
            rule.say.text(scope).unwrap_or_else(|why| format!("{}: {key} ({})", rule.name, why.0));
        Alert {
            run_id: self.run.id.clone(),
            name: rule.name.clone(),
            key: key.to_owned(),
            basis: Some(basis),
            text: shorten(
                &one_line(&crate::credentials::without_url_passwords(&text)),
                MAX_TEXT_CHARS,
            ),
            at: Timestamp::now(),
            delivery: self.channels.iter().map(|channel| (*channel, Delivery::Waiting)).collect(),
        }
    }
}

/// A digest of what it is about, or `None` if it is false.
fn state_of(rule: &AlertRule, scope: &Scope) -> Result<Option<u64>, EvalError> {
    if !rule.when.test(scope, &mut StageSet::new())? {
        return Ok(None);
    }
    let about = rule.about.as_ref().map(|about| about.compute(scope, &mut StageSet::new()));
    Ok(Some(CauseId::of(&about.transpose()?).0))
}

/// Alerts name columns as the task's other expressions do, whatever their case and spaces.
fn spell_as_read(cells: &mut Fields, task: &Task) {
    let reads = task.alerts.rules.iter().flat_map(|rule| [rule.when.reads(), rule.say.reads()]);
    for name in reads.flat_map(|reads| reads.columns.iter().chain(&reads.tested_columns)) {
        if !cells.contains_key(name.as_str())
            && let Some((_, value)) = cells.iter().find(|(own, _)| fold(own) == fold(name))
        {
            cells.insert(name.as_str().into(), value.clone());
        }
    }
}
