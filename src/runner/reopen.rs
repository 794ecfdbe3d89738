//! `retry`: giving items that need a person a fresh set of attempts.

use super::Claimed;
use crate::Error;
use crate::engine::{Actor, Decision, Reason, Record};
use crate::store::{Append, Journal, Store};
use crate::time::Timestamp;

pub async fn reopen(store: &Store, run: &Claimed, reasons: &[Reason]) -> Result<(), Error> {
    let (snapshot, journal) = (store.snapshot()?, Journal::open(store, &run.header)?);
    let person = Actor::Person(std::env::var("USER").unwrap_or_else(|_| "unknown".to_owned()));
    let (mut receipts, mut unknown) = (Vec::new(), 0);
    for item in snapshot.escalated(run.header.number, usize::MAX)? {
        let mut state = snapshot.state(run.header.number, item)?;
        if !state.reason().is_some_and(|reason| reasons.is_empty() || reasons.contains(&reason)) {
            continue;
        } else if !state.can_reopen() {
            unknown += 1;
            continue;
        }
        let record =
            Record { at: Timestamp::now(), by: person.clone(), event: Decision::Reopen.into() };
        state.apply(&run.task, &record.event)?;
        let lane = snapshot.item(run.header.number, item)?.lane;
        receipts.push(journal.append(Append {
            item,
            lane,
            records: &[record],
            state: &state,
            blobs: &[],
            ledger: Vec::new(),
        })?);
    }
    drop(snapshot);
    tracing::info!("reopened {} of the items that need a person", receipts.len());
    if unknown > 0 {
        tracing::warn!(
            "left {unknown} with the reason effect_unknown, since trying again could double a write"
        );
    }
    for receipt in receipts {
        receipt.durable().await?;
    }
    Ok(())
}
