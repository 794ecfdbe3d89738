mod continuing;
mod examples;
mod files;
mod finally;
mod kills;
mod listings;
mod parents;
mod polling;
