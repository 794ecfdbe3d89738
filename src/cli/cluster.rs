//! `worker` and `stop`, the commands for a cluster.

use clap::Subcommand;

use super::args::{ClusterArgs, Global, parallelism};
use super::exit::CliResult;

/// The commands for a cluster.
#[derive(Subcommand)]
pub enum Command {
    /// Work on the items of runs that were started with --temporal
    Worker {
        #[command(flatten)]
        cluster: ClusterArgs,
        /// How many items to work on at once here, unless a run asks for fewer
        #[arg(long, value_name = "N", default_value_t = 16, value_parser = parallelism())]
        concurrency: usize,
    },
    /// Stop a run on Temporal, so that it can be resumed
    Stop {
        /// Abandon the actions in flight, even writes
        #[arg(long)]
        now: bool,
    },
}

#[cfg(not(feature = "temporal"))]
pub async fn dispatch(_: &Global, _: Command) -> CliResult {
    Err(crate::error::Error::usage(crate::runner::NO_TEMPORAL).into())
}

#[cfg(feature = "temporal")]
pub async fn dispatch(global: &Global, command: Command) -> CliResult {
    use super::exit::Exit;
    use super::{console, render, signals};
    use crate::runner::{Options, Runner};

    match command {
        Command::Worker { cluster, concurrency } => {
            let mut signals = signals::Signals::catch()?;
            let shutdown = tokio_util::sync::CancellationToken::new();
            let second_signal = async {
                signals.recv().await;
                tracing::warn!(
                    "handing over what is in flight; press Ctrl-C again to stop at once"
                );
                shutdown.cancel();
                signals.recv().await
            };
            let cluster = cluster.cluster()?;
            tokio::select! {
                served = crate::cluster::serve(&cluster, concurrency, &shutdown) => Ok(served.map(|()| Exit::Success)?),
                exit = second_signal => Ok(exit),
            }
        }
        Command::Stop { now } => {
            let store = global.existing_store()?;
            let run = store.find_run(global.run())?;
            Runner::new(store, Options::default()).stop_on_cluster(&run, now).await?;
            let resume = render::command(global, "resume", &run.id);
            console::print(&format!("Stopped the run {}. To resume: {resume}", run.id))
        }
    }
}
