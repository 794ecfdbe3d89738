//! Text with `{{ expression }}` holes, filled so that a value stays a value at its destination.

use std::ops::Range;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use url::Url;

use super::{EvalError, Expr, Names, Reads, Result, Scope, StageSet, SyntaxError};
use crate::value::{Numeric, Value};

const URL_PART: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
const URL_HOST: &AsciiSet = &URL_PART.remove(b':');
/// It fits wherever a hole can be, the start of a URL included.
const DUMMY_VALUE: &str = "https://unknown.invalid";

/// Compiled text with `{{ expression }}` holes.
#[derive(Clone, Debug)]
pub struct Template {
    parts: Vec<Part>,
    reads: Box<Reads>,
}

#[derive(Clone, Debug)]
enum Part {
    Text(String),
    Hole(Box<Expr>),
}

impl Template {
    pub fn compile(source: &str, names: &Names) -> Result<Self, SyntaxError> {
        let (mut parts, mut reads, mut done) = (Vec::new(), Reads::default(), 0);
        while let Some(open) = source[done..].find("{{").map(|at| done + at) {
            let start = open + 2;
            let end = start + hole_length(&source[start..]).ok_or_else(|| unclosed(open))?;
            let expr = Expr::compile(&source[start..end], names).map_err(|error| SyntaxError {
                span: start + error.span.start..start + error.span.end,
                ..error
            })?;
            reads.add(expr.reads());
            parts.extend([Part::Text(source[done..open].to_owned()), Part::Hole(Box::new(expr))]);
            done = end + 2;
        }
        parts.push(Part::Text(source[done..].to_owned()));
        parts.retain(|part| !matches!(part, Part::Text(text) if text.is_empty()));
        Ok(Self { parts, reads: Box::new(reads) })
    }

    pub fn reads(&self) -> &Reads {
        &self.reads
    }

    /// The filled text, for a destination that needs no escaping, such as one argument.
    pub fn text(&self, scope: &Scope) -> Result<String> {
        self.escaped(scope, |text| text)
    }

    /// The values of its holes, as far as they have any.
    pub fn holes(&self, scope: &Scope) -> impl Iterator<Item = Value> {
        self.parts.iter().filter_map(|part| match part {
            Part::Text(_) => None,
            Part::Hole(expr) => evaluate(expr, scope).ok(),
        })
    }

    /// A selector, in which a hole stays part of one name or one quoted value.
    pub fn css(&self, scope: &Scope) -> Result<String> {
        let escape = |c: char| {
            if c.is_ascii_alphabetic() { c.to_string() } else { format!("\\{:06x} ", u32::from(c)) }
        };
        self.escaped(scope, |text| text.chars().map(escape).collect())
    }

    fn escaped(&self, scope: &Scope, escape: impl Fn(String) -> String) -> Result<String> {
        let pieces = self.parts.iter().map(|part| match part {
            Part::Text(text) => Ok(text.clone()),
            Part::Hole(expr) => fill(expr, scope).map(&escape),
        });
        pieces.collect()
    }

    /// As [`Self::text`], but a template that is one hole keeps its value's type.
    pub fn value(&self, scope: &Scope) -> Result<Value> {
        match self.parts.as_slice() {
            [Part::Hole(expr)] => evaluate(expr, scope),
            _ => self.text(scope).map(Value::from),
        }
    }

    /// A hole at the start is taken as a URL; any other is percent-encoded.
    pub fn url(&self, scope: &Scope) -> Result<Url> {
        let (mut text, mut holes) = (String::new(), Vec::new());
        for (place, part) in self.parts.iter().enumerate() {
            match part {
                Part::Text(literal) => text.push_str(literal),
                Part::Hole(expr) if place == 0 => text = fill(expr, scope)?,
                Part::Hole(expr) => {
                    let after_scheme = text.split_once("://").map(|(_, rest)| rest);
                    let in_host = after_scheme.is_some_and(|rest| !rest.contains(['/', '?', '#']));
                    let (start, keep) = (text.len(), if in_host { URL_HOST } else { URL_PART });
                    text.extend(utf8_percent_encode(&fill(expr, scope)?, keep));
                    holes.extend((!in_host).then_some(start..text.len()));
                }
            }
        }
        if let Some(segment) = holes.into_iter().find_map(|hole| vanishing_segment(&text, hole)) {
            return Err(EvalError(format!("{segment:?} cannot be a step in the path of {text}")));
        }
        match Url::parse(&text) {
            Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(url),
            _ => Err(EvalError(format!(
                "{} is not a web address; one begins with https:// or http:// and a host's name",
                Value::from(text).excerpt()
            ))),
        }
    }
}

fn evaluate(expr: &Expr, scope: &Scope) -> Result<Value> {
    if scope.not_known_yet.is_some_and(|name| expr.reads().specials.contains(&name)) {
        return Ok(DUMMY_VALUE.into());
    }
    let read = &mut StageSet::new();
    let value = if scope.is_sent { expr.compute(scope, read) } else { expr.eval(scope, read) };
    value.map_err(|cause| EvalError(format!("{{{{{}}}}} has no value: {cause}", expr.source())))
}

fn fill(expr: &Expr, scope: &Scope) -> Result<String> {
    match evaluate(expr, scope)? {
        Value::Null => Err(EvalError(format!("{{{{{}}}}} is null", expr.source()))),
        value @ (Value::List(_) | Value::Map(_)) => {
            serde_json::to_string(&Numeric(&value)).map_err(|error| EvalError(error.to_string()))
        }
        value => Ok(value.to_string()),
    }
}

/// A filled path segment that is empty, `.` or `..` would address another resource, and no
/// escaping survives URL parsing.
fn vanishing_segment(url: &str, hole: Range<usize>) -> Option<&str> {
    let (before, after) = (&url[..hole.start], &url[hole.end..]);
    if before.contains(['?', '#']) {
        return None;
    }
    let start = before.rfind('/')? + 1;
    let segment = &url[start..hole.end + after.find(['/', '?', '#']).unwrap_or(after.len())];
    matches!(segment, "" | "." | "..").then_some(segment)
}

/// The distance to the `}}` that closes a hole, past any strings and maps inside it.
fn hole_length(text: &str) -> Option<usize> {
    let (mut quote, mut escaped, mut depth) = (None, false, 0usize);
    for (at, c) in text.char_indices() {
        match (quote, c) {
            (Some(_), _) if escaped => escaped = false,
            (Some(_), '\\') => escaped = true,
            (Some(open), _) if c == open => quote = None,
            (None, '\'' | '"') => quote = Some(c),
            (None, '{') => depth += 1,
            (None, '}') if depth == 0 && text[at..].starts_with("}}") => return Some(at),
            (None, '}') => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    None
}

fn unclosed(at: usize) -> SyntaxError {
    SyntaxError {
        message: "this `{{` is never closed".to_owned(),
        help: Some("close it with `}}`, or write {{ '{{' }} for the braces themselves".to_owned()),
        span: at..at + 2,
    }
}
