//! What an action has to work with: the execution's, the item's and the stage's.

mod reach;
mod redaction;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use tokio_util::sync::CancellationToken;

use super::browser::OpenPage;
use super::{Action, Browsers, Logins};
use crate::expr::{ContextVar, Scope, StageId};
use crate::net::{Network, Visited};
use crate::process::Watchdog;
use crate::scheduler::Slot;
use crate::secrets::Secrets;
use crate::task::{ActionSpec, ExtractReader, Stage, Task};
use crate::value::Value;

/// The services that all actions of one execution share.
pub struct ActionEnv {
    pub task: Arc<Task>,
    pub network: Network,
    pub watchdog: Arc<Watchdog>,
    pub browsers: Browsers,
    pub logins: Logins,
    pub secrets: Secrets,
    pub custom: HashMap<String, Arc<dyn Action>>,
    pub halt_signal: HaltSignal,
    /// The sites whose pages gave the rows, and so chose the addresses in them.
    pub listed_by: Vec<url::Url>,
}

/// Stops the execution, resumably, when going on would be of no use or do harm.
pub struct HaltSignal {
    pub stop: CancellationToken,
    why: OnceLock<String>,
}

impl HaltSignal {
    pub fn new(stop: CancellationToken) -> Self {
        Self { stop, why: OnceLock::new() }
    }

    pub fn halt(&self, why: String) {
        self.why.get_or_init(|| why);
        self.stop.cancel();
    }

    pub fn why(&self) -> Option<&str> {
        self.why.get().map(String::as_str)
    }
}

/// What one item's stages share, and which is never stored.
#[derive(Default)]
pub struct ItemSession {
    pub(super) cookies: cookie_store::CookieStore,
    pub(super) page: Option<OpenPage>,
    /// The whole results of the stages that have `secret` fields.
    pub(super) private: HashMap<StageId, Value>,
    pub(super) secrets: Secrets,
    /// Those of them that a stage names in `token`.
    pub(super) tokens: Secrets,
    pub(super) visited: Arc<Visited>,
}

impl ItemSession {
    pub fn close_page(&mut self) {
        self.page = None;
    }

    /// The scope with the secrets in it, if there are any.
    pub fn reveal(&self, scope: &Scope, env: &ActionEnv) -> Option<Scope> {
        if env.task.constraints.secrets.is_empty() && self.private.is_empty() {
            return None;
        }
        let mut real = scope.with(ContextVar::Secrets, env.secrets.values.clone());
        for (stage, whole) in &self.private {
            if let Some(result) = real.stages.get_mut(*stage).filter(|it| **it != Value::Null) {
                result.clone_from(whole);
            }
        }
        Some(real)
    }
}

/// All that one action needs: the shared services, its stage and its item's state.
pub struct ActionContext<'a> {
    pub env: &'a ActionEnv,
    pub stage: &'a Stage,
    pub scope: &'a Scope,
    pub session: &'a mut ItemSession,
    pub slot: &'a mut Slot,
    /// `None` for a read-back, an undo, a login or the inputs.
    pub id: Option<StageId>,
    pub idempotency_key: Option<String>,
    /// Whether the task takes this stage's exit code as a check.
    pub exit_counts: bool,
    /// Where a `next` link leads, in place of the stage's own address.
    pub(super) link: Option<String>,
    pub(super) is_login: bool,
    /// Whether a model asked for this.
    pub is_tool: bool,
    /// Where commands run, in place of the task's folder.
    pub workspace: Option<PathBuf>,
}

impl<'a> ActionContext<'a> {
    pub fn new(
        env: &'a ActionEnv,
        stage: &'a Stage,
        scope: &'a Scope,
        session: &'a mut ItemSession,
        slot: &'a mut Slot,
    ) -> Self {
        Self {
            env,
            stage,
            scope,
            session,
            slot,
            id: None,
            idempotency_key: None,
            exit_counts: false,
            link: None,
            is_login: false,
            is_tool: false,
            workspace: None,
        }
    }

    pub(super) fn timeout(&self) -> Duration {
        self.stage.timeout_in(&self.env.task)
    }

    /// Whether robots.txt applies. It does not to a write, its read-backs, or a login's hosts.
    pub(super) fn crawls(&self, url: &url::Url) -> bool {
        (self.id.is_some() || self.is_tool)
            && !self.stage.writes()
            && !self.env.task.sessions.iter().any(|session| session.hosts.allows(url))
    }

    /// Whether a command could be running an agent's words or code.
    pub(super) fn follows_agent(&self) -> bool {
        let mut earlier = self.env.task.stages.iter().take(self.id.unwrap_or(0));
        self.is_tool || earlier.any(|stage| stage.agent().is_some())
    }

    /// Whether anything may read this field of the result.
    pub(super) fn is_read(&self, field: &str) -> bool {
        self.id.is_none_or(|id| self.env.task.reads.stage_fields.contains(&(id, field.to_owned())))
    }

    pub(super) fn feeds_product_reader(&self) -> bool {
        let mut actions = self.env.task.stages.iter().map(|stage| &stage.action);
        actions.any(|action| matches!(action, ActionSpec::Extract { from, reader: ExtractReader::Product } if Some(*from) == self.id))
    }

    /// The address at which the last browser stage left the page.
    pub(super) fn page_before(&self) -> Option<&str> {
        let mut results = self.env.task.stages.iter().zip(&self.scope.stages).take(self.id?);
        let (stage, result) = results.rfind(|(stage, result)| {
            matches!(stage.action, ActionSpec::Browser(_)) && **result != Value::Null
        })?;
        if stage.read_back.is_none() { result.get("url")?.as_str() } else { None }
    }
}
