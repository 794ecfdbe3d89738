//! Runs on a real Temporal server, with real workers and a real S3 server.

mod credentials;
mod decisions;
mod evidence;
mod inputs;
mod kills;
mod ledger;
mod memory;
mod operators;
mod pacing;
mod pipelines;
mod reaching;
mod reads;
mod recording;
mod servers;
mod size;
mod writes;
