//! Reaching a run's cluster from a store: to submit work, deliver decisions or read the ledger.

use std::time::Duration;

use futures_util::future::try_join_all;
use tokio::time::timeout;

use super::blob_store::BlobStore;
use super::ledger::{ClusterLedger, deliver_next, ledger_keys};
use super::service::TemporalService;
use crate::engine::ledger::LedgerEntry;
use crate::error::Error;
use crate::executor::wrong_backend;
use crate::store::{Cluster, Store};
use crate::task::Task;

/// How long a person waits for a connection, or for one decision to be delivered.
const DELIVERY_TIMEOUT: Duration = Duration::from_secs(15);
const MAX_CONCURRENT_READS: usize = 32;

/// Refuses a cluster that the task cannot run on, and binds the task to it if it writes.
/// Gives the cluster with the address and the namespace that were used.
pub async fn check(store: &Store, task: &Task, cluster: &Cluster) -> Result<Cluster, Error> {
    let service = TemporalService::connect(cluster).await?;
    open_ledger(store, task, &service, cluster).await.map(|_| service.pin(cluster))
}

/// Delivers the task's outbox. `refusals` gains a line for each decision that is not taken.
pub async fn deliver_decisions(
    store: &Store,
    task: &Task,
    cluster: &Cluster,
    refusals: &mut Vec<String>,
) -> Result<(), Error> {
    let late = |_| Error::Failed(format!("Temporal or {} does not answer", cluster.evidence));
    let ledger = timeout(DELIVERY_TIMEOUT, connect(store, task, cluster)).await.map_err(late)??;
    loop {
        let next = deliver_next(&ledger, store, &task.name, refusals);
        if !timeout(DELIVERY_TIMEOUT, next).await.map_err(late)?? {
            return Ok(());
        }
    }
}

/// The first of these items for which `find` gives something in one of its ledger's entries.
pub async fn search_ledger<'k>(
    store: &Store,
    task: &Task,
    cluster: &Cluster,
    items: &'k [String],
    find: impl Fn(&LedgerEntry) -> Option<String>,
) -> Result<Option<(&'k str, String)>, Error> {
    let ledger = connect(store, task, cluster).await?;
    for items in items.chunks(MAX_CONCURRENT_READS) {
        let mut keys = Vec::new();
        for item in items {
            keys.extend(ledger_keys(task, item).into_iter().map(|(_, key)| (item.as_str(), key)));
        }
        let reads: Vec<_> = keys.iter().map(|(_, key)| ledger.read_records(key)).collect();
        for ((item, _), cursor) in keys.iter().zip(try_join_all(reads).await?) {
            if let Some(found) = find(&cursor.record.entry) {
                return Ok(Some((item, found)));
            }
        }
    }
    Ok(None)
}

async fn connect(store: &Store, task: &Task, cluster: &Cluster) -> Result<ClusterLedger, Error> {
    open_ledger(store, task, &TemporalService::connect(cluster).await?, cluster).await
}

/// Opens the blob store. If the task writes, it and the namespace must be those of its ledger.
pub(super) async fn open_ledger(
    store: &Store,
    task: &Task,
    service: &TemporalService,
    cluster: &Cluster,
) -> Result<ClusterLedger, Error> {
    let blob_store = BlobStore::open(&cluster.evidence).await?;
    let ledger = ClusterLedger { client: service.client.clone(), blob_store };
    if task.writes() {
        ledger.blob_store.ensure_exclusive_creation().await?;
        match store.bind_ledger(&task.name, service.location.clone())? {
            Some(location) if location.namespace_id == service.location.namespace_id => {}
            Some(location) => return Err(wrong_backend(task, &location.description)),
            None => return Err(wrong_backend(task, "this store")),
        }
        ledger.check_location(store, &task.name).await?;
    }
    Ok(ledger)
}
