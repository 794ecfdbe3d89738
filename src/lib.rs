//! A durable, checkpointed task runner that proves its results.
//!
//! Load a [`Task`], give it to a [`Runner`], and read the results from the [`Store`]. An item is
//! [`Status::Verified`] only when its checks passed on saved evidence.
//!
//! ```
//! use counterfoil::{Options, Runner, Status, Store, Task};
//!
//! # #[tokio::main]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let folder = tempfile::tempdir()?;
//! let task = Task::parse(
//!     r#"
//!     goal = "Read each price."
//!     inputs.items = [{ price = "1.299,00 €" }, { price = "ask us" }]
//!     stage = [{ name = "read", set.amount = "money(item.price).amount" }]
//!     done_when = { output.amount = "read.amount", checks.positive = "read.amount > 0" }
//!     constraints = {}
//!     escalation = {}
//!     "#,
//!     &[],
//! )?;
//! let store = Store::open(folder.path())?;
//! Runner::new(store.clone(), Options::default()).run(task).await?;
//!
//! let results: Vec<_> = store.results(None)?.collect::<Result<_, _>>()?;
//! assert_eq!(results[0].output["amount"].to_string(), "1299.00");
//! assert_eq!(results[1].status, Status::NeedsHuman);
//! # Ok(())
//! # }
//! ```

mod actions;
mod assurance;
mod atomic_file;
mod browser;
mod catalogue;
mod cli;
#[cfg(feature = "temporal")]
mod cluster;
mod credentials;
mod demo;
mod domains;
mod engine;
mod error;
mod executor;
mod expr;
#[cfg(feature = "fuzz")]
#[doc(hidden)]
pub mod fuzz;
#[cfg(all(test, not(feature = "fuzz")))]
mod fuzz;
mod gate;
mod hash;
mod html;
mod image;
mod lesson;
mod llm;
mod mcp;
mod memory;
mod money;
mod net;
mod paths;
mod process;
mod product;
mod report;
mod review;
mod runner;
mod scheduler;
mod secrets;
#[cfg(test)]
mod sim;
mod store;
mod suite;
mod tables;
mod task;
mod text;
mod time;
mod value;
mod web;
mod workspace;

pub use crate::actions::{Action, ActionFuture, Call};
#[doc(hidden)]
pub use crate::cli::main;
pub use crate::engine::{Reason, Status};
pub use crate::error::{Error, StoreError, TaskError};
pub use crate::executor::{Ending, Progress};
pub use crate::report::{
    CauseCount, Cost, Counts, CriteriaChange, FinallyReport, FinallyState, HostAccuracy,
    ItemResult, MonitorReading, PooledAccuracy, Rate, Rates, Report, Results, ReusedWrites,
    RunState, SpotCheck,
};
pub use crate::runner::{Options, Outcome, Runner, Stopper};
pub use crate::store::{Cluster, RunId, Store};
pub use crate::task::Task;
pub use crate::value::{Fields, Value};
