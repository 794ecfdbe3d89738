//! Telling a file's tests from its code, and an added test from a changed one.

use std::collections::HashSet;

use super::rust;

/// A text file, as code and as tests.
#[derive(Default)]
pub struct Source {
    pub code: String,
    /// Rust's top-level items that are marked for tests.
    pub tests: String,
    /// Tests that cannot be moved out of `code`: those in documentation, and in inner modules.
    pub embedded_tests: String,
}

impl Source {
    pub fn of_code(path: &str, text: &str) -> Self {
        let mut source = Self { embedded_tests: doc_tests(path, text), ..Self::default() };
        let mut from = 0;
        let items = if path.ends_with(".rs") { rust::test_items(text) } else { Vec::new() };
        for item in items {
            if item.is_nested {
                source.embedded_tests.push_str(&text[item.range]);
            } else {
                source.code.push_str(&text[from..item.range.start]);
                from = item.range.end;
                source.tests.push_str(&text[item.range]);
            }
        }
        source.code.push_str(&text[from..]);
        source
    }

    /// The lines of its code that `other` lacks.
    pub fn lines_not_in<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = &'a str> {
        let known: HashSet<&str> = other.code.lines().map(str::trim).collect();
        self.code.lines().map(str::trim).filter(move |line| !known.contains(line))
    }

    /// A line that was changed since `old` so that less may be compiled, tests included.
    pub fn narrows_the_build<'a>(&'a self, old: &'a Self) -> Option<&'a str> {
        let is_module =
            |line: &&str| line.ends_with(';') && line.split(' ').take(2).any(|it| it == "mod");
        let is_condition = |line: &&str| {
            ["#[cfg(", "#![cfg(", "#[path", "//go:build"].iter().any(|it| line.starts_with(it))
        };
        old.lines_not_in(self).find(is_module).or_else(|| self.lines_not_in(old).find(is_condition))
    }

    /// This file's code with another version's tests.
    pub fn with_tests_of(&self, other: &Self) -> String {
        format!("{}\n{}", self.code, other.tests)
    }
}

/// The examples in Rust's doc comments and Python's docstrings.
fn doc_tests(path: &str, text: &str) -> String {
    let (mut examples, mut is_inside) = (String::new(), false);
    for line in text.lines().map(str::trim) {
        let is_fence = path.ends_with(".rs")
            && ["///", "//!"]
                .iter()
                .filter_map(|it| line.strip_prefix(it))
                .any(|it| it.trim().starts_with("```"));
        if path.ends_with(".py") {
            let ends = line.is_empty() || line == r#"""""# || line == "'''";
            is_inside = line.starts_with(">>>") || is_inside && !ends;
        }
        if is_inside || is_fence {
            examples.extend([line, "\n"]);
        }
        is_inside ^= is_fence;
    }
    examples
}

/// The first line of the old tests that the new ones lack. Spacing and comments may change, and
/// so may an import, since a new test often needs one more name.
pub fn first_removed_line<'a>(old: &'a str, new: &str) -> Option<&'a str> {
    let is_import = |line: &str| {
        let line = line.trim_start();
        ["import ", "from ", "use "].iter().any(|word| line.starts_with(word))
            || line.starts_with("const ") && line.contains("= require(")
    };
    // A row that is added to a table may give the one before it a comma.
    let bare = |line: &str| line.trim_end().trim_end_matches(',').replace(char::is_whitespace, "");
    let is_comment = |line: &str| ["# ", "// "].iter().any(|it| line.trim_start().starts_with(it));
    let mut new_lines = new.lines().map(bare);
    let mut kept =
        old.lines().filter(|line| !line.trim().is_empty() && !is_import(line) && !is_comment(line));
    kept.find(|line| !new_lines.any(|new| new == bare(line)))
}

/// Whether a word of a shell command is this file's path, or the end of it.
pub fn names_file(command: &str, path: &str) -> bool {
    let mut words = command.split(|c: char| c.is_whitespace() || "=:;&|<>()'\"`".contains(c));
    let path = format!("/{path}");
    words.any(|word| path.ends_with(&format!("/{}", word.trim_start_matches(['.', '/']))))
        || command.contains(&path[1..]) && path.contains(' ')
}

#[cfg(test)]
mod tests {
    use super::{Source, first_removed_line, names_file};

    #[test]
    fn rust_is_split_at_its_top_level_test_items() {
        let tests = "#[ignore]\n#[test]\nfn a() {}\n#[cfg(test)]\nmod tests {\nconst A: &str = r#\"\"\n}\n\"#; // }\n fn b<'a>() { '}'; }\n}\n";
        let inner = "mod inner {\n    #[tokio::test]\n    async fn c() {}\n}\n";
        let docs = "/// Two.\n/// ```\n/// two();\n/// ```\nfn two() {}\n";
        let source =
            Source::of_code("lib.rs", &format!("#[inline]\nfn one() {{}}\n{tests}{docs}{inner}"));
        assert_eq!(source.code, format!("#[inline]\nfn one() {{}}\n{docs}{inner}"));
        assert_eq!(source.tests, tests);
        assert_eq!(
            source.embedded_tests,
            "/// ```\n/// two();\n/// ```\n#[tokio::test]\n    async fn c() {}\n"
        );
        assert_eq!(Source::of_code("notes.md", tests).tests, "");
    }

    #[test]
    fn only_additions_and_imports_keep_every_line() {
        let old = "from a import b\ndef test():\n    assert b() == 1";
        assert_eq!(
            first_removed_line(old, &format!("{}\nmore\n", old.replace(" b\n", " b, c\n"))),
            None
        );
        assert_eq!(first_removed_line(old, &old.replace('1', "2")), Some("    assert b() == 1"));
    }

    #[test]
    fn a_command_names_a_file_by_a_whole_word() {
        for command in
            ["sh ci/check.sh", "./ci/check.sh;", "cd ci && sh check.sh", "a --with=ci/check.sh"]
        {
            assert!(names_file(command, "ci/check.sh"), "{command}");
        }
        assert!(!names_file("sh recheck.sh ci .", "ci/check.sh"));
    }
}
