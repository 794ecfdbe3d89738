use url::Url;

use super::{TooDeep, decode, parse};

#[test]
fn a_byte_order_mark_outranks_the_header() {
    assert_eq!(decode(b"\xEF\xBB\xBF\xC2\xA35", Some("text/html; charset=latin1"), None), "£5");
    assert_eq!(decode(b"\xFF\xFE\xA3\x005\x00", None, None), "£5");
}

#[test]
fn the_header_outranks_a_meta_tag() {
    let text =
        decode(b"<meta charset=utf-8>\x805", Some("text/html; Charset=\"ISO-8859-1\""), None);
    assert!(text.ends_with("€5"));
}

#[test]
fn a_meta_tag_is_obeyed_outside_comments() {
    let page = b"<!-- <meta charset=koi8-r> -->\
        <META http-equiv=content-type content='text/html; charset=iso-8859-2'>z\xB3";
    assert!(decode(page, Some("text/html"), None).ends_with("zł"));
    assert!(decode("<meta charset=utf-16>zł".as_bytes(), None, None).ends_with("zł"));
}

#[test]
fn json_is_always_utf_8() {
    assert_eq!(
        decode("\"€\"".as_bytes(), Some("application/ld+json; charset=latin1"), None),
        "\"€\""
    );
}

#[test]
fn an_undeclared_encoding_is_detected() {
    let text = "Цена этого фонаря указана в рублях";
    let (bytes, ..) = encoding_rs::WINDOWS_1251.encode(text);
    assert_eq!(decode(&bytes, None, Url::parse("https://shop.example.ru/").ok().as_ref()), text);
    assert_eq!(decode(text.as_bytes(), None, None), text);
}

#[test]
fn nesting_is_limited_to_512() {
    // With `html` and `body`.
    assert!(parse(&"<div>".repeat(510)).is_ok());
    assert_eq!(parse(&"<div>".repeat(511)).err(), Some(TooDeep));
    for tag in ["<div>", "<b>", "<table><td>", "<svg>", "<template>", "<div></i>"] {
        assert_eq!(parse(&tag.repeat(1_000_000)).err(), Some(TooDeep), "{tag}");
    }
}

#[test]
fn omitted_end_tags_are_no_nesting() {
    for tag in ["<p>é", "<li>é", "<option>é", "<br>", "<dd>é"] {
        assert!(parse(&tag.repeat(3000)).is_ok(), "{tag}");
    }
}
