use serde_json::json;

use super::{compile, scope};
use crate::expr::{EvalError, StageSet};
use crate::value::Value;

fn next(header: &str) -> Result<Value, EvalError> {
    let mut scope = scope("");
    let reply = json!({ "url": "https://a.example/list?p=1", "headers": { "link": header } });
    scope.stages[0] = Value::from(&reply);
    compile("link(page, 'next')").eval(&scope, &mut StageSet::new())
}

#[test]
fn the_link_is_found_in_every_spelling() {
    for header in [
        r#"</2>; rel="next""#,
        "</2>;rel=next",
        "</2>; REL=Next",
        "</2> \t; rel = \"next\" ",
        r#"</2>; rel="last  next""#,
        r#"</2>; rel="ne\xt""#,
        "</2>; rel='next'",
        "</2>; crossorigin; type=text/html; rel=next;",
        r#"</2>; title="a, b; <c> \"; rel=prev"; rel=next"#,
        r#"</1>; title="x; rel=next"; rel=prev, </2>; rel=next"#,
        r#"</1>; title="</9>; rel=next", </2>; rel=next"#,
        "</1>; rel=prev; rel=next, </2>; rel=next",
        ", </1;rel=next,>; rel=prev,, </2>; rel=next, </3>; rel=next",
        "</2>; title*=UTF-8'de'n%c3%a4chste; rel=next",
        r##"</1>; rel=next; anchor="#notes", </2>; rel=next"##,
        r#"</1>; anchor="/other"; rel=next, </2>; rel=next; anchor="/list?p=1""#,
        r#"</2>; rel=next; anchor="""#,
    ] {
        assert_eq!(next(header), Ok("/2".into()), "{header}");
    }
    assert_eq!(next("</2?a=1,2;b>; rel=next"), Ok("/2?a=1,2;b".into()));
}

#[test]
fn a_header_without_the_link_gives_null() {
    for header in [
        "",
        "</1>",
        "</1>; rel=prev",
        "</1>; rel=next-archive",
        r#"</1>; rel="https://a.example/next""#,
        "</1>; rev=next",
    ] {
        assert_eq!(next(header), Ok(Value::Null), "{header}");
    }
}

#[test]
fn a_header_that_cannot_be_read_is_unclear() {
    for header in [
        "/2; rel=next",
        "</2; rel=next",
        "</1; rel=prev, </2>; rel=next",
        "</2> rel=next",
        "</2>; rel next",
        "</2>; rel:next",
        r#"</1>; rel="prev, </2>; rel=next"#,
        "</1>; rel=prev </2>; rel=next",
        r#"</1>; rel="prev"; </2>; rel="next""#,
    ] {
        assert!(next(header).unwrap_err().0.contains("Link header"), "{header}");
    }
}
