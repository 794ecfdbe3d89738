//! The review page, in real Chromium and over plain HTTP, and the report to hand on.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

#[path = "../support/mod.rs"]
mod support;

mod access;
mod browser;
mod fixtures;
mod hostile;
mod keyboard;
mod routes;
mod served;
mod views;
