//! The gate through the real program, in real git repositories.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

#[path = "../support/mod.rs"]
mod support;

mod completion;
mod diffs;
mod installing;
mod mcp;
mod pre_tool;
mod receipts;
mod repository;
mod verdicts;
