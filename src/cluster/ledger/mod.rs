//! The ledger of writes in Temporal, as one run reads and changes it.

mod workflow;

use std::time::Duration;

use temporalio_client::errors::WorkflowQueryError;
use temporalio_client::{
    Client, RpcOptions, WorkflowIdConflictPolicy, WorkflowQueryOptions, WorkflowStartOptions,
    WorkflowUpdateWithStartOptions,
};

use self::workflow::Posting;
pub use self::workflow::{Folio, Holder, LedgerEntry};
use super::papers::Owed;
use super::service::{insist, is_running, refused};
use crate::Error;
use crate::engine::Hash;
use crate::engine::ledger::Entry;
use crate::spec::Effect;
use crate::store::LedgerKey;

/// The same for every task queue, since an entry outlives the workers that began it.
pub const QUEUE: &str = "counterfoil-ledger";
/// A query that a stalled worker has taken is asked again after this.
const QUERY_WAIT: Duration = Duration::from_secs(6);

#[derive(Clone)]
pub struct Ledger {
    pub client: Client,
    /// The run's name in it.
    pub run: String,
}

impl Ledger {
    pub async fn folio(&self, key: &LedgerKey) -> Result<Folio, Error> {
        let entry = self.client.get_workflow_handle::<LedgerEntry>(workflow_id(key));
        let patience = RpcOptions::builder().timeout(QUERY_WAIT).build();
        let options = WorkflowQueryOptions::builder().rpc_options(patience).build();
        match insist(|| entry.query(LedgerEntry::folio, (), options.clone())).await {
            Err(WorkflowQueryError::NotFound(_)) => Ok(Folio::default()),
            folio => folio.map_err(refused),
        }
    }

    /// The entry as the engine is to see it, or `None` while another live run is making the write.
    /// `has_intent` is whether the item, in the shipment `brief`, knows of an intent of its own.
    pub async fn entry(
        &self,
        key: &LedgerKey,
        brief: Hash,
        has_intent: bool,
    ) -> Result<Option<Entry>, Error> {
        let Folio { mut entry, holder, .. } = self.folio(key).await?;
        let live = entry.open.as_mut().filter(|open| !open.abandoned);
        let Some((open, holder)) = live.zip(holder) else { return Ok(Some(entry)) };
        if open.run == self.run && has_intent {
            return Ok(Some(entry));
        } else if holder.brief != brief && is_running(&self.client, &holder.shard).await? {
            return Ok(None);
        } else if open.run != self.run {
            return Ok(Some(entry));
        }
        // This run made a claim that its journal does not have.
        if let Some(origin) = open.intent.origin.clone() {
            open.run = origin;
        } else if holder.brief != brief {
            // That shipment's results were lost, so the write may have been sent.
            open.run = format!("{} (an earlier sitting)", self.run);
        } else if key.effect == Effect::Once {
            // Leave to send it comes only after the claim is in the journal.
            entry.open = None;
        }
        Ok(Some(entry))
    }

    /// Says whether the claim was granted.
    pub async fn claim(&self, claim: &Owed, holder: Holder, witness: Hash) -> Result<bool, Error> {
        let posting = Posting { holder: Some(holder), ..self.posting(claim, Some(witness)) };
        let claimed = insist(|| {
            let policy = WorkflowIdConflictPolicy::UseExisting;
            self.client.execute_update_with_start_workflow(
                LedgerEntry::run,
                Folio::default(),
                LedgerEntry::claim,
                posting.clone(),
                WorkflowUpdateWithStartOptions::new(QUEUE, workflow_id(&claim.key), policy).build(),
            )
        });
        claimed.await.map_err(refused)
    }

    /// Makes changes that cannot be refused, in order.
    pub async fn tell(&self, changes: &[Owed], witness: Option<Hash>) -> Result<(), Error> {
        for owed in changes {
            let told = insist(|| {
                self.client.signal_with_start_workflow(
                    LedgerEntry::run,
                    Folio::default(),
                    LedgerEntry::tell,
                    self.posting(owed, witness),
                    WorkflowStartOptions::new(QUEUE, workflow_id(&owed.key)).build(),
                )
            });
            told.await.map_err(refused)?;
        }
        Ok(())
    }

    fn posting(&self, owed: &Owed, witness: Option<Hash>) -> Posting {
        let (run, change) = (self.run.clone(), owed.change.clone());
        Posting { run, effect: owed.key.effect, change, token: owed.token, holder: None, witness }
    }
}

/// An item's key can be of any length, and is not for everybody who may list workflows.
fn workflow_id(LedgerKey { task, stage, item, .. }: &LedgerKey) -> String {
    let hash = Hash::of(format!("{task}\0{stage}\0{item}").as_bytes());
    format!("counterfoil-ledger/{task:.60}/{stage:.60}/{hash:.32}")
}
