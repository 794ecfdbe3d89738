//! The flags that name a cluster, and the commands that only a cluster has.

use clap::{Args, Subcommand};

use super::args::{Global, parallelism};
use super::exit::{CliError, Exit};
use crate::error::Error;
use crate::store::Cluster;

#[derive(Subcommand)]
pub enum Command {
    /// Work on the items of runs that were started with --temporal
    Worker {
        #[command(flatten)]
        cluster: ClusterArgs,
        /// How many items work at once here, unless a run asks for fewer
        #[arg(long, value_name = "N", default_value_t = 16, value_parser = parallelism())]
        concurrency: usize,
    },
    /// Stop a run on Temporal, so that it can be resumed
    Stop {
        /// Drop what is in flight, writes too
        #[arg(long)]
        now: bool,
    },
}

#[derive(Args)]
#[command(next_help_heading = "On several machines")]
pub struct ClusterArgs {
    /// Use the Temporal service at this address [default: TEMPORAL_ADDRESS, or localhost:7233]
    #[arg(long, value_name = "HOST:PORT", num_args = 0..=1)]
    temporal: Option<Option<String>>,
    /// Where the workers keep evidence: file:///FOLDER or s3://BUCKET/PREFIX
    #[arg(long, value_name = "URL", env = "COUNTERFOIL_EVIDENCE")]
    evidence: Option<String>,
    /// The Temporal namespace [default: TEMPORAL_NAMESPACE, or default]
    #[arg(long, value_name = "NAME")]
    namespace: Option<String>,
    /// The task queue of the workers [default: counterfoil]
    #[arg(long, value_name = "NAME", env = "TEMPORAL_TASK_QUEUE")]
    task_queue: Option<String>,
}

impl ClusterArgs {
    /// `None` without `--temporal`, whatever the environment holds.
    pub fn chosen(&self) -> Result<Option<Cluster>, Error> {
        self.temporal.as_ref().map(|_| self.cluster()).transpose()
    }

    fn cluster(&self) -> Result<Cluster, Error> {
        if !cfg!(feature = "temporal") {
            return Err(Error::usage(crate::runner::NO_TEMPORAL));
        }
        let evidence = self.evidence.as_deref().ok_or_else(|| {
            Error::usage(
                "name the place that all workers keep evidence in: --evidence file:///FOLDER or s3://BUCKET",
            )
        })?;
        let mut cluster = Cluster::new(&as_url(evidence)?);
        (cluster.address, cluster.namespace) =
            (self.temporal.clone().flatten(), self.namespace.clone());
        cluster.task_queue = self.task_queue.clone().unwrap_or(cluster.task_queue);
        Ok(cluster)
    }
}

/// A folder may be given by its path.
fn as_url(place: &str) -> Result<String, Error> {
    if place.contains("://") {
        return Ok(place.to_owned());
    }
    let url = std::path::absolute(place).ok().and_then(|path| url::Url::from_file_path(path).ok());
    url.map(String::from).ok_or_else(|| Error::Usage(format!("`{place}` is no folder or URL")))
}

#[cfg(not(feature = "temporal"))]
pub async fn dispatch(_: &Global, _: Command) -> Result<Exit, CliError> {
    Err(Error::usage(crate::runner::NO_TEMPORAL).into())
}

#[cfg(feature = "temporal")]
pub async fn dispatch(global: &Global, command: Command) -> Result<Exit, CliError> {
    match command {
        Command::Worker { cluster, concurrency } => {
            let mut signals = super::signals::Signals::catch()?;
            let leave = tokio_util::sync::CancellationToken::new();
            let second_signal = async {
                loop {
                    let exit = signals.recv().await;
                    if leave.is_cancelled() {
                        return exit;
                    }
                    tracing::warn!(
                        "handing over what is in flight; press Ctrl-C again to stop at once"
                    );
                    leave.cancel();
                }
            };
            let cluster = cluster.cluster()?;
            tokio::select! {
                served = crate::cluster::serve(&cluster, concurrency, &leave) => Ok(served.map(|()| Exit::Success)?),
                exit = second_signal => Ok(exit),
            }
        }
        Command::Stop { now } => {
            let store = crate::store::Store::open_for_reading(&global.store)?;
            let run = store.find_run(global.run_id.as_ref())?;
            crate::cluster::stop(&store, &run, now).await?;
            let resume = super::render::command(global, "resume", &run.id);
            super::console::print(&format!("Stopped the run {}. To go on: {resume}", run.id))
        }
    }
}
