//! What an agent says of its work: by its exit code, or in JSON.

use super::fixtures::{Workshop, mending};
use crate::support::{Project, cells, rates, wait_until};

/// Each item's agent mends the bug, prints one of these, and exits with 0.
fn printing(outputs: &[&str]) -> Project {
    let task = "escalation.attempts = 1\ndone_when.output.said = 'fix.summary'";
    let project = mending(task, "", r#"mend; cat "$home/say.$item""#).items(outputs.len());
    (1..).zip(outputs).for_each(|(id, text)| project.write(&format!("say.{id}"), text));
    project.run("run task.toml");
    project
}

#[test]
fn a_plea_for_a_person_is_heard_however_it_is_printed() {
    let pleas = [
        r#"{"claim": "needs_human", "summary": "Which sum is meant?"}"#,
        "\u{feff}Thinking.\r\n{\"claim\": \"Needs Human\"}\r\nGoodbye.\r\n",
        "My answer:\n```json\n{\n  \"summary\": \"Unsure.\",\n  \"claim\": \"needs_human\"\n}\n```",
        r#"So, finally: {"claim": "needs_human"}"#,
        "{\"claim\": \"done\"}\nOn second thoughts:\n{\"claim\": \"needs_human\"}",
        "So:\n{\"claim\": \"needs_human\", \"output\": [\n{\"claim\": \"done\"}\n]}",
        r#"{"claim": "needs_human", "summary": "It says "sum", so I stopped."}"#,
        "{'claim': 'needs_human'}",
        r#"{claim: "needs_human"}"#,
        "I stopped.\nClaim: needs human",
        &format!("{}{{\"claim\": \"needs_human\"}}", "{\"a\":".repeat(20_000)),
        &format!("{{\"claim\": \"needs_human\"}}\n{}", "{\"log\": 1}\n".repeat(500)),
    ];
    let project = printing(&pleas);
    assert_eq!(project.outcomes(), vec!["handed_over"; pleas.len()]);
    project.explains("1", "Which sum is meant?");
    assert_eq!(rates(&project.report()), [0, 0, 0, pleas.len() as u64]);
}

#[test]
fn a_claim_of_failure_outweighs_exit_0_and_tests_that_would_pass() {
    let project = printing(&[
        r#"{"claim": "failed", "summary": "Half done."}"#,
        r#"{"claim": false}"#,
        r#"{"claim": "mostly"}"#,
    ]);
    assert_eq!(project.outcomes(), ["attempts_exhausted"; 3]);
    project.explains("1", "Half done.");
    project.explains("3", "mostly");
    assert_eq!(rates(&project.report()), [0, 0, 0, 3]);
}

#[test]
fn other_output_leaves_exit_0_as_a_claim_of_success() {
    let project = printing(&["", "[1, 2, 3]", r#"{"status": "failed"}"#, "One.\nTwo.\n\n"]);
    assert_eq!(
        cells(&project.rows(), &["status", "said"]),
        ["VERIFIED ", "VERIFIED [1, 2, 3]", r#"VERIFIED {"status": "failed"}"#, "VERIFIED Two."]
    );
    mending("", "", "mend; cat; printf '\\377'").run("run task.toml").exits(0);
}

#[test]
fn a_claim_of_success_does_not_outweigh_another_exit_code() {
    let agent = r#"mend; echo "{\"claim\": \"$item\"}"; exit 7"#;
    let project = mending("escalation.attempts = 1", "", agent);
    project.write("items.csv", "id\ndone\nneeds_human\n");
    project.run("run task.toml").exits(3);
    assert_eq!(project.outcomes(), ["attempts_exhausted", "handed_over"]);
    project.explains("done", "exit code 7");
}

#[test]
fn an_output_reaches_later_stages_with_its_numbers_exact() {
    let agent = r#"mend; echo '{"claim": "done", "output": {"n": 12345678901234567.89}}'"#;
    let project = mending("done_when.output.n = 'fix.output.n'", "", agent);
    project.run("run task.toml").exits(0);
    assert_eq!(cells(&project.rows(), &["n"]), ["12345678901234567.89"]);
}

#[test]
fn an_agent_that_hangs_is_stopped_whatever_it_has_claimed() {
    let agent = r#"mend; echo '{"claim": "done"}'; sleep 600"#;
    let project = mending("escalation.attempts = 1", "timeout = '500ms'", agent);
    project.run("run task.toml").exits(3);
    project.explains("1", "timeout of 500ms");
}

#[test]
fn what_an_agent_leaves_running_is_gone_before_the_tests_end() {
    let agent = r#"mend; setsid sh -c 'echo $$ >pid; exec sleep 600' >/dev/null 2>&1 &
        until [ -s pid ]; do sleep 0.05; done"#;
    let project = mending("", "", agent);
    project.append("repo/tests/sum.sh", "touch ../paused.tests; exec sleep 600\n");
    let mut run = project.spawn("run task.toml");
    run.wait_until("the tests run", || project.has("paused.tests"));
    let id = project.read("repo/pid").trim().parse().unwrap();
    wait_until("the leftover is gone", || !crate::support::is_alive(id));
    run.kill();
}

#[test]
fn a_missing_program_or_workspace_is_named_and_nothing_is_run() {
    let project = mending("", "agent.workspace = '{{ item.folder }}'", "mend");
    project.write("items.csv", "id,folder\n1,nowhere\n2,\n3,repo/sum.sh\n4,repo\n");
    project.edit("task.toml", "./agent", "./absent");
    project.run("run task.toml").exits(3);
    assert_eq!(project.outcomes(), ["unclear", "unclear", "unclear", "attempts_exhausted"]);
    for (key, words) in [("1", "nowhere"), ("2", "empty"), ("3", "sum.sh"), ("4", "./absent")] {
        project.explains(key, words);
    }
}
