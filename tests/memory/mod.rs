//! What one night leaves for the next: answers, `previous` and lessons.

mod answers;
pub mod fixtures;
mod fortnight;
mod lessons;
mod previous;
mod sampling;
mod second_thoughts;
