//! Counts the rows of a long text before any is stored, so that too many are refused quickly.
//! A check while storing would come too late: the open transaction would have grown the database.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Seek};

use super::error::{InputErrorKind, Result};
use super::limits::Limit;
use super::notes::Notes;
use super::record::NamedRows;

/// Opens the rows, unless there are more than `max`. Text with fewer `row_ends` than that cannot
/// have too many, and is parsed only once.
pub fn open_at_most(
    max: u64,
    mut file: File,
    row_ends: &[u8],
    notes: &Notes,
    open: impl Fn(File, &Notes) -> Result<NamedRows>,
) -> Result<NamedRows> {
    if has_at_least(max as usize, &file, row_ends)? {
        // Any other error is met again in the second pass.
        let rows = open(file.try_clone()?, &Notes::default()).into_iter().flat_map(|it| it.rows);
        if let Some(surplus) = rows.map_while(Result::ok).nth(max as usize) {
            return Err(InputErrorKind::OverLimit(surplus.place, Limit::Rows));
        }
        file.rewind()?;
    }
    open(file, notes)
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
    use std::io::Write;

    use super::*;
    use crate::tables::read::delimited::{Delimited, Dialect};
    use crate::tables::read::{InputSchema, table};

    /// The line of each row, if three rows are allowed.
    fn lines_of(text: &str) -> Result<Vec<u64>> {
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(text.as_bytes()).unwrap();
        file.rewind().unwrap();
        let dialect = Dialect { separator: Some(','), ..Dialect::default() };
        let open = |file, notes: &Notes| {
            let lines = Delimited::new(BufReader::new(file), dialect);
            table::open(Box::new(lines), &InputSchema::default(), notes)
        };
        let records = open_at_most(3, file, b"\r\n", &Notes::default(), open)?;
        records.rows.map(|row| Ok(row?.place.number)).collect()
    }

    #[test]
    fn only_rows_count_and_all_are_still_read() {
        assert_eq!(lines_of("a,b\n1,2").unwrap(), [2]);
        let text = "a,b\r\n1,2\r\n\r\n3,\"x\ny\nz\"\r\na,b\r\n5,6\r\n";
        assert_eq!(lines_of(text).unwrap(), [2, 4, 8]);
    }

    #[test]
    fn the_first_row_too_many_is_named() {
        let refusal = lines_of("a,b\r1,2\r3,4\r\r5,6\r7,8").unwrap_err().to_string();
        assert!(refusal.starts_with("line 6 is over the limit"), "{refusal}");
    }
}
