//! The alerts that a run has raised.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::error::Error;
use crate::store::{Alert, Channel, Delivery, RunId, Store};

/// One alert, as commands and webhooks give it.
#[derive(Serialize)]
pub struct AlertEntry {
    pub alert: String,
    pub key: String,
    pub text: String,
    pub run_id: RunId,
    pub at: String,
    pub delivery: BTreeMap<Channel, Delivery>,
}

impl From<Alert> for AlertEntry {
    fn from(Alert { run_id, name, key, text, at, delivery, .. }: Alert) -> Self {
        Self { alert: name, key, text, run_id, at: at.to_string(), delivery }
    }
}

pub fn alerts(store: &Store, run: Option<&RunId>) -> Result<Vec<AlertEntry>, Error> {
    let run = store.find_run(run)?;
    let alerts = store.snapshot()?.alerts(&run.task)?.into_iter().map(|(_, alert)| alert);
    Ok(alerts.filter(|alert| alert.run_id == run.id).map(AlertEntry::from).collect())
}
