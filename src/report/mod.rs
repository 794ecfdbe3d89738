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

pub use self::accuracy::{HostAccuracy, PooledAccuracy, Sample, SpotCheck, draw_order, sample};
pub use self::compare::{Diff, Difference, HistoryEntry, changes, diff, earlier_runs, history};
pub use self::cost::Cost;
pub use self::find::{Filter, HostCause, ItemPage, causes_by_host, page};
pub use self::junit::junit;
pub use self::monitors::{MonitorReading, count_for_monitors};
pub use self::results::{ItemResult, Results, needing_a_person, results_where};
pub use self::summary::{
    CauseCount, Counts, CriteriaChange, Rate, Rates, Report, ReusedWrites, RunState,
};
pub use self::timeline::{Decided, EvidenceEntry, Timeline, TimelineStep, timeline};
