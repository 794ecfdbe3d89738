//! Reading what pytest, unittest, cargo, go and jest print.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;

use super::results::{Outcome, TestResults};

/// Variables that make a runner name each test, and go on after a file that it cannot load.
pub const REPORTING_OPTIONS: [(&str, &str); 2] =
    [("PYTEST_ADDOPTS", "-rpfEsxX --continue-on-collection-errors"), ("GOFLAGS", "-v -count=1")];

/// The groups of each match of a pattern, in which `^` and `$` are the ends of a line.
macro_rules! matches_in {
    ($text:expr, $pattern:literal) => {{
        static PATTERN: LazyLock<Option<Regex>> =
            LazyLock::new(|| Regex::new(concat!("(?m)", $pattern)).ok());
        let found = PATTERN.iter().flat_map(|pattern| pattern.captures_iter($text));
        found.map(|captures| captures.extract().1).collect::<Vec<_>>()
    }};
}

/// `None` if no known runner reported. A command may run several.
pub fn read_output(printed: &str) -> Option<TestResults> {
    static COLOUR: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new(r"\x1b[\[(][0-9;]*[A-Za-z]|\r").ok());
    let text = COLOUR.as_ref()?.replace_all(printed, "");
    let readers = [pytest, unittest, cargo, go, jest];
    readers.iter().filter_map(|read| read(&text)).reduce(TestResults::merge)
}

fn number(digits: &str) -> u64 {
    digits.parse().unwrap_or(u64::MAX)
}

/// Adds up the likes of `2 passed, 1 skipped`.
fn add_counts(results: &mut TestResults, summary: &str) {
    for [count, word] in matches_in!(summary, r"(\d+) ([a-z]+)") {
        let outcome = match word {
            "passed" => Outcome::Passed,
            "failed" => Outcome::Failed,
            "skipped" | "todo" | "xfailed" | "xpassed" => Outcome::Skipped,
            _ => continue,
        };
        results.total.add(outcome, number(count));
    }
}

fn pytest(text: &str) -> Option<TestResults> {
    let mut totals = TestResults::default();
    let summaries = matches_in!(text, r"^=* ?((?:\d+ [a-z ]+,? )+|no tests ran )in [\d.]+s");
    for [summary] in &summaries {
        add_counts(&mut totals, summary);
        totals.is_partial |= summary.contains("error");
    }
    let lists = text.split(" short test summary info ").skip(1).map(pytest_list);
    let mut results = match lists.reduce(TestResults::merge) {
        Some(listed) if text.contains("\nPASSED ") || totals.total.passed == 0 => listed,
        // The command's own `-r` has left out the passes.
        Some(listed) => TestResults { named: listed.named, ..totals },
        None if summaries.is_empty() => return None,
        None => totals,
    };
    let interruptions: Vec<[&str; 1]> = matches_in!(text, r"^!+ (.+) !+$");
    results.is_partial |= !interruptions.is_empty();
    Some(results)
}

fn pytest_list(list: &str) -> TestResults {
    let (mut results, mut outcomes) = (TestResults::default(), BTreeMap::new());
    let list = list.split(" test session starts ").next().unwrap_or(list);
    let lines = matches_in!(
        list,
        r"^(PASSED|FAILED|ERROR|XFAIL|XPASS|SUBFAILED)(?:[(\[].*?[)\]])? (\S+?(?:\[.*?\])?)(?: - .*)?$"
    );
    for [word, name] in lines {
        let outcome = match word {
            "PASSED" => Outcome::Passed,
            "XFAIL" | "XPASS" => Outcome::Skipped,
            _ => Outcome::Failed,
        };
        if name.contains("::") {
            // A test that passes and then fails in its teardown is listed twice.
            let known = outcomes.entry(name).or_insert(outcome);
            *known = outcome.max(*known);
        } else {
            results.is_partial |= word == "ERROR";
        }
    }
    outcomes.into_iter().for_each(|(name, outcome)| results.count(name, outcome));
    for [count] in matches_in!(list, r"^SKIPPED \[(\d+)\] ") {
        results.total.add(Outcome::Skipped, number(count));
    }
    results
}

fn unittest(text: &str) -> Option<TestResults> {
    let summaries =
        matches_in!(text, r"^Ran (\d+) tests? in [\d.]+s\n\n((?:OK|FAILED|NO TESTS RAN).*)$");
    let (mut results, mut ran) = (TestResults::default(), 0u64);
    for [count, summary] in &summaries {
        ran = ran.saturating_add(number(count));
        for [count] in matches_in!(summary, r"(?:skipped|expected failures)=(\d+)") {
            results.total.add(Outcome::Skipped, number(count));
        }
    }
    let mut failures = matches_in!(
        text,
        r"^={70}\n(?:FAIL|ERROR|UNEXPECTED SUCCESS): (\w+ \([\w.]+\)|[\w.]+ \(unittest\.loader\S+\))"
    );
    // Each failing subtest repeats its test's name.
    failures.dedup();
    for [name] in failures {
        if name.contains("(unittest.loader.") {
            results.is_partial = true;
            ran = ran.saturating_sub(1);
        } else if name.starts_with("setUp") || name.starts_with("tearDown") {
            results.is_partial = true;
        } else {
            results.count(name, Outcome::Failed);
        }
    }
    let verbose =
        matches_in!(text, r"^(\w+ \([\w.]+\))(?:\n[^\n(]*)? \.\.\. (ok|skipped|expected failure)");
    for [name, word] in verbose {
        results.name(name, if word == "ok" { Outcome::Passed } else { Outcome::Skipped });
    }
    results.total.passed =
        ran.saturating_sub(results.total.failed).saturating_sub(results.total.skipped);
    (!summaries.is_empty()).then_some(results)
}

/// Ignored tests are not counted. Only a test's own source can mark it so, and cargo stops at the
/// first crate that fails, so two runs of the same tests may report different numbers of them.
fn cargo(text: &str) -> Option<TestResults> {
    let started: Vec<[&str; 1]> = matches_in!(text, r"^running (\d+) tests?$");
    let summaries = matches_in!(text, r"test result: \w+\. (\d+ passed; \d+ failed);");
    let mut results =
        TestResults { is_partial: summaries.len() < started.len(), ..TestResults::default() };
    summaries.iter().for_each(|[summary]| add_counts(&mut results, summary));
    // A doc test's name ends in its line, which any edit above it moves.
    let passed = matches_in!(
        text,
        r"^test (.+?)(?: \(line \d+\))?(?: - (?:should panic|compile|compile fail))? \.\.\. ok$"
    );
    passed.iter().for_each(|[name]| results.name(name, Outcome::Passed));
    for [list] in matches_in!(text, r"^failures:\n((?:    .+\n)+)\ntest result") {
        for [name] in matches_in!(list, r"^    (.+?)(?: \(line \d+\))?$") {
            results.name(name, Outcome::Failed);
        }
    }
    (!started.is_empty()).then_some(results)
}

fn go(text: &str) -> Option<TestResults> {
    let mut results = TestResults::default();
    for [word, name] in matches_in!(text, r"--- (PASS|FAIL|SKIP): (\S+) \([\d.]+s\)") {
        let outcome = match word {
            "PASS" => Outcome::Passed,
            "SKIP" => Outcome::Skipped,
            _ => Outcome::Failed,
        };
        results.count(name, outcome);
    }
    let unfinished: Vec<[&str; 1]> =
        matches_in!(text, r"^(FAIL\s+\S+ \[(?:build|setup) failed\]|panic: )");
    results.is_partial = !unfinished.is_empty();
    (!results.named.is_empty()).then_some(results)
}

fn jest(text: &str) -> Option<TestResults> {
    let summaries = matches_in!(text, r"^Tests: +(.*\d+ total)$");
    let is_partial = text.contains("● Test suite failed to run");
    let mut results = TestResults { is_partial, ..TestResults::default() };
    summaries.iter().for_each(|[summary]| add_counts(&mut results, summary));
    let listed = matches_in!(text, r"^ +(✓|✕|○ skipped) (.+?)(?: \(\d+ m?s\))?$");
    for [mark, name] in &listed {
        let outcome = match *mark {
            "✓" => Outcome::Passed,
            "✕" => Outcome::Failed,
            _ => Outcome::Skipped,
        };
        results.name(name, outcome);
    }
    (!summaries.is_empty()).then_some(results)
}

#[cfg(test)]
mod tests {
    use super::read_output;

    /// The totals, whether the run is partial, and each name with its failures.
    fn read(text: &str) -> String {
        let results = read_output(text).unwrap();
        let names = results.named.iter().map(|(name, it)| format!("{name}:{}", it.failed));
        let total = results.total;
        let totals = format!("{}/{}/{}", total.passed, total.failed, total.skipped);
        format!("{totals} {} {}", results.is_partial, names.collect::<Vec<_>>().join(","))
    }

    #[test]
    fn go_is_read_with_its_subtests_and_a_package_that_does_not_build() {
        let text = "=== RUN   TestA\n--- FAIL: TestA (0.00s)\n    --- PASS: TestA/one (0.00s)\n    \
            --- FAIL: TestA/two (0.00s)\n--- SKIP: TestB (0.00s)\nFAIL\nFAIL\tshop\t0.002s\n";
        assert_eq!(read(text), "1/2/1 false TestA:1,TestA/one:0,TestA/two:1,TestB:0");
        assert!(read(&format!("{text}FAIL\tshop/tax [build failed]\n")).contains("true"));
    }

    #[test]
    fn jest_is_read_with_or_without_its_names() {
        let totals = "Tests:       1 failed, 1 skipped, 2 passed, 4 total\n";
        assert_eq!(read(totals), "2/1/1 false ");
        let listed = "FAIL ./a.test.js\n  \x1b[32m✓\x1b[39m adds (2 ms)\n  ✕ halves (1 ms)\n  ○ skipped later\n";
        assert_eq!(read(&format!("{listed}{totals}")), "2/1/1 false adds:0,halves:1,later:0");
    }

    #[test]
    fn a_pytest_test_that_fails_in_its_teardown_counts_once() {
        let text = "=== short test summary info ===\nPASSED t.py::a[x y]\nERROR t.py::a[x y] - Oh\n\
            SKIPPED [2] t.py:9: later\nERROR u.py\n1 passed, 2 skipped, 2 errors in 0.1s\n";
        assert_eq!(read(text), "0/1/2 true t.py::a[x y]:1");
    }

    #[test]
    fn a_crate_that_ends_without_a_result_is_partial_and_other_text_is_not_counted() {
        assert_eq!(read("running 2 tests\ntest a ... ok\n"), "0/0/0 true a:0");
        assert_eq!(read_output("All 12 tests passed.\nok\n"), None);
    }
}
