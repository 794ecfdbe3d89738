//! Alerts whose results a person has since withdrawn.

use crate::engine::CauseId;
use crate::store::{Delivery, Snapshot, Store, StoreResult};

/// Whether an item of the run no longer has the output with this digest. A removed run cannot say.
pub fn is_withdrawn(
    snapshot: &Snapshot,
    run: &str,
    key: &str,
    output: CauseId,
) -> StoreResult<bool> {
    let Some(run) = snapshot.run(run)? else { return Ok(false) };
    let Some(item) = snapshot.find_item(run.number, key)? else { return Ok(false) };
    Ok(CauseId::of(&snapshot.state(run.number, item)?.output) != output)
}

/// Drops those that have yet to be delivered. Their conditions can then be raised again.
pub fn drop_alerts(store: &Store, task: &str) -> StoreResult<()> {
    let snapshot = store.snapshot()?;
    let (mut dropped, mut states) = (Vec::new(), Vec::new());
    for (number, mut alert) in snapshot.alerts(task)? {
        if let Some((product, output)) = alert.basis.filter(|_| alert.is_due())
            && is_withdrawn(&snapshot, alert.run_id.as_str(), &alert.key, output)?
        {
            let due = alert.delivery.values_mut().filter(|delivery| delivery.is_due());
            due.for_each(|delivery| *delivery = Delivery::Dropped);
            states.push(((alert.name.clone(), product, alert.key.clone()), None));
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
