//! Exit codes, and which failure gives which.

use std::io;

use crate::error::Error;

/// How a command ended.
pub type CliResult = Result<Exit, CliError>;

/// The process's exit code.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Exit {
    Success = 0,
    RunnerFailed = 1,
    Refused = 2,
    NeedsPerson = 3,
    StoppedEarly = 4,
    HungUp = 129,
    Interrupted = 130,
    Terminated = 143,
}

impl Exit {
    /// For a command that ran to its end: whatever did not pass needs a person.
    pub fn finished(all_passed: bool) -> Self {
        if all_passed { Self::Success } else { Self::NeedsPerson }
    }
}

/// An error, and what the user can do next.
#[derive(Debug)]
pub struct CliError {
    pub error: Error,
    pub advice: Option<String>,
}

impl<E: Into<Error>> From<E> for CliError {
    fn from(error: E) -> Self {
        Self { error: error.into(), advice: None }
    }
}

impl CliError {
    pub fn at(path: &std::path::Path, doing: &str, cause: &io::Error) -> Self {
        Error::Usage(format!("cannot {doing} {}: {cause}", path.display())).into()
    }

    pub fn exit(&self) -> Exit {
        let failed = self.error.is_store_failure() || matches!(self.error, Error::Failed(_));
        if failed { Exit::RunnerFailed } else { Exit::Refused }
    }
}
