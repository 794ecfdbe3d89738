//! The program as its users meet it: real processes, real files and loopback servers.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

#[path = "../support/mod.rs"]
mod support;

mod browser_prices;
mod browser_secrets;
mod browser_stages;
mod commands;
mod constraints;
mod crashes;
mod effects;
mod escaping;
mod exit_codes;
mod exports;
mod extraction;
mod input_limits;
mod inputs;
mod ladder;
mod library;
mod limits;
mod manners;
mod prices;
mod private_addresses;
mod random_kills;
mod rates;
mod redacted_values;
mod refused;
mod released;
mod stages;
mod stopping;
mod store;
mod usage;
