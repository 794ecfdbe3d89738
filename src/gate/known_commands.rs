//! The commands that are known to build, test or start a project.

use super::calls::{Pattern, program};

pub const BUILDS: &[&str] = &[
    "cargo build|b|check|clippy",
    "cargo test|bench --no-run",
    "go build|vet",
    "cc|gcc|g++|c++|clang|clang++|rustc|javac|tsc|ninja|webpack|esbuild|py_compile|compileall|build|build.sh",
    "cmake --build",
    "npm|pnpm|yarn|bun|make|just ** build|build:*|compile|all|typecheck",
    "docker|dotnet|swift|zig|uv|poetry|vite|next|hugo|mkdocs|bazel|gradle|gradlew build|assemble",
    "mvn|mvnw|mix ** compile|package",
];
pub const TESTS: &[&str] = &[
    "cargo test|t|nextest|bench",
    "go|dotnet|swift|zig|deno|bazel|mix test",
    "npm|pnpm|yarn|bun|make|just|rake|gradle|gradlew|mvn|mvnw ** test|test:*|check|verify|e2e",
    "pytest|unittest|tox|nox|jest|vitest|mocha|rspec|phpunit|ctest|bats|test.sh|*_test.sh|*-test.sh",
    "playwright|cypress test|run",
    "node --test",
];
pub const STARTS: &[&str] = &[
    "cargo run|r",
    "go|dotnet|swift|zig|deno|bazel|mix run",
    "npm|pnpm|yarn|bun|make|just|rake|gradle|gradlew|mvn|mvnw ** start",
    "python|python3|node|ruby|perl|php|tsx|bun *.py|*.js|*.mjs|*.cjs|*.ts|*.rb|*.pl|*.php",
];
const ALWAYS_SUCCEEDING: &[&str] = &[
    "make|gmake --ign*|--dry*|--just*|--recon|--touch",
    "mvn|mvnw -fn|--fail-never|-Dmaven.test.failure.ignore|-DtestFailureIgnore",
    "* --exit-zero",
];
/// The short options of `make` whose value may follow at once, as in `-Cinstall`.
const MAKE_OPTIONS_WITH_VALUES: &str = "CEfIjloOW";

pub fn is_among(patterns: &[&str], words: &[String]) -> bool {
    patterns.iter().any(|pattern| Pattern(pattern).begins(words))
}

/// Whether a job is one whose failure would matter, and not a server that later commands test.
pub fn builds_or_tests(words: &[String]) -> bool {
    let keeps_running = |word: &String| {
        ["serve", "--watch"].contains(&word.as_str())
            || [":serve", ":watch"].iter().any(|end| word.ends_with(end))
    };
    (is_among(BUILDS, words) || is_among(TESTS, words)) && !words.iter().any(keeps_running)
}

/// Whether an option makes the command exit with 0, whatever fails.
pub fn always_succeeds(words: &[String]) -> bool {
    let words: Vec<String> = words.iter().filter(|it| !it.ends_with("=false")).cloned().collect();
    let Some((first, arguments)) = words.split_first() else { return false };
    is_among(ALWAYS_SUCCEEDING, &words)
        || match program(first) {
            "make" | "gmake" => {
                arguments.iter().filter_map(|it| it.strip_prefix('-')).any(hides_from_make)
            }
            // What follows the recipe's name is the recipe's.
            "just" => (words.iter().position(|it| it == "-n" || it == "--dry-run"))
                .is_some_and(|at| !builds_or_tests(&words[..at])),
            _ => false,
        }
}

/// Whether a command line sets `MAKEFLAGS` to such an option.
pub fn sets_hiding_make_flags(line: &str) -> bool {
    line.split("MAKEFLAGS=").skip(1).any(|rest| {
        let mut values = match rest.strip_prefix(['"', '\'']) {
            Some(quoted) => quoted.split(&['"', '\''][..]),
            None => rest.split(&[' '][..]),
        };
        let flags = values.next().unwrap_or_default();
        // The first word of the value needs no dash.
        let dash = if flags.starts_with('-') { "" } else { "-" };
        let line = format!("make {dash}{flags}");
        always_succeeds(&line.split_whitespace().map(String::from).collect::<Vec<_>>())
    })
}

/// Whether a cluster of short options, without its dash, makes `make` skip its work or ignore errors.
fn hides_from_make(cluster: &str) -> bool {
    let mut letters =
        cluster.chars().take_while(|it| *it != '-' && !MAKE_OPTIONS_WITH_VALUES.contains(*it));
    letters.any(|letter| "int".contains(letter))
}
