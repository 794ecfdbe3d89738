//! What the run of a task's inputs and the run of its `[[finally]]` have in common. Each is a run of
//! its own, which only the run that it is a part of starts and resumes.

use futures_util::future::BoxFuture;

use super::deadline::Deadline;
use super::execution::boxed;
use super::{Options, Outcome, Runner};
use crate::error::Error;
use crate::store::{Links, RunHeader, RunId};
use crate::task::Task;

impl Runner {
    /// The runner for one of `owner`'s parts. The input, the limit and the notices stay with the owner.
    pub(super) fn part_runner(
        &self,
        owner: &RunHeader,
        id: &RunId,
        deadline: Option<Deadline>,
    ) -> Result<Self, Error> {
        let options = Options {
            run_id: Some(id.clone()),
            deadline: deadline.map(Deadline::left),
            cluster: self.cluster(owner)?,
            budget: owner.budget.clone(),
            input: None,
            sheet: None,
            encoding: None,
            add_rows: false,
            from: None,
            limit: None,
            on_end: None,
            webhook: None,
            ..self.options.clone()
        };
        Ok(Self {
            store: self.store.clone(),
            options,
            actions: self.actions.clone(),
            observer: self.observer.clone(),
            stopper: self.stopper.clone(),
            dry_run: self.dry_run.as_ref().map(|dry_run| dry_run.for_another_run()),
        })
    }

    /// Starts the part with these links and this salt, or resumes it. Boxed, because a part can
    /// have parts.
    pub(super) fn run_part(
        self,
        id: RunId,
        task: Task,
        (links, salt): (Links, u64),
    ) -> BoxFuture<'static, Result<Outcome, Error>> {
        Box::pin(async move {
            let lock = self.store.lock_run(id.as_str())?;
            let existing = self.store.snapshot()?.run(id.as_str())?;
            let run = match existing {
                Some(header) if header.links.part_of == links.part_of => {
                    self.load_locked(header, lock)?
                }
                Some(_) => {
                    return Err(Error::Usage(format!("another run has the ID {id} already")));
                }
                None => boxed(|| self.start(task, id, lock, (links, salt))).await?,
            };
            self.execute(run).await
        })
    }
}
