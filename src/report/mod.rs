//! Views of the journal. None of them changes it, and all work while a run goes on.

mod accuracy;
mod alerts;
mod changes;
mod comparison;
mod cost;
mod export;
mod find;
mod history;
mod junit;
mod monitors;
mod pipeline;
mod results;
mod summary;
mod timeline;

use rust_decimal::{Decimal, RoundingStrategy};

pub use self::accuracy::{HostAccuracy, PooledAccuracy, Sample, SpotCheck, draw_order, sample};
pub use self::alerts::{AlertEntry, alerts};
pub use self::changes::{ChangeQuery, Diff, Difference, Direction, changes, earlier_runs};
pub use self::comparison::{
    ComparedProduct, Comparison, ComparisonQuery, Offers, Position, Standing, Summary, comparison,
};
pub use self::cost::Cost;
pub use self::export::{ExportQuery, export};
pub use self::find::{Filter, HostCause, ItemPage, causes_by_host, page};
pub use self::history::{HistoryEntry, history};
pub use self::junit::junit;
pub use self::monitors::{MonitorReading, alerting_monitors, count_for_monitors};
pub use self::pipeline::{
    FinallyReport, FinallyState, has_rows_to_take, outdated_items, parts_are_verified,
};
pub use self::results::{ItemResult, Results, needing_a_person, results_where};
pub use self::summary::{
    CauseCount, Counts, CriteriaChange, Rate, Rates, Report, ReusedWrites, RunState,
};
pub use self::timeline::{Decided, EvidenceEntry, Timeline, TimelineStep, timeline};
use crate::catalogue::Amount;
use crate::store::StoreResult;

/// To one decimal place. `None` of a whole that is zero.
fn percent_of(part: Decimal, whole: Decimal) -> Option<Amount> {
    let percent = part.checked_mul(Decimal::ONE_HUNDRED)?.checked_div(whole)?;
    let mut rounded = percent.round_dp_with_strategy(1, RoundingStrategy::MidpointAwayFromZero);
    rounded.rescale(1);
    Some(Amount(rounded))
}

/// Reads two things side by side.
fn both<A: Send, B>(
    one: impl FnOnce() -> StoreResult<A> + Send,
    other: impl FnOnce() -> StoreResult<B>,
) -> StoreResult<(A, B)> {
    std::thread::scope(|threads| {
        let (one, other) = (threads.spawn(one), other());
        Ok((one.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?, other?))
    })
}
