//! An agent's progress on an item: its workspace, its conversation and its tool calls.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::state::is_default;
use super::{Event, EvidenceRef, Fault, ItemState, ReviewDecision, Status, TaggedValue, Usage};
use crate::expr::StageId;
use crate::hash::Hash;
use crate::task::Task;

/// A step within an agent stage.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AgentEvent {
    /// The workspace as it was before any agent touched it. A later reading would hide damage.
    Opened(AgentWorkspace),
    /// The ID by which a program's session can be resumed, or `None` if it no longer can.
    Session(Option<String>),
    /// What the session has reported in all, of which none is to be charged again.
    Charged(Usage),
    /// One more message of a model's conversation, with what a tool saw on the way to it.
    Said { message: EvidenceRef, seen: Vec<EvidenceRef>, note: Option<String> },
    /// A call to a tool that writes begins.
    Call { tool: String, arguments: TaggedValue },
    /// A record of that call, which is an item of the tool's own task.
    InCall(Box<Event>),
    /// The agent has stopped.
    Ended(AttemptSummary),
    /// The workspace was checked a last time, and its work put on a branch if it has one.
    Sealed { commit: Option<Commit>, diff: Option<EvidenceRef>, fault: Option<Fault> },
}

/// The folder that a stage's agent works in.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AgentWorkspace {
    pub stage: StageId,
    pub folder: PathBuf,
    /// The hashes of its protected files.
    pub baseline: Option<EvidenceRef>,
    /// How its tests ended before the agent began.
    #[serde(default, skip_serializing_if = "is_default")]
    pub tests_before: Option<EvidenceRef>,
    pub history: Option<GitHistory>,
    /// What it shares with other items, which only one may work on at a time.
    pub lock: Option<PathBuf>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub sealed: bool,
}

/// Where a workspace's changes are measured from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GitHistory {
    pub git_dir: PathBuf,
    /// The top of its files, which may be above the workspace.
    pub top: PathBuf,
    /// The commit or tree that it began as.
    pub base: String,
    /// Whether it is a worktree of this item's own.
    pub own: bool,
}

/// The commit that holds an agent's work.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Commit {
    pub branch: String,
    pub id: String,
}

/// What an agent said and did in one attempt.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AttemptSummary {
    pub by: String,
    pub summary: String,
    /// The hash of what it left: its diff and its output.
    pub work: Hash,
}

/// An attempt that failed, as the next one is told of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FailedAttempt {
    pub stage: StageId,
    pub attempt: u32,
    #[serde(rename = "position")]
    pub result: AttemptSummary,
    pub faults: Vec<Fault>,
    pub evidence: Vec<EvidenceRef>,
}

/// A call to a tool that writes, with its own state as an item of the tool's task.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OpenToolCall {
    pub stage: StageId,
    /// The place in the item's journal at which it began.
    pub seq: u32,
    pub tool: String,
    pub arguments: TaggedValue,
    pub state: ItemState,
}

/// What an item's agents have done so far.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct AgentState {
    pub workspaces: Vec<AgentWorkspace>,
    pub session: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub session_total: Usage,
    pub conversation: Vec<EvidenceRef>,
    pub call: Option<OpenToolCall>,
    pub failures: Vec<FailedAttempt>,
    /// How many of those came before a person last reopened the item.
    #[serde(rename = "forgiven")]
    pub(super) failures_before_reopen: usize,
    /// What the item had spent by then.
    spent_before: Usage,
    #[serde(rename = "position")]
    pub(super) result: Option<AttemptSummary>,
    pub(super) faults: Vec<Fault>,
    /// What the latest action gathered, if it failed.
    pub(super) seen: Vec<EvidenceRef>,
}

impl AgentEvent {
    pub(super) fn pieces(&self) -> Vec<&EvidenceRef> {
        match self {
            Self::Opened(workspace) => {
                workspace.baseline.iter().chain(&workspace.tests_before).collect()
            }
            Self::Said { message, seen, .. } => seen.iter().chain([message]).collect(),
            Self::InCall(event) => event.pieces(),
            Self::Sealed { diff, .. } => diff.iter().collect(),
            Self::Session(_) | Self::Charged(_) | Self::Call { .. } | Self::Ended(_) => Vec::new(),
        }
    }
}

impl ItemState {
    pub fn workspaces(&self) -> &[AgentWorkspace] {
        self.agent_state.as_ref().map_or(&[], |agent| &agent.workspaces)
    }

    pub fn workspace(&self, stage: StageId) -> Option<&AgentWorkspace> {
        self.workspaces().iter().find(|workspace| workspace.stage == stage)
    }

    pub fn tool_call(&self) -> Option<&OpenToolCall> {
        self.agent_state.as_ref()?.call.as_ref()
    }

    pub fn failed_attempts(&self, stage: StageId) -> impl Iterator<Item = &FailedAttempt> {
        self.agent_state.iter().flat_map(|it| &it.failures).filter(move |it| it.stage == stage)
    }

    /// Whether a model's conversation is under way. All that it has done is then on record.
    pub fn is_conversing(&self) -> bool {
        self.agent_state.as_ref().is_some_and(|agent| !agent.conversation.is_empty())
    }

    /// What counts against the item's budget. A person's retry begins it afresh.
    pub fn spent_of_budget(&self) -> Usage {
        self.spend - self.agent_state.as_ref().map(|agent| agent.spent_before).unwrap_or_default()
    }

    pub(super) fn unsealed(&self) -> Option<StageId> {
        self.workspaces().iter().rfind(|workspace| !workspace.sealed).map(|it| it.stage)
    }

    pub(super) fn unseal(&mut self) {
        let workspaces = self.agent_state.iter_mut().flat_map(|agent| &mut agent.workspaces);
        workspaces.for_each(|workspace| workspace.sealed = false);
    }

    pub(super) fn admits_agent_event(
        &self,
        task: &Task,
        stage: StageId,
        event: &AgentEvent,
        acting: bool,
    ) -> bool {
        let working = acting && self.fault.is_none() && task.stages[stage].agent().is_some();
        match event {
            AgentEvent::Sealed { .. } => self.unsealed() == Some(stage),
            AgentEvent::Opened(workspace) => {
                working && workspace.stage == stage && self.workspace(stage).is_none()
            }
            _ if !working || self.intent.is_none() => false,
            AgentEvent::Call { tool, .. } => {
                self.tool_call().is_none() && task.tool(stage, tool).is_some()
            }
            AgentEvent::InCall(event) => self.tool_call().is_some_and(|call| {
                task.tool(stage, &call.tool)
                    .is_some_and(|tool| call.state.admits(&tool.task, event))
            }),
            // The conversation cannot go on while a tool's write is unsettled.
            AgentEvent::Said { .. } | AgentEvent::Ended(_) => self.tool_call().is_none_or(|call| {
                call.state.status != Status::Pending && call.state.intent.is_none()
            }),
            AgentEvent::Session(_) | AgentEvent::Charged(_) => true,
        }
    }

    pub(super) fn apply_agent_event(&mut self, task: &Task, stage: StageId, event: &AgentEvent) {
        let agent = self.agent_state.get_or_insert_default();
        match event {
            AgentEvent::Opened(workspace) => agent.workspaces.push(workspace.clone()),
            AgentEvent::Session(id) if agent.session == *id => {}
            AgentEvent::Session(id) => {
                agent.session.clone_from(id);
                agent.session_total = Usage::default();
            }
            AgentEvent::Charged(total) => agent.session_total = *total,
            AgentEvent::Said { message, .. } => {
                agent.conversation.push(message.clone());
                agent.call = None;
                self.lone_starts = 0;
            }
            AgentEvent::Call { tool, arguments } => {
                agent.call = Some(OpenToolCall {
                    stage,
                    seq: self.seq,
                    tool: tool.clone(),
                    arguments: arguments.clone(),
                    state: Self::default(),
                });
            }
            AgentEvent::InCall(event) => self.pass_to_call(task, event),
            AgentEvent::Ended(summary) => {
                agent.result = Some(summary.clone());
                self.end_conversation();
            }
            AgentEvent::Sealed { fault, .. } => {
                let workspaces = agent.workspaces.iter_mut();
                workspaces.filter(|it| it.stage == stage).for_each(|it| it.sealed = true);
                if let Some(fault) = fault {
                    self.record_faults(std::slice::from_ref(fault));
                }
            }
        }
    }

    pub(super) fn end_conversation(&mut self) {
        if let Some(agent) = &mut self.agent_state {
            agent.session = None;
            agent.session_total = Usage::default();
            agent.conversation = Vec::new();
            agent.call = None;
        }
    }

    fn pass_to_call(&mut self, task: &Task, event: &Event) {
        if let Some(call) = self.agent_state.as_mut().and_then(|agent| agent.call.as_mut())
            && let Some(tool) = task.tool(call.stage, &call.tool)
        {
            call.state.apply_unchecked(&tool.task, event);
            self.flags.false_success |= call.state.flags.false_success;
            self.draft = call.state.draft;
            self.reused_from.extend(call.state.reused_from.iter().cloned());
        }
    }

    /// Whether the decision is about a tool's write, for which the agent stage waits.
    pub fn is_about_call(&self, decision: &ReviewDecision) -> bool {
        use ReviewDecision::{Approve, Reopen, Settle, SettleEarlier};
        matches!(decision, Approve | Settle { .. } | SettleEarlier | Reopen)
            && self.tool_call().is_some_and(|call| call.state.allows(decision))
    }

    pub(super) fn apply_review(&mut self, task: &Task, event: &Event, decision: &ReviewDecision) {
        if self.is_about_call(decision) {
            self.pass_to_call(task, event);
            self.fault = None;
            self.set_pending();
            self.note_call_review();
        } else {
            self.apply_item_review(task, decision);
        }
        let has_agent_or_usage = self.agent_state.is_some() || self.spend != Usage::default();
        if self.status == Status::Pending && has_agent_or_usage {
            self.unseal();
            let agent = self.agent_state.get_or_insert_default();
            if decision.is_retry() {
                agent.failures_before_reopen = agent.failures.len();
                agent.spent_before = self.spend;
            }
        }
    }
}
