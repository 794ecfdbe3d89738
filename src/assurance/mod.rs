//! Verification first: the table of what could go wrong, its audit, and trials.
