//! Who makes a decision. An agent may make none.

use crate::Error;
use crate::engine::{Event, Ruling};
use crate::runner::sheet::Sheet;

/// Who decides, and why.
pub struct Signature {
    pub by: String,
    pub why: Option<String>,
}

impl Signature {
    /// By the user who is logged in, unless someone else is named.
    pub fn new(by: Option<String>, why: Option<String>) -> Self {
        let filled = |text: &String| !text.trim().is_empty();
        let user = || {
            ["USER", "LOGNAME"].into_iter().find_map(|name| std::env::var(name).ok().filter(filled))
        };
        let by = by.filter(filled).or_else(user).unwrap_or_else(|| "an unnamed user".to_owned());
        Self { by, why: why.filter(filled) }
    }

    /// Every decision passes through here, whatever name it is signed with.
    pub(in crate::runner) fn require_a_person(&self) -> Result<(), Error> {
        if crate::process::started_by_agent() {
            return Err(Error::usage(
                "this process was started by an agent, and only a person may decide; nothing was decided",
            ));
        }
        Ok(())
    }

    pub(in crate::runner) fn sign(&self, sheet: &mut Sheet, ruling: Ruling) -> Result<(), Error> {
        self.require_a_person()?;
        sheet.record_by(&self.by, self.why.as_deref(), Event::Ruling(ruling))
    }
}
