//! Taking a decision to a cluster's ledger when it is made, and saying if it did not get there.

use serde::Serialize;

use super::Runner;
use crate::error::Error;
use crate::store::{Cluster, RunHeader, RunId, Store};
use crate::task::Task;

/// What became of the decisions that change a ledger on a cluster.
#[derive(Default, Serialize)]
pub struct Delivery {
    /// Why the ledger did not take a decision, for each that it did not.
    pub refused: Vec<String>,
    /// Why some have not reached it yet.
    pub waiting: Option<String>,
}

impl Delivery {
    /// Delivers the decisions of the run's task. It blocks, so async code must not call it.
    pub fn attempt(store: &Store, run: Option<&RunId>) -> Result<Self, Error> {
        let (run, mut delivery) = (store.find_run(run)?, Self::default());
        if store.first_in_outbox(&run.task)?.is_some()
            && let Err(cause) = deliver(store, &run, &mut delivery)
        {
            delivery.waiting = Some(format!(
                "The decision is saved here, but has not reached the cluster's ledger: {}. Other stores do not know of it until this one's next decision, `resume` or `run` of the task.",
                cause.to_string().trim_end_matches('.')
            ));
        }
        Ok(delivery)
    }

    pub fn notices(&self) -> impl Iterator<Item = &String> {
        self.refused.iter().chain(&self.waiting)
    }
}

impl Runner {
    /// For a run with nothing to submit, which has no starter to deliver what is waiting.
    pub(super) async fn deliver_decisions(&self, run: &RunHeader) -> Result<(), Error> {
        if self.store.first_in_outbox(&run.task)?.is_some() {
            let (store, id) = (self.store.clone(), run.id.clone());
            let attempt = tokio::task::spawn_blocking(move || Delivery::attempt(&store, Some(&id)));
            let delivery = attempt.await.map_err(Error::failed)??;
            delivery.notices().for_each(|notice| tracing::warn!("{notice}"));
        }
        Ok(())
    }
}

fn deliver(store: &Store, run: &RunHeader, delivery: &mut Delivery) -> Result<(), Error> {
    let snapshot = store.snapshot()?;
    let task = Task::from_definition(snapshot.manifest(run.number)?.definition)?;
    // A run that began on this machine has no cluster of its own.
    let runs = snapshot.runs()?;
    for run in std::iter::once(run).chain(runs.iter().rev().filter(|it| it.task == run.task)) {
        if let Some(placement) = snapshot.placement(run.number)? {
            drop(snapshot);
            return deliver_to(&placement.cluster, store, &task, delivery);
        }
    }
    Err(Error::failed("no run of this store says where it is"))
}

#[cfg(not(feature = "temporal"))]
fn deliver_to(_: &Cluster, _: &Store, _: &Task, _: &mut Delivery) -> Result<(), Error> {
    Err(Error::usage(super::NO_TEMPORAL))
}

#[cfg(feature = "temporal")]
fn deliver_to(
    cluster: &Cluster,
    store: &Store,
    task: &Task,
    delivery: &mut Delivery,
) -> Result<(), Error> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let refusals = &mut delivery.refused;
    let delivered =
        runtime.block_on(crate::cluster::deliver_decisions(store, task, cluster, refusals));
    // A folder that does not answer holds its thread.
    runtime.shutdown_background();
    delivered
}
