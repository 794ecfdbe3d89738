//! A repository's tests: what a run of them found, and what a change did to their source.

mod copied;
mod junit;
mod output;
mod results;
mod rust;
mod source;

pub use self::copied::copied_cases;
pub use self::junit::read_junit;
pub use self::output::{REPORTING_OPTIONS, read_output};
pub use self::results::SuiteRun;
pub use self::source::{Source, first_removed_line, names_file};
