//! The program as its users meet it: real processes, real files and loopback servers.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

#[path = "../support/mod.rs"]
mod support;

mod crashes;
mod escaping;
mod rates;
