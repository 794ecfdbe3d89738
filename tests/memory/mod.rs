//! What one night leaves for the next: answers, `previous` and lessons.

mod answers;
mod fixtures;
mod fortnight;
mod lessons;
mod previous;
mod sampling;
mod second_thoughts;
