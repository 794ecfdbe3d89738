//! A seeded crash simulator. It drives the real runner, engine and store, over a disk that loses
//! what was not synced and against a service that misbehaves. See `docs/simulator.md`.

mod audit;
mod backend;
mod disk;
mod plan;
mod process;
mod scenario;
mod seeds;
mod service;
mod world;
