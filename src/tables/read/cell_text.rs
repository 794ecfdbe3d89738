//! Writes a spreadsheet's typed values as text.

use calamine::{Data, ExcelDateTime};

use super::names::trim;

/// `format` is the cell's number format, such as `00000` or `#,##0.00`.
pub fn cell_text(value: &Data, format: &str) -> String {
    match value {
        Data::Empty => String::new(),
        Data::String(text) | Data::DateTimeIso(text) | Data::DurationIso(text) => {
            trim(text).to_owned()
        }
        Data::Bool(truth) => truth.to_string(),
        Data::Int(number) => padded(number.to_string(), format),
        Data::Float(number) => padded(without_noise(*number).to_string(), format),
        Data::DateTime(time) => iso(time),
        Data::Error(error) => error.to_string(),
    }
}

/// Rounds to the 15 digits that a spreadsheet shows, so that 0.1 + 0.2 is 0.3.
fn without_noise(number: f64) -> f64 {
    if number.fract() == 0.0 {
        return number + 0.0; // Adding zero turns -0 into 0.
    }
    format!("{number:.14e}").parse().unwrap_or(number)
}

/// Adds the zeros that the format shows. It never takes digits away.
fn padded(mut number: String, format: &str) -> String {
    let format = format.split(';').next().unwrap_or(format);
    if number.bytes().all(|byte| byte.is_ascii_digit())
        && let Some(identifier) = masked(&number, format)
    {
        return identifier;
    }
    let placeholders = without_literals(format);
    if placeholders.contains(['%', 'E', 'e']) {
        return number;
    }
    let zeros = |fraction: &str| fraction.bytes().take_while(|&byte| byte == b'0').count();
    let shown = placeholders.split_once('.').map_or(0, |(_, fraction)| zeros(fraction));
    let present = number.split_once('.').map_or(0, |(_, fraction)| fraction.len());
    if shown > present {
        number.extend((present == 0).then_some('.'));
        number.push_str(&"0".repeat(shown - present));
    }
    number
}

/// Fills a mask for identifiers, such as `00000` or `000-0000`, from the right.
fn masked(digits: &str, format: &str) -> Option<String> {
    let mask = format.replace(['\\', '"'], "");
    let is_mask = mask.starts_with('0')
        && mask.ends_with('0')
        && mask.chars().all(|c| matches!(c, '0' | '-' | ' '));
    if !is_mask {
        return None;
    }
    let mut digits = digits.chars().rev();
    let fill = |c| if c == '0' { digits.next().unwrap_or('0') } else { c };
    let mut reversed: Vec<char> = mask.chars().rev().map(fill).collect();
    reversed.extend(digits);
    Some(reversed.into_iter().rev().collect())
}

/// Drops a format's quoted text and its `[...]` parts, such as a currency or a colour.
fn without_literals(format: &str) -> String {
    let unquoted: String = format.split('"').step_by(2).collect();
    unquoted.split(['[', ']']).step_by(2).collect()
}

fn iso(time: &ExcelDateTime) -> String {
    const LAST_DAY_OF_9999: f64 = 2_958_465.0;
    let days = time.as_f64();
    if !(0.0..=LAST_DAY_OF_9999).contains(&days) {
        return days.to_string();
    }
    if time.is_duration() || days < 1.0 {
        let seconds = (days * 86_400.0).round() as u64;
        return format!("{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
    }
    let (year, month, day, hour, minute, second, milli) = time.to_ymd_hms_milli();
    let date = format!("{year:04}-{month:02}-{day:02}");
    match (hour, minute, second, milli) {
        (0, 0, 0, 0) => date,
        (.., 0) => format!("{date}T{hour:02}:{minute:02}:{second:02}"),
        _ => format!("{date}T{hour:02}:{minute:02}:{second:02}.{milli:03}"),
    }
}
