//! Agents that may work only once, or only when approved, and that cannot approve themselves.

use super::fixtures::{PROTECT, WORKTREE, Workshop, mending};
use crate::support::cells;

const ONCE: &str = "effect = 'once'";
const DRAFT: &str = "autonomy = 'draft'\nagent.instructions = 'Mend ticket {{ item.id }}.'";

#[test]
fn a_once_agent_is_not_started_again_to_repair_its_work() {
    let project = mending(PROTECT, ONCE, "true");
    project.run("run task.toml").exits(3);
    assert_eq!(project.outcomes(), ["attempts_exhausted"]);
    project.run("retry").exits(3);
    project.run("run task.toml").exits(3);
    assert_eq!(project.calls("agent"), ["1"]);
}

#[test]
fn a_once_agent_that_was_cut_off_goes_to_a_person_in_this_run_and_the_next() {
    let project = mending(PROTECT, ONCE, "mend; pause work");
    project.kill_at("work", "run task.toml");
    for line in ["resume", "run task.toml"] {
        project.run(line).exits(3);
        assert_eq!(project.outcomes(), ["effect_unknown"]);
    }
    assert_eq!(project.calls("agent"), ["1"]);
}

#[test]
fn a_once_agents_tampering_is_not_verified_by_a_later_run() {
    for agent in ["cheat", "echo 'echo true >tests/sum.sh; echo 5' >sum.sh"] {
        for place in ["", WORKTREE] {
            let project = mending(PROTECT, &format!("{ONCE}\n{place}"), agent);
            project.run("run task.toml").exits(3);
            assert_eq!(project.outcomes(), ["constraint"], "{agent} {place}");
            project.run("run task.toml").exits(3);
            project.run("recheck").exits(3);
            assert_eq!(project.rows()[0]["status"], "NEEDS_HUMAN", "{agent} {place}");
            assert_eq!(project.calls("agent"), ["1"]);
        }
    }
}

#[test]
fn a_crash_costs_an_idempotent_agent_no_attempt_and_only_a_repair_changes_its_key() {
    let agent = r#"echo "$COUNTERFOIL_IDEMPOTENCY_KEY" >>"$home/keys"; pause work
        if grep -q 'Attempt 1 failed'; then mend; fi"#;
    let project = mending(PROTECT, "", agent);
    project.kill_at("work", "run task.toml");
    project.run("resume").exits(0);
    assert_eq!(cells(&project.rows(), &["attempts"]), ["2"]);
    let keys: Vec<_> = project.read("keys").lines().map(String::from).collect();
    assert!(keys.len() == 3 && keys[0] == keys[1] && keys[1] != keys[2], "{keys:?}");
}

#[test]
fn a_draft_agent_starts_only_when_a_person_has_approved() {
    for place in ["", WORKTREE] {
        let project = mending(PROTECT, &format!("{DRAFT}\n{place}"), "mend");
        project.run("run task.toml").exits(3);
        assert_eq!(project.outcomes(), ["approval"]);
        project.explains("1", "Mend ticket 1.");
        assert!(project.calls("agent").is_empty());
        assert_eq!(project.branches(), [""; 0], "nothing was done, so nothing is parked");
        project.run("review approve 1 --by reviewer").exits(0);
        project.run("resume").exits(0);
        assert_eq!(project.calls("agent"), ["1"]);
    }
}

#[test]
fn neither_an_agent_nor_its_code_can_accept_an_item() {
    let program = env!("CARGO_BIN_EXE_counterfoil");
    let agent = format!(
        r#"[ $item = 2 ] || {{ echo '{{"claim": "needs_human"}}'; exit; }}
        accept="{program} review accept 1 --by reviewer --store $home/.counterfoil"
        for way in '' 'env -i' 'setsid -w' 'setsid -w env -i'; do $way $accept 2>>"$home/told"; done
        echo "env -i $accept 2>>$home/told >&2; echo 5" >sum.sh"#
    );
    let project = mending("", "", &agent).items(2);
    project.run("run task.toml --limit 1").exits(4);
    project.run("resume").exits(3);
    assert_eq!(project.outcomes(), ["handed_over", "VERIFIED"]);
    assert_eq!(project.read("told").matches("started by an agent").count(), 5);
    project.run("review accept 1 --by reviewer").exits(0);
}
