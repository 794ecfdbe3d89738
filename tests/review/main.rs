//! A person's side of a run, from the command line.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

#[path = "../support/mod.rs"]
mod support;

mod corrections;
mod deciding;
mod fixtures;
mod spot_checks;
mod together;
