//! Reports and logs for other programs, and what an agent is not let do.

use quick_xml::events::Event;
use serde_json::Value;

use super::fixtures::{COSTS, HEADINGS, costs, pages};
use crate::support::{Project, cells, column};

/// Each element's name, with the values of its attributes.
fn elements(xml: &str) -> Vec<String> {
    let (mut reader, mut found) = (quick_xml::Reader::from_str(xml), Vec::new());
    loop {
        match reader.read_event().unwrap() {
            Event::Start(tag) | Event::Empty(tag) => {
                let values = tag.attributes().map(|it| {
                    quick_xml::escape::unescape(&it.unwrap().value).unwrap().into_owned()
                });
                found.push(
                    [tag.name().0.to_owned()]
                        .into_iter()
                        .chain(values)
                        .collect::<Vec<_>>()
                        .join("|"),
                );
            }
            Event::Eof => return found,
            _ => {}
        }
    }
}

#[test]
fn junit_has_a_case_for_each_item_whose_text_stays_text() {
    let task = "done_when.checks.plain = 'size(item.id) == 1'";
    let project = Project::completing(task).file("items.csv", "id\n1\n<a b='&'>\u{1}\n33\n44\n5\n");
    project.run("run task.toml --limit 4").exits(4);
    project.run("review accept 33").exits(0);
    project.run("review reject 44").exits(0);
    project.run("report --output junit.xml").exits(0);
    assert_eq!(project.read("junit.xml"), project.run("report --format junit").exits(0).stdout);
    let found = elements(&project.read("junit.xml"));
    assert!(found[1].starts_with("testsuite|task|5|2|0|1|"), "{found:?}");
    let cases: Vec<String> =
        found[5..].iter().map(|it| it.split('|').take(3).collect::<Vec<_>>().join("|")).collect();
    assert!(cases[2].starts_with("failure|attempts_exhausted|The check plain failed"), "{cases:?}");
    assert_eq!(cases[..2], ["testcase|task|1", "testcase|task|<a b='&'>\u{fffd}"]);
    assert_eq!(
        cases[3..],
        [
            "testcase|task|33",
            "system-out",
            "testcase|task|44",
            "failure|rejected|A person rejected it.",
            "testcase|task|5",
            "skipped|PENDING"
        ]
    );
}

#[test]
fn a_report_goes_to_a_file_in_the_format_of_its_name_or_of_the_flag() {
    let project = costs(1, 1);
    project.run("report -o r.json").exits(0);
    assert_eq!(serde_json::from_str::<Value>(&project.read("r.json")).unwrap(), project.report());
    project.run("report -o r.json --format text").exits(0);
    assert!(project.read("r.json").starts_with("Run monday"));
    project.run("report -o nowhere/r.txt").exits(2).logs("nowhere/r.txt");
}

#[test]
fn a_json_log_names_the_run_the_item_and_each_step_once_as_show_does() {
    let server = pages();
    let project = Project::calling(&server, HEADINGS).items(3);
    let mut lines: Vec<Value> = Vec::new();
    for command in ["run task.toml --run-id monday", "retry"] {
        let log = project.run(&format!("{command} --log-format json")).exits(3).stderr;
        lines.extend(log.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()));
    }
    for key in ["1", "2", "3"] {
        let steps: Vec<Value> = lines
            .iter()
            .filter(|it| it["key"] == key && it["message"] == "step")
            .cloned()
            .collect();
        let mut shown = project.show(key)["steps"].as_array().unwrap().clone();
        shown.retain(|step| step["stage"] != "review");
        assert_eq!(column(&steps, "step_id"), column(&shown, "id"));
        assert_eq!(cells(&steps[..1], &["run_id", "item_id"]), [format!("monday monday/{key}")]);
        assert_eq!(steps[0]["step"], shown[0]);
    }
    assert_eq!(cells(&lines[..1], &["level", "run_id"]), ["info monday"]);
    let refused = project.run("show 9 --log-format json").exits(2).stderr;
    assert_eq!(serde_json::from_str::<Value>(&refused).unwrap()["level"], "error");
}

#[test]
fn an_agent_can_read_but_cannot_decide() {
    let project = Project::completing(COSTS).items(2).file("answers.csv", "key,cost\n1,1.5\n");
    project.run("run task.toml --var ceiling=2").exits(3);
    let cause = project.json("failures")[0]["id"].as_str().unwrap().to_owned();
    let (before, project) = (project.report(), project.env("COUNTERFOIL_AGENT", "1"));
    for command in [
        "review accept 2 --by ada",
        "review reject 1",
        "review right 1",
        "review sample",
        "retry",
        "score --answers answers.csv",
        "recheck --var ceiling=9 --reason mine",
        &format!("failures score {cause} --effect 1 --improvement 1"),
    ] {
        project.run(command).exits(2).logs("started by an agent");
    }
    project.run("review list").exits(0);
    assert_eq!(project.report(), before);
}
