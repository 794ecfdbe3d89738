//! Agents that are programs, played by shell scripts, with real git, bubblewrap and kills.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

#[path = "../support/mod.rs"]
mod support;

mod approval;
mod budgets;
mod bundled;
mod cheats;
mod claims;
mod confinement;
mod fixtures;
mod presets;
mod protection;
mod refusals;
mod sharing;
mod tickets;
mod upkeep;
mod worktrees;
