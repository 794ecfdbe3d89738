//! Exit codes, and which failure gives which.

use std::io;

use super::console;
use crate::error::Error;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Exit {
    Success = 0,
    RunnerFailed = 1,
    Refused = 2,
    NeedsPerson = 3,
    StoppedEarly = 4,
    Interrupted = 130,
    Terminated = 143,
}

#[derive(Debug)]
pub struct CliError {
    error: Error,
    advice: Option<String>,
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

    pub fn advise(self, advice: Option<String>) -> Self {
        Self { advice, ..self }
    }

    pub(super) fn print(&self) -> Exit {
        console::note(&format!("error: {}", self.error));
        self.advice.iter().for_each(|advice| console::note(advice));
        let failed = self.error.is_store_failure() || matches!(self.error, Error::Failed(_));
        if failed { Exit::RunnerFailed } else { Exit::Refused }
    }
}
