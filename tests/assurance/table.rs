//! What the tests of tables share.

use crate::support::{Project, text};

/// A write that is read back, and a rule that hands an item over.
pub const WRITER: &str = r#"
    vars.api = "https://api.example"
    constraints.domains = "{{ vars.api }}"
    escalation.when.odd = "item.id == '13'"
    monitors.handed = { rate = "escalation", at_most = "50%" }

    [[stage]]
    name = "record"
    http.url = "{{ vars.api }}/records/{{ item.id }}"
    checks.found = "record.status == 200"

    [[stage]]
    name = "close"
    effect = "check-first"
    http = { url = "{{ vars.api }}/records/{{ item.id }}", json.state = "closed" }
    read_back.http.url = "{{ vars.api }}/records/{{ item.id }}"
    applied = "after.json.state == 'closed'"
    unchanged = "json.deadline"
    checks.accepted = "close.status == 200"
"#;

pub const ODD_ONES: &str = "hand_over = 'Odd ones.'\ncheck = 'escalation.when.odd'";
pub const CLOSES: &str = "should = 'Close it.'\noutcome = 'close.applied'";
pub const MILD: &str = "severity = 'low', reversibility = 'easy', detectability = 'easy'";
pub const SEVERE: &str = "severity = 'high', reversibility = 'easy', detectability = 'easy'";

pub fn behaviour(lines: &str, risk: &str) -> String {
    format!("\n[[behaviour]]\n{lines}\nworst = 'It goes wrong.'\nrisk = {{ {risk} }}\n")
}

/// [`WRITER`], with a table that has no fault but that nobody has reviewed it.
pub fn sound() -> String {
    [WRITER, &behaviour(CLOSES, SEVERE), &behaviour(ODD_ONES, MILD)].concat()
}

/// A project whose table is signed with the line that `audit` offers.
pub fn reviewed(task: &str) -> Project {
    let project = Project::completing(task);
    let audit = project.run("audit task.toml --format json").exits(3).json();
    let remedy = text(&audit["faults"].as_array().unwrap().last().unwrap()["remedy"]);
    project.append("task.toml", &format!("[assurance]\n{}\n", remedy.split_once("]: ").unwrap().1));
    project
}

/// Each fault's kind and subject.
#[track_caller]
pub fn faults(project: &Project, arguments: &str) -> Vec<String> {
    let ended = project.run(&format!("audit {arguments} --format json"));
    let audit = serde_json::from_str(&ended.stdout).unwrap_or_else(|_| panic!("{}", ended.stderr));
    let audit: serde_json::Value = audit;
    let found = audit["faults"].as_array().unwrap();
    assert_eq!(audit["passed"], found.is_empty());
    ended.exits(if found.is_empty() { 0 } else { 3 });
    let name = |fault: &serde_json::Value| match fault["subject"].as_str() {
        Some(subject) => format!("{} {subject}", text(&fault["kind"])),
        None => text(&fault["kind"]),
    };
    found.iter().map(name).collect()
}

#[track_caller]
pub fn faults_of(task: &str) -> Vec<String> {
    faults(&reviewed(task), "task.toml")
}

pub const NONE: [&str; 0] = [];
