//! Taking people's decisions from a store's outbox to the ledger.

use super::ClusterLedger;
use crate::cluster::payloads::PendingLedgerUpdate;
use crate::error::Error;
use crate::store::{OutboxEntry, Store};

/// Delivers the task's oldest decision, and says whether there was one. If the ledger does not
/// take it, `refusals` gains the reason.
pub async fn deliver_next(
    ledger: &ClusterLedger,
    store: &Store,
    task: &str,
    refusals: &mut Vec<String>,
) -> Result<bool, Error> {
    let Some((token, OutboxEntry { run, key, change })) = store.first_in_outbox(task)? else {
        return Ok(false);
    };
    let update = PendingLedgerUpdate { key, change, token };
    if let Some(objection) = ledger.deliver(&run, &update).await? {
        let item = &update.key.item;
        refusals.push(format!("The ledger did not take the decision on {item}: {objection}."));
    }
    store.clear_outbox(task, token)?;
    Ok(true)
}
