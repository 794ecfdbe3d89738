//! Runs that were resumed from the page, so that a reviewer needs no terminal after an approval.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio::task::JoinHandle;

use crate::error::StoreError;
use crate::executor::Ending;
use crate::runner::{Options, Runner, Stopper};
use crate::store::{RunId, Store};

/// The runs that this server has resumed, by their IDs.
#[derive(Clone, Default)]
pub struct Resumes(Arc<Mutex<HashMap<String, Resume>>>);

enum Resume {
    Working(Stopper, Option<JoinHandle<()>>),
    /// Why it ended with items left.
    Failed(String),
}

impl Resumes {
    /// Does what `counterfoil resume` would, in the background.
    pub(super) fn start(&self, store: Store, run: RunId) -> Result<(), StoreError> {
        let (mut resumes, id) = (self.lock(), run.to_string());
        if matches!(resumes.get(&id), Some(Resume::Working(..))) || store.is_running(&id) {
            return Err(StoreError::Locked(id));
        }
        let runner = Runner::new(store, Options { run_id: Some(run), ..Options::default() });
        let (stopper, all, key) = (runner.stopper(), self.clone(), id.clone());
        let work = tokio::spawn(async move {
            let failure = match runner.resume().await.map(|outcome| outcome.ending) {
                Ok(Ending::Halted(why)) => Some(why),
                Ok(Ending::HostsDown(hosts)) => Some(format!("{} stayed down", hosts.join(", "))),
                Ok(_) => None,
                Err(error) => Some(error.to_string()),
            };
            match failure {
                Some(why) => all.lock().insert(key, Resume::Failed(why)),
                None => all.lock().remove(&key),
            };
        });
        resumes.insert(id, Resume::Working(stopper, Some(work)));
        Ok(())
    }

    /// True from the request on, which is a moment before the runner has the run's lock.
    pub(super) fn is_working(&self, run: &RunId) -> bool {
        matches!(self.lock().get(run.as_str()), Some(Resume::Working(..)))
    }

    pub(super) fn failure(&self, run: &RunId) -> Option<String> {
        match self.lock().get(run.as_str())? {
            Resume::Failed(why) => Some(why.clone()),
            Resume::Working(..) => None,
        }
    }

    /// Lets each run finish what it has in flight.
    pub async fn stop(&self) {
        let stop = |resume: &mut Resume| {
            let Resume::Working(stopper, work) = resume else { return None };
            tracing::warn!("finishing what is in flight; press Ctrl-C again to stop at once");
            stopper.stop();
            work.take()
        };
        let working: Vec<_> = self.lock().values_mut().filter_map(stop).collect();
        futures_util::future::join_all(working).await;
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<String, Resume>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
