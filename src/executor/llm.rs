//! An `llm` stage, within the budgets.

use super::{Interrupted, ItemExecutor};
use crate::actions::{ActionOutcome, LlmRequest};
use crate::engine::Fault;
use crate::expr::StageId;
use crate::llm::CallError;
use crate::scheduler::ActivityKind;
use crate::task::LlmSpec;

impl ItemExecutor {
    pub async fn ask_model(
        &mut self,
        id: StageId,
        llm: &LlmSpec,
    ) -> Result<ActionOutcome, Interrupted> {
        let request = match LlmRequest::fill(llm, &self.journal.scope) {
            Ok(request) => request.redacted(&self.context(id)),
            Err(cause) => return Ok(Fault::unclear("cannot fill in the prompt", cause).into()),
        };
        if let Some(kept) = self.journal.state.kept_answer(id)
            && kept.pieces.contains(&request.evidence().piece)
        {
            let loader = self.journal.loader();
            let blobs = kept.pieces.iter().map(|it| loader.blob(it)).collect::<Result<_, _>>()?;
            return Ok(ActionOutcome { claim: Some(true), blobs, ..ActionOutcome::default() });
        }
        self.journal.commit().await?;
        if let Some(fault) = self.spent_budget()? {
            return Ok(fault.into());
        }
        self.begin_activity(ActivityKind::Read, &self.task.clone().stages[id]).await?;
        let (outcome, usage) = match request.perform(llm, &self.context(id)).await {
            Ok(answered) => answered,
            Err(CallError::Account(why)) => return Err(self.stop_run(why)),
            Err(_) => return Err(Interrupted::Postponed),
        };
        self.record_usage(id, usage)?;
        Ok(outcome)
    }
}
