//! The flags that name a cluster.

use clap::Args;

use crate::error::Error;
use crate::runner::NO_TEMPORAL;
use crate::store::Cluster;

/// The flags that name a Temporal service and a place for evidence.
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
        if self.temporal.is_some() { self.cluster().map(Some) } else { Ok(None) }
    }

    pub fn cluster(&self) -> Result<Cluster, Error> {
        self.cluster_in_build(cfg!(feature = "temporal"))
    }

    fn cluster_in_build(&self, has_temporal: bool) -> Result<Cluster, Error> {
        if !has_temporal {
            return Err(Error::usage(NO_TEMPORAL));
        }
        let missing =
            "say where the workers keep evidence: --evidence file:///FOLDER or s3://BUCKET";
        let evidence = self.evidence.as_deref().ok_or_else(|| Error::usage(missing))?;
        let mut cluster = Cluster::new(&as_url(evidence)?);
        cluster.address = self.temporal.clone().flatten();
        cluster.namespace = self.namespace.clone();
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
    url.map(String::from).ok_or_else(|| Error::Usage(format!("`{place}` is not a folder or URL")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn without_temporal_its_flags_say_how_to_get_it() {
        let evidence = Some("here".to_owned());
        let args =
            ClusterArgs { temporal: Some(None), evidence, namespace: None, task_queue: None };
        let refusal = args.cluster_in_build(false);
        assert!(matches!(refusal, Err(Error::Usage(why)) if why.contains("--features temporal")));
        assert!(args.cluster_in_build(true).is_ok());
    }
}
