//! The numbers by which runs, items and hosts are known.

/// A run's place among the store's runs.
pub type RunNo = u32;

/// An item's place in its run's input, from 0.
pub type ItemNo = u32;

/// Which of a run's hosts an item goes to first.
pub type Lane = u32;
