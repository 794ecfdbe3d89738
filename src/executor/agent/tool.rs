//! One call to a tool. A read is simply made; a write is an item of the tool's own task.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use tokio::time::Instant;

use crate::actions::agent::{arguments, describe_result};
use crate::actions::read::FreeRetries;
use crate::actions::{self, ActionContext};
use crate::engine::agent::AgentEvent;
use crate::engine::{Blob, Cause, Fault, FaultKind, Reason, TaggedValue};
use crate::executor::{Interrupted, ItemExecutor};
use crate::expr::{ContextVar, StageId};
use crate::llm::ToolCall;
use crate::task::Tool;
use crate::value::Value;

/// What the model is told of a call.
#[derive(Default)]
pub struct ToolResult {
    pub text: String,
    pub failed: bool,
    pub seen: Vec<Blob>,
    /// The constraint that it would have broken.
    pub breach: Option<Fault>,
}

impl ToolResult {
    fn failure(text: String) -> Self {
        Self { text, failed: true, ..Self::default() }
    }
}

impl ItemExecutor {
    /// The fault, if the call cannot be answered until a person has decided.
    pub(super) async fn use_tool(
        &mut self,
        id: StageId,
        tools: &[Arc<Tool>],
        call: &ToolCall,
        answered: &[&ToolCall],
    ) -> Result<Result<ToolResult, Fault>, Interrupted> {
        let Some(tool) = tools.iter().find(|tool| tool.name == call.name) else {
            return Ok(Ok(ToolResult::failure(format!("There is no tool {:?}.", call.name))));
        };
        match arguments(tool, &call.arguments, &self.journal.scope) {
            Err(complaint) => Ok(Ok(ToolResult::failure(complaint))),
            Ok(given) if tool.stage().writes() => {
                let earlier = answered.iter().filter(|it| it.name == call.name);
                let earlier = earlier.map(|it| arguments(tool, &it.arguments, &self.journal.scope));
                self.identical_calls = earlier.filter(|it| it.as_ref() == Ok(&given)).count();
                self.calling_stage.clone_from(&self.task.stages[id].name);
                self.write_by_tool(id, tool, given).await
            }
            Ok(arguments) => self.read_by_tool(id, tool, arguments).await.map(Ok),
        }
    }

    async fn read_by_tool(
        &mut self,
        id: StageId,
        tool: &Tool,
        arguments: Value,
    ) -> Result<ToolResult, Interrupted> {
        let Self { run_context, journal, session, slot, .. } = self;
        let scope = journal.scope.with(ContextVar::Args, arguments);
        let mut context = ActionContext::new(&run_context.env, tool.stage(), &scope, session, slot);
        context.is_tool = true;
        context.workspace = journal.state.workspace(id).map(|it| it.folder.clone());
        let mut free_retries = FreeRetries::default();
        let outcome = loop {
            let outcome = actions::read::read(&mut context).await?;
            if !free_retries.grant(outcome.host_failure.as_ref(), &mut context).await? {
                break outcome;
            }
        };
        let result = actions::result(tool.stage(), &outcome.blobs).map(|it| describe_result(&it));
        let problem = outcome.fault.as_ref().map(|fault| fault.detail.clone());
        let breach = outcome.fault.filter(|fault| fault.final_reason() == Some(Reason::Constraint));
        Ok(ToolResult {
            failed: problem.is_some(),
            text: problem.into_iter().chain(result).collect::<Vec<_>>().join("\n"),
            seen: outcome.blobs,
            breach: breach.map(|it| for_a_person(tool, Reason::Constraint, &it.label, &it.detail)),
        })
    }

    async fn write_by_tool(
        &mut self,
        id: StageId,
        tool: &Tool,
        arguments: Value,
    ) -> Result<Result<ToolResult, Fault>, Interrupted> {
        if self.journal.state.tool_call().is_none() {
            let arguments = TaggedValue(arguments);
            self.record_agent(id, AgentEvent::Call { tool: tool.name.clone(), arguments })?;
        }
        self.journal.enter_call()?;
        let task = std::mem::replace(&mut self.task, tool.task.clone());
        self.in_doubt_since = Instant::now();
        let advanced = self.advance_call().await;
        let result = self.journal.scope.stages.first().map(describe_result);
        let state = self.journal.leave_call();
        self.task = task;
        advanced?;
        let Some(escalation) = state.escalation else {
            let text =
                result.unwrap_or_else(|| "It was so already, and nothing was written.".to_owned());
            return Ok(Ok(ToolResult { text, ..ToolResult::default() }));
        };
        let Cause { reason, label, .. } = escalation.cause;
        // The model may try something else only when the write is known not to have been made.
        let is_harmless =
            matches!(reason, Reason::AttemptsExhausted | Reason::Gone | Reason::Unclear);
        Ok(match is_harmless && state.intent.is_none() && state.stages.is_empty() {
            true => Ok(ToolResult::failure(escalation.detail)),
            false => Err(for_a_person(tool, reason, &label, &escalation.detail)),
        })
    }

    /// Boxed, because the work on an item comes back here.
    fn advance_call(&mut self) -> BoxFuture<'_, Result<(), Interrupted>> {
        Box::pin(async {
            self.recover()?;
            self.advance().await
        })
    }
}

fn for_a_person(tool: &Tool, reason: Reason, label: &str, detail: &str) -> Fault {
    Fault::new(FaultKind::Rule(reason), label, format!("The agent called {}. {detail}", tool.name))
}
