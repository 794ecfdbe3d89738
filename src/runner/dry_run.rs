//! A dry run of a task that writes: its reads are made, and its writes only shown.

use std::sync::{Arc, Mutex, PoisonError};

use super::{Options, Runner};
use crate::engine::Status;
use crate::error::Error;
use crate::executor::{DryRun, Ending};
use crate::store::Store;
use crate::task::Task;

/// What a run would do: for each item that was reached, its key and a line for each write.
pub struct DryRunReport {
    pub items: Vec<(String, Vec<String>)>,
    pub writes: usize,
    pub ending: Ending,
}

impl Runner {
    /// Runs in a store of its own, which is then thrown away.
    pub(crate) async fn dry_run(
        task: Task,
        options: Options,
        real: Option<Store>,
    ) -> Result<DryRunReport, Error> {
        let folder = tempfile::tempdir()?;
        let dry_run = Arc::new(DryRun { real, writes: Mutex::default() });
        if let Some(real) = &dry_run.real {
            Self::new(real.clone(), options.clone()).ensure_writes_stay_known(&task)?;
        }
        let store = Store::open(folder.path())?;
        let runner = Self { dry_run: Some(dry_run.clone()), ..Self::new(store.clone(), options) };
        let ending = runner.run(task).await?.ending;
        let mut writes =
            std::mem::take(&mut *dry_run.writes.lock().unwrap_or_else(PoisonError::into_inner));
        let mut report =
            DryRunReport { items: Vec::new(), writes: writes.values().map(Vec::len).sum(), ending };
        for (number, item) in (0..).zip(store.results(None)?) {
            let item = item?;
            let lines = writes.remove(&number).or_else(|| match item.status {
                Status::Pending => None,
                Status::NeedsHuman => {
                    Some(vec![format!("would go to a person: {}", item.detail.unwrap_or_default())])
                }
                _ => Some(vec!["nothing to write".to_owned()]),
            });
            report.items.extend(lines.map(|lines| (item.key, lines)));
        }
        Ok(report)
    }
}
