//! Running the checks again on saved evidence.
