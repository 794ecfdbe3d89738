//! Which alerts are true, and those that were raised, with how far each has been delivered.

use std::collections::{BTreeMap, HashMap};

use redb::{ReadableTable, WriteTransaction};
use serde::{Deserialize, Serialize};

use super::schema::{self, decode, encode, get};
use super::{RunHeader, RunId, Snapshot, Store, StoreResult};
use crate::engine::{CauseId, Observation};
use crate::time::Timestamp;

/// An alert's name, its row's product, and its item's key.
pub type AlertId = (String, u64, String);

/// A row's product, and its item's key.
pub type RowId = (u64, String);

/// What a row was when its alerts were last tested. Another list may have read its item since.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TestedRow {
    pub run_started: Timestamp,
    #[serde(default)]
    pub observed_at: Option<Timestamp>,
    /// From the last two runs that gave it an output, the latest last.
    pub outputs: Vec<Observation>,
}

/// Where a digest goes.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Channel {
    Webhook,
    Command,
}

/// How far an alert has come on one channel.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Delivery {
    Waiting,
    /// Its sending began, and was not seen to end.
    InDoubt,
    Sent,
    /// Its result was withdrawn first, so it is not sent.
    Dropped,
}

impl Delivery {
    pub fn is_due(self) -> bool {
        matches!(self, Self::Waiting | Self::InDoubt)
    }
}

/// An alert that became true in one run.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Alert {
    pub run_id: RunId,
    pub name: String,
    pub key: String,
    #[serde(default)]
    pub basis: Option<AlertBasis>,
    pub text: String,
    pub at: Timestamp,
    /// The channels that were set up when it was raised.
    pub delivery: BTreeMap<Channel, Delivery>,
}

/// What an alert was raised on.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AlertBasis {
    /// Its row's product.
    pub product: u64,
    /// The outputs that its condition reads, and a digest of their values.
    pub outputs: Vec<String>,
    pub digest: CauseId,
}

impl Alert {
    pub fn is_due(&self) -> bool {
        self.delivery.values().any(|delivery| delivery.is_due())
    }
}

impl Store {
    /// Records new alerts together with the conditions' new states: each a digest of what the
    /// condition is about, or `None` for one that is no longer true.
    pub(crate) fn raise_alerts(
        &self,
        task: &str,
        states: &[(AlertId, Option<u64>)],
        rows: &[(RowId, TestedRow)],
        raised: &[Alert],
    ) -> StoreResult<()> {
        self.write(|transaction| {
            let mut table = transaction.open_table(schema::ALERT_STATES)?;
            for ((name, product, key), state) in states {
                let id = (task, name.as_str(), *product, key.as_str());
                match state {
                    Some(about) => drop(table.insert(id, about)?),
                    None => drop(table.remove(id)?),
                }
            }
            let mut tested = transaction.open_table(schema::TESTED_ROWS)?;
            for ((product, key), row) in rows {
                tested.insert((task, *product, key.as_str()), &*encode(row)?)?;
            }
            let mut alerts = transaction.open_table(schema::ALERTS)?;
            let last = alerts.range((task, 0)..=(task, u64::MAX))?.next_back().transpose()?;
            let first = last.map_or(0, |(id, _)| id.value().1 + 1);
            for (number, alert) in (first..).zip(raised) {
                alerts.insert((task, number), &*encode(alert)?)?;
            }
            Ok(())
        })
    }

    pub(crate) fn record_alerts(&self, task: &str, alerts: &[(u64, Alert)]) -> StoreResult<()> {
        self.write(|transaction| {
            let mut table = transaction.open_table(schema::ALERTS)?;
            for (number, alert) in alerts {
                table.insert((task, *number), &*encode(alert)?)?;
            }
            Ok(())
        })
    }
}

/// An alert goes with its run, unless it has yet to be delivered.
pub(super) fn remove_delivered(transaction: &WriteTransaction, run: &RunHeader) -> StoreResult<()> {
    let task = run.task.as_str();
    let mut alerts = transaction.open_table(schema::ALERTS)?;
    Ok(alerts.retain_in((task, 0)..=(task, u64::MAX), |_, alert| {
        !decode(alert).is_ok_and(|alert: Alert| alert.run_id == run.id && !alert.is_due())
    })?)
}

impl Snapshot {
    /// The conditions that are true, each with a digest of what it is about.
    pub fn alert_states(&self, task: &str) -> StoreResult<HashMap<AlertId, u64>> {
        let mut states = HashMap::new();
        for entry in
            self.transaction.open_table(schema::ALERT_STATES)?.range((task, "", 0, "")..)?
        {
            let (id, about) = entry?;
            let (own, name, product, key) = id.value();
            if own != task {
                break;
            }
            states.insert((name.to_owned(), product, key.to_owned()), about.value());
        }
        Ok(states)
    }

    pub fn tested_row(&self, task: &str, (product, key): &RowId) -> StoreResult<Option<TestedRow>> {
        get(&self.transaction.open_table(schema::TESTED_ROWS)?, (task, *product, key.as_str()))
    }

    /// A task's alerts with their numbers, the oldest first.
    pub fn alerts(&self, task: &str) -> StoreResult<Vec<(u64, Alert)>> {
        let Some(table) = self.table_if_any(schema::ALERTS)? else { return Ok(Vec::new()) };
        let alerts = table.range((task, 0)..=(task, u64::MAX))?.map(|entry| {
            let (id, alert) = entry?;
            Ok((id.value().1, decode(alert.value())?))
        });
        alerts.collect()
    }
}
