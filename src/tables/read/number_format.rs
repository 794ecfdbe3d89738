//! What a workbook's number format says about an amount.

/// How a workbook shows one of its numbers.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct NumberFormat {
    /// The text beside the digits, which may be a currency's sign.
    pub label: String,
    /// How many decimals it is rounded to, if the format has any.
    pub decimals: Option<u32>,
}

impl NumberFormat {
    /// From a code such as `"£"#,##0.00` or `#,##0.00 [$€-407]`.
    pub fn of(code: &str) -> Self {
        let (mut label, mut decimals) = (String::new(), None);
        let mut characters = code.chars().take_while(|character| *character != ';');
        while let Some(character) = characters.next() {
            match character {
                '"' => label.extend(characters.by_ref().take_while(|it| *it != '"')),
                '\\' => label.extend(characters.next()),
                '[' => {
                    let inside: String = characters.by_ref().take_while(|it| *it != ']').collect();
                    label.extend(inside.strip_prefix('$').and_then(|it| it.split('-').next()));
                }
                // The next character only fills space.
                '_' | '*' => drop(characters.next()),
                '.' => decimals = Some(0),
                '0' | '#' | '?' => decimals = decimals.map(|count| count + 1),
                '%' | 'E' | 'e' => return Self::default(),
                // A bare `$` stands for the currency of whoever opens the workbook.
                _ if character.is_ascii() => {}
                _ => label.push(character),
            }
        }
        Self { label: label.trim().to_owned(), decimals }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_format_gives_its_label_and_its_decimals() {
        for (code, label, decimals) in [
            ("General", "", None),
            ("0.00%", "", None),
            (r##""£"#,##0.00;[Red]\-"£"#,##0.00"##, "£", Some(2)),
            (r#"_-* #,##0.00\ [$€-407]_-;\-* #,##0.00"#, "€", Some(2)),
            (r#"_-* #,##0.00\ _€_-"#, "", Some(2)),
            (r#"#,##0\ "kr.""#, "kr.", None),
            ("[$CHF] 0.0##", "CHF", Some(3)),
            ("[$-409][Blue]€0", "€", None),
            ("_($* #,##0.00_);_($* (#,##0.00)", "", Some(2)),
        ] {
            assert_eq!(
                NumberFormat::of(code),
                NumberFormat { label: label.into(), decimals },
                "{code}"
            );
        }
    }
}
