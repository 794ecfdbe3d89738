//! Receipts, and the gate before "done".
