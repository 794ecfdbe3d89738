//! What a person's word on a write in doubt means for the item that asked.

use super::run_view::RunView;
use crate::actions::Prepared;
use crate::engine::ledger::basis;
use crate::engine::{Intent, ItemNo, ItemState, ReviewDecision};
use crate::error::Error;
use crate::executor::ScopeLoader;
use crate::expr::{ContextVar, Scope, StageId};
use crate::store::LedgerKey;
use crate::task::{Effect, Task};

impl RunView {
    /// The inner error says why the write cannot be settled.
    pub(super) fn settlement(
        &self,
        number: ItemNo,
        outer: &ItemState,
        done: bool,
    ) -> Result<Result<ReviewDecision, String>, Error> {
        let call = outer.tool_call().and_then(|it| Some((it, self.task.tool(it.stage, &it.tool)?)));
        let (task, now) = call.map_or((&self.task, outer), |(it, tool)| (&tool.task, &it.state));
        let state = now.before_dismissal().unwrap_or(now);
        let (item, stage) = (self.item(number)?, state.stages.len());
        let Some(spec) = task.stages.get(stage) else {
            return Ok(Ok(ReviewDecision::Settle { done }));
        };
        if now.before_dismissal().is_some() {
            if !done {
                return Ok(Err("its write is settled as not done already".to_owned()));
            } else if !self.is_still_dismissed(&LedgerKey::new(task, stage, &item.key), state)? {
                return Ok(Err("another run has begun or settled this write since".to_owned()));
            }
        }
        let is_another = match &state.intent {
            Some(intent) if done && intent.origin.is_some() => {
                let loader = ScopeLoader { saved: &self.snapshot, unsaved: &[] };
                let asking = outer.before_dismissal().unwrap_or(outer);
                let mut scope = loader.scope(&self.task, &self.run, &item, asking)?;
                if let Some((call, _)) = call {
                    scope = loader.call_scope(task, call, &scope)?;
                }
                is_another_write(task, stage, &scope, intent, &loader)
            }
            Some(_) => false,
            // The ledger will compare the two requests.
            None => done && spec.effect == Some(Effect::Once) && spec.read_back.is_none(),
        };
        Ok(Ok(if is_another {
            ReviewDecision::SettleEarlier
        } else {
            ReviewDecision::Settle { done }
        }))
    }

    /// A cluster's ledger tests this itself, by the version that a decision is about.
    fn is_still_dismissed(&self, key: &LedgerKey, state: &ItemState) -> Result<bool, Error> {
        let dismissed = self.snapshot.ledger(key)?.dismissed;
        let is_ours = |other: &Intent| state.intent.as_ref().is_none_or(|own| own.key == other.key);
        Ok(dismissed.is_some_and(|it| is_ours(&it.intent))
            || self.snapshot.ledger_location(&key.task)?.is_some())
    }
}

/// Whether the item needs another write than the one that an earlier run began.
fn is_another_write(
    task: &Task,
    stage: StageId,
    scope: &Scope,
    earlier: &Intent,
    loader: &ScopeLoader,
) -> bool {
    let spec = &task.stages[stage];
    let Some(read_back) = &spec.read_back else { return false };
    let before = loader.result(&read_back.read, &earlier.before).unwrap_or_default();
    let request = Prepared::preview(spec, &scope.with(ContextVar::Before, before));
    let is_same = request.ok().map(|request| request.evidence().piece.hash == earlier.content());
    if read_back.applied_reads_before() {
        // A new reading would not stop a repeat, so a token that differs must not count.
        is_same == Some(false) && earlier.basis != basis(task, stage, scope)
    } else {
        is_same != Some(true)
    }
}
