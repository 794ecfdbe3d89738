//! A person's side of a run, from the command line.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

#[path = "../support/mod.rs"]
mod support;

mod cases;
mod corrections;
mod deciding;
mod failures;
mod fixtures;
mod handing_on;
mod rechecks;
mod spot_checks;
mod together;
