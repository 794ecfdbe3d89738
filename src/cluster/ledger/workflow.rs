//! One entry of the ledger as format 1 kept it. None is started any more: a worker replays one
//! only to import it.

use std::collections::VecDeque;
use std::time::Duration;

use futures_util::future::{Either, select};
use serde::{Deserialize, Serialize};
use temporalio_macros::{workflow, workflow_methods};
use temporalio_sdk::{SyncWorkflowContext, WorkflowContext, WorkflowContextView, WorkflowResult};

use crate::engine::ledger::{LedgerEntry, LedgerUpdate};
use crate::hash::Hash;
use crate::task::Effect;

const MAX_IDLE_TIME: Duration = Duration::from_secs(30 * 24 * 3600);
const MAX_HISTORY_CHANGES: u32 = 200;
const MAX_TOKENS: usize = 64;

/// A ledger workflow's state, which it carries over when it continues as new.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct LedgerState {
    pub entry: LedgerEntry,
    /// Who made the latest claim.
    pub holder: Option<ClaimHolder>,
    /// The item's latest checkpoint in the run that opened the intent.
    #[serde(rename = "witness")]
    pub owner_checkpoint: Option<Hash>,
    /// Of the latest commands, so that one which is sent again is not applied again.
    pub tokens: VecDeque<u64>,
}

/// The submission and shard that claimed a write.
#[derive(Clone, Serialize, Deserialize)]
pub struct ClaimHolder {
    #[serde(rename = "brief")]
    pub run_spec: Hash,
    /// The ID of its shard's workflow.
    pub shard: String,
}

/// The input of the workflow's update and signal: one change to the entry.
#[derive(Clone, Serialize, Deserialize)]
pub struct LedgerCommand {
    pub run: String,
    pub effect: Effect,
    pub change: LedgerUpdate,
    pub token: u64,
    pub holder: Option<ClaimHolder>,
    #[serde(rename = "witness")]
    pub checkpoint: Option<Hash>,
}

impl LedgerState {
    fn apply(&mut self, command: LedgerCommand) -> bool {
        if self.tokens.contains(&command.token) {
            return true;
        }
        if !self.entry.change(&command.run, command.effect, &command.change) {
            return false;
        }
        self.tokens.push_front(command.token);
        self.tokens.truncate(MAX_TOKENS);
        let open = self.entry.open.as_ref().filter(|open| open.run == command.run);
        if open.is_some_and(|open| open.intent.origin.is_none()) {
            self.owner_checkpoint = command.checkpoint.or(self.owner_checkpoint);
        }
        self.holder = command.holder.or(self.holder.take());
        true
    }

    fn is_blank(&self) -> bool {
        self.entry == LedgerEntry { version: self.entry.version, ..LedgerEntry::default() }
    }
}

/// The workflow that holds one entry.
#[workflow]
pub struct LedgerWorkflow {
    state: LedgerState,
    changes: u32,
}

#[workflow_methods]
impl LedgerWorkflow {
    #[init]
    fn new(_: &WorkflowContextView, state: LedgerState) -> Self {
        Self { state, changes: 0 }
    }

    /// It ends only when it holds nothing, since Temporal deletes workflows that have closed.
    #[run(name = "counterfoil.ledger")]
    pub async fn run(ctx: &mut WorkflowContext<Self>) -> WorkflowResult<()> {
        let busy = ctx.wait_condition(|entry| entry.changes >= MAX_HISTORY_CHANGES);
        if let Either::Left((waited, _)) =
            select(Box::pin(busy), Box::pin(ctx.timer(MAX_IDLE_TIME))).await
        {
            waited?;
        }
        let (state, changes) = ctx.state(|entry| (entry.state.clone(), entry.changes));
        if changes == 0 && state.is_blank() {
            return Ok(());
        }
        match ctx.continue_as_new(state, Default::default())? {}
    }

    #[query(name = "folio")]
    pub fn read(&self, _: &WorkflowContextView) -> LedgerState {
        self.state.clone()
    }

    /// An update, whose result says whether the change could be made.
    #[update(name = "claim")]
    pub fn claim(&mut self, _: &mut SyncWorkflowContext<Self>, command: LedgerCommand) -> bool {
        self.changes += 1;
        self.state.apply(command)
    }

    #[signal(name = "tell")]
    pub fn notify(&mut self, _: &mut SyncWorkflowContext<Self>, command: LedgerCommand) {
        self.changes += 1;
        self.state.apply(command);
    }
}
