//! The ledger of writes in Temporal, as one run reads and changes it.

mod workflow;

use std::time::Duration;

use temporalio_client::errors::WorkflowQueryError;
use temporalio_client::{
    Client, RpcOptions, WorkflowIdConflictPolicy, WorkflowQueryOptions, WorkflowStartOptions,
    WorkflowUpdateWithStartOptions,
};

use self::workflow::LedgerCommand;
pub use self::workflow::{ClaimHolder, LedgerState, LedgerWorkflow};
use super::payloads::PendingLedgerUpdate;
use super::service::{is_running, refused, with_retries};
use crate::engine::ledger::LedgerEntry;
use crate::error::Error;
use crate::hash::Hash;
use crate::store::LedgerKey;
use crate::task::Effect;

/// The same for every task queue, since an entry outlives the workers that began it.
pub const QUEUE: &str = "counterfoil-ledger";
/// A query that a stalled worker has taken is sent again after this.
const QUERY_TIMEOUT: Duration = Duration::from_secs(6);

/// One run's client of the ledger's workflows.
#[derive(Clone)]
pub struct ClusterLedger {
    pub client: Client,
    /// The run's name in it.
    pub run: String,
}

impl ClusterLedger {
    pub async fn state(&self, key: &LedgerKey) -> Result<LedgerState, Error> {
        let entry = self.client.get_workflow_handle::<LedgerWorkflow>(workflow_id(key));
        let rpc = RpcOptions::builder().timeout(QUERY_TIMEOUT).build();
        let options = WorkflowQueryOptions::builder().rpc_options(rpc).build();
        match with_retries(|| entry.query(LedgerWorkflow::read, (), options.clone())).await {
            Err(WorkflowQueryError::NotFound(_)) => Ok(LedgerState::default()),
            state => state.map_err(refused),
        }
    }

    /// The entry as the engine is to see it, or `None` while another live run is making the write.
    /// `has_intent` is whether the item, in the submission `run_spec`, knows of an intent of its own.
    pub async fn entry(
        &self,
        key: &LedgerKey,
        run_spec: Hash,
        has_intent: bool,
    ) -> Result<Option<LedgerEntry>, Error> {
        let LedgerState { mut entry, holder, .. } = self.state(key).await?;
        let live = entry.open.as_mut().filter(|open| !open.abandoned);
        let Some((open, holder)) = live.zip(holder) else { return Ok(Some(entry)) };
        if open.run == self.run && has_intent {
            return Ok(Some(entry));
        } else if holder.run_spec != run_spec && is_running(&self.client, &holder.shard).await? {
            return Ok(None);
        } else if open.run != self.run {
            return Ok(Some(entry));
        }
        // This run made a claim that its journal does not have.
        if let Some(origin) = open.intent.origin.clone() {
            open.run = origin;
        } else if holder.run_spec != run_spec {
            // That submission's results were lost, so the write may have been sent.
            open.run = format!("{} (an earlier submission)", self.run);
        } else if key.effect == Effect::Once {
            // The permit to send it comes only after the claim is in the journal.
            entry.open = None;
        }
        Ok(Some(entry))
    }

    /// Says whether the claim was granted.
    pub async fn claim(
        &self,
        claim: &PendingLedgerUpdate,
        holder: ClaimHolder,
        checkpoint: Hash,
    ) -> Result<bool, Error> {
        let mut command = self.command(claim, Some(checkpoint));
        command.holder = Some(holder);
        let claimed = with_retries(|| {
            let policy = WorkflowIdConflictPolicy::UseExisting;
            self.client.execute_update_with_start_workflow(
                LedgerWorkflow::run,
                LedgerState::default(),
                LedgerWorkflow::claim,
                command.clone(),
                WorkflowUpdateWithStartOptions::new(QUEUE, workflow_id(&claim.key), policy).build(),
            )
        });
        claimed.await.map_err(refused)
    }

    /// Signals changes that cannot be refused, in order.
    pub async fn send_updates(
        &self,
        updates: &[PendingLedgerUpdate],
        checkpoint: Option<Hash>,
    ) -> Result<(), Error> {
        for update in updates {
            let sent = with_retries(|| {
                self.client.signal_with_start_workflow(
                    LedgerWorkflow::run,
                    LedgerState::default(),
                    LedgerWorkflow::notify,
                    self.command(update, checkpoint),
                    WorkflowStartOptions::new(QUEUE, workflow_id(&update.key)).build(),
                )
            });
            sent.await.map_err(refused)?;
        }
        Ok(())
    }

    fn command(&self, update: &PendingLedgerUpdate, checkpoint: Option<Hash>) -> LedgerCommand {
        let PendingLedgerUpdate { key, change, token } = update.clone();
        let run = self.run.clone();
        LedgerCommand { run, effect: key.effect, change, token, holder: None, checkpoint }
    }
}

/// An item's key can be of any length, and is not for everybody who may list workflows.
fn workflow_id(LedgerKey { task, stage, item, .. }: &LedgerKey) -> String {
    let hash = Hash::of(format!("{task}\0{stage}\0{item}").as_bytes());
    format!("counterfoil-ledger/{task:.60}/{stage:.60}/{hash:.32}")
}
