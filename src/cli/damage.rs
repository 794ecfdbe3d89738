//! The database panics on a page that is damaged. That is reported as damage, like any other.

use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicBool, Ordering};

use super::exit::CliResult;
use crate::error::StoreError;

static DATABASE_PANICKED: AtomicBool = AtomicBool::new(false);

pub fn report_panics(command: impl FnOnce() -> CliResult) -> CliResult {
    let usual = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        if panic.location().is_some_and(|place| place.file().contains("/redb")) {
            DATABASE_PANICKED.store(true, Ordering::Relaxed);
        } else if !DATABASE_PANICKED.load(Ordering::Relaxed) {
            usual(panic);
        }
    }));
    match panic::catch_unwind(AssertUnwindSafe(command)) {
        Ok(Ok(exit)) => Ok(exit),
        _ if DATABASE_PANICKED.load(Ordering::Relaxed) => {
            let what = "a page of journal.redb cannot be read; restore a backup";
            Err(StoreError::Damaged(what.to_owned()).into())
        }
        Ok(failed) => failed,
        Err(panic) => panic::resume_unwind(panic),
    }
}
