use super::{compile, names};
use crate::expr::{Expr, Names, Shape};

/// The names after a stage `s` with `set.p = value`.
fn after_set(value: &str) -> Names {
    let mut names = names();
    let shape = Shape::map([("p".to_owned(), compile(value).shape().clone())]);
    names.shapes.insert(names.stages.len(), shape);
    names.stages.push(("s".to_owned(), Some(vec!["p".to_owned()])));
    names
}

#[test]
fn a_misspelled_field_is_found_through_a_set_stage() {
    for (value, source, right, wrong) in [
        ("page", "s.p.FIELD", "status", "stauts"),
        ("page", "s['p']['FIELD']", "status", "stauts"),
        ("item.cell == '' ? null : page", "s.p.FIELD", "status", "stauts"),
        ("item.cell == '' ? {'other': 1} : page", "s.p.FIELD", "other", "ohter"),
        ("{'inner': page}", "s.p.inner.FIELD", "status", "stauts"),
        ("[page] + []", "s.p[0].FIELD", "status", "stauts"),
        ("[page].filter(it, true)", "s.p.all(it, it.FIELD > 0)", "status", "stauts"),
        ("page.json.tags.map(tag, {'name': tag})", "s.p[0].FIELD", "name", "nmae"),
        ("money(item.cell)", "s.p.FIELD", "amount", "amout"),
        ("vars", "s.p.FIELD", "api", "apo"),
    ] {
        let names = after_set(value);
        assert!(Expr::compile(&source.replace("FIELD", right), &names).is_ok(), "{value}");
        let source = source.replace("FIELD", wrong);
        let error = Expr::compile(&source, &names).unwrap_err();
        assert_eq!(&source[error.span], wrong, "{value}");
        assert_eq!(error.help, Some(format!("did you mean `{right}`?")), "{value}");
        assert!(Expr::compile(&source, &Names { frozen: true, ..names }).is_ok(), "{value}");
    }
}

#[test]
fn a_field_that_may_exist_is_not_refused() {
    for value in ["page.json", "item", "item.cell == '' ? page : spare", "{item.cell: 1}"] {
        assert!(Expr::compile("s.p.anything", &after_set(value)).is_ok(), "{value}");
    }
    assert!(Expr::compile("has(s.p.anything)", &after_set("page")).is_ok());
}
