//! Reads a JSON list, an object that wraps one, or JSON Lines.

use std::fs::File;
use std::iter;
use std::sync::Arc;

use serde_json::value::RawValue;

use super::InputSchema;
use super::doubt::Suspicion;
use super::error::{InputErrorKind, Result};
use super::json_cell::{Entries, JsonCell};
use super::json_scanner::{Position, Scanner};
use super::limits::Limit;
use super::links::looks_like_url;
use super::names::{fold, trim};
use super::notes::Notes;
use super::record::{Field, NamedRow, NamedRows, Place};
use crate::tables::Format;

/// A bracket alone proves nothing: a CSV file can begin with `[Report]`.
pub fn is_json(head: &str, named_as: Option<Format>) -> bool {
    let is_filler = |line: &&str| ["//", "#", "```"].iter().any(|mark| line.starts_with(mark));
    let lines = head.split(['\r', '\n']).map(str::trim).filter(|line| !is_filler(line));
    let mut tokens = lines.flat_map(str::chars).filter(|c| !c.is_whitespace());
    let is_named = matches!(named_as, Some(Format::Json | Format::Jsonl));
    match (tokens.next(), tokens.next()) {
        (Some('['), Some('{' | '[' | '"' | ']')) | (Some('{'), Some('"' | '}')) => true,
        (Some('['), Some('0'..='9')) => is_named || head.trim_end().ends_with(']'),
        (Some('[' | '{' | '"'), _) => is_named,
        _ => false,
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Layout {
    /// Values one after another.
    Lines,
    List,
    /// A list inside an object, whose end has been checked already.
    Wrapped,
    Finished,
}

struct Items {
    scanner: Scanner,
    layout: Layout,
    count: u64,
    /// The column for items that are not objects.
    bare_name: Option<Arc<str>>,
    /// The folded name of the key column.
    key: Option<String>,
}

pub fn open(
    file: File,
    named_as: Option<Format>,
    wanted: &InputSchema,
    notes: &Notes,
) -> Result<NamedRows> {
    let mut scanner = Scanner::new(file);
    let first = scanner.next_token()?;
    let mut start = scanner.position();
    let mut layout = if first == Some(b'[') { Layout::List } else { Layout::Lines };
    if first == Some(b'{') {
        let members = members(&mut scanner)?;
        let is_alone = scanner.next_token()?.is_none();
        let is_one_item = named_as == Some(Format::Jsonl) && wanted.required().next().is_none();
        if is_alone
            && !is_one_item
            && let Some(list) = wrapped_list(&members, wanted, notes)?
        {
            notes.say(format!("took the items from the list {:?}", list.name));
            start = list.position;
            layout = Layout::Wrapped;
        }
    }
    scanner.go_to(start)?;
    if layout != Layout::Lines {
        scanner.next_token()?;
        scanner.consume(b'[');
    }
    let bare_name = wanted.url().or(wanted.required().next()).map(Arc::from);
    let key = wanted.key.as_deref().map(fold);
    let mut items = Items { scanner, layout, count: 0, bare_name, key };
    Ok(NamedRows::without_header(iter::from_fn(move || items.next_record().transpose())))
}

struct Member {
    name: String,
    position: Position,
    shape: Shape,
}

#[derive(Clone, Copy, PartialEq)]
enum Shape {
    Objects,
    Values,
    EmptyList,
    Other,
}

/// Lists the members of an object without holding its values, one of which may be the whole input.
fn members(scanner: &mut Scanner) -> Result<Vec<Member>> {
    let mut members = Vec::new();
    scanner.consume(b'{');
    while scanner.next_token()? == Some(b'"') {
        let line = scanner.position().line;
        let text = scanner.value()?;
        let name = serde_json::from_slice(&text).map_err(|error| invalid(&error, &text, line))?;
        if scanner.next_token()? != Some(b':') {
            return Err(scanner.invalid("expected `:`"));
        }
        scanner.consume(b':');
        let first = scanner.next_token()?;
        let position = scanner.position();
        let mut shape = Shape::Other;
        if first == Some(b'[') {
            scanner.consume(b'[');
            shape = match scanner.next_token()? {
                Some(b'{') => Shape::Objects,
                Some(b']') => Shape::EmptyList,
                _ => Shape::Values,
            };
            scanner.go_to(position)?;
        }
        scanner.skip_value()?;
        members.push(Member { name, position, shape });
        Limit::Columns.check(members.len(), Place::line(line))?;
    }
    if scanner.next_token()? != Some(b'}') {
        return Err(scanner.invalid("expected a name in double quotes, or `}`"));
    }
    scanner.consume(b'}');
    Ok(members)
}

/// The list that a lone object wraps, unless the object is itself the only item.
fn wrapped_list<'a>(
    members: &'a [Member],
    wanted: &InputSchema,
    notes: &Notes,
) -> Result<Option<&'a Member>> {
    let with_shape = |shape| members.iter().filter(move |member| member.shape == shape);
    let has_wanted = |name| with_shape(Shape::Other).any(|member| fold(&member.name) == fold(name));
    if wanted.required().any(has_wanted) {
        if let Some(list) = with_shape(Shape::Objects).next() {
            notes.say(format!("was read as one item, with the list {:?} as a cell", list.name));
        }
        return Ok(None);
    }
    for shape in [Shape::Objects, Shape::Values, Shape::EmptyList] {
        match with_shape(shape).collect::<Vec<_>>()[..] {
            [] => {}
            [list] => return Ok(Some(list)),
            ref lists => {
                let names = lists.iter().map(|list| list.name.clone()).collect();
                return Err(InputErrorKind::SeveralLists(names));
            }
        }
    }
    Ok(None)
}

impl Items {
    fn next_record(&mut self) -> Result<Option<NamedRow>> {
        match (self.layout, self.scanner.next_token()?) {
            (Layout::Finished, _) | (Layout::Lines, None) => return Ok(None),
            (_, None) => {
                return Err(self.scanner.invalid("the list is not closed; the file is cut short"));
            }
            (Layout::List | Layout::Wrapped, Some(b']')) => {
                self.scanner.consume(b']');
                if self.layout == Layout::List && self.scanner.next_token()?.is_some() {
                    return Err(self.scanner.invalid("more text follows the list"));
                }
                self.layout = Layout::Finished;
                return Ok(None);
            }
            _ => {}
        }
        self.count += 1;
        let line = self.scanner.position().line;
        // A whole list is often on one line, so its items go by their position.
        let place =
            if self.layout == Layout::Lines { Place::line(line) } else { Place::item(self.count) };
        let text = self.scanner.value()?;
        let malformed = |error| invalid(&error, &text, line);
        let mut suspicion = None;
        let mut field = |name: Arc<str>, raw: &RawValue| -> Result<Field> {
            // Text is measured later, without its escapes.
            if !raw.get().starts_with('"') {
                Limit::CellBytes.check(raw.get().len(), place)?;
            }
            let is_key = self.key.as_ref().is_some_and(|key| *key == fold(&name));
            let cell = if is_key { JsonCell::read_key(raw) } else { JsonCell::read(raw) };
            let JsonCell { value, has_long_number } =
                cell.map_err(|error| invalid(&error, raw.get().as_bytes(), line))?;
            if has_long_number {
                suspicion = Some(Suspicion::LongNumber);
            }
            Ok(Field { name, value, link: None, number: None })
        };
        let fields = match text.first() {
            Some(b'[') => return Err(InputErrorKind::NestedList(place)),
            Some(b'{') => {
                let Entries(entries) = serde_json::from_slice(&text).map_err(malformed)?;
                Limit::Columns.check(entries.len(), place)?;
                let named = entries.into_iter().map(|(name, raw)| field(trim(&name).into(), raw));
                named.collect::<Result<_>>()?
            }
            _ => {
                let raw: &RawValue = serde_json::from_slice(&text).map_err(malformed)?;
                let is_url = looks_like_url(raw.get().trim_matches('"'));
                let default = || if is_url { "url" } else { "value" }.into();
                vec![field(self.bare_name.get_or_insert_with(default).clone(), raw)?]
            }
        };
        Ok(Some(NamedRow { place, fields, suspicion }))
    }
}

/// Places an error from the text of one value in the file, and quotes what surrounds it.
fn invalid(error: &serde_json::Error, text: &[u8], first_line: u64) -> InputErrorKind {
    const CONTEXT: usize = 16;
    let message = error.to_string();
    let cause = message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause);
    let lines_above = error.line().saturating_sub(1);
    let line = text.split(|&byte| byte == b'\n').nth(lines_above).unwrap_or_default();
    let end = line.len().min(error.column() + CONTEXT);
    let near = String::from_utf8_lossy(&line[end.saturating_sub(2 * CONTEXT)..end]);
    let near = near.trim_matches([' ', '\t', '\r', char::REPLACEMENT_CHARACTER]);
    InputErrorKind::Json {
        line: first_line + lines_above as u64,
        cause: format!("{cause} near `{near}`"),
    }
}
