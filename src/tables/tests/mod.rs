//! Tests through the interface, on files that they write themselves.
