//! `makes`, and `retry --from`.

use crate::support::{Project, outcomes, rates};

const BUILD_AND_LOAD: &str = r#"
    escalation.attempts = 1
    done_when.output.size = "build.files[0].size"
    [[stage]]
    name = "build"
    effect = "idempotent"
    command = { run = ["sh", "build.sh"], makes = "part.txt" }
    [[stage]]
    name = "load"
    effect = "idempotent"
    command.run = ["sh", "load.sh"]
    [[stage]]
    name = "stored"
    effect = "read"
    command.run = ["cat", "loaded.txt"]
    checks.good = "stored.stdout == 'good'"
"#;
const LOAD: &str = "echo load >> log; cp part.txt loaded.txt";

fn project(task: &str, content: &str, load: &str) -> Project {
    let build = format!("echo build >> log; printf {content} > part.txt");
    Project::completing(task).file("build.sh", build).file("load.sh", load)
}

#[test]
fn a_file_that_is_missing_or_left_from_last_night_is_a_false_success() {
    let project = project(BUILD_AND_LOAD, "good", LOAD);
    project.run("run task.toml").exits(0);
    assert_eq!(project.rows()[0]["size"], 4);
    project.write("build.sh", "true");
    project.run("run task.toml").exits(3).prints("part.txt, which was left as it was");
    assert_eq!(rates(&project.report()), [0, 0, 1, 1]);
    project.write("build.sh", "chmod 600 part.txt; ln part.txt archived");
    project.run("run task.toml").exits(3).prints("part.txt, which was left as it was");
    project.write("build.sh", "cp -p part.txt new; mv new part.txt");
    project.run("run task.toml").exits(0);
    project.write("build.sh", "rm part.txt");
    project.run("run task.toml").exits(3).prints("part.txt, which does not exist");
}

#[test]
fn a_file_that_changed_during_a_crash_is_made_again() {
    let project = project(BUILD_AND_LOAD, "good", "touch began; sleep 100");
    let mut run = project.spawn("run task.toml");
    run.wait_until("the load begins", || project.has("began"));
    run.kill();
    project.write("part.txt", "torn");
    project.write("load.sh", LOAD);
    project.run("resume").exits(0);
    assert_eq!(project.read("log"), "build\nbuild\nload\n");
    project.run("show 1").prints("part.txt has changed or is gone");
    project.run("fsck").exits(0);
}

#[test]
fn retry_from_rebuilds_a_bad_file_that_a_plain_retry_keeps() {
    let project = project(BUILD_AND_LOAD, "bad", LOAD);
    project.run("run task.toml").exits(3);
    project.edit("build.sh", "bad", "good");
    project.run("retry").exits(3);
    project.run("retry --from biuld").exits(2).logs("`build`");
    project.run("retry --from build").exits(0);
    assert_eq!(project.read("log"), "build\nload\nbuild\nload\n");
    project.run("fsck").exits(0);
}

#[test]
fn nothing_goes_back_past_a_once_write() {
    let task =
        BUILD_AND_LOAD.replace("\"load\"\n    effect = \"idempotent", "\"load\"\neffect = \"once");
    let project = project(&task, "bad", LOAD);
    project.run("run task.toml").exits(3);
    project.run("retry --from load").exits(2).logs("not safe to repeat");
    project.run("retry --from build").exits(3).logs("would repeat the write of the stage load");
    project.write("part.txt", "other");
    project.run("retry").exits(3).prints("Put the file back");
    assert_eq!(outcomes(&project.rows()), ["constraint"]);
    assert_eq!(project.read("log"), "build\nload\n");
}

#[test]
fn a_once_write_that_was_settled_as_not_done_can_go_back() {
    let task =
        BUILD_AND_LOAD.replace("\"load\"\n    effect = \"idempotent", "\"load\"\neffect = \"once");
    let project = project(&task, "bad", &format!("grep -q good part.txt && {{ {LOAD}; }}"));
    project.run("run task.toml").exits(3);
    project.edit("build.sh", "bad", "good");
    project.run("review settle 1 --not-done").exits(0);
    project.run("retry --from build").exits(0);
    assert_eq!(project.read("log"), "build\nbuild\nload\n");
}

#[test]
fn a_total_waits_for_a_part_that_is_gone_and_from_makes_it_again() {
    let task = r#"
        [[stage]]
        name = "part"
        effect = "read"
        command.run = ["sh", "-c", 'test ! -e "hold$0" && echo $0 >> log && echo $0 > $0.txt', "{{ item.id }}"]
        command.makes = "{{ item.id }}.txt"
        checks.made = "part.files[0].size > 0"
        [[finally]]
        name = "join"
        effect = "idempotent"
        command.run = ["sh", "-c", "cat ?.txt > all"]"#;
    let project = Project::completing(task).items(2).file("hold2", "");
    project.run("run task.toml -r one").exits(3);
    project.shell("rm hold2 1.txt").exits(0);
    project.run("retry").exits(3).prints("1.txt, which the item 1 made, has changed or is gone");
    project.run("run task.toml --from one").exits(0);
    assert_eq!((project.read("all"), project.read("log")), ("1\n2\n".into(), "1\n2\n1\n".into()));
}

#[test]
fn from_makes_the_files_again_in_a_copy_of_the_folder() {
    let project = project(BUILD_AND_LOAD, "good", LOAD);
    project.run("run task.toml -r one").exits(0);
    project
        .shell("mkdir copy; cp task.toml items.csv *.sh copy; echo junk > copy/part.txt")
        .exits(0);
    project.run("run copy/task.toml --from one").exits(0);
    assert_eq!(project.read("copy/part.txt"), "good");
}

const NAMED: &str = r#"
    [[stage]]
    name = "build"
    effect = "idempotent"
    command.run = ["sh", "-c", 'echo $0 >> log; echo $0 > $1', "{{ item.id }}", "{{ item.name }}"]
    command.makes = "{{ item.name }}"
    [[stage]]
    name = "tested"
    effect = "read"
    command.run = ["test", "-s", "log"]
"#;

#[test]
fn two_items_do_not_make_the_same_file() {
    let items = "id,name\n1,report\n2,sub/../report\n";
    let project = Project::completing(NAMED).file("items.csv", items).file("sub/other", "");
    project.run("run task.toml -r one --limit 1").exits(4);
    for line in ["resume", "retry", "run task.toml --from one --concurrency 1"] {
        project.run(line).exits(3).prints("Another item of this run makes");
        assert_eq!(outcomes(&project.rows()), ["VERIFIED", "conflict"]);
        assert_eq!(project.read("report"), "1\n");
    }
}

#[test]
fn an_earlier_runs_once_write_does_not_stand_for_a_file_that_has_changed() {
    let task = NAMED.replace("idempotent", "once");
    let project = Project::completing(&task).file("items.csv", "id,name\n1,label\n");
    project.run("run task.toml -r one").exits(0);
    project.write("label", "2\n");
    for line in ["run task.toml --from one", "run task.toml"] {
        project.run(line).exits(3).prints("label has since changed or gone");
    }
    project.write("label", "1\n");
    project.run("run task.toml").exits(0);
    assert_eq!(project.read("log"), "1\n");
}
