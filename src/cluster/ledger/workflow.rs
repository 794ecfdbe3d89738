//! One entry of the ledger, as a workflow whose ID is made from its task, stage and item.

use std::collections::VecDeque;
use std::time::Duration;

use futures_util::future::{Either, select};
use serde::{Deserialize, Serialize};
use temporalio_macros::{workflow, workflow_methods};
use temporalio_sdk::{SyncWorkflowContext, WorkflowContext, WorkflowContextView, WorkflowResult};

use crate::engine::ledger::{LedgerEntry, LedgerUpdate};
use crate::hash::Hash;
use crate::task::Effect;

const IDLE: Duration = Duration::from_secs(30 * 24 * 3600);
const CHANGES_IN_A_HISTORY: u32 = 200;
const TOKENS_KEPT: usize = 64;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct LedgerState {
    pub entry: LedgerEntry,
    /// Who made the latest claim.
    pub holder: Option<ClaimHolder>,
    /// The item's latest chapter in the run whose write the open intent is.
    pub witness: Option<Hash>,
    tokens: VecDeque<u64>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct ClaimHolder {
    #[serde(rename = "brief")]
    pub run_spec: Hash,
    /// The ID of its shard's workflow.
    pub shard: String,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct LedgerCommand {
    pub run: String,
    pub effect: Effect,
    pub change: LedgerUpdate,
    pub token: u64,
    pub holder: Option<ClaimHolder>,
    pub witness: Option<Hash>,
}

impl LedgerState {
    fn post(&mut self, command: LedgerCommand) -> bool {
        if self.tokens.contains(&command.token) {
            return true;
        } else if !self.entry.change(&command.run, command.effect, &command.change) {
            return false;
        }
        self.tokens.push_front(command.token);
        self.tokens.truncate(TOKENS_KEPT);
        let open = self.entry.open.as_ref().filter(|open| open.run == command.run);
        if open.is_some_and(|open| open.intent.origin.is_none()) {
            self.witness = command.witness.or(self.witness);
        }
        self.holder = command.holder.or(self.holder.take());
        true
    }

    fn is_blank(&self) -> bool {
        self.entry == LedgerEntry { version: self.entry.version, ..LedgerEntry::default() }
    }
}

#[workflow]
pub struct LedgerWorkflow {
    ledger_state: LedgerState,
    changes: u32,
}

#[workflow_methods]
impl LedgerWorkflow {
    #[init]
    fn new(_: &WorkflowContextView, ledger_state: LedgerState) -> Self {
        Self { ledger_state, changes: 0 }
    }

    /// It ends only when it has nothing to tell, since Temporal forgets workflows that have ended.
    #[run(name = "counterfoil.ledger")]
    pub async fn run(ctx: &mut WorkflowContext<Self>) -> WorkflowResult<()> {
        let busy = ctx.wait_condition(|entry| entry.changes >= CHANGES_IN_A_HISTORY);
        if let Either::Left((waited, _)) = select(Box::pin(busy), Box::pin(ctx.timer(IDLE))).await {
            waited?;
        }
        let (ledger_state, changes) =
            ctx.state(|entry| (entry.ledger_state.clone(), entry.changes));
        if changes == 0 && ledger_state.is_blank() {
            return Ok(());
        }
        match ctx.continue_as_new(ledger_state, Default::default())? {}
    }

    #[query(name = "folio")]
    pub fn ledger_state(&self, _: &WorkflowContextView) -> LedgerState {
        self.ledger_state.clone()
    }

    /// Says whether the change could be made.
    #[update(name = "claim")]
    pub fn claim(&mut self, _: &mut SyncWorkflowContext<Self>, command: LedgerCommand) -> bool {
        self.changes += 1;
        self.ledger_state.post(command)
    }

    #[signal(name = "tell")]
    pub fn tell(&mut self, _: &mut SyncWorkflowContext<Self>, command: LedgerCommand) {
        self.changes += 1;
        self.ledger_state.post(command);
    }
}
