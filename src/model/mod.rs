//! Calls to language models.
