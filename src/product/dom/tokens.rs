//! Splits HTML into tags and text without copying it.

use std::borrow::Cow;

use memchr::{memchr, memchr_iter};

/// Elements whose content is not markup, or not for a shopper with a browser.
const OPAQUE: [&str; 7] = ["script", "style", "title", "textarea", "iframe", "noembed", "xmp"];
const MAX_ATTRIBUTES: usize = 128;

/// A name and its value, with entities still encoded.
pub type Attribute<'h> = (&'h str, &'h str);

pub enum Token<'h> {
    /// Its attributes were appended to the list given to [`Tokens::next`].
    Open {
        tag: Cow<'h, str>,
        self_closing: bool,
        opaque_content: Option<&'h str>,
    },
    Close(Cow<'h, str>),
    Text(&'h str),
}

pub struct Tokens<'h> {
    rest: &'h str,
}

impl<'h> Tokens<'h> {
    pub fn new(html: &'h str) -> Self {
        Self { rest: html }
    }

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
                    let tag = self.tag_name();
                    self.end_tag();
                    return Some(Token::Close(tag));
                }
                [b'<', b'!', b'-', b'-', ..] => self.end_comment(),
                [b'<', b'!' | b'?' | b'/', ..] => self.end_tag(),
                [b'<', ..] => return Some(Token::Text(self.take(1))),
                _ => return Some(Token::Text(self.take_before(b'<'))),
            }
        }
    }

    fn open_tag(&mut self, attributes: &mut Vec<Attribute<'h>>) -> Token<'h> {
        let tag = self.tag_name();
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
        let is_opaque = OPAQUE.contains(&&*tag) && !(self_closing && tag != "script");
        let opaque_content = is_opaque.then(|| self.content_of(&tag));
        Token::Open { tag, self_closing, opaque_content }
    }

    fn attribute(&mut self) -> Attribute<'h> {
        let name = self.take_until(|byte| ends_a_name(byte) || byte == b'=');
        self.take_until(|byte| !byte.is_ascii_whitespace());
        if !self.eat('=') {
            return (name, "");
        }
        self.take_until(|byte| !byte.is_ascii_whitespace());
        let value = match ['"', '\''].into_iter().find(|quote| self.eat(*quote)) {
            Some(quote) => {
                let value = self.take_before(quote as u8);
                self.eat(quote);
                value
            }
            None => self.take_until(|byte| byte.is_ascii_whitespace() || byte == b'>'),
        };
        (name, value)
    }

    fn content_of(&mut self, tag: &str) -> &'h str {
        let closes = |at: &usize| match self.rest.as_bytes()[*at..].get(..tag.len() + 3) {
            Some([_, b'/', name @ .., end]) => {
                name.eq_ignore_ascii_case(tag.as_bytes()) && ends_a_name(*end)
            }
            _ => false,
        };
        let end = memchr_iter(b'<', self.rest.as_bytes()).find(closes);
        let content = self.take(end.unwrap_or(self.rest.len()));
        self.end_tag();
        content
    }

    fn tag_name(&mut self) -> Cow<'h, str> {
        let name = self.take_until(ends_a_name);
        if name.bytes().any(|byte| byte.is_ascii_uppercase()) {
            name.to_ascii_lowercase().into()
        } else {
            name.into()
        }
    }

    /// `stops` must stop only at an ASCII byte or at the first byte of a character.
    fn take_until(&mut self, stops: impl Fn(u8) -> bool) -> &'h str {
        self.take(self.rest.bytes().position(stops).unwrap_or(self.rest.len()))
    }

    fn take_before(&mut self, ascii: u8) -> &'h str {
        self.take(memchr(ascii, self.rest.as_bytes()).unwrap_or(self.rest.len()))
    }

    fn take(&mut self, length: usize) -> &'h str {
        let (taken, rest) = self.rest.split_at(length);
        self.rest = rest;
        taken
    }

    fn eat(&mut self, wanted: char) -> bool {
        self.rest.strip_prefix(wanted).map(|rest| self.rest = rest).is_some()
    }

    fn end_tag(&mut self) {
        if !self.eat('>') {
            self.take_before(b'>');
            self.eat('>');
        }
    }

    fn end_comment(&mut self) {
        self.rest = self.rest.split_once("-->").map_or("", |(_, rest)| rest);
    }
}

fn ends_a_name(byte: u8) -> bool {
    byte.is_ascii_whitespace() || byte == b'/' || byte == b'>'
}
