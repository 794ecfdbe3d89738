//! The `Link` header, by RFC 8288.

use url::Url;

use super::{EvalError, Result};
use crate::value::Value;

const SPACES: [char; 2] = [' ', '\t'];

/// One link of a header.
struct Link<'a> {
    target: &'a str,
    parameters: Vec<(&'a str, String)>,
}

/// The target of the reply's first link with this relation, or null if it has none.
pub fn find(reply: &Value, relation: &str) -> Result<Value> {
    let Some(Value::Map(headers)) = reply.get("headers") else {
        let reply = reply.excerpt();
        return Err(EvalError(format!("link() takes a reply with headers, not {reply}")));
    };
    let Some((_, header)) = headers.iter().find(|(name, _)| name.eq_ignore_ascii_case("link"))
    else {
        return Ok(Value::Null);
    };
    let unreadable = |cause: &str| {
        EvalError(format!("cannot read the Link header {}: {cause}", header.excerpt()))
    };
    let text = header.as_str().ok_or_else(|| unreadable("it is not text"))?;
    let address = reply.get("url").and_then(Value::as_str).and_then(|url| Url::parse(url).ok());
    for link in parse(text).map_err(unreadable)? {
        if link.has_relation(relation) && link.is_from(address.as_ref()).map_err(unreadable)? {
            return Ok(link.target.into());
        }
    }
    Ok(Value::Null)
}

impl Link<'_> {
    /// Only the first parameter of a name counts.
    fn parameter(&self, wanted: &str) -> Option<&str> {
        let found = self.parameters.iter().find(|(name, _)| name.eq_ignore_ascii_case(wanted));
        found.map(|(_, value)| value.as_str())
    }

    /// Some services put commas between relations, or single quotes around them.
    fn has_relation(&self, wanted: &str) -> bool {
        let mut relations = self.parameter("rel").unwrap_or_default().split(SPACES);
        relations.any(|relation| {
            relation.eq_ignore_ascii_case(wanted)
                || relation.split([',', '\'']).any(|word| word.eq_ignore_ascii_case(wanted))
        })
    }

    /// An `anchor` can make it a link from some other resource than the reply.
    fn is_from(&self, address: Option<&Url>) -> Result<bool, &'static str> {
        let anchor = self.parameter("anchor").unwrap_or_default();
        if anchor.is_empty() {
            return Ok(true);
        }
        let mut address = address.ok_or("an anchor needs the reply's address")?.clone();
        address.set_fragment(None);
        Ok(address.join(anchor).map_err(|_| "an anchor is not an address")? == address)
    }
}

/// Several headers arrive joined by commas, and the list may have empty elements.
fn parse(mut rest: &str) -> Result<Vec<Link<'_>>, &'static str> {
    let mut links = Vec::new();
    loop {
        rest = rest.trim_start_matches([' ', '\t', ',']);
        if rest.is_empty() {
            return Ok(links);
        }
        let opened = rest.strip_prefix('<').ok_or("a link does not begin with <")?;
        let closed = opened.split_once('>').filter(|(target, _)| !target.contains('<'));
        let (target, after) = closed.ok_or("a < is never closed")?;
        rest = after.trim_start_matches(SPACES);
        let mut parameters = Vec::new();
        while let Some(after) = rest.strip_prefix(';') {
            rest = after;
            parameters.push(take_parameter(&mut rest)?);
        }
        if !rest.is_empty() && !rest.starts_with(',') {
            return Err("a ; or a , is missing");
        }
        links.push(Link { target: target.trim_matches(SPACES), parameters });
    }
}

/// Takes one parameter, and the spaces around it, off the front of `rest`.
fn take_parameter<'a>(rest: &mut &'a str) -> Result<(&'a str, String), &'static str> {
    *rest = rest.trim_start_matches(SPACES);
    let name = take_until(rest, &['=', ';', ',', ' ', '\t', '"', '<', ':']);
    *rest = rest.trim_start_matches(SPACES);
    let Some(after) = rest.strip_prefix('=') else { return Ok((name, String::new())) };
    *rest = after.trim_start_matches(SPACES);
    let Some(quoted) = rest.strip_prefix('"') else {
        let value = take_until(rest, &[';', ',', '"', '<']);
        return Ok((name, value.trim_end_matches(SPACES).to_owned()));
    };
    let mut value = String::new();
    let mut chars = quoted.chars();
    loop {
        match chars.next().ok_or("a quote is never closed")? {
            '"' => break,
            '\\' => value.extend(chars.next()),
            other => value.push(other),
        }
    }
    *rest = chars.as_str().trim_start_matches(SPACES);
    Ok((name, value))
}

fn take_until<'a>(rest: &mut &'a str, ends: &[char]) -> &'a str {
    let (taken, after) = rest.split_at(rest.find(ends).unwrap_or(rest.len()));
    *rest = after;
    taken
}
