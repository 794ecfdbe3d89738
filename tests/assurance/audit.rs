//! Each of the six faults, in a task that has only that one.

use super::table::{
    CLOSES, MILD, NONE, ODD_ONES, SEVERE, WRITER, behaviour, faults, faults_of, reviewed, sound,
};
use crate::support::{Project, cells};

const MAIL: &str = r#"
    [[stage]]
    name = "mail"
    effect = "once"
    http = { url = "{{ vars.api }}/mail", json.to = "{{ item.id }}" }
    checks.sent = "mail.json.sent"
"#;

/// A sound task, with more stages before its write and one more behaviour.
fn with(stages: &str, lines: &str, risk: &str) -> String {
    let write = "[[stage]]\n    name = \"close\"";
    sound().replace(write, &format!("{stages}\n{write}")) + behaviour(lines, risk).as_str()
}

#[test]
fn every_bundled_task_passes_and_says_that_a_model_reviewed_it() {
    let project = Project::new();
    let files = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tasks")).unwrap();
    let files: Vec<_> = files.map(|file| file.unwrap().path()).collect();
    assert!(files.len() >= 7);
    for file in files {
        let name = file.file_stem().unwrap().to_str().unwrap();
        let audit = project.json(&format!("audit {name}"));
        assert_eq!(audit["reviewed"]["by"], "a model, not a person", "{name}");
        let kinds = cells(audit["behaviours"].as_array().unwrap(), &["kind"]);
        for kind in ["should", "must_never", "hand_over"] {
            assert!(kinds.iter().any(|it| it == kind), "{name} has no {kind}");
        }
    }
}

#[test]
fn a_task_with_no_table_has_faults() {
    let found = faults(&Project::completing(WRITER), "task.toml");
    assert_eq!(found, ["uncovered close", "no_hand_over", "unreviewed"]);
    assert_eq!(faults_of(&sound()), NONE);
}

#[test]
fn a_severe_or_lasting_failure_needs_more_than_a_monitor() {
    let watched = "should = 'Be right.'\nmonitor = 'handed'";
    assert_eq!(faults_of(&with("", watched, MILD)), NONE);
    for risk in [SEVERE, &MILD.replacen("easy", "hard", 1), &MILD.replacen("easy", "impossible", 1)]
    {
        assert_eq!(faults_of(&with("", watched, risk)), ["unguarded Be right."]);
    }
    for row in
        ["enforcement = 'close.effect'", "check = 'record.found'", "check = 'close.unchanged'"]
    {
        assert_eq!(faults_of(&with("", &format!("{watched}\n{row}"), SEVERE)), NONE);
    }
}

#[test]
fn a_check_that_proves_nothing_does_not_count() {
    let extra = |keys: &str| {
        format!("[[stage]]\nname = 'extra'\nhttp.url = '{{{{ vars.api }}}}/x'\n{keys}")
    };
    for (stage, row, why) in [
        (String::new(), "close.accepted", "only the work's own word"),
        (extra("checks.ok = 'true'"), "extra.ok", "reads nothing of an item"),
        (extra("optional = true\nchecks.ok = 'extra.json.ok'"), "extra.ok", "optional"),
        (extra("when = \"vars.api == ''\"\nchecks.ok = 'extra.json.ok'"), "extra.ok", "skipped"),
    ] {
        let project =
            reviewed(&with(&stage, &format!("should = 'Be right.'\ncheck = '{row}'"), SEVERE));
        assert_eq!(faults(&project, "task.toml"), ["unguarded Be right."]);
        project.run("audit task.toml").prints(&format!("{row} does not count")).prints(why);
    }
}

#[test]
fn a_must_never_with_no_row_is_only_advice() {
    assert_eq!(faults_of(&with("", "must_never = 'Be rude.'", MILD)), ["prompt_only Be rude."]);
    assert_eq!(faults_of(&with("", "should = 'Be polite.'", MILD)), NONE);
}

#[test]
fn domains_are_only_advice_to_a_command() {
    let command = "[[stage]]\nname = 'tool'\neffect = 'read'\ncommand.run = ['true']";
    let rule = "must_never = 'Reach out.'\nenforcement = 'constraints.domains'";
    assert_eq!(faults_of(&with("", rule, MILD)), NONE);
    assert_eq!(faults_of(&with(command, rule, MILD)), ["prompt_only Reach out."]);
    assert_eq!(faults_of(&with(command, &format!("{rule}\ncovers = 'close'"), MILD)), NONE);
}

#[test]
fn a_write_needs_a_row_and_not_only_a_mention() {
    let task = |lines| [WRITER, &behaviour(lines, MILD), &behaviour(ODD_ONES, MILD)].concat();
    assert_eq!(
        faults_of(&task("should = 'Find it.'\ncheck = 'record.found'")),
        ["uncovered close"]
    );
    assert_eq!(faults_of(&task("should = 'Close it.'\ncovers = 'close'")), ["uncovered close"]);
    assert_eq!(
        faults_of(&task("should = 'Close it.'\ncovers = 'close'\ncheck = 'record.found'")),
        NONE
    );
}

#[test]
fn a_write_that_executes_alone_needs_a_look_at_its_result() {
    let once = "must_never = 'Mail twice.'\nenforcement = 'mail.effect'";
    assert_eq!(faults_of(&with(MAIL, once, MILD)), ["unchecked mail"]);
    // Another write's read-back says nothing of this one.
    let borrowed = format!("{once}\ncovers = 'mail'\noutcome = 'close.applied'");
    assert_eq!(faults_of(&with(MAIL, &borrowed, MILD)), ["unchecked mail"]);

    let drafted = format!("{MAIL}autonomy = 'draft'");
    assert_eq!(faults_of(&with(&drafted, "should = 'Mail.'\napproval = 'mail'", SEVERE)), NONE);
    let outbox = "[[stage]]\nname = 'outbox'\nhttp.url = '{{ vars.api }}/outbox'\nchecks.has_it = 'item.id in outbox.json'";
    assert_eq!(faults_of(&with(&format!("{MAIL}{outbox}"), once, MILD)), NONE);
}

#[test]
fn a_hand_over_needs_something_that_hands_over() {
    let task = [WRITER, &behaviour(CLOSES, MILD)].concat();
    assert_eq!(faults_of(&task), ["no_hand_over"]);
    for rows in ["", "monitor = 'handed'", "enforcement = 'constraints.per_host'"] {
        let wish = behaviour(&format!("hand_over = 'Odd ones.'\n{rows}"), MILD);
        assert_eq!(faults_of(&format!("{task}{wish}")), ["no_hand_over"]);
    }
}

#[test]
fn a_review_goes_stale_when_tools_or_permissions_change() {
    let edited = |from: &str, to: &str| {
        let project = reviewed(&sound());
        project.edit("task.toml", from, to);
        project.run("audit task.toml")
    };
    for (from, to, what) in [
        ("http = { url", "http = { method = 'DELETE', url", "tools"),
        ("/records/{{ item.id }}\", json", "/users/{{ item.id }}\", json", "tools"),
        (
            "constraints.domains = \"{{ vars.api }}\"",
            "constraints.domains = 'from-inputs'",
            "permissions",
        ),
        ("vars.api =", "constraints.secrets = ['KEY']\nvars.api =", "permissions"),
        ("name = \"close\"", "name = 'close'\nautonomy = 'draft'", "permissions"),
    ] {
        edited(from, to)
            .exits(3)
            .prints(&format!("The {what} changed after the table was reviewed."));
    }
    for (from, to) in [
        ("https://api.example", "https://other.example"),
        ("vars.api =", "# A comment.\nconstraints.delay = '1s'\nvars.api ="),
        ("name = \"close\"", "name = 'close'\ntimeout = '5s'"),
    ] {
        edited(from, to).exits(0);
    }
}

#[test]
fn only_a_variable_that_grants_something_makes_a_review_stale() {
    let project = Project::new();
    for harmless in [
        "reprice --var api=https://api.example --var max_change=5",
        "prices --var browser=auto --var domains=*.shop.example --var contact=me",
        "deploy-smoke --var site=https://example.com --var change=abc --var browser=yes",
        "publish --var site=https://example.com --var posts=/v2/posts",
    ] {
        assert_eq!(faults(&project, harmless), NONE);
    }
    assert_eq!(faults(&project, "prices-browser --var read_posts=/cart"), ["unreviewed"]);
}

#[test]
fn the_table_says_where_each_check_runs_and_where_its_evidence_lands() {
    let lines = "should = 'Keep <b> | *this*.'\nreviewed_by = 'Another'\ncheck = 'record.found'";
    let project = reviewed(&with("", lines, MILD));
    project.append("task.toml", "preserve = ['The deadline']\n");
    let audit = project.json("audit task.toml");
    let rows = audit["behaviours"][2]["rows"].as_array().unwrap();
    let row = cells(rows, &["type", "name", "what", "runs", "evidence"]);
    assert_eq!(row, ["check record.found record.status == 200 after record response of record"]);
    let reviewers = cells(audit["behaviours"].as_array().unwrap(), &["reviewed_by"]);
    assert_eq!(reviewers, ["NAME", "NAME", "Another"]);
    project.run("audit task.toml").prints("The deadline").prints("outcome check  close.applied");
    (project.run("audit task.toml --format markdown").exits(0))
        .prints(r"## Should: Keep \<b\> \| \*this\*.")
        .prints("| deterministic check | record.found | record.status == 200 | after record |");
}
