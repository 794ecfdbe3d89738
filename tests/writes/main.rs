//! Writes through the real program, judged by what the services that it writes to have counted.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

#[path = "../support/mod.rs"]
mod support;

mod across_runs;
mod bundled;
mod check_first;
mod credentials;
mod false_success;
mod fixtures;
mod in_doubt;
mod kills;
mod once;
mod paging;
mod postgres;
mod previews;
mod reading_back;
mod redirects;
mod review;
mod rungs;
mod secrets;
mod sessions;
mod undo;
mod upkeep;
