//! One call to a tool. A read is simply made; a write is an item of the tool's own task.

use std::pin::Pin;
use std::sync::Arc;

use crate::actions::agent::{arguments, tell_result};
use crate::actions::read::Excuses;
use crate::actions::{self, Context};
use crate::engine::agent::AgentEvent;
use crate::engine::{Blob, Exact, Fault, FaultKind, Reason};
use crate::expr::{Special, StageId};
use crate::model::ToolCall;
use crate::runner::work::{Halt, Work};
use crate::spec::Tool;
use crate::value::Value;

/// What the model is told of a call.
#[derive(Default)]
pub struct Used {
    pub text: String,
    pub failed: bool,
    pub seen: Vec<Blob>,
    /// The constraint that it would have broken.
    pub breach: Option<Fault>,
}

impl Used {
    fn failure(text: String) -> Self {
        Self { text, failed: true, ..Self::default() }
    }
}

impl Work {
    /// The fault, if the call cannot be answered until a person has decided.
    pub(super) async fn use_tool(
        &mut self,
        id: StageId,
        tools: &[Arc<Tool>],
        call: &ToolCall,
    ) -> Result<Result<Used, Fault>, Halt> {
        let Some(tool) = tools.iter().find(|tool| tool.name == call.name) else {
            return Ok(Ok(Used::failure(format!("There is no tool {:?}.", call.name))));
        };
        match arguments(tool, &call.arguments, &self.sheet.scope) {
            Err(complaint) => Ok(Ok(Used::failure(complaint))),
            Ok(arguments) if tool.stage().writes() => self.write_by_tool(id, tool, arguments).await,
            Ok(arguments) => self.read_by_tool(id, tool, arguments).await.map(Ok),
        }
    }

    async fn read_by_tool(
        &mut self,
        id: StageId,
        tool: &Tool,
        arguments: Value,
    ) -> Result<Used, Halt> {
        let (scope, mut excuses) =
            (self.sheet.scope.with(Special::Args, arguments), Excuses::default());
        let mut context = Context::new(
            &self.shared.world,
            tool.stage(),
            &scope,
            &mut self.session,
            &mut self.slot,
        );
        (context.is_tool, context.workspace) =
            (true, self.sheet.state.workspace(id).map(|it| it.folder.clone()));
        let observed = loop {
            let observed = actions::read::read(&mut context).await?;
            if !excuses.grant(observed.trouble.as_ref(), &mut context).await? {
                break observed;
            }
        };
        let result =
            actions::result(tool.stage(), &observed.blobs).map(|result| tell_result(&result));
        let problem = observed.fault.as_ref().map(|fault| fault.detail.clone());
        let breach =
            observed.fault.filter(|fault| fault.final_reason() == Some(Reason::Constraint));
        Ok(Used {
            failed: problem.is_some(),
            text: problem.into_iter().chain(result).collect::<Vec<_>>().join("\n"),
            seen: observed.blobs,
            breach: breach
                .map(|fault| for_a_person(tool, Reason::Constraint, &fault.label, &fault.detail)),
        })
    }

    async fn write_by_tool(
        &mut self,
        id: StageId,
        tool: &Tool,
        arguments: Value,
    ) -> Result<Result<Used, Fault>, Halt> {
        if self.sheet.state.tool_call().is_none() {
            self.note(
                id,
                AgentEvent::Call { tool: tool.name.clone(), arguments: Exact(arguments) },
            )?;
        }
        self.sheet.enter_call()?;
        let task = std::mem::replace(&mut self.task, tool.task.clone());
        self.in_doubt_since = tokio::time::Instant::now();
        let advanced = self.advance_call().await;
        let result = self.sheet.scope.stages.first().map(tell_result);
        let state = self.sheet.leave_call();
        self.task = task;
        advanced?;
        let Some(escalation) = state.escalation else {
            let text =
                result.unwrap_or_else(|| "It was so already, and nothing was written.".to_owned());
            return Ok(Ok(Used { text, ..Used::default() }));
        };
        let (reason, label) = (escalation.cause.reason, &escalation.cause.label);
        // The model may try something else only when the write is known not to have been made.
        let is_harmless =
            matches!(reason, Reason::AttemptsExhausted | Reason::Gone | Reason::Unclear);
        Ok(match is_harmless && state.intent.is_none() && state.stages.is_empty() {
            true => Ok(Used::failure(escalation.detail)),
            false => Err(for_a_person(tool, reason, label, &escalation.detail)),
        })
    }

    /// Boxed, because the work on an item comes back here.
    fn advance_call(&mut self) -> Pin<Box<dyn Future<Output = Result<(), Halt>> + Send + '_>> {
        Box::pin(self.advance())
    }
}

fn for_a_person(tool: &Tool, reason: Reason, label: &str, detail: &str) -> Fault {
    Fault::new(FaultKind::Rule(reason), label, format!("The agent called {}. {detail}", tool.name))
}
