//! A user's catalogue: reading it, comparing it, its changes and alerts, and repricing from it.

mod alerts;
mod changes;
mod comparing;
pub mod fixtures;
mod reading;
mod repricing;
mod shop_settings;
