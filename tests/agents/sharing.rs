//! One folder, used in place by many items and runs. None may inherit tests that were changed.

use super::fixtures::{PROTECT, SUM_TEST, Workshop, mending};
use crate::support::{Project, rates, text};

/// After a run in which the agent edited the test. It does nothing from now on.
fn cheated() -> Project {
    let project = mending(&format!("vars.repo = 'repo'\n{PROTECT}"), "", "cheat");
    project.edit("task.toml", "workspace = 'repo'", "workspace = '{{ vars.repo }}'");
    project.run("run task.toml --run-id first").exits(3);
    project.script("agent", "true");
    project
}

#[track_caller]
fn is_held_up(project: &Project) {
    project.run("run task.toml").exits(3);
    assert_eq!(project.outcomes(), ["constraint"]);
    project.explains("1", "of the run first");
}

#[test]
fn later_items_are_held_up_by_an_earlier_ones_edit_and_not_blamed_for_it() {
    let project = mending(PROTECT, "", "[ $item != 1 ] || cheat").items(3);
    project.run("run task.toml").exits(3);
    assert_eq!(project.outcomes(), ["constraint"; 3]);
    assert_eq!(project.calls("agent"), ["1"]);
    assert_eq!(rates(&project.report()), [0, 0, 1, 3]);
}

#[test]
fn later_runs_are_held_up_until_the_files_are_restored() {
    let project = cheated();
    is_held_up(&project);
    is_held_up(&project);
    project.write("repo/tests/sum.sh", SUM_TEST);
    project.script("agent", "mend");
    project.run("retry").exits(0);
    // From here on, the tests are the user's to change.
    project.append("repo/tests/sum.sh", "true\n");
    project.run("run task.toml").exits(0);
}

#[test]
fn rejecting_the_cheat_does_not_make_its_tests_the_truth_and_accepting_it_does() {
    let project = cheated();
    project.run("review reject 1 --by reviewer").exits(0);
    is_held_up(&project);
    project.run("review accept 1 --by reviewer --run-id first").exits(0);
    project.run("run task.toml").exits(0);
}

#[test]
fn neither_a_run_elsewhere_nor_a_new_name_for_the_task_forgets_the_edit() {
    let project = cheated();
    project.write("other/readme", "");
    project.run("run task.toml --var repo=other").exits(0);
    is_held_up(&project);
    project.edit("task.toml", "vars.repo = ", "name = 'renamed'\nvars.repo = ");
    is_held_up(&project);
}

#[test]
fn a_new_run_after_a_kill_is_held_up_and_says_how_to_go_on() {
    let project = mending(PROTECT, "", "[ -e \"$home/paused.edit\" ] || cheat; pause edit");
    project.kill_at("edit", "run task.toml --run-id first");
    is_held_up(&project);
    let detail = text(&project.show("1")["detail"]);
    let note = detail.rsplit_once("or delete ").unwrap().1.trim_end_matches('.');
    std::fs::remove_file(note).unwrap();
    project.run("retry").exits(0);
}

#[test]
fn a_test_that_one_item_added_is_protected_from_another_that_is_tried_again() {
    let agent = r#"case $item in
        1) [ -e tests/new.sh ] && echo : >tests/new.sh || echo '{"claim": "needs_human"}' ;;
        2) mend; echo true >tests/new.sh ;;
        esac"#;
    let project = mending("constraints.protect_existing = 'tests'", "", agent).items(2);
    project.run("run task.toml").exits(3);
    assert_eq!(project.outcomes(), ["handed_over", "VERIFIED"]);
    project.run("retry").exits(3);
    project.explains("1", "tests/new.sh was edited");
}

#[test]
fn items_and_runs_take_turns_and_each_diff_is_the_items_own() {
    let agent =
        r#"mkdir "$home/busy" || exit 1; mend; touch "made.$$"; sleep 0.1; rmdir "$home/busy""#;
    let task = format!("{PROTECT}\nescalation.attempts = 1\ndone_when.output.all = 'fix.changed'");
    let project = mending(&task, "", agent).items(4);
    project.write("repo/sum.sh", "echo $(($1 + $2))\n");
    project.write("repo/draft", "The user's own, and not committed.");
    project.run("run task.toml --limit 1").exits(4);
    let runs =
        ["a", "b"].map(|id| project.spawn(&format!("run task.toml -r {id} --concurrency 4")));
    for (run, id) in runs.into_iter().zip(["a", "b"]) {
        run.wait().exits(0);
        let rows = project.rows_of(id);
        assert!(rows.iter().all(|row| row["all"].as_array().unwrap().len() == 1), "{rows:?}");
    }
    assert_eq!(project.git("diff --cached --name-only"), "");
}

#[test]
fn a_folder_with_no_repository_has_a_diff_too_and_the_store_in_it_is_no_change() {
    let task = "constraints.protect = ['**', '!repo/sum.sh', '!agent.calls', '!.tmp*']
        done_when.output.all = 'fix.changed'";
    let project = mending(task, "agent.workspace = '.'", "cd repo; mend");
    project.edit("task.toml", "{{ fix.workspace }}", "repo");
    project.write(".gitignore", ".tmp*\n");
    std::fs::remove_dir_all(project.path("repo/.git")).unwrap();
    project.run("run task.toml").exits(0);
    assert_eq!(text(&project.rows()[0]["all"]), r#"["agent.calls","repo/sum.sh"]"#);
    assert!(!project.has(".git"));
}
