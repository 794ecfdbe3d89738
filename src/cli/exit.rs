//! Exit codes, and which failure gives which.

use std::io;

use super::console;
use crate::{Error, StoreError};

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
pub struct Failure {
    error: Error,
    advice: Option<String>,
}

impl<E: Into<Error>> From<E> for Failure {
    fn from(error: E) -> Self {
        Self { error: error.into(), advice: None }
    }
}

impl Failure {
    pub fn at(path: &std::path::Path, doing: &str, cause: &io::Error) -> Self {
        Error::Usage(format!("cannot {doing} {}: {cause}", path.display())).into()
    }

    pub fn advise(self, advice: Option<String>) -> Self {
        Self { advice, ..self }
    }

    pub(super) fn tell(&self) -> Exit {
        console::note(&format!("error: {}", self.error));
        self.advice.iter().for_each(|advice| console::note(advice));
        match self.error {
            Error::Task(_)
            | Error::Usage(_)
            | Error::Store(
                StoreError::Absent(_) | StoreError::NewerFormat { .. } | StoreError::Locked(_),
            ) => Exit::Refused,
            Error::Store(_) | Error::Failed(_) => Exit::RunnerFailed,
        }
    }
}
