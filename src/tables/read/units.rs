//! Recognises a row below the header that looks like units.

use super::line::{Cell, Line};

/// Only known units count, because any other short word could be an item's key.
const UNITS: &str = "% $ € £ ¥ ₹ ₩ ₽ rs usd eur gbp jpy cny inr pkr chf cad aud \
    mg g kg t lb lbs oz mm cm m km in ft ml l m2 m² m3 m³ °c °f w kw kwh \
    ms s sec min h hours days pc pcs ea each units";

/// Whether a row has only units, such as `kg` or `(per box)`, and one stands above a number.
pub fn is_units(line: &Line, below: &Line) -> bool {
    let measures = |(unit, cell): (&Cell, &Cell)| is_unit(&unit.text) && cell.is_numeric();
    line.cells.len() > 1
        && line.filled().all(|cell| is_unit(&cell.text) || is_dash(&cell.text))
        && line.cells.iter().zip(&below.cells).any(measures)
}

/// A dash stands over a column that has no unit.
fn is_dash(text: &str) -> bool {
    matches!(text, "-" | "–" | "—")
}

fn is_unit(text: &str) -> bool {
    let is_bracketed = text.starts_with(['(', '[']) && text.ends_with([')', ']']);
    let is_known = |part: &str| UNITS.split(' ').any(|unit| unit == part.trim());
    (is_bracketed && !text.contains(|c: char| c.is_ascii_digit() || c == '"'))
        || text.to_lowercase().split('/').all(is_known)
}
