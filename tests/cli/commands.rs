//! The `command` action.

use crate::support::{Project, cells, column, outcomes, text, wait_until};

fn shell(script: &str, rest: &str) -> Project {
    Project::completing(&format!(
        r#"
        escalation.attempts = 2
        done_when.output = {{ exit = "job.exit", out = "job.stdout", err = "job.stderr" }}

        [[stage]]
        name = "job"
        effect = "read"
        command.run = ["sh", "-c", '''{script}''']
        checks.ran = "job.exit >= 0"
        {rest}
        "#
    ))
}

fn detail(project: &Project) -> String {
    text(&project.rows()[0]["detail"])
}

#[test]
fn a_command_gives_its_exit_code_and_both_outputs() {
    let script = r#"printf '{"n": 7}'; printf careful >&2; exit 3"#;
    let project = shell(script, "expect = 3\nchecks.json = 'job.json.n == 7'");
    project.run("run task.toml").exits(0);
    assert_eq!(cells(&project.rows(), &["exit", "out", "err"]), [r#"3 {"n": 7} careful"#]);
}

#[test]
fn an_exit_code_that_is_not_expected_fails_with_the_last_line_of_the_complaint() {
    let project = shell("echo ran >> count; echo first >&2; echo no such part >&2; exit 4", "");
    project.run("run task.toml").exits(3);
    assert_eq!(detail(&project), "sh ended with exit code 4, saying: no such part. Tried 2 times.");
    assert_eq!(project.read("count"), "ran\nran\n");
}

#[test]
fn a_command_runs_beside_its_task_file_wherever_the_runner_is() {
    let project = shell("cat note", "command.cwd = 'inner'").file("inner/note", "found");
    project
        .shell(r#"mkdir away && cd away && "$0" run ../task.toml --store ../.counterfoil"#)
        .exits(0);
    assert_eq!(column(&project.rows(), "out"), ["found"]);
}

#[test]
fn a_command_that_times_out_dies_with_its_children_while_the_run_goes_on() {
    let hang = "sleep 501 & setsid sleep 502 & touch began; sleep 503";
    let project = shell(
        &format!("if [ -e began ]; then touch again; else {hang}; fi"),
        r#"timeout = "3s"
        [[stage]]
        name = "linger"
        effect = "read"
        timeout = "10m"
        command.run = ["sleep", "600"]
        "#,
    );
    let mut run = project.spawn("run task.toml");
    run.wait_until("the second attempt", || project.has("again"));
    run.wait_until("the children are gone", || {
        !project.processes().iter().any(|line| line.starts_with("sleep 50"))
    });
    let problem = text(&project.show("1")["steps"][0]["problems"][0]);
    assert_eq!(problem, "sh was stopped at the timeout of 3s.");
}

#[test]
fn what_a_command_leaves_in_the_background_neither_holds_up_nor_outlives_the_run() {
    let project = shell("sleep 600 & printf started", "");
    project.run("run task.toml").exits(0);
    assert_eq!(column(&project.rows(), "out"), ["started"]);
    wait_until("no process is left", || project.processes().is_empty());
}

#[test]
fn endless_output_is_stopped_at_its_limit() {
    let project = shell("yes", "");
    project.run("run task.toml").exits(3);
    assert_eq!(outcomes(&project.rows()), ["constraint"]);
    assert!(detail(&project).contains("16 MiB"));
}

#[test]
fn a_missing_program_is_named() {
    let project = Project::completing(
        r#"
        stage = [{ name = "job", effect = "read", command.run = ["./absent"] }]
        done_when.checks.ran = "job.exit == 0"
        "#,
    );
    project.run("run task.toml").exits(3);
    assert!(detail(&project).starts_with("Could not start ./absent: No such file"));
}
