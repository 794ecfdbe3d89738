//! Finds where JSON values begin and end, so that a long list is parsed one item at a time.
//! serde_json parses each item. It cannot stream a list that has comments or a trailing comma.

use std::fs::File;
use std::io::{BufRead, BufReader, Seek, SeekFrom};

use super::error::{InputErrorKind, Result};
use super::limits::Limit;
use super::record::Place;

/// A place in the file, to which a scanner can return.
#[derive(Clone, Copy)]
pub struct Position {
    offset: u64,
    pub line: u64,
}

/// A cursor in a JSON file, which counts lines.
pub struct Scanner {
    reader: BufReader<File>,
    position: Position,
    after_return: bool,
}

impl Scanner {
    pub fn new(file: File) -> Self {
        let position = Position { offset: 0, line: 1 };
        Self { reader: BufReader::new(file), position, after_return: false }
    }

    pub fn position(&self) -> Position {
        self.position
    }

    pub fn go_to(&mut self, position: Position) -> Result<()> {
        self.reader.seek(SeekFrom::Start(position.offset))?;
        self.position = position;
        Ok(())
    }

    pub fn invalid(&self, cause: &str) -> InputErrorKind {
        InputErrorKind::Json { line: self.position.line, cause: cause.to_owned() }
    }

    fn peek(&mut self) -> Result<Option<u8>> {
        Ok(self.reader.fill_buf()?.first().copied())
    }

    /// Steps over a byte that was just seen.
    pub fn consume(&mut self, byte: u8) {
        self.reader.consume(1);
        self.position.offset += 1;
        self.position.line += u64::from(byte == b'\r' || (byte == b'\n' && !self.after_return));
        self.after_return = byte == b'\r';
    }

    /// The next byte that matters. Between items, commas, comments and code fences do not.
    pub fn next_token(&mut self) -> Result<Option<u8>> {
        let mut in_comment = false;
        while let Some(byte) = self.peek()? {
            match byte {
                b'\n' | b'\r' => in_comment = false,
                b'/' if !in_comment => {
                    self.consume(byte);
                    match self.peek()? {
                        Some(b'/') => in_comment = true,
                        Some(b'*') => self.skip_block_comment()?,
                        _ => return Err(self.invalid("expected a value, and found `/`")),
                    }
                    continue;
                }
                b'#' | b'`' => in_comment = true,
                b' ' | b'\t' | b',' => {}
                _ if in_comment => {}
                _ => return Ok(Some(byte)),
            }
            self.consume(byte);
        }
        Ok(None)
    }

    /// Steps from the `*` that opens a comment to just past its end.
    fn skip_block_comment(&mut self) -> Result<()> {
        let line = self.position.line;
        self.consume(b'*');
        let mut after_star = false;
        while let Some(byte) = self.peek()? {
            self.consume(byte);
            if after_star && byte == b'/' {
                return Ok(());
            }
            after_star = byte == b'*';
        }
        Err(InputErrorKind::Json { line, cause: "a comment is never closed".to_owned() })
    }

    /// The text of the value that begins here. It has yet to be parsed.
    pub fn value(&mut self) -> Result<Vec<u8>> {
        let place = Place::line(self.position.line);
        let mut text = Vec::new();
        self.walk(|byte| {
            text.push(byte);
            Limit::RowBytes.check(text.len(), place)
        })?;
        Ok(text)
    }

    pub fn skip_value(&mut self) -> Result<()> {
        self.walk(|_| Ok(()))
    }

    fn walk(&mut self, mut visit: impl FnMut(u8) -> Result<()>) -> Result<()> {
        let start = self.position;
        let (mut depth, mut in_string, mut escaped) = (0_u64, false, false);
        while let Some(byte) = self.peek()? {
            let is_bare = depth == 0 && !in_string;
            if is_bare && (byte.is_ascii_whitespace() || b",]}".contains(&byte)) {
                break;
            }
            match byte {
                b'\n' | b'\r' if in_string => return Err(self.invalid("a string is not closed")),
                _ if escaped => escaped = false,
                b'\\' if in_string => escaped = true,
                b'"' => in_string = !in_string,
                b'[' | b'{' if !in_string => {
                    depth += 1;
                    Limit::JsonDepth.check(depth, Place::line(self.position.line))?;
                }
                b']' | b'}' if !in_string => depth -= 1,
                _ => {}
            }
            visit(byte)?;
            self.consume(byte);
            if !is_bare && depth == 0 && !in_string {
                break;
            }
        }
        if depth > 0 || in_string {
            let cause = "what begins here is never closed; the file may be cut short".to_owned();
            Err(InputErrorKind::Json { line: start.line, cause })
        } else if self.position.offset == start.offset {
            Err(self.invalid("expected a value"))
        } else {
            Ok(())
        }
    }
}
