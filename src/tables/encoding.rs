//! Tells how text is encoded, and turns it into UTF-8.

use std::io::{self, BufRead, Write};

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{DecoderResult, Encoding, UTF_8, UTF_16BE, UTF_16LE};

/// The detector is slow, and has made up its mind long before it has seen this much.
const ENOUGH_TO_GUESS: usize = 256 << 10;

/// An encoding, and what shows it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Detected {
    /// Valid UTF-8 throughout, with no byte order mark.
    Utf8,
    /// Shown by a byte order mark, by the zero bytes of UTF-16, or by most lines being UTF-8.
    /// Parts of the text may still be invalid.
    Evident(&'static Encoding),
    /// The likeliest legacy encoding.
    Guessed(&'static Encoding),
}

impl Detected {
    pub fn encoding(self) -> &'static Encoding {
        match self {
            Self::Utf8 => UTF_8,
            Self::Evident(encoding) | Self::Guessed(encoding) => encoding,
        }
    }
}

/// Decodes a small file, whatever editor saved it. Invalid bytes become U+FFFD.
pub fn decode_text(bytes: &[u8]) -> String {
    let encoding = detect(bytes).map_or(UTF_8, Detected::encoding);
    encoding.decode(bytes).0.into_owned()
}

/// Reads to the end if it must, because the only accent may be on the last line.
pub fn detect(mut bytes: impl BufRead) -> io::Result<Detected> {
    let head = bytes.fill_buf()?;
    let marked = Encoding::for_bom(head).map(|(encoding, _)| encoding);
    if let Some(encoding) = marked.or_else(|| unmarked_utf16(head)) {
        return Ok(Detected::Evident(encoding));
    }

    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    let (mut valid_lines, mut invalid_lines, mut fed) = (0_u64, 0_u64, 0);
    let mut line = Vec::new();
    while next_piece(&mut bytes, &mut line)? {
        if line.is_ascii() {
            continue;
        }
        match str::from_utf8(&line) {
            Ok(_) => valid_lines += 1,
            Err(_) => invalid_lines += 1,
        }
        if fed < ENOUGH_TO_GUESS {
            blank_lone_signs(&mut line);
            detector.feed(&line, false);
            fed += line.len();
        }
    }
    Ok(if invalid_lines == 0 {
        Detected::Utf8
    } else if valid_lines >= invalid_lines {
        // Damaged UTF-8. A legacy reading would garble the lines that are sound.
        Detected::Evident(UTF_8)
    } else {
        Detected::Guessed(detector.guess(None, Utf8Detection::Deny))
    })
}

/// The detector knows prose, and would take the pound sign of `£12` for the Polish letter `Ł`.
fn blank_lone_signs(line: &mut [u8]) {
    let is_apart = |neighbour: Option<&u8>| neighbour.is_none_or(|&byte| byte < b'@');
    for index in 0..line.len() {
        let is_sign = matches!(line[index], 0x80..=0xBF);
        if is_sign && is_apart(line[..index].last()) && is_apart(line.get(index + 1)) {
            line[index] = b' ';
        }
    }
}

/// Reads a line or, of a very long one, a piece that ends between two UTF-8 characters.
fn next_piece(bytes: &mut impl BufRead, piece: &mut Vec<u8>) -> io::Result<bool> {
    const LONGEST: usize = 64 << 10;
    piece.clear();
    io::Read::take(&mut *bytes, LONGEST as u64).read_until(b'\n', piece)?;
    while (LONGEST..LONGEST + 3).contains(&piece.len())
        && let Some(&continuation @ 0x80..=0xBF) = bytes.fill_buf()?.first()
    {
        piece.push(continuation);
        bytes.consume(1);
    }
    Ok(!piece.is_empty())
}

/// In UTF-16, every other byte of ASCII text is zero.
fn unmarked_utf16(head: &[u8]) -> Option<&'static Encoding> {
    let zeros_from = |start| head.iter().skip(start).step_by(2).filter(|&&byte| byte == 0).count();
    let (even, odd) = (zeros_from(0), zeros_from(1));
    let dominates = |many: usize, few: usize| many * 6 > head.len() && many > few * 4;
    (dominates(odd, even).then_some(UTF_16LE)).or(dominates(even, odd).then_some(UTF_16BE))
}

/// Why text could not be turned into UTF-8.
#[derive(Debug, thiserror::Error)]
pub enum TranscodeError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("line {line} is not valid {encoding}; retype its special characters and save as UTF-8")]
    Malformed { line: usize, encoding: &'static str },
}

/// Copies text as UTF-8, without its byte order mark.
pub fn transcode(
    encoding: &'static Encoding,
    mut from: impl BufRead,
    mut to: impl Write,
) -> Result<(), TranscodeError> {
    let mut decoder = encoding.new_decoder_with_bom_removal();
    let mut text = String::with_capacity(64 << 10);
    let mut line = 1;
    loop {
        let bytes = from.fill_buf()?;
        let last = bytes.is_empty();
        text.clear();
        let (result, read) = decoder.decode_to_string_without_replacement(bytes, &mut text, last);
        from.consume(read);
        to.write_all(text.as_bytes())?;
        line += text.matches('\n').count();
        match result {
            DecoderResult::Malformed(..) => {
                return Err(TranscodeError::Malformed { line, encoding: encoding.name() });
            }
            DecoderResult::InputEmpty if last => return Ok(()),
            DecoderResult::InputEmpty | DecoderResult::OutputFull => {}
        }
    }
}
