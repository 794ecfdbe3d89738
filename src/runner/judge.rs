//! Asking a verifier.
