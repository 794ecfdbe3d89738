//! What the user is told about an input that was accepted.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use indexmap::IndexMap;

/// A note on a million rows names this many.
const MAX_EXAMPLES: usize = 10;

/// Notes, shared by all the layers that read one input.
#[derive(Clone, Default)]
pub struct Notes(Arc<Mutex<IndexMap<String, Examples>>>);

#[derive(Default)]
struct Examples {
    first: Vec<String>,
    more: u64,
}

impl Notes {
    pub fn say(&self, sentence: impl Into<String>) {
        self.lock().entry(sentence.into()).or_default();
    }

    /// Adds one more case to a sentence that may apply to many rows.
    pub fn say_of(&self, sentence: &str, example: impl ToString) {
        let mut notes = self.lock();
        let examples = notes.entry(sentence.to_owned()).or_default();
        if examples.first.len() < MAX_EXAMPLES {
            examples.first.push(example.to_string());
        } else {
            examples.more += 1;
        }
    }

    pub fn sentences(&self) -> Vec<String> {
        let complete = |(sentence, examples): (&String, &Examples)| match examples {
            Examples { first, .. } if first.is_empty() => sentence.clone(),
            Examples { first, more: 0 } => format!("{sentence}: {}", first.join(", ")),
            Examples { first, more } => format!("{sentence}: {} and {more} more", first.join(", ")),
        };
        self.lock().iter().map(complete).collect()
    }

    fn lock(&self) -> MutexGuard<'_, IndexMap<String, Examples>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
