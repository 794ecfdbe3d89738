//! Agents that are programs, played by shell scripts, with real git, bubblewrap and kills.

mod approval;
mod budgets;
mod bundled;
mod cheats;
mod claims;
mod confinement;
mod fixtures;
mod maintenance;
mod presets;
mod protection;
mod refusals;
mod sharing;
mod tickets;
mod worktrees;
