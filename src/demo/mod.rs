//! The practice servers: a shop for `demo`, and an API and a site for `sandbox`.

pub mod sandbox;
pub mod shop;
