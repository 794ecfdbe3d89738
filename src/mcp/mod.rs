//! The tools that agents reach over stdio.
