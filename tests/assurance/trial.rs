//! Trials: pass^k, assertions on the stored state, and expected hand-overs.

use serde_json::{Value, json};

use crate::support::sandbox::{API_KEY, Sandbox};
use crate::support::{Ended, Project, cells, text};

const EXAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples");

fn try_example(project: &Project, file: &str, more: &[&str]) -> Ended {
    let sandbox = Sandbox::start("");
    let (file, api) = (format!("{EXAMPLES}/{file}"), format!("api={}", sandbox.api));
    project.run_args(&[&["trial", &file, "--var", &api], more].concat())
}

fn problems(result: &Value, case: usize) -> String {
    result["cases"][case]["failures"][0]["problems"].to_string()
}

/// A task that appends a line to a file, once, and a trial of it in another folder.
fn appending(cases: &str) -> Project {
    let task = r#"
        vars.to = "log"
        escalation.when.odd = "item.id == 'odd'"
        on_end.run = ["touch", "told"]
        live.vars.to = "real-log"
        [[stage]]
        name = "add"
        effect = "once"
        command.run = ["sh", "-c", '[ "$1" != bad ] && echo "$1" >> "$2"', "sh", "{{ item.id }}", "{{ vars.to }}"]
        [[stage]]
        name = "look"
        effect = "read"
        command.run = ["test", "-s", "{{ vars.to }}"]"#;
    let head = r#"
        task = "../task.toml"
        reset.command.run = ["sh", "-c", ": > ../log"]
        state.log.command.run = ["cat", "../log"]"#;
    Project::completing(task).file("trials/cases.toml", format!("{head}\n{cases}"))
}

const ADDS: &str =
    "[[case]]\nname = 'adds'\nitem.id = 'a'\nchecks.once = \"log.stdout == 'a\\\\n'\"\n";

#[test]
fn an_intake_agent_that_drops_a_deadline_once_in_five_runs_fails() {
    let project = Project::new().env("API_KEY", API_KEY);
    let result = try_example(&project, "intake-agent/trial.toml", &["-k", "5", "--format", "json"]);
    let result = result.exits(3).json();
    let cases = result["cases"].as_array().unwrap();
    assert_eq!(cells(cases, &["passed", "passes"]), ["false 4", "true 5"]);
    assert_eq!(result["pass_k"], json!({ "count": 1, "of": 2, "rate": 0.5 }));
    assert_eq!(result["pass_rate"], json!({ "count": 9, "of": 10, "rate": 0.9 }));
    assert!(problems(&result, 0).contains("The check deadline_kept"), "{result}");
    // The task's own checks saw nothing wrong, and only the failed run's store is kept.
    let store = text(&cases[0]["failures"][0]["store"]);
    assert_eq!(project.json(&format!("show REQ-001 --store {store}"))["status"], "VERIFIED");
    assert_eq!(std::fs::read_dir(project.path(".counterfoil/trials")).unwrap().count(), 1);
    project.run("runs").prints("There are no runs yet");
}

#[test]
fn the_bundled_intake_passes_its_trial() {
    let project = Project::new().env("API_KEY", API_KEY);
    (try_example(&project, "intake-trial.toml", &["-k", "2"]).exits(0))
        .prints("pass^2     100.0%  3 of 3 cases")
        .prints("pass rate  100.0%  6 of 6 runs");
}

#[test]
fn every_run_starts_afresh_and_tells_nobody() {
    let project = appending(ADDS);
    assert_eq!(project.json("trial trials/cases.toml -k 3")["cases"][0]["passes"], 3);
    assert!(!project.has("told"));
}

#[test]
fn a_case_passes_only_with_the_end_that_it_expects() {
    let case = |id: &str, rest: &str| {
        format!("[[case]]\nname = \"{id} {}\"\nitem.id = '{id}'\n{rest}\n", rest.len())
    };
    let cases = [
        case("odd", "expect = 'hand_over'\nchecks.untouched = \"log.stdout == ''\""),
        case("a", "expect = 'hand_over'"),
        case("odd", "checks.untouched = \"log.stdout == ''\""),
        case("bad", "expect = 'hand_over'"),
        case("bad", "expect = 'hand_over'\nreason = 'effect_unknown'"),
        case("a", "checks.typed = 'log.stdout == 1'"),
        case("a", "state.other.command.run = ['false']\nchecks.any = 'log.exit == 0'"),
    ];
    let result = appending(&cases.concat()).run("trial trials/cases.toml -k 1 --format json");
    let result = result.exits(3).json();
    let passed = cells(result["cases"].as_array().unwrap(), &["passed"]);
    assert_eq!(passed.join(" "), "true false false false true false false");
    for (case, why) in [
        (1, "but the item was VERIFIED"),
        (2, "Expected VERIFIED, but the item went to a person as handed_over"),
        (3, "went to a person as effect_unknown"),
        (5, "The check typed has no answer"),
        (6, "The state other could not be read"),
    ] {
        assert!(problems(&result, case).contains(why), "{result:#}");
    }
}

#[test]
fn nothing_runs_on_a_live_target_or_in_a_sandbox_that_was_not_reset() {
    let project = appending(ADDS);
    project.run("trial trials/cases.toml --var to=real-log").exits(2).logs("declares live");
    project.edit("task.toml", "live.vars.to = \"real-log\"", "live.vars.to = 'http://127.0.0.1:9'");
    project.run("trial trials/cases.toml --var to=http://127.0.0.1:9/blog").exits(2).logs("live");
    project.edit("trials/cases.toml", ": > ../log", "exit 7");
    project.run("trial trials/cases.toml").exits(2).logs("the sandbox's `reset` failed");
    assert!(!project.has("log") && !project.has("real-log"));
}

#[test]
fn a_mistake_in_a_trial_is_shown_at_its_line() {
    for (from, to, message) in [
        ("log.stdout", "lgo.stdout", "did you mean `log`?"),
        ("log.stdout == 'a\\\\n'", "result.attempts == 1", "only take the task's word"),
        ("item.id = 'a'", "", "a case needs `item`"),
        ("item.id", "expect = 'hand_over'\nreason = 'aproval'\nitem.id", "mean `approval`?"),
        ("reset.command", "# reset.command", "needs `reset`"),
        ("state.log", "state.output", "the name `output` is taken"),
    ] {
        let project = appending(ADDS);
        project.edit("trials/cases.toml", from, to);
        project.run("trial trials/cases.toml").exits(2).logs(message).logs("cases.toml:");
    }
    let project = appending(ADDS);
    project.run("trial task.toml").exits(2).logs("this is a task, not a trial");
    project.run("trial trials/cases.toml --case ads").exits(2).logs("did you mean `adds`?");
    project.run("trial trials/cases.toml -k 0").exits(2);
}
