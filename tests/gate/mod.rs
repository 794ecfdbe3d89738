//! The gate through the real program, in real git repositories.

mod completion;
mod diffs;
mod installing;
mod mcp;
mod pre_tool;
mod receipts;
mod repository;
mod sent;
mod verdicts;
