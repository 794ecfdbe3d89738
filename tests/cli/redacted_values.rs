//! A secret that is also an ordinary word, and so is taken out of ordinary data.

use serde_json::json;

use crate::support::{Project, Reply, Server, column, outcomes};

fn run(rest: &str) -> Project {
    let api = Server::start(|_| {
        Reply::json(json!({ "engine": "postgresql-15", "user": "postgres", "host": "db1" }))
    });
    let task = format!(
        r#"
        constraints.secrets = ["DB_PASSWORD"]
        escalation.attempts = 1
        [[stage]]
        name = "db"
        http.url = "{{{{ vars.api }}}}/db"
        checks.answers = "db.status == 200"
        {rest}"#
    );
    let project = Project::calling(&api, &task).env("DB_PASSWORD", "postgres");
    project.run("run task.toml");
    project
}

#[test]
fn an_output_that_redaction_would_alter_is_unclear_and_is_not_accepted() {
    for output in [
        "db.json.engine",
        "{'all': [db.json]}",
        "{db.json.user: 1}",
        "resolve(db.url, '?engine=' + db.json.engine)",
        "db.json.engine.substring(1)",
        "size(db.json.engine)",
    ] {
        let project = run(&format!("[done_when.output]\nhost = 'db.json.host'\nit = \"{output}\""));
        assert_eq!(outcomes(&project.rows()), ["unclear"], "{output}");
        project.run("review accept 1").exits(0);
        let row = &project.rows()[0];
        assert_eq!((&row["host"], &row["it"]), (&json!("db1"), &json!(null)), "{output}");
    }
}

#[test]
fn a_set_stage_cannot_hide_that_a_value_was_altered() {
    for value in ["db.json.engine", "db.json.engine.upperAscii()"] {
        let project = run(&format!(
            "[[stage]]\nname = 's'\nset.it = '{value}'\n[done_when.output]\nit = 's.it'"
        ));
        assert_eq!(outcomes(&project.rows()), ["unclear"], "{value}");
    }
}

#[test]
fn a_person_cannot_pick_a_value_that_was_altered() {
    let project = run(r#"
        [[stage]]
        name = "found"
        extract = { from = "db", fields.it.jsonpath = "$['engine', 'host']" }
        [done_when.output]
        it = "found.it"
    "#);
    project.run("review accept 1 --pick 1").exits(2).logs("a secret was taken out");
    project.run("review accept 1 --pick 2").exits(0);
    assert_eq!(column(&project.rows(), "it"), ["db1"]);
}

#[test]
fn json_that_redaction_broke_is_not_taken_for_no_json() {
    let api = Server::start(|_| Reply::json(json!({ "port": 15432 })));
    let extract = "extract = { from = 'db', fields.it = { jsonpath = '$.port', optional = true } }";
    for action in ["set.it = 'db.json'", extract] {
        let task = format!(
            r#"
            constraints.secrets = ["PIN"]
            done_when.output.it = "found.it"
            [[stage]]
            name = "db"
            http.url = "{{{{ vars.api }}}}/db"
            checks.answers = "db.status == 200"
            [[stage]]
            name = "found"
            {action}"#
        );
        let project = Project::calling(&api, &task).env("PIN", "5432");
        project.run("run task.toml").exits(3).prints("a secret was taken out");
    }
}

#[test]
fn checks_are_answered_as_if_nothing_had_been_taken_out() {
    let project = run(r#"
        checks.same = "db.json.user == secrets.DB_PASSWORD && db.json.host != secrets.DB_PASSWORD"
        checks.found = "db.text.contains('db1')"
        checks.clean = "!db.text.lowerAscii().contains('error')"
        checks.engine = "db.json.engine.startsWith('postgresql')"
        [done_when.output]
        host = "db.json.host"
    "#);
    assert_eq!(outcomes(&project.rows()), ["VERIFIED"]);
    assert_eq!(column(&project.rows(), "host"), ["db1"]);

    let project = run(r#"checks.other = "!db.json.engine.contains('gresql')""#);
    assert_eq!(outcomes(&project.rows()), ["attempts_exhausted"]);
}
