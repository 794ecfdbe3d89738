use encoding_rs::{EUC_KR, GBK, SHIFT_JIS, WINDOWS_1250, WINDOWS_1251, WINDOWS_1252};

use super::*;
use crate::tables::decode_text;

#[test]
fn utf16_is_read_with_or_without_a_mark() {
    for mark in ["", "\u{FEFF}"] {
        for order in [u16::to_le_bytes, u16::to_be_bytes] {
            let text = format!("{mark}sku\tname\r\n007\tCafé 茶 ✅\r\n");
            let bytes: Vec<u8> = text.encode_utf16().flat_map(order).collect();
            assert_eq!(read(&bytes, &keyed(&["sku"])).column("name"), ["Café 茶 ✅"]);
            assert_eq!(decode_text(&bytes), text[mark.len()..]);
        }
    }
}

#[test]
fn a_legacy_encoding_is_guessed_and_noted() {
    for (encoding, name) in [
        (WINDOWS_1252, "Café crème"),
        (WINDOWS_1252, "Größe “XL” – 5 €"),
        (WINDOWS_1252, "£12.50"),
        (WINDOWS_1252, "€5"),
        (WINDOWS_1252, "Café £3"),
        (WINDOWS_1252, "½ litre at 20°"),
        (WINDOWS_1250, "Żółta łyżka kuchenna"),
        (WINDOWS_1251, "Чайник электрический"),
        (SHIFT_JIS, "緑茶のティーバッグ"),
        (GBK, "不锈钢保温杯，家用"),
        (EUC_KR, "스테인리스 보온병"),
    ] {
        let text = format!("sku,name\nA,{name}\n");
        let bytes = encoding.encode(&text).0;
        let read = read(&bytes, &keyed(&["sku"]));
        assert_eq!(read.column("name"), [name]);
        read.assert_note("is not UTF-8 and was read as");
        assert_eq!(decode_text(&bytes), text);
    }
}

#[test]
fn an_accent_far_down_decides_the_encoding() {
    let mut bytes = format!("name\n{}", format!("{}\n", "x".repeat(999)).repeat(400)).into_bytes();
    bytes.extend(b"Caf\xE9 cr\xE8me\n");
    assert_eq!(read(bytes, &needing(&["name"])).column("name")[400], "Café crème");
}

#[test]
fn a_long_line_of_utf8_is_not_taken_for_damage() {
    let text = format!("xy{}", "茶".repeat(100_000));
    assert_eq!(decode_text(text.as_bytes()), text);
}

#[test]
fn two_encodings_in_one_file_are_refused() {
    let bytes = ["name\nCafé\n".as_bytes(), b"Cr\xE8me\n"].concat();
    assert_refused(bytes, &needing(&["name"]), "line 3 is not valid UTF-8");
}
