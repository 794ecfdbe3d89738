//! A durable, checkpointed task runner that proves its results.

pub mod process;
pub mod value;
