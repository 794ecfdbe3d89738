//! Non-generic wrappers for libraries whose generic code takes long to optimise.
//!
//! Generic code is compiled in the crate that calls it. This crate is not optimised, even in a
//! release, so it is only for calls that take no notable share of a run's time.

pub mod json_schema;
pub mod mcp;
pub mod public_suffix;
