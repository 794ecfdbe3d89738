//! Task files that are refused. Each `tests/refused/NAME.toml` has its message in `NAME.err`.
//!
//! To write the messages afresh, set `COUNTERFOIL_TEST_BLESS=1`, and then read the difference.

use std::fs;
use std::path::Path;

use crate::support::Project;

#[test]
fn each_mistake_is_shown_at_its_line_and_nothing_runs() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/refused");
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let tasks: Vec<_> = paths.filter(|path| path.extension().unwrap() == "toml").collect();
    assert!(!tasks.is_empty());
    for task in tasks {
        let project = Project::with_task(&fs::read_to_string(&task).unwrap());
        let message = project.run("run task.toml").exits(2).stderr;
        if std::env::var_os("COUNTERFOIL_TEST_BLESS").is_some() {
            fs::write(task.with_extension("err"), &message).unwrap();
        }
        let expected = fs::read_to_string(task.with_extension("err")).unwrap();
        assert!(message == expected, "{} gave:\n{message}\nnot:\n{expected}", task.display());
        assert!(!project.has(".counterfoil"));
    }
}

#[test]
fn a_task_file_past_the_limit_is_refused() {
    let project = Project::with_task(&"# padding\n".repeat(110_000));
    project.run("check task.toml").exits(2).logs("1 MiB");
}

#[test]
fn a_task_file_saved_on_windows_is_read() {
    let project = Project::completing("done_when.checks.named = \"item.id != ''\"\n");
    project
        .write("task.toml", format!("\u{feff}{}", project.read("task.toml").replace('\n', "\r\n")));
    project.run("run task.toml").exits(0);
}
