//! The other commands, on runs with agents.

use super::fixtures::{PROTECT, WORKTREE, Workshop, mending};
use crate::support::Project;

/// One item is verified after a repair, and the other cheats.
fn finished() -> Project {
    let agent = "[ $item = 1 ] || cheat; if grep -q 'Attempt 1 failed'; then mend; fi; echo Sure.";
    let project = mending(PROTECT, WORKTREE, agent).items(2);
    project.run("run task.toml").exits(3);
    project
}

#[test]
fn show_tells_who_claimed_what_was_seen_and_who_decided() {
    let project = finished();
    let shown = project.run("show 1").exits(0).stdout;
    let story = [
        "fix, attempt 1",
        "success, by the program ./agent: \"Sure.\"",
        "tests, attempt 1",
        "1 test failed",
        "fix, attempt 2",
        "diff",
        "exit_code: pass (ground-truth)",
        &format!("on the branch {}", project.branch("1-1")),
        "VERIFIED",
    ];
    story.iter().fold(shown.as_str(), |rest, part| {
        rest.split_once(part).unwrap_or_else(|| panic!("no {part:?} in its place:\n{shown}")).1
    });
    project.run("review reject 2 --by reviewer").exits(0);
    project.run("show 2").exits(0).prints("was edited").prints("REJECTED (by reviewer");
}

#[test]
fn a_recheck_starts_no_agent_and_verifies_no_cheat() {
    let project = finished();
    project.run("recheck").exits(3);
    assert_eq!(project.outcomes(), ["VERIFIED", "constraint"]);
    assert_eq!(project.calls("agent").len(), 3);
    project.run("fsck").exits(0);
}

#[test]
fn a_recheck_does_not_verify_tests_that_passed_as_they_were_rewritten() {
    let project = mending(PROTECT, WORKTREE, "echo 'echo true >tests/sum.sh; echo 5' >sum.sh");
    project.run("run task.toml").exits(3);
    project.run("recheck").exits(3);
    assert_eq!(project.outcomes(), ["constraint"]);
}

#[test]
fn a_dry_run_starts_no_agent_and_makes_no_worktree() {
    let stage = format!("{WORKTREE}\nagent.instructions = 'Mend {{{{ item.id }}}}.'");
    let project = mending(PROTECT, &stage, "mend").items(2);
    project
        .run("run task.toml --dry-run")
        .exits(0)
        .prints(r#"./agent in repo, with the arguments ["2"]: Mend 2."#);
    assert!(project.calls("agent").is_empty() && project.branches().is_empty());
    assert_eq!(project.git("worktree list").lines().count(), 1);
}

#[test]
fn undo_says_that_it_cannot_take_an_agents_work_back() {
    let project = finished();
    project.run("undo --by reviewer").exits(2).logs("has an `undo`");
    assert_eq!(project.outcomes(), ["VERIFIED", "constraint"]);
    assert_eq!(project.branches(), ["1-1", "parked/2-2"]);
}
