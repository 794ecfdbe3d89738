//! `retry`: reopens the items that need a person, in a run and in its parts.

use super::{Outcome, Runner};
use crate::engine::Reason;
use crate::error::Error;
use crate::executor::Reviewer;
use crate::report::{Filter, FinallyState};
use crate::review::{self, Choice, Selection};
use crate::store::{RunHeader, RunId};
use crate::text::hint;

const MAX_KEYS_SHOWN: usize = 5;

impl Runner {
    /// Reopens the items that need a person for one of `reasons`, or for any if none is given,
    /// and goes on with the run. A write with an unknown outcome and no read-back stays as it is.
    pub async fn retry(&self, reasons: &[Reason]) -> Result<Outcome, Error> {
        let run = self.lock_whole_run()?;
        let mut reopened = 0;
        for part in self.with_parents(&run.header)? {
            reopened += self.reopen(&part.id, reasons)?;
            // Work over items that have since changed is replaced, and not tried again.
            if let Some(finally) = self.waiting_finally(&part.id)? {
                reopened += self.reopen(&finally, reasons)?;
            }
        }
        tracing::info!("reopened {reopened} of the items that need a person");
        self.execute(run).await
    }

    /// As [`Self::retry`], for the items of the task that has this stage. They start again there.
    pub async fn retry_from(&self, stage: &str, reasons: &[Reason]) -> Result<Outcome, Error> {
        let run = self.lock_whole_run()?;
        let mut parts = self.with_parents(&run.header)?;
        parts.reverse();
        if let Some(finally) = self.waiting_finally(&run.header.id)? {
            parts.push(self.store.find_run(Some(&finally))?);
        }
        let find = |part: &RunHeader| {
            Some((part.id.clone(), part.stages.iter().position(|name| name == stage)?))
        };
        let Some((id, stage)) = parts.iter().find_map(find) else {
            let hint = hint(stage, parts.iter().flat_map(|part| &part.stages));
            return Err(Error::Usage(format!(
                "the run {} has no stage {stage}; {hint}",
                run.header.id
            )));
        };
        let retried =
            review::retry_from(&self.store, &id, stage, reasons, &Reviewer::new(None, None))?;
        for left in retried.left_out.iter().take(MAX_KEYS_SHOWN) {
            tracing::warn!("{} is left as it is, because {}", left.key, left.why);
        }
        let (reopened, left) = (retried.items.len(), retried.left_out.len());
        tracing::info!("reopened {reopened} of the items that need a person, and left {left}");
        self.execute(run).await
    }

    fn reopen(&self, run: &RunId, reasons: &[Reason]) -> Result<usize, Error> {
        let (all, reviewer) = (Filter::default(), Reviewer::new(None, None));
        let items = Selection::Waiting(reasons, &all);
        let retried = review::decide(
            &self.store,
            Some(run),
            items,
            &Choice::Retry,
            Default::default(),
            &reviewer,
        )?;
        Ok(retried.items.len())
    }

    /// The first to run comes first.
    fn with_parents(&self, run: &RunHeader) -> Result<Vec<RunHeader>, Error> {
        let parent = self.store.snapshot()?.parent(run)?;
        let mut runs = parent.map_or(Ok(Vec::new()), |parent| self.with_parents(&parent))?;
        runs.push(run.clone());
        Ok(runs)
    }

    fn waiting_finally(&self, run: &RunId) -> Result<Option<RunId>, Error> {
        let finally = self.store.report(Some(run))?.finally;
        let is_open = |state| matches!(state, FinallyState::NeedsHuman | FinallyState::Pending);
        Ok(finally.filter(|it| is_open(it.state)).and_then(|it| it.run_id))
    }
}
