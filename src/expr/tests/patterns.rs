use super::{eval, names, scope};
use crate::expr::{Expr, Names, StageSet, re2};

#[test]
fn a_pattern_means_what_it_means_in_re2() {
    for (pattern, matching, other) in [
        (r"^\d+$", "12", "١٢"),
        (r"^\D$", "٣", "3"),
        (r"^\w+$", "a_1", "é"),
        (r"^[^\W]$", "a", "é"),
        (r"\s", "\t", "\u{a0}\x0b"),
        (r"^[\S]$", "\u{a0}", " "),
        (r"\bx", "éx", "ax"),
        (r"\Bx", "ax", "éx"),
        (r"^\Qa.[\d\E+$", r"a.[\dd", "ab1"),
        (r"\Q(a", "(a", "a"),
        (r"^[a&&b]$", "&", "c"),
        (r"^[+--]$", ",", "a"),
        (r"^[a~~b]$", "~", "c"),
        (r"^[a[b]]$", "[]", "b"),
        (r"^[]a]$", "]", "b"),
        (r"^[^]a-]$", "b", "-"),
        (r"^[\d-x]$", "-", "a"),
        (r"^[[:alpha:][:^ascii:]]$", "é", "1"),
        (r"\<b\>", "<b>", "b"),
        (r"^a{,2}$", "a{,2}", "aa"),
        (r"^{a}{2}$", "{a}}", "{a}"),
        (r"^a{2,}$", "aaa", "a"),
        (r"a\b{end}", "a{end}", "a"),
        (r"^\101\0\x42\x{43}$", "A\0BC", "ABC"),
        (r"^\p{^Greek}\pL\PL$", "aé1", "αé1"),
        (r"(?i)^(?P<1st>é)(?-i:b)$", "Éb", "ÉB"),
    ] {
        let regex = re2::compile(pattern).unwrap_or_else(|cause| panic!("{pattern}: {cause}"));
        assert!(regex.is_match(matching), "{pattern} on {matching}");
        assert!(!regex.is_match(other), "{pattern} on {other}");
    }
}

#[test]
fn what_re2_has_no_meaning_for_is_refused() {
    for pattern in [r"(?x)a b", r"(?=a)", r"(a)\1", r"\u00e9", "[a--b]", "[[:foo:]]", "[a", r"a\"] {
        assert!(re2::compile(pattern).is_err(), "{pattern}");
    }
}

#[test]
fn a_pattern_that_is_computed_is_read_in_the_same_way() {
    assert_eq!(eval(r"'٣'.matches('\\' + 'd')").unwrap(), "false");
    assert!(eval("'a'.matches('(?x' + ')a')").unwrap_err().0.contains("bad regular expression"));
}

#[test]
fn a_stored_task_loads_with_a_refused_pattern_which_is_then_unclear() {
    let source = "item.cell.matches('(?x)1 2')";
    assert!(Expr::compile(source, &names()).is_err());
    let stored = Expr::compile(source, &Names { frozen: true, ..names() }).unwrap();
    assert!(stored.test(&scope("12"), &mut StageSet::new()).is_err());
}
