//! Programs and people as verifiers, who get the same package as a model.

use serde_json::{Value, json};

use crate::support::{Project, findings, outcomes};

fn reviewed_by(verifier: &str) -> Project {
    Project::completing(&format!(
        r#"
done_when.rung = "model"
[[stage]]
name = "write"
effect = "idempotent"
agent.workspace = "work"
agent.run = ["sh", "-c", '''echo 'Dear Sir' > letter; echo '{{"claim": "done", "summary": "wrote it", "limits": ["not spell-checked"]}}' ''']
[[stage]]
name = "review"
judge.{verifier}
judge.criteria = {{ polite = "Is it polite?", short = "Is it short?" }}
judge.show.diff = "write.diff"
judge.limits = ["Nobody has sent it."]
"#
    ))
    .file("work/notes", "")
}

fn finding(criterion: &str, answer: &str) -> Value {
    json!({ "criterion": criterion, "answer": answer, "quote": "+Dear Sir", "remedy": "Cut it." })
}

#[test]
fn a_program_gets_the_package_and_answers_for_each_criterion() {
    let both = [finding("polite", "yes"), finding("short", "yes")];
    let cases = [
        (json!({ "findings": both }), "VERIFIED"),
        (json!({ "findings": [finding("polite", "yes")] }), "unclear"),
        (json!({ "findings": both, "lacked": ["the style guide"] }), "unclear"),
        (json!({ "findings": [finding("polite", "yes"), finding("short", "no")] }), "no_progress"),
        (json!("approved"), "unclear"),
    ];
    for (reply, outcome) in cases {
        let project = reviewed_by("run = ['sh', '-c', 'cat > package; cat reply']")
            .file("reply", reply.to_string());
        project.run("run task.toml");
        assert_eq!(outcomes(&project.rows()), [outcome], "{reply}");
        let package: Value = serde_json::from_str(&project.read("package")).unwrap();
        assert_eq!(
            package["claims"],
            json!([{ "stage": "write", "summary": "wrote it", "limits": ["not spell-checked"] }])
        );
        assert_eq!(
            (&package["criteria"][1]["name"], &package["limits"]),
            (&json!("short"), &json!(["Nobody has sent it."]))
        );
        assert_eq!(package["artifacts"][0]["hash"], package["evidence"][0]["hash"]);
        project
            .run(&format!("evidence {}", package["evidence"][0]["hash"].as_str().unwrap()))
            .prints("+Dear Sir");
    }
}

#[test]
fn a_person_fills_in_the_package_and_the_run_goes_on() {
    let project = reviewed_by("person = true");
    project.run("run task.toml").exits(3).prints("counterfoil verify KEY");
    let mut form = project.run("verify 1").exits(0).json();
    project.write("form.json", form.to_string());
    project
        .run("verify 1 --findings form.json --by Reviewer")
        .exits(2)
        .logs("nothing was recorded");

    form["findings"] = json!([finding("polite", "yes"), finding("short", "yes")]);
    for field in ["/item", "/criteria/0/question", "/artifacts/0/hash"] {
        let mut other = form.clone();
        *other["package"].pointer_mut(field).unwrap() = json!("0".repeat(64));
        project.write("form.json", other.to_string());
        project.run("verify 1 --findings form.json").exits(2).logs("the form is for another");
    }
    project.write("form.json", format!("\u{feff}{form:#}").replace('\n', "\r\n"));
    project
        .shell("COUNTERFOIL_AGENT=1 \"$0\" verify 1 --findings form.json")
        .exits(2)
        .logs("an agent");
    project.run("verify 1 --findings form.json --by Reviewer").exits(0);
    project.run("verify 1 --findings form.json --by Other").exits(2);
    project.run("resume").exits(0);
    assert_eq!(findings(&project.show("1")), ["polite pass model", "short pass model"]);
    project.run("show 1").prints("polite: Reviewer said yes");
    project.run("fsck").exits(0);
}
