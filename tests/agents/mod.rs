//! Agents that are programs, played by shell scripts and by the real ones, with real git, bubblewrap and kills.

mod approval;
mod budgets;
mod bundled;
mod cheats;
mod claims;
mod confinement;
mod fixtures;
mod maintenance;
mod presets;
mod programs;
mod protection;
mod real_programs;
mod refusals;
mod sharing;
mod tickets;
mod worktrees;
