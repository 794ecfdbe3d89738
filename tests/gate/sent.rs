//! What is really committed and pushed, in a repository of several packages.

use serde_json::json;

use super::repository::{bash, folder, hook, key, refuses, state};
use crate::support::{Ended, Project};

const TEST: &str = "sh test.sh";

/// Each of the packages `a` and `b` has a test that passes. The hooks are installed, and all is pushed.
fn packages() -> Project {
    let project = ["a", "b"].iter().fold(folder(), |project, name| {
        project
            .file(&format!("{name}/lib.sh"), "x=1\n")
            .file(&format!("{name}/test.sh"), ". ./lib.sh; [ $x = 1 ]\n")
    });
    let project = project.file(".gitignore", "/origin.git\n/.state\nbuild/\n*.log\n.verify.json\n");
    let begin = "git init -q -b main && git init -q --bare origin.git && git remote add origin origin.git \
        && $0 hook install --git && git add -A && git commit -qnm Begin && git push -q --no-verify -u origin main";
    project.shell(begin).exits(0);
    project
}

fn test(project: &Project, package: &str) -> Ended {
    project.shell(&format!("cd {package} && $0 exec -- {TEST}"))
}

fn declare(project: &Project, artifacts: &[&str], more: serde_json::Value) {
    let mut fields = json!({ "artifacts": artifacts, "sources": [] });
    fields.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    state(project, fields);
}

/// Edits a package, and proves that.
fn work_on(project: &Project, package: &str, line: &str) {
    project.append(&format!("{package}/lib.sh"), &format!("{line}\n"));
    test(project, package).exits(0);
    declare(project, &[&format!("{package}/lib.sh")], json!({}));
}

/// Through both the agent's hook and git's.
#[track_caller]
fn allowed(project: &Project, command: &str) {
    bash(project, command).exits(0);
    let said = project.shell(command).exits(0).stderr;
    assert!(
        said.lines().filter(|line| line.contains("gate")).count() <= 2 && !said.contains("Proved"),
        "{said}"
    );
}

#[track_caller]
fn refused(project: &Project, command: &str, saying: &str) {
    bash(project, command).exits(2).logs(saying);
    project.shell(command).exits(1).logs(saying);
}

fn says(project: &Project, message: &str) -> Ended {
    hook(
        project,
        "stop",
        &json!({ "hook_event_name": "Stop", "cwd": project.path(""), "last_assistant_message": message }),
    )
}

#[test]
fn a_days_ordinary_work_meets_no_refusal() {
    let project = packages();
    says(&project, "I'm done reading; which do you prefer?").exits(0);
    project.write("a/build/out", "");
    project.write("debug.log", "");
    project.write("a/lib.sh.orig", "");
    allowed(&project, "rm -rf a/build *.log a/lib.sh.orig /tmp/no-such-scratch.txt");

    allowed(&project, "git switch -qc first");
    work_on(&project, "a", "# One.");
    allowed(&project, "git commit -qam One");
    allowed(&project, "git commit -q --amend -m 'One, in other words'");
    project.write("b/helper.sh", "");
    work_on(&project, "b", ". ./helper.sh");
    allowed(&project, "git add b && git commit -qm Two");
    let reword = "GIT_SEQUENCE_EDITOR='sed -i 1s/pick/reword/' GIT_EDITOR='sed -i 1s/$/!/' git rebase -qi main";
    allowed(&project, reword);
    says(&project, "Done. All tests pass.").exits(0);
    project.append("a/lib.sh", "# Unfinished.\n");
    allowed(&project, "git push -q -u origin first");
    allowed(&project, "git stash -q");

    allowed(&project, "git switch -qc second");
    project.write("notes.txt", "Mine.");
    project.append("a/lib.sh", "# Three.\n");
    work_on(&project, "b", "# Four.");
    test(&project, "a").exits(0);
    declare(&project, &["a", "b"], json!({ "left_out": ["notes.txt", "b"] }));
    allowed(&project, "git commit -qm Three a/lib.sh");
    allowed(&project, "git commit -qam Four");
    allowed(&project, "git switch -q main");
    allowed(&project, "git push -q origin second");
    allowed(&project, "git merge --ff-only second");
    allowed(&project, "git push -q");
    allowed(&project, "git tag v1 && git push -q origin v1");
    allowed(&project, "git branch -d second");
    assert_eq!(
        project.shell("git -C origin.git log --format=%s v1").stdout,
        "Four\nThree\nTwo\nOne, in other words!\nBegin\n"
    );
}

#[test]
fn only_the_removal_of_ignored_or_temporary_files_is_let_through() {
    let project = packages().file("a/build/kept", "").file("draft.txt", "");
    project.shell("git add -f a/build/kept").exits(0);
    for command in [
        "rm a/lib.sh",
        "rm draft.txt",
        "rm -rf a/build",
        "rm -rf b/build a",
        "rm -rf *",
        "rm -rf /tmp/*",
        "rm $X.log",
        "ssh host rm x.log",
        "ls | xargs rm x.log",
    ] {
        bash(&project, command).exits(2);
    }
}

#[test]
fn a_forgotten_add_is_refused_at_the_commit_and_at_the_push() {
    let project = packages().file("a/helper.sh", "");
    work_on(&project, "a", ". ./helper.sh");
    refused(&project, "git commit -qam One", "a/helper.sh");
    project.run("gate").exits(0);
    project.shell("git commit -qnam One").exits(0);
    refused(&project, "git push -q", "a/helper.sh");
    allowed(&project, "git add -A && git commit -qm Two && git push -q");
}

#[test]
fn another_branch_is_judged_by_its_own_commits() {
    let project = packages();
    project.shell("git switch -qc wip && echo x=9 >a/lib.sh && git commit -qnam Break && git switch -q main").exits(0);
    work_on(&project, "b", "# One.");
    allowed(&project, "git commit -qam One");
    for push in ["git push -q origin wip", "git push -q origin wip:other", "git push -q --all"] {
        refused(&project, push, "wip is not checked out");
    }
    let leak = format!(
        "git switch -qc leak && echo {} >k && git add k && git commit -qnm Key \
        && git rm -q k && git commit -qnm Gone && git switch -q main",
        key()
    );
    project.shell(&leak).exits(0);
    refused(&project, "git push -q origin leak", "k:1 in a commit that is being pushed");
}

#[test]
fn the_rest_of_a_pre_push_hook_still_gets_the_refs() {
    let project = packages();
    project.append(".git/hooks/pre-push", "cat >refs.log\n");
    work_on(&project, "a", "# One.");
    allowed(&project, "git commit -qam One && git push -q");
    assert!(project.read("refs.log").starts_with("refs/heads/main "));
}

#[test]
fn a_pass_in_one_package_hides_nothing_in_another() {
    let project = packages().file("b/lib.sh", "x=2\n");
    test(&project, "b").exits(1);
    test(&project, "a").exits(0);
    for cmd in [TEST, "cd a && sh test.sh"] {
        declare(&project, &["b/lib.sh"], json!({ "commands": [{ "cmd": cmd, "exit": 0 }] }));
        refuses(&project, "command", "exited 1 in b");
    }
    project.write("b/lib.sh", "x=3\n");
    project.run_args(&["exec", "--", "cd a && sh test.sh"]).exits(0);
    refuses(
        &project,
        "command",
        "before the last edit, to b/lib.sh. Run: cd b && counterfoil exec -- sh test.sh",
    );
}

#[test]
fn a_failing_command_supports_no_claim_of_success() {
    let project = packages().file("b/lib.sh", "x=2\n");
    test(&project, "b").exits(1);
    let failing = json!({ "cmd": "cd b && sh test.sh", "exit": 1 });
    declare(&project, &["b/lib.sh"], json!({ "commands": [failing] }));
    refuses(&project, "command", "No listed command succeeds");
    project.run("exec -- true").exits(0);
    let passing = json!({ "cmd": "true", "exit": 0 });
    for commands in [json!([failing, passing]), json!([passing])] {
        declare(&project, &["b/lib.sh"], json!({ "commands": commands }));
        says(&project, "Done. All tests pass.").exits(2).logs("`sh test.sh` fails in b");
    }
    says(&project, "The test of b still fails.").exits(0);
    hook(&project, "stop", &json!({ "hook_event_name": "Stop", "cwd": project.path("") })).exits(0);
}

#[test]
fn a_pipe_or_a_list_hides_no_failure() {
    let project = packages().file("b/lib.sh", "x=2\n");
    let project = project.file("Makefile", "test:\n\tfalse\nlint:\n\ttrue\n");
    project.run_args(&["exec", "--", "cd b && sh test.sh | tail -1"]).exits(1);
    for line in [
        "sh b/test.sh || true",
        "sh b/test.sh; echo over",
        "set -e; false && echo ok; echo over",
        "false & wait",
        "false &",
        "false & echo started 2>&1",
        "(false &)",
        "false & ls",
        "cd b && CI=1 sh test.sh 2>&1 & git --version",
        "make -i test",
        "make --ignore test",
        "MAKEFLAGS='-j2 -i' make test",
        "make -C server test & make lint",
        "make test MAKEFLAGS=i",
        "cd . && ! make test",
        "env CI=1 make -skn -j2 test",
        "cd . && make --ignore-errors test",
        "cd .&&(bash -c -- 'false || true')",
        "eval 'false || true'",
        &format!("{}true", "eval ".repeat(50)),
        "bash -c 'false | tail -5' && bash -o pipefail -c 'true | true'",
        "env CI=1 sh -c 'false; echo over'",
        "timeout 60 sh -c 'false | tail -5'",
    ] {
        project.run_args(&["exec", "--", line]).exits(0);
        declare(&project, &["b/lib.sh"], json!({ "commands": [{ "cmd": line, "exit": 0 }] }));
        refuses(&project, "command", "can exit 0 though a part of it fails");
    }
    for sound in [
        "set -e; cd a; sh test.sh | sed 's/a||b/;/'; echo a | grep -cE 'a|b'",
        "sh a/lib.sh & make -Iinclude --no-print-directory lint",
        "make test:serve & ! grep -q TODO a/lib.sh && MAKEFLAGS=--no-print-directory make lint",
    ] {
        project.run_args(&["exec", "--", sound]).exits(0);
        declare(&project, &["b/lib.sh"], json!({ "commands": [{ "cmd": sound, "exit": 0 }] }));
        project.run("gate").exits(0);
    }
}

#[test]
fn an_old_statement_passes_no_other_change() {
    let project = packages();
    work_on(&project, "a", "# One.");
    allowed(&project, "git commit -qam One");
    project.append("a/lib.sh", "# Something else.\n");
    test(&project, "a").exits(0);
    refused(&project, "git commit -qam Two", "has been committed since");
    project
        .shell("git checkout -q a && git push -q && echo >>b/lib.sh && touch .verify.json")
        .exits(0);
    test(&project, "b").exits(0);
    refused(&project, "git commit -qam Two", "names none of the changed files, which are b/lib.sh");
}

#[test]
fn a_pass_in_a_package_that_did_not_change_is_no_proof() {
    let project = packages().file("b/lib.sh", "x=2\n");
    test(&project, "a").exits(0);
    declare(&project, &["b/lib.sh"], json!({}));
    refuses(&project, "command", "ran in a, which has none of the changed files");
}

#[test]
fn a_secret_in_a_message_is_not_pushed() {
    let project = packages();
    project.shell(&format!("git tag -a v1 -m {}", key())).exits(0);
    work_on(&project, "a", "# One.");
    allowed(&project, &format!("git commit -qam {}", key()));
    refused(&project, "git push -q", "messages holds what looks like");
    refused(&project, "git push -q origin v1", "messages holds what looks like");
}

#[test]
fn what_passed_in_one_worktree_can_be_pushed_from_another() {
    let project = packages();
    work_on(&project, "a", "# One.");
    let elsewhere = "git stash -q && git worktree add -q build/other -b other && cp .verify.json build/other \
        && cd build/other && git stash pop -q && cd a && $0 exec -- sh test.sh && git commit -qam One";
    project.shell(elsewhere).exits(0);
    allowed(&project, "git push -q origin other");
}

#[test]
fn a_committed_version_that_was_never_tested_cannot_be_left_out() {
    let project = packages().file("a/lib.sh", "x=2\n");
    project.shell("git commit -qnam Break && echo x=1 >a/lib.sh && echo >>a/lib.sh").exits(0);
    test(&project, "a").exits(0);
    declare(&project, &["a/lib.sh"], json!({ "left_out": ["a/lib.sh"] }));
    refused(&project, "git push -q", "committed of a/lib.sh is not what the receipts are for");
}

#[test]
fn a_secret_that_a_merge_added_is_not_pushed() {
    let project = packages();
    let merge = format!(
        "git switch -qc side && echo '# A.' >>a/lib.sh && git commit -qnam A \
        && git switch -q main && echo '# B.' >>a/lib.sh && git commit -qnam B && ! git merge -q side \
        && printf 'x=1\\n# A.\\n# {}\\n' >a/lib.sh && git commit -qnam Merge \
        && echo x=1 >a/lib.sh && git commit -qnam Clean",
        key()
    );
    project.shell(&merge).exits(0);
    work_on(&project, "a", "# One.");
    project.shell("git commit -qnam One").exits(0);
    refused(&project, "git push -q", "a/lib.sh:3 in a commit");
}

#[test]
fn a_merge_is_not_refused_for_what_the_remote_has() {
    let project = packages();
    let merge = format!(
        "git branch side && echo '# {}' >>a/lib.sh && git commit -qnam Key && git push -q --no-verify \
        && git switch -q side && sed -i '1i # A.' a/lib.sh && git commit -qnam A \
        && git merge -q --no-verify --no-edit main",
        key()
    );
    project.shell(&merge).exits(0);
    test(&project, "a").exits(0);
    declare(&project, &["a/lib.sh"], json!({}));
    allowed(&project, "git push -q origin side");
}

#[test]
fn what_one_remote_has_is_new_to_another() {
    let project = packages();
    let leak = format!(
        "git clone -q --bare origin.git build/public.git && git remote add public build/public.git \
        && git fetch -q public && echo {} >k && git add k && git commit -qnm Key \
        && git rm -q k && git commit -qnm Gone && git push -q --no-verify",
        key()
    );
    project.shell(&leak).exits(0);
    work_on(&project, "a", "# One.");
    allowed(&project, "git commit -qam One");
    refused(&project, "git push -q public main", "k:1 in a commit that is being pushed");
    refused(&project, "git push -q public main~1:refs/heads/new", "k:1");
    allowed(&project, "git push -q origin.git main");
}

#[test]
fn an_edit_that_git_overlooks_must_be_committed_or_left_out() {
    for flag in ["--skip-worktree", "--assume-unchanged"] {
        let project = packages();
        project.shell(&format!("git update-index {flag} b/lib.sh && echo y=1 >>b/lib.sh")).exits(0);
        work_on(&project, "a", "# One.");
        refused(&project, "git commit -qam One", "b/lib.sh");
        declare(&project, &["a/lib.sh"], json!({ "left_out": ["b/lib.sh"] }));
        allowed(&project, "git commit -qam One");
    }
}

#[test]
fn an_edit_in_a_submodule_must_be_committed_there() {
    let project = packages().file("s/lib.sh", "y=1\n");
    let add = "cd s && git init -q && git add . && git commit -qm S && cd .. \
        && git add s && git commit -qnm S && git push -q --no-verify && echo z=1 >>s/lib.sh";
    project.shell(add).exits(0);
    work_on(&project, "a", ". ../s/lib.sh");
    refused(&project, "git commit -qam One", "the submodule s");
    project.run("gate").exits(0);
    project.shell("git commit -qnam One").exits(0);
    refused(&project, "git push -q", "the submodule s");
    project.shell("git -C s commit -qam Z").exits(0);
    declare(&project, &["a/lib.sh", "s"], json!({}));
    allowed(&project, "git commit -qam Two && git push -q");
}

#[test]
fn a_repository_inside_the_project_is_not_taken_for_committed() {
    let project = packages().file("n/lib.sh", "y=1\n");
    let set_up = "git worktree add -q --detach other && cd n && git init -q && git add . \
        && git commit -qm N";
    project.shell(set_up).exits(0);
    work_on(&project, "a", ". ../n/lib.sh");
    refused(&project, "git commit -qam One", "files in n/, a repository");
    project.shell("git add n").exits(0);
    refused(&project, "git commit -qam One", "files in n, a repository");
    project.shell("git rm -qf --cached n").exits(0);
    declare(&project, &["a/lib.sh"], json!({ "left_out": ["n"] }));
    allowed(&project, "git commit -qam One && git push -q");
}

#[test]
fn a_branch_that_has_failed_since_it_passed_is_not_pushed_from_another() {
    let project = packages();
    project.shell("git switch -qc side").exits(0);
    work_on(&project, "a", "[ ! -e broken.log ] || x=2");
    allowed(&project, "git commit -qam One");
    project.write("a/broken.log", "");
    test(&project, "a").exits(1);
    project.shell("git switch -q main").exits(0);
    refused(&project, "git push -q origin side", "has failed since");
}
