//! One entry of the ledger, as a workflow whose ID is made from its task, stage and item.

use std::collections::VecDeque;
use std::time::Duration;

use futures_util::future::{Either, select};
use serde::{Deserialize, Serialize};
use temporalio_macros::{workflow, workflow_methods};
use temporalio_sdk::{SyncWorkflowContext, WorkflowContext, WorkflowContextView, WorkflowResult};

use crate::engine::Hash;
use crate::engine::ledger::{Change, Entry};
use crate::spec::Effect;

const IDLE: Duration = Duration::from_secs(30 * 24 * 3600);
const CHANGES_IN_A_HISTORY: u32 = 200;
const TOKENS_KEPT: usize = 64;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Folio {
    pub entry: Entry,
    /// Who made the latest claim.
    pub holder: Option<Holder>,
    /// The item's latest chapter in the run whose write the open intent is.
    pub witness: Option<Hash>,
    tokens: VecDeque<u64>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Holder {
    pub brief: Hash,
    /// The ID of its shard's workflow.
    pub shard: String,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Posting {
    pub run: String,
    pub effect: Effect,
    pub change: Change,
    pub token: u64,
    pub holder: Option<Holder>,
    pub witness: Option<Hash>,
}

impl Folio {
    fn post(&mut self, posting: Posting) -> bool {
        if self.tokens.contains(&posting.token) {
            return true;
        } else if !self.entry.change(&posting.run, posting.effect, &posting.change) {
            return false;
        }
        self.tokens.push_front(posting.token);
        self.tokens.truncate(TOKENS_KEPT);
        let open = self.entry.open.as_ref().filter(|open| open.run == posting.run);
        if open.is_some_and(|open| open.intent.origin.is_none()) {
            self.witness = posting.witness.or(self.witness);
        }
        self.holder = posting.holder.or(self.holder.take());
        true
    }

    fn is_blank(&self) -> bool {
        self.entry == Entry { version: self.entry.version, ..Entry::default() }
    }
}

#[workflow]
pub struct LedgerEntry {
    folio: Folio,
    changes: u32,
}

#[workflow_methods]
impl LedgerEntry {
    #[init]
    fn new(_: &WorkflowContextView, folio: Folio) -> Self {
        Self { folio, changes: 0 }
    }

    /// It ends only when it has nothing to tell, since Temporal forgets workflows that have ended.
    #[run(name = "counterfoil.ledger")]
    pub async fn run(ctx: &mut WorkflowContext<Self>) -> WorkflowResult<()> {
        let busy = ctx.wait_condition(|entry| entry.changes >= CHANGES_IN_A_HISTORY);
        if let Either::Left((waited, _)) = select(Box::pin(busy), Box::pin(ctx.timer(IDLE))).await {
            waited?;
        }
        let (folio, changes) = ctx.state(|entry| (entry.folio.clone(), entry.changes));
        if changes == 0 && folio.is_blank() {
            return Ok(());
        }
        match ctx.continue_as_new(folio, Default::default())? {}
    }

    #[query(name = "folio")]
    pub fn folio(&self, _: &WorkflowContextView) -> Folio {
        self.folio.clone()
    }

    /// Says whether the change could be made.
    #[update(name = "claim")]
    pub fn claim(&mut self, _: &mut SyncWorkflowContext<Self>, posting: Posting) -> bool {
        self.changes += 1;
        self.folio.post(posting)
    }

    #[signal(name = "tell")]
    pub fn tell(&mut self, _: &mut SyncWorkflowContext<Self>, posting: Posting) {
        self.changes += 1;
        self.folio.post(posting);
    }
}
