//! The input and the answer of a coding agent's hook.

mod git_calls;
mod pre_tool;
mod stop;

use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::Value as Json;

pub use self::pre_tool::pre_tool;
pub use self::stop::stop;
use super::command_id::join;
use super::{GateRequest, Project, transcript};
use crate::error::Error;
use crate::paths::resolve;
use crate::tables;

/// What Claude Code writes to a hook's standard input.
#[derive(Deserialize)]
pub struct HookEvent {
    hook_event_name: Option<String>,
    cwd: Option<PathBuf>,
    transcript_path: Option<PathBuf>,
    tool_name: Option<String>,
    #[serde(default)]
    tool_input: Json,
    last_assistant_message: Option<String>,
}

/// What a hook decides.
pub enum HookAnswer {
    LetThrough,
    Refuse(String),
    /// It depends on the gate, in each of these projects.
    Ask {
        why: String,
        requests: Vec<(Project, GateRequest)>,
    },
}

impl HookEvent {
    pub fn parse(bytes: &[u8]) -> Result<Self, Error> {
        let invalid = |cause: &dyn std::fmt::Display| {
            Error::Usage(format!("standard input is not the JSON of a hook's event: {cause}"))
        };
        let text = tables::Encoding::default().decode(bytes).map_err(|cause| invalid(&cause))?;
        serde_json::from_str(&text).map_err(|cause| invalid(&cause))
    }

    fn folder(&self) -> Result<PathBuf, Error> {
        let folder =
            resolve(&std::env::current_dir()?.join(self.cwd.as_deref().unwrap_or(Path::new(""))));
        // An agent that has removed its own folder must still be able to leave it.
        Ok(folder.ancestors().find(|folder| folder.is_dir()).unwrap_or(&folder).to_owned())
    }

    /// An agent that is outside every project is still checked against its session's project.
    fn project(&self, store: &Path) -> Result<Project, Error> {
        let folder = self.folder()?;
        match std::env::var_os("CLAUDE_PROJECT_DIR") {
            Some(session) if Project::root_of(&folder).is_none() => {
                Project::around(Path::new(&session), store)
            }
            _ => Project::around(&folder, store),
        }
    }

    fn gate_request(&self) -> GateRequest {
        let user_request = self.transcript_path.as_deref().and_then(transcript::request);
        GateRequest { user_request, ..GateRequest::default() }
    }

    fn script(&self) -> Option<String> {
        match ["command", "cmd"].into_iter().find_map(|key| self.tool_input.get(key))? {
            Json::Array(words) => {
                let words = words.iter().filter_map(Json::as_str).map(String::from);
                Some(join(&words.collect::<Vec<_>>()))
            }
            script => script.as_str().map(String::from),
        }
    }
}
