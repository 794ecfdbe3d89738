use super::*;
use crate::tables::decode_text;

fn names_in(label: &str) -> InputSchema {
    InputSchema { encoding: label.parse().unwrap(), ..needing(&["name"]) }
}

fn utf16(text: &str, order: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(order).collect()
}

#[test]
fn a_byte_order_mark_overrules_the_named_encoding() {
    let text = "\u{FEFF}sku\tname\r\n007\tCafé 茶 ✅\r\n";
    for bytes in [utf16(text, u16::to_le_bytes), utf16(text, u16::to_be_bytes), text.into()] {
        assert_eq!(read(&bytes, &needing(&["name"])).column("name"), ["Café 茶 ✅"]);
        assert_eq!(read(&bytes, &names_in("windows-1252")).column("name"), ["Café 茶 ✅"]);
        assert_eq!(decode_text(&bytes).unwrap(), text.trim_start_matches('\u{FEFF}'));
    }
}

#[test]
fn any_other_encoding_is_refused_until_it_is_named() {
    for (label, name) in [
        ("windows-1252", "Größe “XL” – 5 €"),
        ("macintosh", "Café"),
        ("windows-1251", "Чайник электрический"),
        ("Shift_JIS", "緑茶のティーバッグ"),
        ("gbk", "不锈钢保温杯，家用"),
    ] {
        let text = format!("sku,name\nA,{name}\n");
        let bytes = encoding_rs::Encoding::for_label(label.as_bytes()).unwrap().encode(&text).0;
        for part in ["line 2 is not valid UTF-8", "\"CSV UTF-8\"", "--encoding windows-1252"] {
            assert_refused(&bytes, &needing(&["name"]), part);
        }
        assert_eq!(read(&bytes, &names_in(label)).column("name"), [name]);
        assert!(decode_text(&bytes).unwrap_err().to_string().contains("line 2"));
    }
}

#[test]
fn utf16_without_a_mark_must_be_named() {
    let bytes = utf16("name\nTea\n", u16::to_le_bytes);
    assert_refused(&bytes, &needing(&["name"]), "--encoding utf-16le");
    assert_eq!(read(&bytes, &names_in("utf-16le")).column("name"), ["Tea"]);
}

#[test]
fn the_line_is_right_far_down_and_with_any_line_ends() {
    for end in ["\n", "\r\n", "\r"] {
        let mut bytes = format!("name{end}{}", format!("茶{end}").repeat(100_000)).into_bytes();
        bytes.extend(b"Caf\xE9");
        assert_refused(bytes, &needing(&["name"]), "line 100002 is not valid UTF-8");
    }
}

#[test]
fn bytes_that_the_named_encoding_lacks_are_refused() {
    assert_refused(b"name\nTea\n\x81\n", &names_in("sjis"), "line 3 is not valid Shift_JIS");
}
