//! Reading JUnit XML.

use quick_xml::Reader;
use quick_xml::events::{BytesStart, Event};

use super::results::{Outcome, TestResults};

/// `None` unless every report is whole.
pub fn read_junit(reports: &[String]) -> Option<TestResults> {
    let read: Option<Vec<TestResults>> = reports.iter().map(|xml| read_one(xml)).collect();
    read?.into_iter().reduce(TestResults::merge)
}

struct OpenCase {
    class: String,
    name: String,
    outcome: Outcome,
}

fn read_one(xml: &str) -> Option<TestResults> {
    let mut reader = Reader::from_str(xml);
    reader.config_mut().expand_empty_elements = true;
    let (mut results, mut case, mut depth) = (TestResults::default(), None::<OpenCase>, 0usize);
    loop {
        match reader.read_event().ok()? {
            Event::Start(tag) => {
                depth += 1;
                match (tag.local_name().as_ref(), &mut case) {
                    ("testcase", _) => {
                        let [class, name] = ["classname", "name"].map(|key| attribute(&tag, key));
                        case = Some(OpenCase { class, name, outcome: Outcome::Passed });
                    }
                    // pytest reports a file that it cannot load as a case with no class.
                    ("error", Some(open)) if open.class.is_empty() => {
                        results.is_partial = true;
                        case = None;
                    }
                    ("failure" | "error", Some(open)) => open.outcome = Outcome::Failed,
                    ("skipped", Some(open)) => open.outcome = open.outcome.max(Outcome::Skipped),
                    _ => {}
                }
            }
            Event::End(tag) => {
                if let Some(ended) = case.take_if(|_| tag.local_name().as_ref() == "testcase") {
                    results.count(&format!("{}.{}", ended.class, ended.name), ended.outcome);
                }
                depth = depth.checked_sub(1)?;
                if depth == 0 {
                    return Some(results);
                }
            }
            Event::Eof => return None,
            _ => {}
        }
    }
}

fn attribute(tag: &BytesStart, key: &str) -> String {
    let found = tag.try_get_attribute(key).ok().flatten();
    found.map(|attribute| attribute.value.into_owned()).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::read_junit;

    #[test]
    fn cases_are_counted_and_a_report_that_is_cut_short_is_not() {
        let xml = r#"<?xml version="1.0"?><testsuites><testsuite><testcase classname="a" name="x"/>
            <testcase classname="a" name="y"><failure>Oh</failure></testcase>
            <testcase classname="a" name="z"><skipped/></testcase></testsuite></testsuites>"#;
        let results = read_junit(&[xml.to_owned()]).unwrap();
        assert_eq!((results.total.passed, results.total.skipped), (1, 1));
        assert_eq!(results.named["a.y"].failed, 1);
        assert_eq!(read_junit(&[xml.replace("</testsuites>", "")]), None);
        assert_eq!(read_junit(&[]), None);
    }
}
