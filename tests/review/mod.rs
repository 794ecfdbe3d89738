//! A person's side of a run, from the command line.

mod cases;
mod corrections;
mod deciding;
mod failures;
mod fixtures;
mod handing_on;
mod rechecks;
mod spot_checks;
mod together;
