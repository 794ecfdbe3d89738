//! The tests that drive the real program. They are one binary, so that they compile and link once.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod agents;
mod assurance;
mod catalogue;
mod cli;
#[cfg(feature = "temporal")]
mod cluster;
mod gate;
mod layers;
mod memory;
mod models;
mod pipelines;
mod review;
mod store;
mod support;
mod web;
mod writes;
