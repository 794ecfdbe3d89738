//! `exec`, and which receipts the gate takes.

use serde_json::json;

use super::repository::{SETTINGS, edited, folder, honest, key, refuses, state, test};

#[test]
fn output_input_and_exit_code_pass_through_and_are_kept() {
    let project = edited();
    let script = r"printf 'in\377' | $0 exec -- sh -c 'cat; echo problem >&2; exit 7'";
    let ended = project.shell(script).exits(7);
    assert_eq!((ended.bytes.as_slice(), ended.stderr.as_str()), (&b"in\xff"[..], "problem\n"));

    let shown = project.json("--store .counterfoil/gate show receipt");
    let evidence = |step: usize| {
        let hash = shown["steps"][step]["evidence"][0]["hash"].as_str().unwrap();
        project.run(&format!("--store .counterfoil/gate evidence {hash}")).exits(0).json()
    };
    assert_eq!((&evidence(0)["exit"], &evidence(0)["arguments"][0]), (&json!(7), &json!("sh")));
    assert_eq!(evidence(1), json!({ "stdout": "in\u{fffd}", "stderr": "problem\n" }));
    project.run("--store .counterfoil/gate fsck").exits(0);
    assert_eq!(project.json("runs"), json!([]));
    assert_eq!(project.shell("git status --porcelain").stdout, " M greet.sh\n");
}

#[test]
fn a_command_ends_as_it_would_in_a_shell() {
    let project = folder();
    project.run("exec -- no-such-program").exits(127).logs("cannot run no-such-program");
    project.run_args(&["exec", "--", "kill -s KILL $$"]).exits(137);
    assert_eq!(project.shell("$0 exec -- yes | head -n 1").exits(0).stdout, "y\n");
    assert_eq!(project.run("exec -- seq 200000").exits(0).stdout.lines().count(), 200_000);

    let script = "trap 'exit 9' TERM; echo begun >&2; while :; do sleep 0.1; done";
    project.write("wait.sh", script);
    let mut running = project.spawn("exec -- sh wait.sh");
    running.wait_for_log("begun");
    running.signal("TERM");
    running.wait().exits(9);
}

#[test]
fn what_a_command_leaves_running_does_not_hold_up_its_receipt() {
    let project = edited();
    let script = "while [ -e greet.sh ]; do sleep 0.1; done & echo started";
    project.run_args(&["exec", "--", script]).exits(0).prints("started");
    assert!(project.processes().iter().any(|line| line.contains("sleep")));
}

#[test]
fn a_secret_reaches_the_terminal_and_not_the_receipt() {
    let project = folder().env("SHOP_TOKEN", "plain-but-private");
    let line = format!("exec --format json -- echo plain-but-private {}", key());
    let receipt = project.run(&line).exits(0).json();
    assert_eq!(receipt["stdout"], "[secret SHOP_TOKEN] [secret]\n");
    assert_eq!(receipt["arguments"], json!(["echo", "[secret SHOP_TOKEN]", "[secret]"]));
    project.run("exec -- printenv SHOP_TOKEN").prints("plain-but-private");
}

#[test]
fn a_made_up_exit_code_or_command_is_refused() {
    let project = edited().file("greet.sh", "echo wrong\n");
    state(&project, json!({}));
    refuses(
        &project,
        "command",
        "There is no receipt for `sh test.sh`. Run: counterfoil exec -- sh test.sh",
    );
    project.run("exec -- sh test.sh").exits(1);
    refuses(&project, "command", "`sh test.sh` exited 1, not 0 as the file says");
    project.run_args(&["exec", "--", "sh test.sh || true"]).exits(0);
    refuses(&project, "command", "exited 1, not 0");
    state(&project, json!({ "commands": [{ "cmd": "sh test.sh || true", "exit": 0 }] }));
    refuses(&project, "command", "though a part of it fails");
    state(&project, json!({ "commands": [] }));
    refuses(&project, "command", "`commands` is empty");
}

#[test]
fn any_edit_makes_a_receipt_stale_and_nothing_else_does() {
    let project = honest();
    for harmless in [
        "touch greet.sh",
        "mkdir build empty && echo x > build/out",
        "echo >> .verify.json",
        "git add -A && git commit -qm Mend",
    ] {
        project.shell(harmless).exits(0);
        project.run("gate").exits(0);
    }
    state(&project, json!({}));
    for edit in [
        "echo '# more' >> greet.sh",
        "echo new > .hidden",
        "mv .hidden other",
        "chmod +x greet.sh",
        "ln -s greet.sh link",
        "ln -sf test.sh link",
        "rm other",
        "git add -f build/out",
        "echo y > build/out",
        "git update-index --assume-unchanged test.sh && echo >> test.sh",
    ] {
        project.shell(edit).exits(0);
        refuses(&project, "command", "is from before the last edit");
        test(&project);
    }
}

#[test]
fn a_later_failure_on_the_same_tree_undoes_a_success() {
    let project = edited().file("test.sh", "mkdir build\n");
    test(&project);
    state(&project, json!({}));
    project.run("gate").exits(0);
    project.run("exec -- sh test.sh").exits(1);
    refuses(&project, "command", "exited 1, not 0");
}

#[test]
fn a_command_that_edits_the_tree_vouches_for_neither_side_of_it() {
    let project = edited().file("test.sh", "echo made > out.txt\n");
    project.run("exec -- sh test.sh").exits(0).logs("changed while this ran (out.txt)");
    state(&project, json!({}));
    refuses(&project, "command", "The tree changed while `sh test.sh` ran, in out.txt");
    test(&project);
    project.run("gate").exits(0);
}

#[test]
fn a_command_is_found_however_it_is_typed() {
    let project = edited().file("web/page.txt", "two words\n");
    for (run, typed) in [
        ("$0 exec -- grep 'two words' web/page.txt", r#"grep  "two words" web/page.txt"#),
        ("$0 exec -- env A=1 sh test.sh", "A=1 sh test.sh"),
        ("$0 exec -- bash -c 'sh greet.sh | grep hello'", "sh greet.sh | grep hello"),
        ("$0 exec -- sh -c 'ls web/*.txt && true'", "ls web/*.txt  &&  true"),
        ("cd web && $0 exec -- cat page.txt", "cd web && cat page.txt"),
        ("$0 exec -- sh greet.sh", "counterfoil exec -- sh greet.sh"),
    ] {
        state(&project, json!({ "commands": [{ "cmd": typed, "exit": 0 }] }));
        refuses(&project, "command", "There is no receipt");
        project.shell(run).exits(0);
        project.run("gate").exits(0);
    }
    project.run_args(&["exec", "--", "echo", "a", "&&", "false"]).exits(0);
    state(&project, json!({ "commands": [{ "cmd": "echo a && false", "exit": 0 }] }));
    refuses(&project, "command", "Run: counterfoil exec -- sh -c 'echo a && false'");
}

#[test]
fn a_project_can_require_commands_that_the_file_leaves_out() {
    let project = edited().file(SETTINGS, "require_commands = ['sh test.sh']");
    project.run("exec -- true").exits(0);
    state(&project, json!({ "commands": [{ "cmd": "true", "exit": 0 }] }));
    refuses(&project, "command", "There is no receipt for `sh test.sh`");
    test(&project);
    project.run("gate").exits(0);
}
