//! The review page, and the report to hand on.

use crate::{Error, RunId, Store};

/// A run's report as one self-contained page.
#[allow(dead_code)]
pub fn report_page(_: &Store, _: Option<&RunId>) -> Result<String, Error> {
    Err(Error::usage("not built yet"))
}
