//! What must hold of each of our parsers, whatever its input. `scripts/fuzz` searches for an input
//! that breaks it, and a test tries seeded mutations of the samples.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod claims;
mod samples;
#[cfg(test)]
mod tests;

/// A parser to fuzz.
pub struct Target {
    /// As `scripts/fuzz` takes it.
    pub name: &'static str,
    /// Panics if something does not hold. Says whether the parser accepted the input.
    pub check: fn(&[u8]) -> bool,
    /// Inputs to begin from.
    pub samples: fn() -> Vec<Vec<u8>>,
}

/// Every parser that is ours.
pub const TARGETS: [Target; 8] = [
    Target { name: "tasks", check: claims::task, samples: samples::tasks },
    Target { name: "templates", check: claims::template, samples: samples::templates },
    Target { name: "money", check: claims::money, samples: samples::money },
    Target { name: "product", check: claims::product, samples: samples::pages },
    Target { name: "tables", check: claims::table, samples: samples::tables },
    Target { name: "journal", check: claims::journal, samples: samples::journals },
    Target { name: "statement", check: claims::statement, samples: samples::statements },
    Target { name: "commands", check: claims::command, samples: samples::commands },
];
