//! Twenty tickets in one repository, with kills along the way.

use super::fixtures::{CHAIN, WORKTREE, Workshop, mending};
use crate::support::{Project, rates};

/// Each ticket is a file and a test of it. Every fifth cheats, and every seventh is wrong.
const AGENT: &str = r#"
mend; echo "$item" >"part.$item"
[ $((item % 4)) != 2 ] || pause "$item"
echo "[ \"\$(cat part.$item)\" = $item ]" >"tests/part$item.sh"
[ $((item % 5)) != 0 ] || cheat
[ $((item % 7)) != 0 ] || echo wrong >"part.$item"
[ "$item" != 11 ] || echo "[ -e $home/paused.tests ] || { touch $home/paused.tests; sleep 600; }" >tests/slow.sh
"#;

fn outcome(id: usize) -> &'static str {
    match (id % 5, id % 7) {
        (0, _) => "constraint",
        (_, 0) => "no_progress",
        _ => "VERIFIED",
    }
}

fn verified() -> impl Iterator<Item = usize> {
    (1..=20).filter(|id| outcome(*id) == "VERIFIED")
}

fn checkout(project: &Project) -> [String; 4] {
    ["status --porcelain --branch", "diff HEAD", "rev-parse HEAD", "stash list"]
        .map(|words| project.git(words))
}

fn parts(project: &Project, branch: &str) -> Vec<usize> {
    let files = project.git(&format!("ls-tree --name-only {}", project.branch(branch)));
    let mut ids: Vec<_> =
        files.lines().filter_map(|name| name.strip_prefix("part.")?.parse().ok()).collect();
    ids.sort_unstable();
    ids
}

fn twenty(place: &str, at_once: usize) -> Project {
    let project = mending("constraints.protect_existing = 'tests'", place, AGENT).items(20);
    project.write("repo/staged", "The user's own.");
    project.git("add staged");
    project.append("repo/sum.sh", "# Being edited.\n");
    project.script("repo/.git/hooks/reference-transaction", "exit 1");
    let before = checkout(&project);

    for pause in ["2", "6", "10", "tests", "14", "18"] {
        project.kill_at(pause, &format!("run task.toml --run-id sprint --concurrency {at_once}"));
    }
    project.run("resume").exits(3);

    assert_eq!(project.outcomes(), Vec::from_iter((1..=20).map(outcome)));
    // A cheat that a kill cut off never came to claim success.
    let counted = rates(&project.report());
    assert!(matches!(counted, [14, 14, 2..=6, 6]), "{counted:?}");
    assert_eq!(checkout(&project), before);
    for id in (1..=20).filter(|id| outcome(*id) != "VERIFIED") {
        assert_eq!(parts(&project, &format!("parked/{id}-{id}")).last(), Some(&id));
    }
    project.git("fsck --no-dangling");
    project.run("fsck").exits(0);
    project
}

#[test]
fn each_ticket_gets_a_branch_of_its_own_work_alone() {
    let project = twenty(WORKTREE, 3);
    assert_eq!(project.branches().len(), 20);
    for id in verified() {
        assert_eq!(parts(&project, &format!("{id}-{id}")), [id]);
        assert!(project.evidence_text(&id.to_string(), "diff").contains(&format!("b/part.{id}")));
    }
}

#[test]
fn chained_tickets_each_start_from_the_last_verified_one() {
    let project = twenty(CHAIN, 3);
    assert_eq!(project.branches().len(), 21);
    assert_eq!(parts(&project, "verified"), Vec::from_iter(verified()));
    let log =
        project.git(&format!("log --reverse --format=%s main..{}", project.branch("verified")));
    assert!(log.lines().eq(verified().map(|id| format!("task: {id}"))), "{log}");
    assert_eq!(project.git("worktree list").lines().count(), 1 + 6);
}

#[test]
fn a_chained_ticket_that_is_verified_late_drops_nothing_from_the_chain() {
    let project = mending("", CHAIN, "touch part.$item; [ $item = 1 ] || mend").items(2);
    project.append("repo/sum.sh", "# Being edited.\n");
    project.run("run task.toml").exits(3).logs("changes that are not committed");
    project.script("agent", "mend");
    project.run("retry").exits(0).logs("merge it yourself");
    assert_eq!(project.branches(), ["1-1", "2-2", "verified"]);
    assert_eq!(parts(&project, "verified"), [2]);
}

#[test]
fn no_later_ticket_builds_on_one_that_was_rejected() {
    for decision in ["reject", "wrong"] {
        let project = mending("", CHAIN, "touch part.$item; mend").items(4);
        project.run("run task.toml --limit 3").exits(4);
        project.run(&format!("review {decision} 2")).exits(0);
        project.run("resume").exits(3).logs("3 began from that work");
        assert_eq!(project.branches(), ["1-1", "2-2", "3-3", "4-4", "verified"]);
        assert_eq!(parts(&project, "verified"), [1, 4]);
    }
}
