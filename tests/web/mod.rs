//! The review page, in real Chromium and over plain HTTP, and the report to hand on.

mod access;
mod browser;
mod comparing;
mod deciding;
mod fixtures;
mod hostile;
mod keyboard;
mod routes;
pub mod served;
mod teaching;
mod views;
