//! One process, from opening the store until it exits or dies.

use std::time::Duration;

use super::plan::run_id;
use super::service::{Client, Endpoint};
use super::world::{Point, Process};
use crate::engine::{Reason, Status};
use crate::error::Error;
use crate::executor::{Progress, Reviewer};
use crate::review::{self, Choice, ItemRef, Selection};
use crate::runner::{Options, Runner};
use crate::store::Store;
use crate::task::FINALLY;
use crate::time::simulated;

const MAX_PROCESS_TIME: Duration = Duration::from_secs(600);

/// What a person asks for, with the number of the run.
#[derive(Clone, Copy, Debug)]
pub enum Command {
    /// Starts the run, or resumes it.
    Run(usize),
    /// The same, and stops it after so many milliseconds, as a signal would.
    RunAndStop(usize, u64),
    Retry(usize),
    /// Approves drafts, and resumes.
    Approve(usize),
}

impl Command {
    pub fn run(self) -> usize {
        let (Self::Run(run) | Self::RunAndStop(run, _) | Self::Retry(run) | Self::Approve(run)) =
            self;
        run
    }
}

impl Process {
    /// Audits the store, and then does the commands side by side.
    pub async fn run(&self, commands: &[Command], pending_fault: Option<(Point, u32)>) {
        {
            let mut world = self.world();
            world.note(format_args!("--- a process for {commands:?}, with {pending_fault:?}"));
            world.pending_fault = pending_fault;
            world.disk_failed = false;
        }
        let work = async {
            tokio::select! {
                biased;
                () = self.death.cancelled() => Ok(()),
                () = self.tick() => Ok(()),
                outcome = self.work(commands) => outcome,
            }
        };
        let outcome = tokio::time::timeout(MAX_PROCESS_TIME, work).await;
        let mut world = self.world();
        let cut_short = self.death.is_cancelled() || world.disk_failed;
        match outcome {
            Err(_) => world.violate("the runner hangs"),
            Ok(Err(error)) if !cut_short => {
                world.violate(format_args!("the runner failed: {error}"))
            }
            Ok(_) => {}
        }
        for command in commands {
            world.runs[command.run()].interruptions += u32::from(cut_short);
        }
        world.check_nothing_doubled();
        self.death.cancel();
    }

    async fn tick(&self) {
        while !self.pass(Point::Timer) {
            simulated::sleep(97).await;
        }
    }

    async fn work(&self, commands: &[Command]) -> Result<(), Error> {
        let store = self.open_store()?;
        self.audit(&store)?;
        let commands = commands.iter().map(|command| self.run_command(&store, *command));
        futures_util::future::try_join_all(commands).await?;
        // The writers release the store, so that it closes cleanly.
        simulated::sleep(1).await;
        Ok(())
    }

    async fn run_command(&self, store: &Store, command: Command) -> Result<(), Error> {
        let (run, runner) = (command.run(), self.runner(store, command.run()));
        if !self.world().runs[run].exists {
            let task = self.world().plan.task(run);
            return runner.run(task).await.map(drop);
        }
        match command {
            Command::Run(_) => {}
            Command::RunAndStop(_, after) => {
                let (stopper, process) = (runner.stopper(), self.clone());
                tokio::spawn(async move {
                    simulated::sleep(after).await;
                    if let Some(mut world) = process.alive() {
                        world.inject("stopped by a signal");
                    }
                    stopper.stop();
                });
            }
            Command::Retry(_) => {
                self.reopen(run, |reason| reason != Reason::Approval);
                return runner.retry(&[]).await.map(drop);
            }
            Command::Approve(_) => self.approve(store, run)?,
        }
        runner.resume().await.map(drop)
    }

    fn approve(&self, store: &Store, run: usize) -> Result<(), Error> {
        // One draft in four is left waiting, and must not go out with the others.
        let faults_off = self.world().faults_off;
        let items = self.reopen(run, |reason| {
            reason == Reason::Approval && (faults_off || fastrand::u8(..4) > 0)
        });
        items.iter().for_each(|item| self.world().runs[run].items[*item].approved = true);
        let keys: Vec<_> =
            items.iter().map(|item| ItemRef { key: item.to_string(), seq: None }).collect();
        let reviewer = Reviewer::new(Some("a reviewer".to_owned()), None);
        let id = run_id(run);
        review::decide(
            store,
            Some(&id),
            Selection::Items(&keys),
            &Choice::Approve,
            Default::default(),
            &reviewer,
        )?;
        Ok(())
    }

    /// Notes that the results of the chosen items are about to be superseded.
    fn reopen(&self, run: usize, chosen: impl Fn(Reason) -> bool) -> Vec<usize> {
        let (seen, mut items) = (&mut self.world().runs[run], Vec::new());
        for (item, entry) in seen.items.iter_mut().enumerate() {
            if matches!(entry.reported, Some((Status::NeedsHuman, Some(reason))) if chosen(reason))
            {
                entry.reopened = true;
                entry.may_renew_key = true;
                items.push(item);
            }
        }
        seen.retries += u32::from(!items.is_empty());
        items
    }

    fn runner(&self, store: &Store, run: usize) -> Runner {
        let latest = store.find_run(None).ok().map(|latest| latest.id);
        let previous = run.checked_sub(1).map(run_id);
        let from = latest.filter(|it| self.world().plan.continues && Some(it) == previous.as_ref());
        let options = Options { run_id: Some(run_id(run)), from, ..Options::default() };
        let client = |endpoint| Client { process: self.clone(), run, endpoint };
        let process = self.clone();
        Runner::new(store.clone(), options)
            .with_action("quote", client(Endpoint::Quote))
            .with_action("increment", client(Endpoint::Increment))
            .with_action("read", client(Endpoint::Read))
            .with_action("job", client(Endpoint::Job))
            .with_action("load", client(Endpoint::Load))
            .with_progress(move |progress| process.on_progress(run, progress))
    }

    fn on_progress(&self, run: usize, progress: Progress<'_>) {
        let Some(mut world) = self.alive() else { return };
        world.runs[run].exists = true;
        if let Progress::Finished { key, status, reason } = progress
            && key != FINALLY
        {
            world.reported(run, key.parse().unwrap(), status, reason);
            drop(world);
            self.pass(Point::Report);
        }
    }
}
