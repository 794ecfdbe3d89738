//! A seeded crash simulator. It drives the real runner, engine and store, over a disk that loses
//! what was not synced and against a service that misbehaves. See `docs/simulator.md`.

mod audit;
mod backend;
pub mod clock;
mod disk;
mod life;
mod plan;
mod seeds;
mod service;
mod story;
mod world;
