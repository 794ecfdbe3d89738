//! The practice servers: shops for `demo`, and shops, an API and a site for `sandbox`.

pub mod catalogue;
pub mod sandbox;
pub mod shop;
