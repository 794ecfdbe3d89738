//! A judge's error rates on labelled examples.

use super::api::{Api, answer};
use super::clients::JUDGED;

#[test]
fn false_yeses_and_false_noes_are_counted_apart() {
    // This judge takes any letter that says "Dear" for polite.
    let model = Api::OpenAi.serve(|request| {
        match (request.body.contains("Dear"), request.body.contains("???")) {
            (_, true) => answer("yes", "not there"),
            (true, _) => answer("yes", "Dear"),
            _ => answer("no", "Sir"),
        }
    });
    let examples = "letter,label\nDear Sir,yes\nDear fool,no\nDear idiot,No\nThanks Sir,YES\nGo away Sir,no\n???,no\n";
    let project = Api::OpenAi.project(&model, JUDGED).file("examples.csv", examples);
    let found = project.json("calibrate task.toml --examples examples.csv");
    let counts = ["false_yes", "false_no", "unclear", "right"]
        .map(|rate| format!("{} of {}", found[rate]["count"], found[rate]["of"]));
    assert_eq!(counts, ["2 of 4", "1 of 2", "1 of 6", "2 of 6"]);
    assert!((found["false_yes"]["high"].as_f64().unwrap() - 0.85).abs() < 0.001);
    project
        .run("calibrate task.toml --examples examples.csv")
        .exits(0)
        .prints("row 3: labelled no, answered yes");
    assert!(!project.has(".counterfoil"));
}

#[test]
fn a_bad_label_is_refused_before_anything_is_paid_for() {
    let model = Api::OpenAi.serve(|_| answer("yes", "Dear"));
    let project = Api::OpenAi
        .project(&model, JUDGED)
        .file("examples.csv", "letter,label\nDear Sir,yes\nDear fool,maybe\n");
    project.run("calibrate task.toml --examples examples.csv").exits(2).logs("row 3").logs("maybe");
    assert_eq!(model.connections(), 0);
}
