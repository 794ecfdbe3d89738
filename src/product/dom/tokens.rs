//! Splits HTML into tags and text without copying it.

use std::borrow::Cow;

use memchr::{memchr, memchr_iter};

use super::Tag;

const MAX_ATTRIBUTES: usize = 128;

/// A name in lower case and its value, with entities still encoded.
pub type Attribute<'h> = (Cow<'h, str>, &'h str);

/// A start tag, an end tag or a piece of text.
pub enum Token<'h> {
    Open { tag: Tag, name: Cow<'h, str>, self_closing: bool, raw_text: Option<&'h str> },
    Close(Cow<'h, str>),
    Text(&'h str),
}

/// The tokenizer. It skips comments and doctypes.
pub struct Tokens<'h> {
    rest: &'h str,
}

impl<'h> Tokens<'h> {
    pub fn new(html: &'h str) -> Self {
        Self { rest: html }
    }

    /// The next token. A start tag's attributes are appended to `attributes`.
    #[inline]
    pub fn next(&mut self, attributes: &mut Vec<Attribute<'h>>) -> Option<Token<'h>> {
        loop {
            match self.rest.as_bytes() {
                [] => return None,
                [b'<', letter, ..] if letter.is_ascii_alphabetic() => {
                    self.take(1);
                    return Some(self.open_tag(attributes));
                }
                [b'<', b'/', letter, ..] if letter.is_ascii_alphabetic() => {
                    self.take(2);
                    let tag = self.name(ends_a_name);
                    self.skip_tag();
                    return Some(Token::Close(tag));
                }
                [b'<', b'!', b'-', b'-', ..] => self.skip_comment(),
                [b'<', b'!' | b'?' | b'/', ..] => self.skip_tag(),
                [b'<', ..] => return Some(Token::Text(self.take(1))),
                _ => return Some(Token::Text(self.take_before(b'<'))),
            }
        }
    }

    fn open_tag(&mut self, attributes: &mut Vec<Attribute<'h>>) -> Token<'h> {
        let name = self.name(ends_a_name);
        let tag = Tag::named(&name);
        let limit = attributes.len() + MAX_ATTRIBUTES;
        let self_closing = loop {
            let gap = self.take_until(|byte| !byte.is_ascii_whitespace() && byte != b'/');
            if self.rest.is_empty() || self.eat('>') {
                break gap.ends_with('/');
            }
            let attribute = self.attribute();
            if attributes.len() < limit {
                attributes.push(attribute);
            }
        };
        let is_raw_text = tag.has_raw_text() && !(self_closing && tag != Tag::Script);
        let raw_text = is_raw_text.then(|| self.raw_text_of(&name));
        Token::Open { tag, name, self_closing, raw_text }
    }

    fn attribute(&mut self) -> Attribute<'h> {
        let name = self.name(|byte| ends_a_name(byte) || byte == b'=');
        if let Some(rest) = self.rest.strip_prefix("=\"") {
            self.rest = rest;
            return (name, self.take_through(b'"'));
        }
        self.take_until(|byte| !byte.is_ascii_whitespace());
        if !self.eat('=') {
            return (name, "");
        }
        self.take_until(|byte| !byte.is_ascii_whitespace());
        let value = match ['"', '\''].into_iter().find(|quote| self.eat(*quote)) {
            Some(quote) => self.take_through(quote as u8),
            None => self.take_until(|byte| byte.is_ascii_whitespace() || byte == b'>'),
        };
        (name, value)
    }

    fn raw_text_of(&mut self, tag: &str) -> &'h str {
        let closes = |at: &usize| match self.rest.as_bytes()[*at..].get(..tag.len() + 3) {
            Some([_, b'/', name @ .., end]) => {
                name.eq_ignore_ascii_case(tag.as_bytes()) && ends_a_name(*end)
            }
            _ => false,
        };
        let end = memchr_iter(b'<', self.rest.as_bytes()).find(closes);
        let content = self.take(end.unwrap_or(self.rest.len()));
        self.skip_tag();
        content
    }

    /// In lower case. `ends` is asked only about the bytes below `a`.
    #[inline(always)]
    fn name(&mut self, ends: impl Fn(u8) -> bool) -> Cow<'h, str> {
        let mut has_capitals = false;
        let name = self.take_until(|byte| {
            // Most bytes are lower-case letters, and need only this test.
            if byte >= b'a' {
                return false;
            }
            has_capitals |= byte.is_ascii_uppercase();
            ends(byte)
        });
        if has_capitals { name.to_ascii_lowercase().into() } else { name.into() }
    }

    /// `stops` must stop only at an ASCII byte or at the first byte of a character.
    fn take_until(&mut self, stops: impl FnMut(u8) -> bool) -> &'h str {
        self.take(self.rest.bytes().position(stops).unwrap_or(self.rest.len()))
    }

    fn take_before(&mut self, ascii: u8) -> &'h str {
        self.take(memchr(ascii, self.rest.as_bytes()).unwrap_or(self.rest.len()))
    }

    /// Takes the `ascii` byte too, and gives what came before it.
    fn take_through(&mut self, ascii: u8) -> &'h str {
        let before = self.take_before(ascii);
        self.rest = self.rest.get(1..).unwrap_or_default();
        before
    }

    fn take(&mut self, length: usize) -> &'h str {
        let (taken, rest) = self.rest.split_at(length);
        self.rest = rest;
        taken
    }

    fn eat(&mut self, wanted: char) -> bool {
        self.rest.strip_prefix(wanted).map(|rest| self.rest = rest).is_some()
    }

    fn skip_tag(&mut self) {
        if !self.eat('>') {
            self.take_through(b'>');
        }
    }

    fn skip_comment(&mut self) {
        let is_end = |at: &usize| self.rest[..*at].ends_with("--");
        let end = memchr_iter(b'>', self.rest.as_bytes()).find(is_end);
        self.take(end.map_or(self.rest.len(), |at| at + 1));
    }
}

fn ends_a_name(byte: u8) -> bool {
    byte.is_ascii_whitespace() || byte == b'/' || byte == b'>'
}
