//! One process, from opening the store until it exits or dies.

use std::time::Duration;

use super::scenario::run_id;
use super::service::{Client, Endpoint};
use super::world::{Point, Process};
use crate::engine::{Reason, Status};
use crate::error::Error;
use crate::executor::{Progress, Reviewer};
use crate::review::{self, Choice, ItemRef, Selection};
use crate::runner::{Options, Runner};
use crate::store::Store;
use crate::time::simulated;

const LONGEST_LIFE: Duration = Duration::from_secs(600);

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
    pub async fn live(&self, commands: &[Command], fuse: Option<(Point, u32)>) {
        {
            let mut world = self.world();
            world.note(format_args!("--- a process for {commands:?}, with {fuse:?}"));
            (world.fuse, world.disk_failed) = (fuse, false);
        }
        let life = async {
            tokio::select! {
                biased;
                () = self.death.cancelled() => Ok(()),
                () = self.tick() => Ok(()),
                outcome = self.work(commands) => outcome,
            }
        };
        let outcome = tokio::time::timeout(LONGEST_LIFE, life).await;
        let mut world = self.world();
        let cut_short = self.death.is_cancelled() || world.disk_failed;
        match outcome {
            Err(_) => world.violate("the runner hangs"),
            Ok(Err(error)) if !cut_short => {
                world.violate(format_args!("the runner failed: {error}"))
            }
            Ok(_) => {}
        }
        commands
            .iter()
            .for_each(|command| world.books[command.run()].interruptions += u32::from(cut_short));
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
        let commands = commands.iter().map(|command| self.obey(&store, *command));
        futures_util::future::try_join_all(commands).await?;
        // The writers let go of the store, so that it closes cleanly.
        simulated::sleep(1).await;
        Ok(())
    }

    async fn obey(&self, store: &Store, command: Command) -> Result<(), Error> {
        let (run, runner) = (command.run(), self.runner(store, command.run()));
        if !self.world().books[run].exists {
            let task = self.world().plan.task(run);
            return runner.run(task).await.map(drop);
        }
        match command {
            Command::Run(_) => {}
            Command::RunAndStop(_, after) => {
                let (stopper, process) = (runner.stopper(), self.clone());
                tokio::spawn(async move {
                    simulated::sleep(after).await;
                    process
                        .alive()
                        .into_iter()
                        .for_each(|mut world| world.inject("stopped by a signal"));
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
        let calm = self.world().calm;
        let items = self
            .reopen(run, |reason| reason == Reason::Approval && (calm || fastrand::u8(..4) > 0));
        items.iter().for_each(|item| self.world().books[run].items[*item].approved = true);
        let keys: Vec<_> =
            items.iter().map(|item| ItemRef { key: item.to_string(), seq: None }).collect();
        let reviewer = Reviewer::new(Some("a reviewer".to_owned()), None);
        review::decide(
            store,
            Some(&run_id(run)),
            Selection::Items(&keys),
            &Choice::Approve,
            &reviewer,
        )?;
        Ok(())
    }

    /// Notes that the results of the chosen items are about to be superseded.
    fn reopen(&self, run: usize, chosen: impl Fn(Reason) -> bool) -> Vec<usize> {
        let (book, mut items) = (&mut self.world().books[run], Vec::new());
        for (item, entry) in book.items.iter_mut().enumerate() {
            if matches!(entry.told, Some((Status::NeedsHuman, Some(reason))) if chosen(reason)) {
                entry.reopened = true;
                entry.may_renew_key = true;
                items.push(item);
            }
        }
        book.retries += u32::from(!items.is_empty());
        items
    }

    fn runner(&self, store: &Store, run: usize) -> Runner {
        let options = Options { run_id: Some(run_id(run)), ..Options::default() };
        let client = |endpoint| Client { process: self.clone(), run, endpoint };
        let process = self.clone();
        Runner::new(store.clone(), options)
            .with_action("quote", client(Endpoint::Quote))
            .with_action("increment", client(Endpoint::Increment))
            .with_action("read", client(Endpoint::Read))
            .with_progress(move |progress| process.hear(run, progress))
    }

    fn hear(&self, run: usize, progress: Progress<'_>) {
        let Some(mut world) = self.alive() else { return };
        world.books[run].exists = true;
        if let Progress::Finished { key, status, reason } = progress {
            world.reported(run, key.parse().unwrap(), status, reason);
            drop(world);
            self.pass(Point::Report);
        }
    }
}
