use super::{OverLimit, decode, parse};

/// The text of a reply in which every byte is valid.
#[track_caller]
fn text(bytes: &[u8], content_type: Option<&str>) -> String {
    let decoded = decode(bytes, content_type);
    assert_eq!(decoded.malformed, None);
    decoded.text.into_owned()
}

#[test]
fn a_byte_order_mark_outranks_the_header() {
    assert_eq!(text(b"\xEF\xBB\xBF\xC2\xA35", Some("text/html; charset=latin1")), "£5");
    assert_eq!(text(b"\xFF\xFE\xA3\x005\x00", None), "£5");
}

#[test]
fn the_header_outranks_a_meta_tag() {
    let content_type = Some("text/html; Charset=\"ISO-8859-1\"");
    assert!(text(b"<meta charset=utf-8>\x805", content_type).ends_with("€5"));
}

#[test]
fn a_meta_tag_is_obeyed_outside_comments() {
    let page = b"<!-- <meta charset=koi8-r> -->\
        <META http-equiv=content-type content='text/html; charset=iso-8859-2'>z\xB3";
    assert!(text(page, Some("text/html")).ends_with("zł"));
    assert!(text(&[&[b' '; 20_000][..], page].concat(), None).ends_with("zł"));
    assert!(text("<meta charset=utf-16>zł".as_bytes(), None).ends_with("zł"));
}

#[test]
fn an_xml_declaration_is_obeyed() {
    let feed = b"<?xml version='1.0' encoding='ISO-8859-2'?><a>z\xB3</a>";
    assert!(text(feed, Some("application/xml")).contains("zł"));
}

#[test]
fn the_charset_of_json_counts_only_if_it_is_not_utf_8() {
    let content_type = Some("application/ld+json; charset=latin1");
    assert_eq!(text("\"€\"".as_bytes(), content_type), "\"€\"");
    assert_eq!(text(b"\"\x80\"", content_type), "\"€\"");
}

#[test]
fn an_undeclared_encoding_is_utf_8() {
    let words = "Цена этого фонаря указана в рублях";
    let (bytes, ..) = encoding_rs::WINDOWS_1251.encode(words);
    assert_eq!(decode(&bytes, None).malformed, Some("UTF-8"));
    assert_eq!(text(words.as_bytes(), None), words);
}

#[test]
fn nesting_is_limited_to_512() {
    // With `html` and `body`.
    assert!(parse(&"<div>".repeat(510)).is_ok());
    assert_eq!(parse(&"<div>".repeat(511)).err(), Some(OverLimit::Depth));
    for tag in ["<div>", "<b>", "<table><td>", "<svg>", "<template>", "<div></i>"] {
        assert_eq!(parse(&tag.repeat(400_000)).err(), Some(OverLimit::Depth), "{tag}");
    }
}

#[test]
fn omitted_end_tags_are_no_nesting() {
    for tag in ["<p>é", "<li>é", "<option>é", "<br>", "<dd>é"] {
        assert!(parse(&tag.repeat(3000)).is_ok(), "{tag}");
    }
}
