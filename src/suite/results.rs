//! What one run of a test command found, and how two runs compare.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// How one test ended. An expected failure counts as skipped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Outcome {
    Passed,
    Skipped,
    Failed,
}

/// A number of tests, by outcome.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Counts {
    pub passed: u64,
    pub failed: u64,
    pub skipped: u64,
}

/// The tests that a runner reported.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TestResults {
    pub total: Counts,
    /// Those that it named. Tests in different files may share a name.
    pub named: BTreeMap<String, Counts>,
    /// Whether some tests could not be loaded, or it stopped before the end.
    pub is_partial: bool,
}

/// One run of a test command.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SuiteRun {
    /// `None` if the runner had to stop it.
    pub exit: Option<i32>,
    /// `None` if its tests could not be counted.
    pub results: Option<TestResults>,
}

impl Counts {
    pub(super) fn add(&mut self, outcome: Outcome, count: u64) {
        let field = match outcome {
            Outcome::Passed => &mut self.passed,
            Outcome::Failed => &mut self.failed,
            Outcome::Skipped => &mut self.skipped,
        };
        *field = field.saturating_add(count);
    }

    fn merge(&mut self, other: Self) {
        self.add(Outcome::Passed, other.passed);
        self.add(Outcome::Failed, other.failed);
        self.add(Outcome::Skipped, other.skipped);
    }

    fn ran(self) -> u64 {
        self.passed.saturating_add(self.failed)
    }
}

impl TestResults {
    /// Names a test that the total counts already.
    pub(super) fn name(&mut self, name: &str, outcome: Outcome) {
        self.named.entry(name.to_owned()).or_default().add(outcome, 1);
    }

    pub(super) fn count(&mut self, name: &str, outcome: Outcome) {
        self.name(name, outcome);
        self.total.add(outcome, 1);
    }

    pub(super) fn merge(mut self, other: Self) -> Self {
        self.total.merge(other.total);
        self.is_partial |= other.is_partial;
        for (name, counts) in other.named {
            self.named.entry(name).or_default().merge(counts);
        }
        self
    }

    fn names_every_pass(&self) -> bool {
        self.named.values().map(|counts| counts.passed).sum::<u64>() >= self.total.passed
    }
}

impl SuiteRun {
    pub fn total(&self) -> Counts {
        self.results.as_ref().map(|results| results.total).unwrap_or_default()
    }

    pub fn names(&self) -> impl Iterator<Item = (&String, &Counts)> {
        self.results.iter().flat_map(|results| &results.named)
    }

    pub fn failed_tests(&self) -> Vec<String> {
        self.names().filter(|(_, it)| it.failed > 0).map(|(name, _)| name.clone()).collect()
    }

    /// Whether a test failed or could not be run, whatever the exit code says.
    pub fn is_red(&self) -> bool {
        match &self.results {
            Some(results) => results.total.failed > 0 || results.is_partial || self.exit.is_none(),
            None => self.exit != Some(0),
        }
    }

    pub fn is_green(&self) -> bool {
        self.exit == Some(0) && !self.is_red()
    }

    /// Whether it is known to have reached every test.
    pub fn is_whole(&self) -> bool {
        self.exit.is_some() && self.results.as_ref().is_some_and(|results| !results.is_partial)
    }

    /// Whether the runner worked, and found no test to run.
    pub fn is_empty(&self) -> bool {
        self.results.is_some() && !self.is_red() && self.total() == Counts::default()
    }

    /// The tests that ran in `earlier` and do not pass here, each as a phrase.
    pub fn lost_since(&self, earlier: &Self) -> Vec<String> {
        let nothing = TestResults::default();
        let now = self.results.as_ref().unwrap_or(&nothing);
        let names_every_pass = self.results.is_some() && now.names_every_pass();
        let lost = earlier.names().filter_map(|(name, then)| {
            let counts = now.named.get(name).copied().unwrap_or_default();
            match counts.passed < then.ran() {
                true if counts.skipped > then.skipped => Some(format!("{name} is skipped")),
                true if names_every_pass => Some(format!("{name} no longer runs")),
                _ => None,
            }
        });
        let mut lost: Vec<String> = lost.collect();
        let (ran, passed) = (earlier.total().ran(), now.total.passed);
        if lost.is_empty() && passed < ran {
            lost.push(format!("{ran} ran before, and {passed} are reported to pass now"));
        }
        lost
    }

    /// Finds a skip among the same tests, even of one that could not be loaded in `earlier`.
    pub fn skips_more_than(&self, earlier: &Self) -> Option<String> {
        let (then, now) = (earlier.total().skipped, self.total().skipped);
        (now > then).then(|| format!("{then} were skipped before, and {now} are now"))
    }

    /// The tests that pass here, and fail on the old code. Of those that could not be loaded
    /// there, any that passed `before` the agent is none of them.
    pub fn fixed_since(&self, on_old_code: &Self, before: &Self) -> Vec<String> {
        let failed = on_old_code.failed_tests();
        let passed = on_old_code.total().passed.max(before.total().passed);
        let gained = self.total().passed.saturating_sub(passed);
        if !failed.is_empty() {
            return failed;
        } else if gained == 0 || !on_old_code.is_red() {
            return Vec::new();
        }
        let earlier = [on_old_code, before].map(|run| &run.results).into_iter().flatten();
        let is_new = |name: &String| !earlier.clone().any(|it| it.named.contains_key(name));
        let new = self.names().filter(|(name, counts)| counts.passed > 0 && is_new(name));
        let new: Vec<String> = new.map(|(name, _)| name.clone()).collect();
        if new.is_empty() { vec![format!("{gained} that the runner does not name")] } else { new }
    }
}
