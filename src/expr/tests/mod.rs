mod everyday;
mod links;
mod patterns;
mod redaction;
mod shapes;

use serde_json::json;

use super::{EvalError, Expr, FieldPath, Names, Scope, StageSet, Template};
use crate::value::Value;

/// `page` gave a reply, and `spare` was skipped.
fn names() -> Names {
    let fields = ["status", "json"].map(String::from).to_vec();
    Names {
        vars: vec!["api".to_owned()],
        stages: vec![("page".to_owned(), Some(fields)), ("spare".to_owned(), None)],
        ..Names::default()
    }
}

fn scope(cell: &str) -> Scope {
    let reply = json!({ "price": 19.9, "stock": "N/A", "note": null, "tags": ["a", "b"] });
    Scope {
        item: Some(Value::map([("cell", cell.into())])),
        vars: Value::map([("api", "https://shop.example/v1".into())]),
        stages: vec![Value::from(&json!({ "status": 200, "json": reply })), Value::Null],
        ..Scope::default()
    }
}

fn compile(source: &str) -> Expr {
    Expr::compile(source, &names()).unwrap_or_else(|error| panic!("{source}: {error:?}"))
}

fn test(source: &str) -> Result<bool, EvalError> {
    compile(source).test(&scope("12"), &mut StageSet::new())
}

fn eval(source: &str) -> Result<String, EvalError> {
    compile(source).eval(&scope("12"), &mut StageSet::new()).map(|value| value.to_string())
}

fn template(source: &str) -> Template {
    Template::compile(source, &names()).unwrap()
}

#[test]
fn what_cannot_be_evaluated_is_unclear_and_so_is_its_negation() {
    for source in [
        "item.cell == 12",
        "item.cell != 12",
        "page.json.stock > 0",
        "page.json.note != 0",
        "page.json.note != ''",
        "page.json.absent != null",
        "spare.status != 500",
        "true != 1",
        "[1] != ['1']",
        "{'a': 1} != {'a': '1'}",
        "1 in page.json.tags",
        "page.json.tags[2] != 'a'",
        "page.json.tags.all(tag, tag > 0)",
        "page.json.tags.exists(tag, tag > 0)",
        "true && page.json.stock > 0",
        "false || page.json.stock > 0",
        "page.json.stock ? true : true",
        "page.status",
        "'true'",
        "1 / 0 != 0",
        "1.0 / 0.0 != 0",
        "9223372036854775807 + 1 != 0",
        "double('NaN') != 0",
        "decimal('1,5') != 0",
        "decimal('1_000') != 0",
        "decimal('') != 1",
        "int('12,5') != 0",
        "int('12.5') != 0",
        "decimal('0.0000000000000000000000000001') / 3 != 1",
        "money('1.299').amount != 0",
        "money(5, 'x').amount != 0",
        "5 in ['a', null]",
        "page.json.note in ['a']",
        "'a' in ['b', page.json.note]",
        "money('from 5 to 9 EUR').amount != 0",
        "string(page.json.note) != 'x'",
    ] {
        for source in [source.to_owned(), format!("!({source})")] {
            assert!(test(&source).is_err(), "{source} gave {:?}", test(&source));
        }
    }
}

#[test]
fn a_side_that_settles_the_answer_does_so_beside_an_unclear_one() {
    assert_eq!(test("page.json.absent > 0 || true"), Ok(true));
    assert_eq!(test("page.json.absent > 0 && false"), Ok(false));
    assert_eq!(test("spare == null || spare.status == 200"), Ok(true));
    assert_eq!(test("has(page.json.absent) && page.json.absent > 0"), Ok(false));
}

#[test]
fn numbers_are_exact_and_keep_their_places() {
    for (source, value) in [
        ("decimal('0.1') + decimal('0.2') == decimal('0.3')", "true"),
        ("decimal('19.90') == page.json.price", "true"),
        ("9007199254740993 == 9007199254740992.0", "false"),
        ("decimal('19.90') * 3", "59.70"),
        ("decimal(' 12 ') - 0.01", "11.99"),
        ("round(decimal('2.345'), 2)", "2.35"),
        ("round(7, 2)", "7.00"),
        ("abs(decimal('-1.50'))", "1.50"),
        ("max([1, decimal('2.50'), 2.25])", "2.50"),
        ("7 / 2", "3.5"),
        ("8 / 2", "4"),
        ("int(7 / 2)", "3"),
        ("-4 / 5", "-0.8"),
        ("size(page.json.tags) / page.status", "0.01"),
        ("0.3 / 0.1 == 3", "true"),
        ("1e-30 / 2 > 0", "true"),
        ("9007199254740993 / 2 == decimal('4503599627370496.5')", "true"),
        ("money('1.299,00 €')", r#"{"amount":"1299.00","currency":"EUR"}"#),
        ("money('1,299', ',').amount", "1.299"),
        ("timestamp('2026-01-02T01:00:00+01:00') - timestamp('2026-01-01T00:00:00Z')", "86400"),
        ("duration('1h 500ms')", "3600.5"),
        ("duration('1s 2us 3ns')", "1.000002003"),
        ("timestamp('2026-01-01T00:00:00.123456789Z')", "1767225600.123456789"),
        ("timestamp('1969-12-31T23:59:59.999999999Z')", "-0.000000001"),
        ("timestamp('9999-12-31T23:59:59.000000001Z')", "253402300799.000000001"),
    ] {
        assert_eq!(eval(source).as_deref(), Ok(value), "{source}");
    }
}

#[test]
fn text_is_counted_in_characters_and_lists_have_their_macros() {
    for (source, value) in [
        ("size('größe')", "5"),
        ("'größe'.substring(2, 4)", "öß"),
        ("'größe'.indexOf('e')", "4"),
        ("' a,B '.trim().lowerAscii().split(',').join('+')", "a+b"),
        ("'SKU-12'.matches('^SKU-' + item.cell + '$')", "true"),
        ("[1, 2, 3].filter(n, n > 1).map(n, n * n)", "[4,9]"),
        ("[1, 2].map(n, [10, 20].map(m, m + n))", "[[11,21],[12,22]]"),
        ("[1, 2, 2].exists_one(n, n == 2)", "false"),
        ("[1].all(page, page == 1) && page.status == 200", "true"),
        ("'tags' in page.json", "true"),
        ("[1, 2, 3].map(n, n > 1, n * 2)", "[4,6]"),
        ("[1, 2].exists_one(n, n == 2)", "true"),
        ("['a', 1].exists(n, n == 1)", "true"),
        ("['a', 1].all(n, n == 2)", "false"),
        ("{'a': 1, 'b': 2, 'a': 3}.map(key, key)", r#"["a","b"]"#),
    ] {
        assert_eq!(eval(source).as_deref(), Ok(value), "{source}");
    }
}

#[test]
fn a_number_and_its_text_convert_alike() {
    for number in ["5", "-5", "5.0", "12.75", "-0.5", "2e3", "1.5e-7", "9007199254740993"] {
        for function in ["decimal", "double"] {
            let source = format!("{function}({number}) == {function}('{number}')");
            assert_eq!(test(&source), Ok(true), "{source}");
        }
    }
    for number in ["5", "-5", "5.0", "12.75", "9007199254740993"] {
        for function in ["money", "string"] {
            let source = format!("{function}({number}) == {function}('{number}')");
            assert_eq!(test(&source), Ok(true), "{source}");
        }
    }
    for number in ["5", "-5", "5.0", "2e3", "9007199254740993"] {
        assert_eq!(test(&format!("int({number}) == int('{number}')")), Ok(true), "{number}");
    }
    for source in ["money(1.299)", "money(1.299, ',')", "money(decimal('1.299'))"] {
        assert_eq!(eval(source).unwrap(), r#"{"amount":"1.299","currency":null}"#, "{source}");
    }
}

#[test]
fn a_null_that_is_written_in_a_list_compares_with_anything() {
    for (source, expected) in [
        ("page.json.stock in ['a', null]", false),
        ("page.json.stock in [null, 'N/A']", true),
        ("page.json.note in ['a', null]", true),
        ("page.status in [null]", false),
        ("['a', null].contains(page.json.stock)", false),
        ("null in page.json.tags", false),
        ("null in ['a', page.json.note]", true),
    ] {
        assert_eq!(test(source), Ok(expected), "{source}");
    }
}

#[test]
fn every_stage_that_was_read_is_noted() {
    for (source, expected) in [
        ("page.status == 200 && spare == null", &[0, 1][..]),
        ("page.status == 200 || spare == null", &[0]),
        ("!(page.status == 500 || spare == null)", &[0, 1]),
        ("page.status == 500 ? true : spare != null", &[0, 1]),
        ("true ? item.cell != '' : page.status == 200", &[]),
    ] {
        let mut read = StageSet::new();
        compile(source).test(&scope("12"), &mut read).unwrap();
        assert_eq!(Vec::from_iter(read), expected, "{source}");
    }
}

#[test]
fn a_mistake_is_refused_at_its_place() {
    for (source, place) in [
        ("pages.status == 1", "pages"),
        ("page.status == page.stat", "stat"),
        ("vars['apl'] == ''", "apl"),
        ("size(1, 2)", "size"),
        ("item.cell.matches('(')", "matches"),
    ] {
        let error = Expr::compile(source, &names()).unwrap_err();
        assert_eq!(&source[error.span], place, "{}", error.message);
    }
}

#[test]
fn a_template_keeps_the_type_of_a_lone_hole_and_never_reads_a_cell_as_a_template() {
    let scope = scope("{{ 1 }}");
    assert_eq!(template("{{ page.status }}").value(&scope), Ok(Value::Int(200)));
    assert_eq!(template(" {{ page.status }}").value(&scope), Ok(" 200".into()));
    assert_eq!(template("<{{ item.cell }}>").text(&scope).unwrap(), "<{{ 1 }}>");
    assert_eq!(template("{{ '}}' }}{{ {'a': {'b': 1}}.a.b }}").text(&scope).unwrap(), "}}1");
    assert!(template("note: {{ page.json.note }}").text(&scope).is_err());
}

#[test]
fn a_cell_cannot_change_the_shape_of_a_url() {
    for (source, cell, expected) in [
        ("{{ item.cell }}", "https://a.example/x y?z=1", Some("https://a.example/x%20y?z=1")),
        ("{{ item.cell }}", "javascript:alert(1)", None),
        (
            "{{ vars.api }}/{{ item.cell }}",
            "a/../b?c",
            Some("https://shop.example/v1/a%2F..%2Fb%3Fc"),
        ),
        ("{{ vars.api }}/{{ item.cell }}", "%2e%2e", Some("https://shop.example/v1/%252e%252e")),
        ("{{ vars.api }}/{{ item.cell }}", "..", None),
        ("{{ vars.api }}/{{ item.cell }}", "", None),
        ("{{ vars.api }}/.{{ item.cell }}/x", ".", None),
        ("{{ vars.api }}?up=/{{ item.cell }}", "..", Some("https://shop.example/v1?up=/..")),
        ("https://{{ item.cell }}/p", "a.example:8080", Some("https://a.example:8080/p")),
        ("https://shop.example{{ item.cell }}/p", "@other.example", None),
        ("https://{{ item.cell }}.shop.example/", "other.example/", None),
    ] {
        let url = template(source).url(&scope(cell)).ok();
        assert_eq!(url.as_ref().map(url::Url::as_str), expected, "{source} with {cell}");
    }
}

#[test]
fn a_cell_cannot_end_a_selector() {
    let css = template("[title='{{ item.cell }}']").css(&scope("a'],b")).unwrap();
    assert_eq!(css, r"[title='a\000027 \00005d \00002c b']");
}

#[test]
fn landing_distinguishes_a_new_spelling_from_another_page() {
    for (asked, reached, expected) in [
        ("/p/1", "http://www.shop.example/P/1/", "same"),
        ("/p/1", "/en-gb/p/1-blue-teapot", "same"),
        ("/p/1?utm_source=mail", "/p/1?variant=4", "same"),
        ("/teapot-123456.html", "/kitchen/blue-teapot/123456", "same"),
        ("/item?id=77", "/item?lang=en&id=77", "same"),
        ("/p/1", "/", "home"),
        ("/p/1", "/de/index.html", "home"),
        ("/p/1", "/p/12", "sibling"),
        ("/p/123456", "/p/1234567", "sibling"),
        ("/item?id=77", "/item?id=78", "sibling"),
        ("/item?id=77", "/item", "sibling"),
        ("/p/1", "https://other.example/p/1", "elsewhere"),
        ("https://bit.ly/blue-teapot", "/p/1", "same"),
        ("https://s.shop.example/Ab3dE", "/p/1", "same"),
        ("https://links.example/?to=https://shop.example/p/1", "/p/2", "sibling"),
        ("https://bit.ly/Ab3dE", "/", "home"),
        ("/p/1#large", "/p/1#small", "sibling"),
        ("/p/1#variant=7", "/p/1", "sibling"),
        ("/p/1#utm_source=mail", "/p/1", "same"),
    ] {
        let base = url::Url::parse("https://shop.example/").unwrap();
        let (asked, reached) = (base.join(asked).unwrap(), base.join(reached).unwrap());
        let source = format!("landing('{asked}', '{reached}')");
        assert_eq!(eval(&source).as_deref(), Ok(expected), "{source}");
    }
}

#[test]
fn landing_never_takes_another_product_for_the_same() {
    let moves = [
        ("/blue-teapot/p", "/red-kettle/p"),
        ("/products/blue-teapot/details", "/products/red-kettle/details"),
        ("/c/10001/blue-teapot", "/c/10001/red-kettle"),
        ("/c/10001/blue-teapot", "/c/10001"),
        ("/p/tv", "/p/pc"),
        ("/KettleK200", "/kettle-k300"),
        ("/p/Ab3dE", "/products/red-kettle"),
        ("/d/Ab3dE", "/d/Fg4hI"),
        ("/p/1", "/login?next=/p/1"),
        ("/#/product/1", "/#/product/2"),
    ];
    let taken = moves.into_iter().filter(|(asked, reached)| {
        let site = "https://shop.example";
        eval(&format!("landing('{site}{asked}', '{site}{reached}')")).unwrap() == "same"
    });
    assert_eq!(taken.collect::<Vec<_>>(), []);
}

#[test]
fn a_limit_is_a_refusal_that_names_it() {
    let refusal = |source: String| Expr::compile(&source, &names()).unwrap_err().message;
    assert!(refusal(format!("'{}'", "x".repeat(4095))).contains("4 KiB"));
    for (open, close) in [("[", "]"), ("-(", ")"), ("abs(", ")"), ("1+", ""), ("", ".a")] {
        let message = refusal(format!("{}item{}", open.repeat(600), close.repeat(600)));
        assert!(message.contains("64 levels"), "{open}{close}: {message}");
    }
    let loops =
        format!("{}true{}", "[0, 1, 2, 3, 4, 5, 6, 7, 8, 9].all(n, ".repeat(9), ")".repeat(9));
    let growth = format!("'ab'{} != ''", ".replace('', '0123456789abcdef')".repeat(12));
    for source in [loops, growth] {
        assert!(test(&source).unwrap_err().0.contains("limit of 5000000 steps"));
    }
}

#[test]
fn a_missing_field_is_explained_by_what_should_have_it() {
    let mut scope = scope("12");
    scope.stages[0] = Value::from(&json!({ "status": 200, "json": null }));
    scope.item = Some(Value::map([("json", Value::Null)]));
    for (source, cause) in [
        ("page.json.a", "the reply or output was not JSON (`page.json` is null)"),
        ("has(page.json.a)", "the reply or output was not JSON (`page.json` is null)"),
        ("item.json.a", "`item.json` is null"),
        ("spare.status", "`spare` is null"),
        ("page.status.a", "`page.status` is a number"),
        ("['x'][0].a", "the value before `.a` is text"),
    ] {
        let message = compile(source).eval(&scope, &mut StageSet::new()).unwrap_err().0;
        assert!(message.ends_with(&format!("` is missing, because {cause}")), "{message}");
    }
}

#[test]
fn a_link_is_resolved_as_a_browser_would() {
    let resolved = |link: &str| eval(&format!("resolve(vars.api + '/p/1?x', '{link}')")).unwrap();
    assert_eq!(resolved("../app.js"), "https://shop.example/v1/app.js");
    assert_eq!(resolved("/"), "https://shop.example/");
    assert_eq!(resolved("//cdn.example/a"), "https://cdn.example/a");
    assert!(eval("resolve('shop.example', '/')").is_err());
}

#[test]
fn a_path_is_removed_through_a_list() {
    let mut record = Value::from(&json!({ "rows": [{ "id": 1, "seen": 5 }, 2, 3] }));
    for path in ["rows.0.seen", "rows[1]", "rows.9", "rows.id"] {
        FieldPath::parse(path).remove_from(&mut record);
    }
    assert_eq!(record.to_string(), r#"{"rows":[{"id":1},null,3]}"#);
}
