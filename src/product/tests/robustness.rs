use super::{page, product};
use crate::product::DoubtKind::{Conflict, NoPrice};

#[test]
fn deep_nesting_is_refused() {
    assert!(page(&"<div>".repeat(900_000)).conflicts().contains("512"));
    product(&format!("{}$24.00", "<div>".repeat(500))).costs("24.00 USD");
    for opening in ["[", "{a:", "['\\']',", "[/*]*/"] {
        product("$24.00").json_ld(&format!("{}]", opening.repeat(50_000))).costs("24.00 USD");
    }
}

#[test]
fn long_pages_are_read() {
    let long = |piece: &str| {
        product(&piece.repeat(30_000)).head("<meta property=og:type content=product>")
    };
    long("<p>$1.00").costs("1.00 USD");
    long("$1 ").costs("1 USD");
    for piece in ["Word ", "から"] {
        let loose =
            format!("<p>Price per kg</p><p>$24.00</p><p>Oak</p><p>{}</p>", piece.repeat(200_000));
        product(&loose).marked_up("24.00 USD").costs("24.00 USD");
    }
    long("<i itemprop=price>1</i>").doubted(Conflict);
    for piece in ["1", "<b>1</b>", "<li><a href=/x>Wick</a>", "&", "<option>1"] {
        long(piece).doubted(NoPrice);
    }
}

#[test]
fn a_page_of_too_many_elements_or_too_much_text_is_refused() {
    assert!(product(&"<br>".repeat(1_000_000)).conflicts().contains("million elements"));
    assert!(product(&"words ".repeat(400_000)).conflicts().contains("2 MiB"));
}
