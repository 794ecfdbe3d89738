//! Alerts whose results a person has since withdrawn.

use crate::engine::{CauseId, StoredValue, TaggedValue};
use crate::store::{AlertBasis, Delivery, Snapshot, Store, StoreResult};

/// Of the `named` fields, or with none named, of the whole output.
pub fn digest(output: Option<&StoredValue>, named: &[String]) -> CauseId {
    match output {
        Some(StoredValue::Inline(TaggedValue(output))) if !named.is_empty() => {
            CauseId::of(&Vec::from_iter(named.iter().map(|name| output.get(name))))
        }
        whole => CauseId::of(&whole),
    }
}

/// Whether an item of the run no longer has an output with this digest. A removed run cannot say.
pub fn is_withdrawn(
    snapshot: &Snapshot,
    (run, key): (&str, &str),
    named: &[String],
    then: CauseId,
) -> StoreResult<bool> {
    let Some(run) = snapshot.run(run)? else { return Ok(false) };
    let Some(state) = snapshot.find_state(run.number, key)? else { return Ok(false) };
    Ok(digest(state.output.as_ref(), named) != then)
}

/// Drops those that have yet to be delivered. Their conditions can then be raised again.
pub fn drop_alerts(store: &Store, task: &str) -> StoreResult<()> {
    let snapshot = store.snapshot()?;
    let (mut dropped, mut states) = (Vec::new(), Vec::new());
    for (number, mut alert) in snapshot.alerts(task)? {
        let Some(AlertBasis { product, outputs, digest }) = &alert.basis else { continue };
        if !alert.is_due() {
            continue;
        }
        let memory = snapshot.memory(task, &alert.key)?;
        if memory.found_wrong().is_some_and(|finding| finding.at >= alert.at)
            || is_withdrawn(&snapshot, (alert.run_id.as_str(), &alert.key), outputs, *digest)?
        {
            let due = alert.delivery.values_mut().filter(|delivery| delivery.is_due());
            due.for_each(|delivery| *delivery = Delivery::Dropped);
            states.push(((alert.name.clone(), *product, alert.key.clone()), None));
            dropped.push((number, alert));
        }
    }
    if dropped.is_empty() {
        return Ok(());
    }
    // In this order, a crash between the two loses no alert.
    store.raise_alerts(task, &states, &[], &[])?;
    store.record_alerts(task, &dropped)
}
