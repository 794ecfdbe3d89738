//! Moving the entries that format 1 kept in workflows to the blob store, and closing those.

use std::time::Duration;

use futures_util::TryStreamExt;
use temporalio_client::errors::{WorkflowInteractionError, WorkflowQueryError};
use temporalio_client::{RpcOptions, WorkflowQueryOptions, WorkflowTerminateOptions};

use super::{ClusterLedger, EntryCursor, EntryId, LedgerWorkflow, workflow_prefix};
use crate::cluster::payloads::ItemBatch;
use crate::cluster::service::{refused, with_retries};
use crate::error::Error;

/// A query that a stalled worker has taken is sent again after this.
const QUERY_TIMEOUT: Duration = Duration::from_secs(6);
const MAX_CONCURRENT_IMPORTS: usize = 4;

impl ClusterLedger {
    /// Gives an entry that has no record the state of its workflow, if it has one.
    pub(super) async fn import(&self, cursor: &mut EntryCursor) -> Result<(), Error> {
        let workflow = self.client.get_workflow_handle::<LedgerWorkflow>(&cursor.id.workflow);
        let rpc = RpcOptions::builder().timeout(QUERY_TIMEOUT).build();
        let options = WorkflowQueryOptions::builder().rpc_options(rpc).build();
        let query = || workflow.query(LedgerWorkflow::read, (), options.clone());
        let state = match with_retries(query).await {
            Err(WorkflowQueryError::NotFound(_)) => return Ok(()),
            state => state.map_err(refused)?,
        };
        // A blob store that lacks the entry's checkpoint is another one, and must not take it.
        if let Some(checkpoint) = state.owner_checkpoint {
            self.blob_store.get::<ItemBatch>(checkpoint).await?;
        }
        self.append(cursor, state.into()).await?;
        self.close_workflow(&cursor.id).await
    }

    /// Imports every entry of the task whose workflow is still open.
    pub async fn import_all(&self, task: &str) -> Result<(), Error> {
        let prefix = workflow_prefix(task);
        // A name that was cut short may be another task's too. Its entries move as they are used.
        if !prefix.contains(task) || task.contains(['\'', '\\']) {
            return Ok(());
        }
        let query = format!(
            "WorkflowType = 'counterfoil.ledger' AND ExecutionStatus = 'Running' \
             AND WorkflowId STARTS_WITH '{prefix}'"
        );
        let prefix = &prefix;
        let open = self.client.list_workflows(query, Default::default()).map_err(refused);
        let imports = open.try_for_each_concurrent(MAX_CONCURRENT_IMPORTS, |listed| async move {
            // Some databases match without regard to case.
            if !listed.id().starts_with(prefix) {
                return Ok(());
            }
            let mut cursor = EntryCursor::new(EntryId { workflow: listed.id().to_owned() });
            self.refresh(&mut cursor).await?;
            match cursor.count {
                0 => self.import(&mut cursor).await,
                _ => self.close_workflow(&cursor.id).await,
            }
        });
        imports.await
    }

    async fn close_workflow(&self, id: &EntryId) -> Result<(), Error> {
        let workflow = self.client.get_workflow_handle::<LedgerWorkflow>(&id.workflow);
        let reason = "its entry has moved to the evidence store";
        let options = || WorkflowTerminateOptions::builder().reason(reason).build();
        match with_retries(|| workflow.terminate(options())).await {
            Ok(()) | Err(WorkflowInteractionError::NotFound(_)) => Ok(()),
            Err(error) => Err(refused(error)),
        }
    }
}
