//! Runs on several machines. Temporal keeps order, and the workers run the usual engine.
//!
//! A *starter* ships a run's pending items to the *shelf*, and starts a workflow for each *shard*
//! of them. A shard gives *workers* leave for one outside action at a time, by an activity. A
//! worker puts evidence and the item's journal on the shelf, and answers with a hash. The starter
//! copies finished journals into its store. Each write's *ledger* entry is a workflow too.

mod blob_store;
mod ledger;
mod payloads;
mod protocol;
#[cfg(test)]
mod replay;
mod service;
mod shard;
mod starter;
mod worker;

pub use self::service::connect_ledger;
pub use self::starter::{Starter, stop};
pub use self::worker::serve;
