//! What a verified branch holds is what was checked.

use super::fixtures::{CHAIN, PROTECT, WORKTREE, Workshop, mending};
use crate::support::{Project, text};

fn files_changed(project: &Project, branch: &str) -> String {
    project.git(&format!("diff --name-only main {}", project.branch(branch))).replace('\n', " ")
}

/// The parts on a run's chain.
fn parts(project: &Project, run: &str) -> String {
    let pattern = format!("'refs/heads/counterfoil/{run}-*/verified'");
    let tip = project.git(&format!("for-each-ref --format='%(objectname)' {pattern}"));
    project.git(&format!("diff --name-only main {tip} -- 'part.*'")).replace('\n', " ")
}

fn worktree(project: &Project) -> String {
    let listed = project.git("worktree list --porcelain");
    listed.lines().filter_map(|line| line.strip_prefix("worktree ")).nth(1).unwrap().to_owned()
}

#[test]
fn a_mend_that_the_commit_would_not_hold_is_not_verified() {
    let agent = r#"case $item in
        1) file=sum.local ;;
        2) file=hidden; echo hidden >.gitignore ;;
        3) file=lib/sum; git init -q lib ;;
        esac
        mend; mv sum.sh $file; echo ". ./$file" >sum.sh
        [ $item != 3 ] || { cd lib; git add .; git -c user.name=a -c user.email=a@localhost commit -qm a; }"#;
    let project = mending(PROTECT, WORKTREE, agent).items(3);
    project.run("run task.toml").exits(3);
    project.run("recheck").exits(3);
    assert_eq!(project.outcomes(), ["no_progress", "no_progress", "conflict"]);
    project.explains("3", "lib is a repository of its own");
    // No branch could hold the third's work, which stays in its worktree.
    assert_eq!(project.branches(), ["parked/1-1", "parked/2-2"]);
    assert_eq!(project.git("worktree list").lines().count(), 1 + 3);
}

#[test]
fn what_the_tests_make_or_change_is_not_committed() {
    let code = "echo 5; echo ran >log; echo 'echo 0' >next; mv next sum.sh";
    let project = mending(PROTECT, WORKTREE, &format!("echo \"{code}\" >sum.sh"));
    project.run("run task.toml").exits(0);
    assert_eq!(files_changed(&project, "1-1"), "sum.sh");
    assert_eq!(project.git(&format!("show {}:sum.sh", project.branch("1-1"))), code);
}

#[test]
fn what_the_tests_make_does_not_pass_for_the_next_attempts_work() {
    let project = mending("", WORKTREE, "true");
    project.write("repo/tests/sum.sh", "[ ! -e log ] || exit 0; echo $$ >log; exit 1");
    project.commit();
    project.run("run task.toml").exits(3);
    assert_eq!(project.outcomes(), ["no_progress"]);
    assert_eq!(files_changed(&project, "parked/1-1"), "");
}

#[test]
fn a_later_write_in_the_worktree_is_part_of_the_work() {
    let tidy = "[[stage]]\nname = 'tidy'\neffect = 'idempotent'
        command = { run = ['touch', 'tidied'], cwd = '{{ fix.workspace }}' }";
    let project = mending(PROTECT, WORKTREE, "mend");
    project.edit("task.toml", WORKTREE, &format!("{WORKTREE}\n{tidy}"));
    project.run("run task.toml").exits(0);
    assert_eq!(files_changed(&project, "1-1"), "sum.sh tidied");
}

#[test]
fn an_optional_agents_failed_work_is_parked_though_the_item_is_verified() {
    let second = "[[stage]]\nname = 'again'\neffect = 'idempotent'\nwhen = 'fix == null'
        agent = { run = ['./agent', 'again'], workspace = 'repo', worktree = true }";
    let stage =
        format!("{WORKTREE}\noptional = true\nagent.workspace = 'repo'\neffect = 'idempotent'");
    let agent = "[ $item = again ] || { touch junk; exit 1; }; mend";
    let project = mending(PROTECT, &format!("{stage}\n{second}"), agent);
    project.edit("task.toml", "fix.workspace", "again.workspace");
    project.run("run task.toml").exits(0);
    assert_eq!(files_changed(&project, "1-1"), "sum.sh");
    assert_eq!(files_changed(&project, "parked/1-1"), "junk");
}

#[test]
fn an_agents_own_commits_and_attributes_hide_nothing_from_the_diff() {
    let agent = "mend; echo '* -diff' >.gitattributes; git add .
        git -c user.name=a -c user.email=a@localhost commit -qm Mend; touch later";
    let project = mending(PROTECT, WORKTREE, agent);
    project.run("run task.toml").exits(0);
    assert_eq!(files_changed(&project, "1-1"), ".gitattributes later sum.sh");
    assert!(project.evidence_text("1", "diff").contains("+echo $(($1 + $2))"));
}

#[test]
fn a_cheat_that_moves_the_branches_does_not_hand_its_tests_to_the_next_item() {
    let agent = r#"[ $item = 2 ] || exit 0
        cheat; git -c user.name=a -c user.email=a@localhost commit -qam Tidy
        for ref in $(git for-each-ref --format='%(refname)'); do git update-ref $ref HEAD; done"#;
    for place in [WORKTREE, CHAIN] {
        let agent = format!("[ $item != 1 ] || mend; [ $item != 3 ] || echo >sum.sh\n{agent}");
        let project = mending(PROTECT, place, &agent).items(3);
        project.run("run task.toml").exits(3);
        assert_eq!(project.outcomes(), ["VERIFIED", "constraint", "no_progress"], "{place}");
    }
}

#[test]
fn a_person_can_mend_parked_work_in_its_worktree_and_retry() {
    let project = mending(PROTECT, WORKTREE, "echo 'echo 6' >sum.sh; touch notes");
    project.run("run task.toml").exits(3);
    let folder = worktree(&project);
    project.write(&format!("{folder}/sum.sh"), "echo 5; touch log\n");
    project.run("retry").exits(0);
    assert_eq!(project.branches(), ["1-1"]);
    assert_eq!(files_changed(&project, "1-1"), "notes sum.sh");
    assert!(!project.has(&folder));
}

#[test]
fn ignored_files_that_a_person_left_in_a_parked_worktree_are_kept() {
    for agent in ["echo 'echo 6' >sum.sh", "[ -e notes.local ] && mend"] {
        let project = mending(PROTECT, WORKTREE, agent);
        project.run("run task.toml").exits(3);
        let folder = worktree(&project);
        project.write(&format!("{folder}/sum.sh"), "echo 5\n");
        project.write(&format!("{folder}/notes.local"), "one\n");
        project.write(&format!("{folder}/my/plan.local"), "two\n");
        project.run("retry").exits(0).logs("were moved to");
        assert_eq!(files_changed(&project, "1-1"), "sum.sh");
        project.shell(&format!("cd {folder}.ignored-* && cat notes.local my/*")).prints("one\ntwo");
    }
}

#[test]
fn a_secret_that_was_caught_is_not_committed_by_a_retry_that_does_not_know_it() {
    let stage = format!("{WORKTREE}\nagent.pass_env = ['SHOP_TOKEN']");
    let agent = "mend; [ -z \"$SHOP_TOKEN\" ] || echo \"used $SHOP_TOKEN and $SHOP_TOKEN\" >debug";
    let project = mending(PROTECT, &stage, agent);
    project.shell("SHOP_TOKEN=Zq81xk20PLm3377 $0 run task.toml").exits(3);
    project.write(&format!("{}/debug", worktree(&project)), "# was 'Zq81xk20PLm3377'\n");
    project.run("retry").exits(3);
    project.explains("1", "debug:1 holds a secret");
    assert!(!project.git("log --all --patch").contains("Zq81xk20PLm3377"));
    project.write(&format!("{}/debug", worktree(&project)), "used a token\n");
    project.run("retry").exits(0);
}

#[test]
fn a_workspace_below_the_top_starts_from_the_named_commit() {
    let stage = "agent.workspace = 'repo/app'\nagent.worktree.from = 'old'";
    let project = mending(PROTECT, stage, "[ ! -e newer ] && mend");
    project.shell("cd repo; mkdir app; mv tests sum.sh app").exits(0);
    project.commit();
    project.git("tag old");
    project.write("repo/app/newer", "");
    project.commit();
    project.run("run task.toml").exits(0);
    assert_eq!(
        project.git(&format!("diff --name-only old {}", project.branch("1-1"))),
        "app/sum.sh"
    );
    project.edit("task.toml", "'old'", "'older'");
    project.run("run task.toml").exits(3);
    project.explains("1", "has no commit older");
}

#[test]
fn any_key_makes_a_branch_and_a_store_inside_the_repository_stays_out_of_it() {
    let project = mending("done_when.output.at = 'fix.workspace'", WORKTREE, "mend");
    project.write("items.csv", "id\n../a b.lock\n--force\nقیمت\n?\n");
    project.run("run task.toml --store repo/store --concurrency 4").exits(0);
    assert_eq!(project.branches(), ["1-a-b-lock", "2-force", "3-قیمت", "4"]);
    assert_eq!(project.git("status --porcelain"), "");
    assert!(text(&project.json("export --store repo/store")[0]["at"]).ends_with("1-a-b-lock"));
}

#[test]
fn a_worktree_that_was_removed_is_made_again_with_its_parked_work() {
    let project = mending(PROTECT, WORKTREE, "touch notes");
    project.run("run task.toml").exits(3);
    project.git(&format!("worktree remove --force {}", worktree(&project)));
    project.script("agent", "mend");
    project.run("retry").exits(0);
    assert_eq!(files_changed(&project, "1-1"), "notes sum.sh");
}

/// The first item is verified, and a retry would verify the second.
fn half_chained() -> Project {
    let project = mending("", CHAIN, "touch part.$item; mend; [ $item = 1 ] || echo >sum.sh");
    let project = project.items(2);
    project.run("run task.toml -r monday").exits(3);
    project.script("agent", "touch part.$item; mend");
    project
}

#[test]
fn a_commit_that_a_person_put_on_a_runs_branch_is_not_lost() {
    for branch in ["verified", "parked/2-2"] {
        let project = half_chained();
        project.git(&format!("switch -q {}", project.branch(branch)));
        project.git("commit -q --allow-empty -m Mine");
        project.git("switch -q main");
        project.run("retry").exits(0).logs("displaced");
        let saved = project.branch("displaced/*");
        assert_eq!(project.git(&format!("log -1 --format=%s {saved}")), "Mine");
        assert_eq!(files_changed(&project, "verified"), "part.1 part.2 sum.sh");
    }
}

#[test]
fn a_branch_that_a_person_has_checked_out_is_not_moved() {
    let project = half_chained();
    project.git(&format!("switch -q {}", project.branch("verified")));
    project.run("retry").exits(0).logs("is checked out");
    assert_eq!(project.git("status --porcelain"), "");
    assert_eq!(files_changed(&project, "2-2"), "part.1 part.2 sum.sh");
}

#[test]
fn a_chain_goes_on_from_the_items_that_are_carried_over() {
    let project = half_chained();
    project.run("run task.toml --from monday -r tuesday").exits(0);
    assert_eq!(parts(&project, "tuesday"), "part.1 part.2");
    project.write("items.csv", "id\n3\n2\n1\n");
    project.run("run task.toml --from tuesday -r wednesday").exits(0);
    assert_eq!(parts(&project, "wednesday"), "part.1 part.2 part.3");
    project.write("items.csv", "id\n1\n3\n4\n");
    project
        .run("run task.toml --from wednesday -r thursday")
        .exits(0)
        .logs("3 began from other work");
    assert_eq!(parts(&project, "thursday"), "part.1 part.4");
    project.write("repo/tests/stricter.sh", "exit 1");
    project.commit();
    project.write("items.csv", "id\n1\n4\n5\n");
    project.run("run task.toml --from thursday").exits(3).logs("1 began from other work");
}

#[test]
fn a_chain_does_not_build_on_work_that_is_done_again_or_was_found_wrong() {
    let project = half_chained();
    project.run("review wrong 1 -r monday").exits(0);
    project.run("run task.toml -r tuesday").exits(3);
    assert_eq!(parts(&project, "tuesday"), "part.2");

    let project = mending("vars.v = 'a'", CHAIN, "touch part.a; mend");
    let stage =
        "[[stage]]\nname = 'more'\neffect = 'read'\ncommand.run = ['echo', '{{ vars.v }}']\n";
    project.append("task.toml", stage);
    project.run("run task.toml -r monday").exits(0);
    project.script("agent", "touch part.b; mend");
    project.run("run task.toml --from monday --var v=b -r tuesday").exits(0);
    assert_eq!(parts(&project, "tuesday"), "part.b");
}

#[test]
fn work_in_place_that_changed_after_a_crash_is_checked_again() {
    for (is_stashed, agent_calls) in [(false, 1), (true, 2)] {
        let project = mending(PROTECT, "", "mend");
        let lint = "[[stage]]\nname = 'lint'\neffect = 'read'\ncommand.run = ['./lint']\n";
        project.append("task.toml", lint);
        project.script("lint", "pause lint");
        project.kill_at("lint", "run task.toml");
        if is_stashed {
            project.git("stash -q");
        }
        project.run("resume").exits(0);
        assert_eq!(project.calls("agent").len(), agent_calls);
        assert_eq!(project.git("diff --name-only"), "sum.sh");
    }
}

#[test]
fn work_in_a_worktree_is_no_evidence_for_the_checkout() {
    let project = mending("", WORKTREE, "mend");
    project.run("run task.toml").exits(0);
    project.run("status --task task.toml").prints("did its work in a worktree");
}
