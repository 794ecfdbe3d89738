//! Which blob store holds a task's ledger. Any other would begin an empty one, so Temporal keeps
//! the answer for every store, as the memo of one open workflow for each task.

use temporalio_client::errors::{WorkflowInteractionError, WorkflowStartError};
use temporalio_client::{Client, WorkflowExecutionStatus, WorkflowStartOptions};
use temporalio_common::MemoValues;
use temporalio_macros::{workflow, workflow_methods};
use temporalio_sdk::{WorkflowContext, WorkflowResult};

use super::{ClusterLedger, QUEUE};
use crate::cluster::service::{refused, with_retries};
use crate::error::Error;
use crate::hash::Hash;
use crate::store::{LedgerBucket, Store};

const MEMO: &str = "evidence";

/// The workflow that carries the memo.
#[workflow]
#[derive(Default)]
pub struct LocationWorkflow;

#[workflow_methods]
impl LocationWorkflow {
    #[run(name = "counterfoil.ledger_location")]
    pub async fn run(ctx: &mut WorkflowContext<Self>) -> WorkflowResult<()> {
        Ok(ctx.wait_condition(|_| false).await?)
    }
}

impl ClusterLedger {
    /// For a starter: refuses a blob store that the store or Temporal knows to be the wrong one.
    pub async fn check_location(&self, store: &Store, task: &str) -> Result<(), Error> {
        let stored = store.snapshot()?.ledger_location(task)?.and_then(|it| it.bucket);
        let known = find(&self.client, task).await?.map(|(bucket, _)| bucket);
        for bucket in stored.iter().chain(&known) {
            self.ensure_is(bucket, task).await?;
        }
        match (stored, known) {
            (None, Some(bucket)) => Ok(store.record_ledger_bucket(task, bucket)?),
            _ => Ok(()),
        }
    }

    /// For a worker: makes this blob store the task's, unless it has another. The starter leaves
    /// that to workers, so that an `--evidence` that none of them has never becomes the task's.
    pub async fn bind_location(&self, task: &str) -> Result<(), Error> {
        self.blob_store.ensure_exclusive_creation().await?;
        loop {
            if let Some((bucket, status)) = find(&self.client, task).await? {
                self.ensure_is(&bucket, task).await?;
                if status == WorkflowExecutionStatus::Running {
                    return Ok(());
                }
            }
            let key_hash = Hash::of(&self.blob_store.key().await?.0);
            let bucket = LedgerBucket { url: self.blob_store.url().to_owned(), key_hash };
            let started = with_retries(|| {
                let mut memo = MemoValues::new();
                memo.insert(MEMO, bucket.clone());
                let options = WorkflowStartOptions::new(QUEUE, workflow_id(task)).memo(memo);
                self.client.start_workflow(LocationWorkflow::run, (), options.build())
            });
            match started.await {
                Ok(_) => return Ok(()),
                Err(WorkflowStartError::AlreadyStarted { .. }) => {}
                Err(error) => return Err(refused(error)),
            }
        }
    }

    /// A blob store is known by its key, so that it can be copied, or mounted at another path.
    async fn ensure_is(&self, bucket: &LedgerBucket, task: &str) -> Result<(), Error> {
        let key = self.blob_store.existing_key().await?;
        if key.is_some_and(|key| Hash::of(&key.0) == bucket.key_hash) {
            return Ok(());
        }
        let (here, there) = (self.blob_store.url(), &bucket.url);
        let cause = if here == there {
            format!("{here} no longer holds it. Mount or restore it")
        } else {
            format!(
                "--evidence names {here}, which would begin an empty one. Give --evidence {there}, or copy all of it to the new place"
            )
        };
        Err(Error::Usage(format!(
            "the task {task} has its ledger of writes in {there}, and {cause}. If no earlier write can matter, give the task another `name`."
        )))
    }
}

async fn find(
    client: &Client,
    task: &str,
) -> Result<Option<(LedgerBucket, WorkflowExecutionStatus)>, Error> {
    let id = workflow_id(task);
    let workflow = client.get_workflow_handle::<LocationWorkflow>(&id);
    let found = match with_retries(|| workflow.describe(Default::default())).await {
        Err(WorkflowInteractionError::NotFound(_)) => return Ok(None),
        found => found.map_err(refused)?,
    };
    let foreign =
        || Error::Failed(format!("counterfoil did not start the workflow {id}; delete it"));
    let bucket = found.memo().get(MEMO).ok().flatten().ok_or_else(foreign)?;
    Ok(Some((bucket, found.status())))
}

fn workflow_id(task: &str) -> String {
    format!("counterfoil-task/{task:.60}/{:.12}", Hash::of(task.as_bytes()))
}
