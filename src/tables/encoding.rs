//! Decodes text files: as UTF-8, or as a byte order mark or the user says.

use std::io::{self, BufRead, Write};
use std::str::FromStr;

use encoding_rs::{DecoderResult, UTF_8};

/// An encoding of the WHATWG Encoding Standard. The default is UTF-8.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Encoding(&'static encoding_rs::Encoding);

impl Default for Encoding {
    fn default() -> Self {
        Self(UTF_8)
    }
}

impl FromStr for Encoding {
    type Err = String;

    fn from_str(label: &str) -> Result<Self, String> {
        let encoding = encoding_rs::Encoding::for_label_no_replacement(label.as_bytes());
        encoding.map(Self).ok_or_else(|| {
            let usual = "utf-8, windows-1252, macintosh, utf-16le, shift_jis and gbk";
            format!("there is no encoding `{label}`; usual ones are {usual}")
        })
    }
}

impl Encoding {
    pub fn name(self) -> &'static str {
        self.0.name()
    }

    /// The text with U+FFFD for invalid bytes, which is only fit for detecting a file's format.
    pub(super) fn preview(self, bytes: &[u8]) -> String {
        self.0.decode(bytes).0.into_owned()
    }

    /// Decodes text that is held in memory. A byte order mark overrules this encoding.
    pub fn decode(self, bytes: &[u8]) -> Result<String, DecodeError> {
        let mut text = Vec::with_capacity(bytes.len());
        self.transcode(bytes, &mut text)?;
        Ok(String::from_utf8(text).map_err(io::Error::other)?)
    }

    /// Copies text as UTF-8. A byte order mark overrules this encoding, and is not copied.
    pub(super) fn transcode(
        self,
        mut from: impl BufRead,
        mut to: impl Write,
    ) -> Result<(), DecodeError> {
        let mut decoder = self.0.new_decoder();
        let mut text = String::with_capacity(64 << 10);
        let mut lines = LineCounter::default();
        loop {
            let bytes = from.fill_buf()?;
            let last = bytes.is_empty();
            text.clear();
            let (result, read) =
                decoder.decode_to_string_without_replacement(bytes, &mut text, last);
            from.consume(read);
            to.write_all(text.as_bytes())?;
            lines.add(text.as_bytes());
            match result {
                DecoderResult::Malformed(..) => {
                    let encoding = decoder.encoding().name();
                    return Err(DecodeError::Malformed { line: lines.ended + 1, encoding });
                }
                DecoderResult::InputEmpty if last => return Ok(()),
                DecoderResult::InputEmpty | DecoderResult::OutputFull => {}
            }
        }
    }
}

/// Why bytes could not be turned into text.
#[derive(Debug, thiserror::Error)]
pub enum DecodeError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("line {line} is not valid {encoding}")]
    Malformed { line: usize, encoding: &'static str },
}

/// Decodes a file for which no encoding can be named, such as a task file.
pub fn decode_text(bytes: &[u8]) -> io::Result<String> {
    Encoding::default().decode(bytes).map_err(|cause| {
        io::Error::new(io::ErrorKind::InvalidData, format!("{cause}; save the file as UTF-8"))
    })
}

/// Counts the lines that have ended, in LF, CRLF or CR, in text that arrives in pieces.
#[derive(Default)]
struct LineCounter {
    ended: usize,
    last_byte: u8,
}

impl LineCounter {
    fn add(&mut self, text: &[u8]) {
        for at in memchr::memchr2_iter(b'\r', b'\n', text) {
            let before = if at == 0 { self.last_byte } else { text[at - 1] };
            if !(before == b'\r' && text[at] == b'\n') {
                self.ended += 1;
            }
        }
        if let Some(&last) = text.last() {
            self.last_byte = last;
        }
    }
}
