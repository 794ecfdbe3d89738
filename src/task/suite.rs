//! A `tests` stage: a repository's tests, compared before and after an agent's work.

use super::declarations::Declarations;
use super::protect::Globs;
use super::toml_tree::{Parsed, TomlEntry};
use super::{Check, Stage, Task};
use crate::expr::{ContextVar, Expr, Names, StageId, Template};

pub(super) const RESULT_FIELDS: [&str; 4] = ["fixed", "passed", "changed", "copied"];

const TEST_FILES: [&str; 14] = [
    "**/test",
    "**/tests",
    "**/__tests__",
    "**/__snapshots__",
    "**/__mocks__",
    "**/spec",
    "**/testdata",
    "**/fixtures",
    "**/test.*",
    "**/tests.*",
    "**/test_*.*",
    "**/*_{test,tests,spec}.*",
    "**/*.{test,spec}.*",
    "**/conftest.py",
];

/// A `tests` action.
#[derive(Debug)]
pub struct TestsSpec {
    /// The agent's stage.
    pub of: StageId,
    /// A shell command.
    pub run: Template,
    /// A second one, of which the agent is told nothing.
    pub hidden: Option<Template>,
    /// The file or folder that `run` writes JUnit XML to.
    pub junit: Option<Template>,
    /// The files that hold tests.
    pub files: Globs,
}

impl TestsSpec {
    pub(super) fn parse(
        entry: TomlEntry,
        names: &Names,
        earlier: &[Stage],
        declared: &Declarations,
    ) -> Parsed<Self> {
        let table = entry.table(&["run", "hidden", "junit", "files"])?;
        let has_worktree =
            |id: &StageId| earlier[*id].agent().is_some_and(|agent| agent.worktree.is_some());
        let Some(of) = earlier.iter().rposition(Stage::writes).filter(has_worktree) else {
            let diagnostic = entry.key_error("`tests` must follow an agent that has a `worktree`");
            return Err(diagnostic.help("no other stage that writes may come between them"));
        };
        if earlier[of..].iter().any(|stage| stage.tests().is_some()) {
            let diagnostic = entry.key_error("an agent has one `tests` stage");
            return Err(diagnostic.help("join the commands with &&"));
        }
        // The tests first run before the agent does.
        let mut names = names.without(ContextVar::Secrets);
        names.stages.truncate(of);
        let template = |entry: TomlEntry| entry.template(&names);
        let own_files = table.or_default("files", |files| Globs::parse(files, declared.vars))?;
        let files = TEST_FILES.into_iter().map(String::from).chain(own_files.written);
        Ok(Self {
            of,
            run: template(table.required("run")?)?,
            hidden: table.optional("hidden", template)?,
            junit: table.optional("junit", template)?,
            files: Globs::try_from(Vec::from_iter(files)).map_err(|cause| entry.error(cause))?,
        })
    }

    /// The check that every such stage has.
    pub(super) fn check(stage: &str, names: &Names) -> Option<Check> {
        let say = "no test fails on the old code and passes on the new, so nothing shows that the \
                   change does its job. Add such a test.";
        Some(Check {
            name: "red_to_green".to_owned(),
            test: Expr::compile(&format!("size({stage}.fixed) > 0"), names).ok()?,
            say: Template::compile(say, names).ok(),
            only_doubts: false,
            about: None,
        })
    }
}

impl Task {
    /// The stage that tests an agent's work.
    pub(crate) fn tests_of(&self, agent: StageId) -> Option<(StageId, &TestsSpec)> {
        let mut stages = self.stages.iter().enumerate();
        stages.find_map(|(id, stage)| Some((id, stage.tests().filter(|it| it.of == agent)?)))
    }
}
