//! Counts the rows of a long text before any is stored, so that too many are refused quickly.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Seek};

use super::error::InputErrorKind;
use super::limits::Limit;
use super::notes::Notes;
use super::record::Records;

/// Text with fewer `row_ends` than `most` cannot have more rows than that, and is not parsed.
pub fn refuse_more_than(
    most: usize,
    file: &mut File,
    row_ends: &[u8],
    open: impl FnOnce(File, &Notes) -> Result<Records, InputErrorKind>,
) -> Result<(), InputErrorKind> {
    if !has_at_least(most, file, row_ends)? {
        return Ok(());
    }
    // Any other problem is met again when the rows are read in earnest.
    let rows = open(file.try_clone()?, &Notes::default()).into_iter().flat_map(|it| it.rows);
    match rows.map_while(Result::ok).nth(most) {
        Some(surplus) => Err(InputErrorKind::OverLimit(surplus.place, Limit::Rows)),
        None => Ok(file.rewind()?),
    }
}

fn has_at_least(count: usize, mut file: &File, wanted: &[u8]) -> io::Result<bool> {
    let (mut reader, mut found) = (BufReader::with_capacity(1 << 20, file), 0);
    while found < count {
        let bytes = reader.fill_buf()?;
        let length = bytes.len();
        if length == 0 {
            break;
        }
        found += wanted.iter().map(|&byte| memchr::memchr_iter(byte, bytes).count()).sum::<usize>();
        reader.consume(length);
    }
    file.rewind()?;
    Ok(found >= count)
}

#[cfg(test)]
mod tests {
    use std::io::{Read, Write};

    use super::*;
    use crate::tables::read::delimited::{Delimited, Dialect};
    use crate::tables::read::{InputSchema, table};

    /// What is left to read, if three rows are allowed.
    fn admit(text: &str) -> Result<String, String> {
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(text.as_bytes()).unwrap();
        file.rewind().unwrap();
        let dialect = Dialect { separator: Some(','), ..Dialect::default() };
        let open = |file, notes: &Notes| {
            let lines = Delimited::new(BufReader::new(file), dialect);
            table::open(Box::new(lines), &InputSchema::default(), notes)
        };
        refuse_more_than(3, &mut file, b"\r\n", open).map_err(|problem| problem.to_string())?;
        let mut rest = String::new();
        file.read_to_string(&mut rest).unwrap();
        Ok(rest)
    }

    #[test]
    fn only_rows_count_and_the_file_is_left_unread() {
        for text in ["a,b\n1,2", "a,b\r\n1,2\r\n\r\n3,\"x\ny\nz\"\r\na,b\r\n5,6\r\n"] {
            assert_eq!(admit(text).as_deref(), Ok(text));
        }
    }

    #[test]
    fn the_first_row_too_many_is_named() {
        let refusal = admit("a,b\r1,2\r3,4\r\r5,6\r7,8").unwrap_err();
        assert!(refusal.starts_with("line 6 is over the limit"), "{refusal}");
    }
}
