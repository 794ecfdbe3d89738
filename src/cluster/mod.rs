//! Runs on several machines. Temporal keeps order, and the workers run the usual engine.
//!
//! The *starter* uploads a run's pending items to a blob store, and starts one workflow for each
//! *shard* of them. A shard schedules one activity, a *step*, for each external action of an item.
//! A *worker* runs the step, saves the item's evidence and *checkpoint* to the blob store, and
//! returns a hash. The starter copies finished journals into its own store. The *ledger* of
//! writes is in the blob store too, and holds whatever is done to a workflow.

mod blob_store;
mod connect;
mod ledger;
mod payloads;
mod protocol;
#[cfg(test)]
mod replay;
mod service;
mod shard;
mod starter;
mod worker;

pub use self::connect::{check, deliver_decisions, search_ledger};
pub use self::starter::{Starter, stop};
pub use self::worker::serve;
