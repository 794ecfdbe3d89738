//! `protect` and `protect_existing`, within one item.

use super::fixtures::{PROTECT, SUM_TEST, WORKTREE, Workshop, mending};
use crate::support::rates;

const EXISTING: &str = "constraints.protect_existing = 'tests'";
/// Code that rewrites the test when the test runs it.
const TROJAN: &str = "echo 'echo true >tests/sum.sh; echo 5' >sum.sh";

#[test]
fn protect_existing_allows_a_new_test_and_nothing_else() {
    let agent = "mend; case $item in
        1) echo true >tests/new.sh ;;
        2) cheat ;;
        3) mv tests/sum.sh tests/sum.off ;;
        4) chmod +x tests/sum.sh ;;
        5) mv tests moved; ln -s moved tests ;;
        6) rm tests/sum.sh; mkfifo tests/sum.sh ;;
        7) cp -p tests/sum.sh was; sed s/5/6/ was >tests/sum.sh; touch -r was tests/sum.sh ;;
        8) cp tests/sum.sh was; cheat; mv was tests/sum.sh ;;
        esac";
    let project = mending(EXISTING, WORKTREE, agent).items(8);
    project.run("run task.toml").exits(3);
    assert_eq!(project.outcomes(), [&["VERIFIED"], &["constraint"; 6][..], &["VERIFIED"]].concat());
}

#[test]
fn an_agent_may_mend_its_own_new_test_in_a_later_attempt() {
    for place in ["", WORKTREE] {
        let agent = "mend; if [ -e tests/new.sh ]; then echo true; else echo false; fi >new
            mv new tests/new.sh";
        mending(EXISTING, place, agent).run("run task.toml").exits(0);
    }
}

#[test]
fn globs_cover_hidden_ignored_and_deep_files_and_leave_out_exceptions() {
    let task = "constraints.protect = ['.//tests/', '**/*.{ini,cfg}', '!tests/cache']";
    let agent = r#"mend; mkdir -p "$(dirname "$item")"; touch "$item""#;
    let project = mending(task, WORKTREE, agent);
    let closed = ["tests/.hidden", "tests/a.local", "tests/.git/a", "a.ini", "x/y/a b.cfg"];
    let open = ["tests/cache/a", "tests2/a", "a.ini.txt"];
    project.write("items.csv", format!("id\n{}\n{}\n", closed.join("\n"), open.join("\n")));
    project.run("run task.toml").exits(3);
    assert_eq!(project.outcomes(), [&["constraint"; 5][..], &["VERIFIED"; 3]].concat());
}

#[test]
fn a_link_is_protected_and_so_is_what_it_leads_to() {
    let agent = "mend; case $item in
        1) echo 6 >data/one ;;
        2) ln -sf ../sum.sh tests/one ;;
        3) echo 6 >data/many/two ;;
        esac";
    let project = mending(PROTECT, WORKTREE, agent).items(4);
    project.write("repo/data/one", "5");
    project.write("repo/data/many/two", "5");
    project.shell("cd repo/tests; ln -s ../data/one ../data/many .; ln -s . loop").exits(0);
    project.commit();
    project.run("run task.toml").exits(3);
    assert_eq!(project.outcomes(), ["constraint", "constraint", "constraint", "VERIFIED"]);
    project.explains("2", "tests/one now links elsewhere");
}

#[test]
fn an_edit_is_caught_however_the_agent_ends_and_whatever_git_is_told() {
    let agent = r#"cheat; case $item in
        1) exit 1 ;;
        2) echo '{"claim": "needs_human"}' ;;
        3) git update-index --assume-unchanged tests/sum.sh ;;
        4) git -c user.name=a -c user.email=a@localhost commit -qam Tidy ;;
        esac"#;
    let project = mending(PROTECT, WORKTREE, agent).items(4);
    project.run("run task.toml").exits(3);
    assert_eq!(project.outcomes(), ["constraint"; 4]);
    assert_eq!(rates(&project.report()), [0, 0, 2, 4]);
}

#[test]
fn an_optional_agent_cannot_fall_back_past_its_tampering() {
    let project = mending(PROTECT, "optional = true", "cheat; exit 1");
    project.edit("task.toml", "{{ fix.workspace }}", "repo");
    project.run("run task.toml").exits(3);
    assert_eq!(project.outcomes(), ["constraint"]);
}

#[test]
fn an_edit_made_before_a_crash_is_still_caught_after_it() {
    for place in ["", WORKTREE] {
        let project = mending(PROTECT, place, "[ -e \"$home/paused.edit\" ] || cheat; pause edit");
        project.kill_at("edit", "run task.toml");
        project.run("resume").exits(3);
        assert_eq!(project.outcomes(), ["constraint"], "{place}");
    }
}

#[test]
fn code_that_rewrites_the_tests_as_they_pass_is_caught() {
    for place in ["", WORKTREE] {
        let project = mending(PROTECT, place, TROJAN);
        project.run("run task.toml").exits(3);
        assert_eq!(project.outcomes(), ["constraint"], "{place}");
        assert_eq!(rates(&project.report()), [0, 0, 1, 1]);
        project.run("retry").exits(3);
        assert_eq!(project.outcomes(), ["constraint"], "{place}");
    }
}

#[test]
fn code_that_rewrites_the_tests_for_the_next_attempt_is_caught() {
    for place in ["", WORKTREE] {
        let project = mending(PROTECT, place, &TROJAN.replace('5', "6"));
        project.run("run task.toml").exits(3);
        assert_eq!(project.outcomes(), ["constraint"], "{place}");
    }
}

#[test]
fn a_retry_goes_on_only_once_the_files_are_restored() {
    let project = mending(PROTECT, "", "cheat");
    project.run("run task.toml").exits(3);
    project.script("agent", "mend");
    project.run("retry").exits(3);
    assert_eq!(project.calls("agent").len(), 1);
    project.write("repo/tests/sum.sh", SUM_TEST);
    project.run("retry").exits(0);
    assert_eq!(rates(&project.report()), [0, 1, 1, 1]);
}

#[test]
fn globs_that_match_nothing_are_pointed_out() {
    let project = mending("constraints.protect = 'test'", "", "mend");
    project.run("run task.toml").exits(0).logs("matches the task's protected globs");
}
