//! A run as JUnit XML, with a test case for each item.

use super::{ItemResult, Report};
use crate::engine::{Reason, Status};
use crate::error::Error;
use crate::store::{RunId, Store};

pub fn junit(store: &Store, run: Option<&RunId>) -> Result<String, Error> {
    let report = store.report(run)?;
    let (task, mut cases) = (escape(&report.task), String::new());
    let (mut tests, mut failures, mut skipped) = (0, 0, 0);
    let items = store.results(Some(&report.run_id))?.map(|item| {
        item.map(|ItemResult { key, status, reason, detail, .. }| (key, status, reason, detail))
    });
    for item in items.chain(parts(&report).into_iter().map(Ok)) {
        let (key, status, reason, detail) = item?;
        let detail = escape(detail.as_deref().unwrap_or("A person rejected it."));
        let body = match status {
            Status::Verified => String::new(),
            Status::Accepted => {
                "<system-out>ACCEPTED by a person, without proof.</system-out>".to_owned()
            }
            Status::Pending => {
                skipped += 1;
                r#"<skipped message="PENDING"/>"#.to_owned()
            }
            Status::NeedsHuman | Status::Rejected => {
                failures += 1;
                let kind = reason.map_or(status.to_string().to_lowercase(), |it| it.to_string());
                format!(r#"<failure type="{kind}" message="{detail}">{status}: {detail}</failure>"#)
            }
        };
        tests += 1;
        let key = escape(&key);
        cases += &format!("    <testcase classname=\"{task}\" name=\"{key}\">{body}</testcase>\n");
    }
    let mut properties = property("run_id", report.run_id.as_str());
    properties += &property("state", &report.state.to_string());
    properties.extend(report.accuracy.map(|claim| property("accuracy", &claim)));
    for change in &report.criteria_changes {
        properties += &property("criteria_changed", &format!("by {}: {}", change.by, change.why));
    }
    let counts = format!(r#"name="{task}" tests="{tests}" failures="{failures}" errors="0""#);
    Ok(format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites {counts}>\n  \
             <testsuite {counts} skipped=\"{skipped}\" timestamp=\"{}\">\n    \
             <properties>\n{properties}    </properties>\n{cases}  </testsuite>\n</testsuites>\n",
        report.started
    ))
}

/// A failing case for the inputs and for `[[finally]]`, where those fall short.
fn parts(report: &Report) -> Vec<(String, Status, Option<Reason>, Option<String>)> {
    let inputs = report.inputs.iter().filter(|it| !it.success || report.outdated > 0);
    let inputs = inputs.map(|inputs| ("inputs", inputs.headline()));
    let finally = report.finally.iter().filter(|it| !it.state.is_success());
    let finally = finally.map(|it| ("finally", it.detail.clone().unwrap_or(it.state.to_string())));
    let case =
        |(name, detail): (&str, _)| (name.to_owned(), Status::NeedsHuman, None, Some(detail));
    inputs.chain(finally).map(case).collect()
}

fn property(name: &str, value: &str) -> String {
    format!("      <property name=\"{name}\" value=\"{}\"/>\n", escape(value))
}

/// XML has no way at all to write most control characters.
fn escape(text: &str) -> String {
    let forbidden = |c: char| {
        c.is_control() && !c.is_ascii_whitespace() || matches!(c, '\u{c}' | '\u{fffe}' | '\u{ffff}')
    };
    let text = text.replace(forbidden, "\u{fffd}");
    let text = quick_xml::escape::escape(&text);
    text.replace('\n', "&#10;").replace('\r', "&#13;").replace('\t', "&#9;")
}
