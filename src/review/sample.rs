//! Drawing the verified items that a person is to look at.

use super::run_view::RunView;
use super::transaction::ReviewTransaction;
use crate::engine::{ReviewDecision, Status};
use crate::error::Error;
use crate::executor::Reviewer;
use crate::hash::Hash;
use crate::report::{self, Filter, draw_order};
use crate::store::{RunId, Store};

const DEFAULT_SHARE: f64 = 0.1;

/// How many verified items to draw.
#[derive(Clone, Copy, Debug)]
pub enum SampleSize {
    /// The task's `spot_check`, or a tenth.
    Usual,
    Share(f64),
    Count(u64),
}

impl SampleSize {
    fn of(self, population: usize, default: Option<f64>) -> usize {
        // Without the allowance, 7% of 100 would be 8.
        let share = |share: f64| (population as f64 * share - 1e-9).ceil() as usize;
        match self {
            Self::Usual => share(default.unwrap_or(DEFAULT_SHARE)),
            Self::Share(given) => share(given),
            Self::Count(count) => count.try_into().unwrap_or(usize::MAX),
        }
    }
}

/// Makes the sample the start of one seeded shuffle of the verified items. It can grow, with
/// a larger size or as the run goes on, but nobody can draw again for a better figure.
pub fn draw_sample(
    store: &Store,
    run: Option<&RunId>,
    size: SampleSize,
    seed: Option<u64>,
    reviewer: &Reviewer,
) -> Result<(), Error> {
    let view = RunView::open(store, run)?;
    let (mut transaction, run) = (ReviewTransaction::open(&view, reviewer)?, &view.run);
    let seed = match (report::sample(store, Some(&run.id), 0)?.seed, seed) {
        (Some(first), Some(other)) if first != other => {
            return Err(Error::Usage(format!(
                "the sample of {} was drawn with the seed {first}, and cannot be drawn again; a larger share adds to it",
                run.id
            )));
        }
        (first, given) => first.or(given).unwrap_or_else(|| default_seed(&run.id)),
    };
    let mut population = Filter::with_status(Status::Verified).apply(&view.snapshot, run)?;
    population.extend(view.snapshot.status_index_where(run.number, usize::MAX, |item| {
        item.drawn && item.status != Status::Verified
    })?);
    population.sort_by_cached_key(|item| draw_order(seed, *item));
    population.truncate(size.of(population.len(), view.task.done_when.spot_check));
    population.sort_unstable();
    for number in population {
        let (state, decision) = (view.state(number)?, ReviewDecision::Draw { seed });
        if state.allows(&decision) {
            transaction.add(number, state, [decision], &[])?;
        }
    }
    transaction.commit(None)?;
    Ok(())
}

/// Different for each run, so that the same items are not looked at every morning.
fn default_seed(run: &RunId) -> u64 {
    let Hash([high, middle, low, ..]) = Hash::of(run.as_str().as_bytes());
    u32::from_be_bytes([0, high, middle, low]).into()
}
