//! The functions for pages, JSON, sums, patterns and dates.

use super::{eval, names};
use crate::expr::Expr;
use crate::value::{Value, json};

#[test]
fn each_gives_its_value() {
    for (source, expected) in [
        ("css('<p> a  b <p><p>c', 'p')", r#"["a b","","c"]"#),
        ("css('<a href=x>1</a><a>2</a>', 'a', 'href')", r#"["x"]"#),
        ("css('<tr><td>1<td>2', 'td')[1]", "2"),
        ("css('<div>1<br>2<p>3</p>4<b>5</b><script>x</script></div>', 'div')[0]", "1 2 3 45"),
        ("css('<a HREF=x>', 'a', 'HREF')[0]", "x"),
        (r#"json(css('<script>{"a": "b  <c>"}</script>', 'script')[0]).a"#, "b  <c>"),
        ("json('12345678901234567.89')", "12345678901234567.89"),
        ("json('null') == null", "true"),
        ("flatten([[1], [], [2, [3]]])", "[1,2,[3]]"),
        ("sum([0.1, 0.2, 1])", "1.3"),
        ("[sum([]), sum([1, 2])]", "[0,3]"),
        ("capture('Order #42, #43', '#([0-9]+)')", "42"),
        ("capture('a=1', '(.)=(.)(x)?')", r#"["a","1",null]"#),
        ("captureAll('1 22', '[0-9]+') + captureAll('', 'x')", r#"["1","22"]"#),
        ("formatDate(parseDate('03/04/2026', '%d/%m/%Y'), '%B %-d')", "April 3"),
        ("formatDate(parseDate('03/04/26', '%m/%d/%y'), '%F')", "2026-03-04"),
        (
            "formatDate(parseDate('2026-07-01 00:30', '%F %H:%M', 'Europe/Paris'), '%F %R')",
            "2026-06-30 22:30",
        ),
        ("parseDate('1970-01-01 01:00 +0100', '%F %R %z', 'Asia/Tokyo')", "0"),
        (
            "[timestamp(0).getMonth(), timestamp(0).getDate(), timestamp(0).getDayOfWeek()]",
            "[0,1,4]",
        ),
        ("timestamp('2026-01-01T03:00:00Z').getFullYear('-05:00')", "2025"),
        ("duration('-90s')", "-90"),
    ] {
        assert_eq!(eval(source).as_deref(), Ok(expected), "{source}");
    }
}

#[test]
fn what_is_in_doubt_is_unclear() {
    for source in [
        "css(spare, 'p')",
        "css('<p>', item.cell)",
        "json('{')",
        "sum(['1'])",
        "sum([1, null])",
        "sum([9223372036854775807, 1])",
        "capture('a', 'b')",
        "parseDate('31/02/2026', '%d/%m/%Y')",
        "parseDate('03/04/26', '%d/%m/%Y')",
        "parseDate('03/04', '%d/%m')",
        "parseDate('2026-04-03 and more', '%F')",
        "parseDate('2026-04-03 07:00', '%F %I:%M')",
        "parseDate('2026-10-25 02:30', '%F %R', 'Europe/Paris')",
        "formatDate(1767225600000, '%F')",
        "formatDate('2026-01-01', '%F')",
        "formatDate(0, item.cell + '%Q')",
    ] {
        assert!(eval(source).is_err(), "{source} gave {:?}", eval(source));
    }
}

#[test]
fn mistakes_that_are_written_out_are_refused_with_the_task() {
    for (source, message) in [
        ("css(page, 'a[')", "bad selector"),
        ("capture(item.cell, '(')", "bad regular expression"),
        ("parseDate(item.cell, 'DD/MM/YYYY')", "bad format"),
        ("parseDate(item.cell, '%F %Z')", "bad format"),
        ("formatDate(0, '%F', 'Paris')", "bad zone"),
        ("duration('36h').getHours()", "this is a duration"),
        ("(page.json.price - timestamp(0)).getHours()", "this is a duration"),
        ("timestamp(0).getYear()", "no function"),
    ] {
        let error = Expr::compile(source, &names()).unwrap_err();
        assert!(error.message.contains(message), "{source}: {error:?}");
    }
}

#[test]
fn a_scripts_json_may_be_its_last_line_unless_that_could_be_only_a_part() {
    assert_eq!(json::read_output("[1/2] working\r\n{\"n\": 1}\r\n\n").to_string(), r#"{"n":1}"#);
    for output in [
        "{\"n\": 1}\n{\"n\": 2}\n",
        "[\n{\"n\": 1}",
        "{\"n\": 1}\ndone",
        "rows:\n12",
        "x\n  {\"n\": 1}",
    ] {
        assert_eq!(json::read_output(output), Value::Null, "{output}");
    }
}
