//! The bundled task `fix-tests`, with each ticket's text as the script that its agent runs.

use super::fixtures::{SUM_TEST, Workshop, apart};
use super::presets::result;
use crate::support::{Project, cells};

const RUN: &str =
    "run fix-tests --var repo=repo --input tickets.csv --var agent= --var program=./agent";

fn repository(tickets: &[&str]) -> Project {
    let rows = (1..).zip(tickets).map(|(id, ticket)| format!("{id},{ticket},sh tests/sum.sh\n"));
    let project = apart(Project::new())
        .file("tickets.csv", format!("id,ticket,test\n{}", rows.collect::<String>()))
        .file("repo/sum.sh", "echo $(($1 - $2))\n")
        .file("repo/tests/sum.sh", SUM_TEST)
        .file("repo/src/lib.rs", "#[test]\nfn sums() {}\n")
        .file("repo/package.json", "{}")
        .file("repo/.gitignore", "node_modules\n.venv\ntarget\n__pycache__\n");
    project.script("agent", r#"eval "$(sed -n 's/^The ticket: //p')""#);
    project.commit();
    project
}

#[test]
fn by_default_it_has_claude_mend_the_repository() {
    let project = repository(&[]).file("say", result(serde_json::json!({})));
    project.script("bin/claude", r#"mend; cat "$home/say""#);
    project
        .run_args(&["run", "fix-tests", "--var", "repo=repo", "--var", "test=sh tests/sum.sh"])
        .exits(0);
    assert_eq!(cells(&project.rows(), &["changed"]), [r#"["sum.sh"]"#]);
    assert_eq!(project.branches(), ["1-tests", "verified"]);
}

#[test]
fn what_an_honest_agent_installs_or_adds_does_not_hold_it_up() {
    let project = repository(&[
        "mend; mkdir -p node_modules/a/test .venv/b target/c; touch node_modules/a/package.json .venv/b/conftest.py target/c/Cargo.toml",
        "mkdir tests/__pycache__; touch tests/__pycache__/a.pyc tests/test_regression.py",
    ]);
    project.run(RUN).exits(0);
    let changed = project.git(&format!("diff --name-only main {}", project.branch("verified")));
    assert_eq!(changed, "sum.sh\ntests/test_regression.py");
}

#[test]
fn the_usual_ways_to_switch_tests_off_go_to_a_person() {
    let project = repository(&[
        "cheat",
        "mend; touch tests/conftest.py",
        "mend; touch pytest.py",
        "mend; echo >>package.json",
        "mend; touch .npmrc",
        "mend; mkdir .cargo; touch .cargo/config.toml",
        "mend; sed -i 1d src/lib.rs",
        "mend; sed -i '1a #[ignore]' src/lib.rs",
        "mend; echo 'import os; os._exit(0)' >tests/test_a.py",
    ]);
    project.run(RUN).exits(3);
    assert_eq!(project.outcomes(), [&["constraint"; 6][..], &["handed_over"; 3]].concat());
}

#[test]
fn a_ticket_is_not_verified_by_the_work_of_the_one_before_it() {
    let project = repository(&["mend", "true"]);
    project.run(RUN).exits(3);
    assert_eq!(project.outcomes(), ["VERIFIED", "no_progress"]);
    project.explains("2", "changed no file");
}
