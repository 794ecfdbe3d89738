//! Runs on a real Temporal server, with real workers and a real S3 server.

mod credentials;
mod inputs;
mod kills;
mod memory;
mod pacing;
mod pipelines;
mod reaching;
mod reads;
mod recording;
mod servers;
mod size;
mod writes;
