//! Writes through the real program, judged by what the services that it writes to have counted.

mod across_runs;
mod amending;
mod bundled;
mod check_first;
mod credentials;
mod false_success;
pub mod fixtures;
mod in_doubt;
mod kills;
mod older_run;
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
mod shared;
mod undo;
