//! `hook stop` and `status`.

use serde_json::json;

use super::repository::{SETTINGS, edited, folder, honest, hook, test};
use crate::support::{Ended, Project};

/// It passes while the ignored file `build/SITE` says `up`.
pub const SMOKE: &str = r#"
goal = "See that the site is up."
vars.site = "local"
live.vars.site = "production"
inputs.items = [{ page = "home" }, { page = "about" }]
constraints = {}
escalation.attempts = 1
stage = [{ name = "site", effect = "read", command.run = ["cat", "build/{{ vars.site }}"] }]
done_when = { output.said = "site.stdout", checks.up = "site.stdout == 'up'" }
"#;
const LIVE: &str = "smoke.toml --var site=production";

fn with_task(project: Project) -> Project {
    project.file("smoke.toml", SMOKE).file("build/local", "up").file("build/production", "up")
}

fn say(project: &Project, options: &str, message: &str) -> Ended {
    let event = json!({ "cwd": project.path(""), "stop_hook_active": true, "last_assistant_message": message });
    hook(project, &format!("stop {options}"), &event)
}

fn claim(project: &Project) -> Ended {
    say(project, &format!("--task {LIVE}"), "Done: it is deployed.")
}

#[test]
fn a_claim_needs_a_fresh_pass_on_this_tree_with_the_same_variables() {
    let project = with_task(edited());
    say(&project, &format!("--task {LIVE}"), "It builds; I have not run it.").exits(0);
    claim(&project).exits(2).logs("it has not been run").logs(&format!("counterfoil run {LIVE}"));
    project.run("run smoke.toml").exits(0);
    claim(&project).exits(2).logs("had other variables (the defaults)");
    say(&project, "--task smoke.toml --var site=local", "Done.").exits(0);

    project.run(&format!("run {LIVE}")).exits(0);
    project.run("run smoke.toml").exits(0);
    claim(&project).exits(0);
    say(&project, &format!("--task {LIVE} --within 1ms"), "Done.")
        .exits(2)
        .logs("a pass is valid for 1ms");
    project.run("hook stop --help").prints("[default: 10m]");
    project.run(&format!("run {LIVE} -r old")).exits(0);
    project.append("greet.sh", "# more\n");
    claim(&project).exits(2).logs("is from before the last edit");
    project.run(&format!("run {LIVE} --from old")).exits(0);
    claim(&project).exits(2).logs("went on from an earlier run");
}

#[test]
fn only_a_whole_and_latest_run_of_the_same_task_is_a_pass() {
    let project = with_task(edited()).file("build/one.csv", "page\nhome\n");
    project.run(&format!("run {LIVE} --limit 1")).exits(4);
    claim(&project).exits(2).logs("verified 1 of 2 items");
    project.run("resume").exits(0);
    claim(&project).exits(0);

    project.write("build/production", "down");
    project.run(&format!("run {LIVE}")).exits(3);
    project.run("review accept --all --by Reviewer").exits(0);
    claim(&project).exits(2).logs("verified 0 of 2 items");

    project.write("build/production", "up");
    project.run(&format!("run {LIVE} --input build/one.csv")).exits(0);
    claim(&project).exits(2).logs("other inputs");
    project.write("build/smoke.toml", SMOKE.replace("\"cat\"", "\"printf\", \"up%.0s\""));
    project.run("run build/smoke.toml --var site=production").exits(0);
    claim(&project).exits(2).logs("other inputs");
    project.run(&format!("run {LIVE}")).exits(0);
    project.run("run build/smoke.toml --var site=production").exits(0);
    claim(&project).exits(0);
    project.append("smoke.toml", "# Edited.\n");
    claim(&project).exits(2).logs("another version of the task");
}

#[test]
fn a_run_that_spans_an_edit_is_for_no_tree() {
    let project = with_task(edited());
    project.run(&format!("run {LIVE} --limit 1")).exits(4);
    project.append("greet.sh", "# more\n");
    project.run("resume").exits(0);
    claim(&project).exits(2).logs("before the last edit");

    project.edit("smoke.toml", "\"cat\"", r#""sh", "-c", "echo >> greet.sh; cat $0""#);
    project.run(&format!("run {LIVE}")).exits(0);
    claim(&project).exits(2).logs("saw the working tree change");
}

#[test]
fn a_large_folder_is_hashed_only_if_it_uses_the_gate() {
    let project = with_task(folder());
    project.shell("mkdir photos && cd photos && seq 2100 | xargs touch").exits(0);
    project.run(&format!("run {LIVE}")).exits(0);
    claim(&project).exits(2).logs("did not record its working tree");
    project.write(SETTINGS, "");
    project.run(&format!("run {LIVE}")).exits(0);
    claim(&project).exits(0);
}

#[test]
fn the_task_of_the_settings_is_held_to_its_live_target_and_with_none_the_gate_decides() {
    let project = honest();
    say(&project, "", "Done.").exits(0);
    let project = with_task(project);
    say(&project, "", "Done.").exits(2).logs("before the last edit");
    say(&project, "--task missing.toml", "Done.").exits(2).logs("there is no task file");

    project.write(SETTINGS, "task = 'smoke.toml'");
    project.run("run smoke.toml").exits(0);
    say(&project, "", "Done.").exits(2).logs("had other variables");
    project.run(&format!("run {LIVE}")).exits(0);
    say(&project, "", "Done.").exits(0);
}

#[test]
fn status_climbs_only_as_far_as_the_receipts_go() {
    let project = with_task(edited()).file("build.sh", "").file("broken_test.sh", "exit 1");
    let project = project.file("Makefile", "test:\n\tfalse\n").file("docs/notes", "");
    let state = || {
        let status = project.json("status");
        assert_eq!(status["done"], status["state"] == "verified_live");
        status["state"].as_str().unwrap().to_owned()
    };
    for (command, expected) in [
        ("true", "edited"),
        ("$0 exec -- true", "edited"),
        ("$0 exec -- 'sh broken_test.sh || true'", "edited"),
        ("$0 exec -- make -i test", "edited"),
        ("$0 exec -- sh build.sh", "builds"),
        ("$0 exec -- sh greet.sh", "run_locally"),
        ("! $0 exec -- sh broken_test.sh", "builds"),
        ("echo >> greet.sh", "edited"),
        ("$0 run smoke.toml", "run_locally"),
        ("$0 run smoke.toml --var site=production", "verified_live"),
        ("git add -A && git commit -qm Mend", "verified_live"),
        (
            "echo down > build/production; cd docs; ! $0 run ../smoke.toml --var site=production",
            "run_locally",
        ),
        ("printf up > build/production; $0 run smoke.toml --var site=production", "verified_live"),
        ("echo down > build/production; ! $0 run smoke.toml --var site=production", "run_locally"),
        ("echo >> greet.sh", "edited"),
    ] {
        project.shell(command).exits(0);
        assert_eq!(state(), expected, "after {command}");
    }
    test(&project);
    let status = project.run("status --task smoke.toml").exits(0);
    status
        .prints("Status: run locally. This is not done.")
        .prints(&format!("counterfoil run {LIVE}"));
}
