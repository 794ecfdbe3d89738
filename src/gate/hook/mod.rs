//! What a hook is told, and what it can answer.

mod pre_tool;
mod stop;

use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::Value as Json;

pub use self::pre_tool::pre_tool;
pub use self::stop::stop;
use super::command_id::join;
use super::project::resolve;
use super::{GateRequest, Project, transcript};
use crate::error::Error;
use crate::tables;

/// What Claude Code writes to a hook's standard input.
#[derive(Deserialize)]
pub struct Event {
    cwd: Option<PathBuf>,
    transcript_path: Option<PathBuf>,
    tool_name: Option<String>,
    #[serde(default)]
    tool_input: Json,
    last_assistant_message: Option<String>,
}

pub enum Answer {
    LetThrough,
    Refuse(String),
    /// It depends on the gate, in each of these projects.
    Ask {
        why: String,
        projects: Vec<Project>,
        occasion: GateRequest,
    },
}

impl Event {
    pub fn parse(bytes: &[u8]) -> Result<Self, Error> {
        let refuse = |cause: &dyn std::fmt::Display| {
            Error::Usage(format!("standard input is not the JSON of a hook's event: {cause}"))
        };
        let text = tables::Encoding::default().decode(bytes).map_err(|cause| refuse(&cause))?;
        serde_json::from_str(&text).map_err(|cause| refuse(&cause))
    }

    fn folder(&self) -> Result<PathBuf, Error> {
        let folder =
            resolve(&std::env::current_dir()?.join(self.cwd.as_deref().unwrap_or(Path::new(""))));
        // An agent that has removed its own folder must still be able to leave it.
        Ok(folder.ancestors().find(|folder| folder.is_dir()).unwrap_or(&folder).to_owned())
    }

    /// An agent that has wandered out of every project is still held to its session's.
    fn project(&self, store: &Path) -> Result<Project, Error> {
        let folder = self.folder()?;
        let session =
            std::env::var_os("CLAUDE_PROJECT_DIR").filter(|_| Project::root_of(&folder).is_none());
        Project::around(&session.map_or(folder, PathBuf::from), store)
    }

    fn occasion(&self) -> GateRequest {
        GateRequest {
            request: self.transcript_path.as_deref().and_then(transcript::request),
            ..GateRequest::default()
        }
    }

    fn script(&self) -> Option<String> {
        match ["command", "cmd"].into_iter().find_map(|key| self.tool_input.get(key))? {
            Json::Array(words) => Some(join(
                &words.iter().filter_map(Json::as_str).map(String::from).collect::<Vec<_>>(),
            )),
            script => script.as_str().map(String::from),
        }
    }
}
