//! The diff: files outside the artifacts, secrets, and signatures.

use serde_json::json;

use super::repository::{SETTINGS, edited, folder, honest, key, refuses, state, test};
use crate::support::Project;

fn with_remote(project: &Project) {
    project.shell("git init -q --bare build/remote && git remote add origin build/remote").exits(0);
}

fn diff_id(project: &Project) -> String {
    project.run("sign").exits(0).stdout.split_whitespace().last().unwrap().to_owned()
}

#[test]
fn files_outside_the_artifacts_are_reported_and_do_not_refuse() {
    let project = honest().file("notes/é.txt", "a").file("notes-old.txt", "b");
    project.shell("rm .gitignore").exits(0);
    test(&project);
    state(&project, json!({ "artifacts": ["./greet.sh", "notes/"] }));
    project
        .run("gate")
        .exits(0)
        .prints("Changed outside `artifacts`: .gitignore, notes-old.txt.\n");
}

#[test]
fn a_secret_refuses_wherever_it_would_leave_from_and_is_not_repeated() {
    let project = honest();
    with_remote(&project);
    project.shell("git push -q origin main").exits(0);
    let holds = |place: &str| {
        test(&project);
        refuses(
            &project,
            "diff",
            &format!("my keys.txt:2{place} holds what looks like an AWS access key"),
        );
        assert!(!project.run("gate").stdout.contains(&key()));
    };
    project.write("my keys.txt", format!("++ b/other\n{}\n", key()));
    holds("");
    project.shell("echo '*.txt -diff' > .gitattributes && git add -A").exits(0);
    holds("");
    project.write("my keys.txt", "none\n");
    holds(" as it is staged");
    project.shell("git commit -qm Add && git commit -qam Remove").exits(0);
    holds(" in a commit that is not pushed yet");

    project.write(SETTINGS, "not_secret = ['my *.txt']");
    test(&project);
    project.run("gate").exits(0).prints("The gate's own settings");
}

#[test]
fn an_old_secret_matters_only_when_its_commit_has_yet_to_be_pushed() {
    let project = honest().file("old.txt", key());
    project.shell("git add old.txt && git commit -qm Old").exits(0);
    test(&project);
    project.run("gate").exits(0);
    with_remote(&project);
    refuses(&project, "diff", "old.txt:1 in a commit that is not pushed yet");
    project.shell("git push -q origin main").exits(0);
    project.run("gate").exits(0);
}

#[test]
fn a_signature_is_for_one_exact_diff() {
    let project = edited().file(SETTINGS, "require_signature = true").file("new.txt", "fresh\n");
    test(&project);
    state(&project, json!({}));
    refuses(&project, "diff", "is not signed");
    project
        .run("sign")
        .exits(0)
        .prints("-echo helo\n+echo hello\n")
        .prints("+++ b/new.txt\n+fresh\n");
    let read = diff_id(&project);
    project.run(&format!("sign {read} --by Reviewer")).exits(0);
    project.run("gate --details").exits(0).prints("Reviewer signed this exact diff");

    project.shell("git add -A && git commit -qm Mend").exits(0);
    project.run("gate").exits(0);
    project.append("new.txt", "slipped in\n");
    state(&project, json!({ "artifacts": ["new.txt"] }));
    test(&project);
    refuses(&project, "diff", "is not signed");
    project.run(&format!("sign {read} --by Reviewer")).exits(2).logs("has changed since");
    refuses(&project, "diff", "is not signed");
}

#[test]
fn a_signature_does_not_cover_more_than_its_signer_saw() {
    let project = honest().file(SETTINGS, "require_signature = true");
    project.shell("git add -A && git commit -qm Unread").exits(0);
    test(&project);
    project.run(&format!("sign {} --by Reviewer", diff_id(&project))).exits(0);
    project.shell("git reset -q --soft HEAD~").exits(0);
    refuses(&project, "diff", "is not signed");
}

#[test]
fn a_first_commit_can_be_signed_and_passed() {
    let project = folder()
        .file("greet.sh", "")
        .file("test.sh", "")
        .file(SETTINGS, "require_signature = true");
    project.shell("git init -q && git add greet.sh").exits(0);
    test(&project);
    state(&project, json!({ "sources": [] }));
    project.run(&format!("sign {} --by Reviewer", diff_id(&project))).exits(0);
    project.run("gate").exits(0);
    project.shell("git add -A && git commit -qm Begin && $0 gate").exits(0);
}

#[test]
fn an_agents_process_cannot_sign() {
    let project = honest();
    for mark in ["CLAUDECODE", "COUNTERFOIL_AGENT"] {
        let line = format!("{mark}=1 $0 sign {} --by Reviewer", diff_id(&project));
        project.shell(&line).exits(2).logs("an agent cannot sign");
    }
    assert!(!project.run("gate").exits(0).stdout.contains("signed"));
}
