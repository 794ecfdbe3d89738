//! Views of the journal. None of them changes it, and all work while a run goes on.

mod accuracy;
mod compare;
mod cost;
mod find;
mod junit;
mod monitors;
mod results;
mod summary;
mod timeline;

use std::collections::BTreeSet;

pub use self::accuracy::sample;
pub use self::accuracy::{Sample, SpotCheck, draw_order};
pub use self::compare::changes;
pub use self::compare::diff;
pub use self::compare::earlier_runs;
pub use self::compare::history;
pub use self::compare::{Diff, Difference, HistoryEntry};
pub use self::cost::Cost;
pub use self::find::causes_by_host;
pub use self::find::page;
pub use self::find::{Filter, HostCause, Page};
pub use self::junit::junit;
pub use self::monitors::MonitorReading;
pub use self::monitors::count_for_monitors;
pub use self::results::needing_a_person;
pub use self::results::results_where;
pub use self::results::{ItemResult, Results};
pub use self::summary::{
    CauseCount, Counts, CriteriaChange, Rate, Rates, Report, ReusedWrites, RunState,
};
pub use self::timeline::timeline;
pub use self::timeline::{Decided, EvidenceEntry, Step, Timeline};
use crate::engine::ItemNo;
use crate::error::Error;
use crate::hash::Hash;
use crate::store::{RunHeader, RunId, Snapshot, Store};
use crate::text::hint;
