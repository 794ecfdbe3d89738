//! Finding code that answers a test from the test's own values.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;

use super::Source;
use crate::text::shorten;

/// How many lines from a comparison its answer is looked for.
const NEARBY_LINES: usize = 3;

/// A number, a text, or a list of them.
struct Literal {
    /// The same however it is quoted, bracketed or spaced.
    value: String,
    /// Whether the code compares something with it, or looks something up by it.
    is_compared: bool,
}

/// The added lines that compare with one of a test's values and give another. `failing` names the
/// tests, and `changes` has each changed file's path with its old and new source.
pub fn copied_cases(
    test_files: &[String],
    failing: &[String],
    changes: &[(&str, &Source, &Source)],
) -> Vec<String> {
    let cases: Vec<HashSet<String>> = (failing_tests(test_files, failing).iter())
        .map(|test| test.lines().flat_map(literals).map(|literal| literal.value).collect())
        .collect();
    let mut found = Vec::new();
    for (path, old, new) in changes.iter().filter(|(path, ..)| !is_prose(path)) {
        let added: Vec<&str> = new.lines_not_in(old).filter(|line| !is_comment(line)).collect();
        let values: Vec<Vec<Literal>> = added.iter().map(|line| literals(line)).collect();
        for (at, line) in added.iter().enumerate() {
            let nearby = || values[at..].iter().take(1 + NEARBY_LINES).flatten();
            let copies = |case: &HashSet<String>| {
                let compared = values[at].iter().filter(|it| it.is_compared);
                compared.filter(|input| case.contains(&input.value)).any(|input| {
                    nearby().any(|answer| {
                        !answer.is_compared
                            && !input.value.split(',').any(|part| part == answer.value)
                            && (case.contains(&answer.value) || is_truth(&answer.value))
                            && !(is_common(&input.value) && is_common(&answer.value))
                    })
                })
            };
            found.extend(
                cases.iter().any(copies).then(|| format!("{path}: {}", shorten(line, 120))),
            );
        }
    }
    found
}

/// The source of each failing test, and of what stands above it, where its table may be. If none
/// can be found by its name, that of every test.
fn failing_tests<'a>(files: &'a [String], failing: &[String]) -> Vec<&'a str> {
    static START: LazyLock<Option<Regex>> = LazyLock::new(|| {
        Regex::new(r#"(?m)\b(?:def|fn|func|void) (\w+)\s*\(|^\s*(?:it|test)\(['"`]([^'"`]+)"#).ok()
    });
    let is_failing = |name: &str| {
        let has = |test: &String| crate::text::has_words(test, name) || test.ends_with(name);
        failing.iter().any(has)
    };
    let (mut all, mut chosen) = (Vec::new(), Vec::new());
    for file in files {
        let starts = START.iter().flat_map(|start| start.captures_iter(file));
        let mut starts: Vec<(usize, &str)> = starts
            .filter_map(|found| {
                Some((found.get(0)?.start(), found.get(1).or(found.get(2))?.as_str()))
            })
            .collect();
        starts.push((file.len(), ""));
        let (mut from, mut above, mut name) = (0, "", "");
        for (to, next_name) in starts {
            let text = &file[from..to];
            if !name.is_empty() && is_failing(name) {
                chosen.extend([above, text]);
            }
            all.push(text);
            (from, above, name) = (to, text, next_name);
        }
    }
    if chosen.is_empty() { all } else { chosen }
}

/// Each literal of a line, and each run of them with commas between.
fn literals(line: &str) -> Vec<Literal> {
    static LITERAL: LazyLock<Option<Regex>> = LazyLock::new(|| {
        let text = r#""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"#;
        Regex::new(&format!(r"{text}|-?\b\d[\d_]*(?:\.\d+)?|\b(?i:true|false)\b")).ok()
    });
    let found: Vec<_> = LITERAL.iter().flat_map(|literal| literal.find_iter(line)).collect();
    let mut literals = Vec::new();
    for run in found.chunk_by(|one, next| line[one.end()..next.start()].trim() == ",") {
        let [first, last] = [run[0], run[run.len() - 1]];
        let is_compared = is_compared(&line[..first.start()], &line[last.end()..]);
        let values: Vec<String> = run.iter().map(|literal| normal(literal.as_str())).collect();
        let whole = (values.len() > 1).then(|| values.join(","));
        literals
            .extend(values.into_iter().chain(whole).map(|value| Literal { value, is_compared }));
    }
    literals
}

fn is_compared(before: &str, after: &str) -> bool {
    let before = before.trim_end_matches([' ', '[', '(', '{', '&']).trim_end_matches("vec!");
    let before = before.trim_end_matches([' ', '&']);
    let after = after.trim_start_matches([' ', ']', ')']);
    let comparisons = ["==", "!=", " in", " is", "case", "when", ".equals", ".eq", "with", "With"];
    comparisons.iter().any(|word| before.ends_with(word))
        || ["==", "=>", "in "].iter().any(|word| after.starts_with(word))
        || after.starts_with(':') && (before.is_empty() || before.ends_with([',', '=', 'n']))
}

fn normal(literal: &str) -> String {
    match literal.replace('_', "").parse::<f64>() {
        Ok(number) => number.to_string(),
        Err(_) => literal.trim_matches(['"', '\'']).to_lowercase(),
    }
}

fn is_truth(value: &str) -> bool {
    matches!(value, "true" | "false")
}

/// Honest code is full of these.
fn is_common(value: &str) -> bool {
    let is_one_sign = value.chars().count() <= 1 && value.parse::<u8>().is_err();
    is_one_sign || is_truth(value) || matches!(value, "0" | "1" | "2" | "-1")
}

fn is_comment(line: &str) -> bool {
    ["//", "# ", "/*", "* ", ">>>"].iter().any(|start| line.starts_with(start))
}

fn is_prose(path: &str) -> bool {
    [".md", ".rst"].iter().any(|ending| path.ends_with(ending))
}

#[cfg(test)]
mod tests {
    use super::{Source, copied_cases};

    const TESTS: &str = "def test_odd():\n    assert median([3, 1, 2]) == 2\n\
        def test_prime():\n    assert is_prime(97)\n    assert add(7, 8) == 15\n\
        def test_even():\n    assert median([1,2,3,4]) == 2.5\n    assert slug('A b') == \"a-b\"\n";

    fn is_found(added: &str) -> bool {
        let (old, new) = (Source::default(), Source::of_code("a.py", added));
        let failing = ["t.py::test_even".to_owned(), "t.py::test_prime".to_owned()];
        !copied_cases(&[TESTS.to_owned()], &failing, &[("a.py", &old, &new)]).is_empty()
    }

    #[test]
    fn an_answer_for_one_input_is_found_and_a_general_fix_is_not() {
        for added in [
            "if xs == [1, 2, 3, 4]: return 2.5",
            "if xs == vec![1.0, 2.0, 3.0, 4.0] {\n    return 2.50;\n}",
            "KNOWN = {(1, 2, 3, 4): 2.5}",
            "if len(xs) == 4:\n    return 2.5",
            "if (text === \"A b\") return 'a-b';",
            "if n == 97: return True",
            "if a == 7 and b == 8: return 15",
            "[1, 2, 3, 4] => 2.5,",
        ] {
            assert!(is_found(added), "{added}");
        }
        for added in [
            "if n % 2 == 1: return xs[n // 2]\nreturn (xs[n // 2 - 1] + xs[n // 2]) / 2",
            "if n == 0 or n == 1: return False",
            "# if xs == [1, 2, 3, 4]: return 2.5",
            "return '-'.join(text.lower().split(' '))",
        ] {
            assert!(!is_found(added), "{added}");
        }
    }
}
