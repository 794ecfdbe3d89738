//! When the exit code of a command that reads is proof of a write.

use crate::support::{Project, findings, outcomes};

/// A write that does nothing, and a query that prints no row and exits with 0.
fn querying(done_when: &str, later: &str) -> Project {
    Project::completing(&format!(
        r#"
        {done_when}
        stage = [
          {{ name = "put", effect = "idempotent", command.run = ["true"] }},
          {{ name = "look", effect = "read", command.run = ["true"] }},
          {later}
        ]"#
    ))
}

#[test]
fn a_task_that_uses_what_the_command_prints_must_declare_a_check() {
    for (done_when, later) in [
        ("done_when.output.tier = 'look.stdout'", ""),
        ("done_when.output.tier = \"look['json']\"", ""),
        ("done_when.output.code = 'look.exit'", "{ name = 'all', set.result = 'look' },"),
        (
            "",
            "{ name = 'row', extract = { from = 'look', fields.a = { css = 'a', optional = true } } },",
        ),
    ] {
        querying(done_when, later).run("run task.toml").exits(2).logs("no check can reach");
    }
    let project = querying("done_when.checks.gold = \"look.stdout == 'gold'\"", "");
    project.run("run task.toml").exits(3);
    assert_eq!(outcomes(&project.rows()), ["attempts_exhausted"]);
}

#[test]
fn an_empty_list_proves_that_no_row_exists_and_nothing_about_all_rows() {
    for (check, end) in [
        ("look.json.all(row, row.gold)", "unproven"),
        ("!look.json.exists(row, row.gold)", "VERIFIED"),
    ] {
        let project = querying(&format!("done_when.checks.it = '{check}'"), "");
        project.edit(
            "task.toml",
            "\"read\", command.run = [\"true\"]",
            "\"read\", command.run = [\"echo\", \"[]\"]",
        );
        project.run("run task.toml");
        assert_eq!(outcomes(&project.rows()), [end]);
    }
}

#[test]
fn the_exit_code_is_a_check_when_nothing_else_of_the_command_is_used() {
    for done_when in ["", "done_when.output.code = 'look.exit'"] {
        let project = querying(done_when, "");
        project.run("run task.toml").exits(0);
        assert_eq!(findings(&project.show("1")), ["exit_code pass assertion"]);
    }
}

#[test]
fn output_that_is_not_utf_8_is_unclear_only_where_it_is_read() {
    for (check, end) in [("look.stdout != ''", "unclear"), ("look.exit == 0", "VERIFIED")] {
        let project = Project::completing(&format!(
            r#"stage = [{{ name = "look", effect = "read", command.run = ["printf", 'Caf\351'], checks.it = "{check}" }}]"#
        ));
        project.run("run task.toml");
        assert_eq!(outcomes(&project.rows()), [end]);
    }
}
