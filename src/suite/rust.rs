//! Finding the items of a Rust file that are marked for tests.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

/// An item with its attributes and its line's end.
pub struct TestItem {
    pub range: Range<usize>,
    /// Whether it is inside another item.
    pub is_nested: bool,
}

/// What must be stepped over or counted to find the end of an item.
static TOKEN: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(r##"//[^\n]*|(?s:/\*.*?\*/)|\b[bc]?r#*"|"(?s:[^"\\]|\\.)*"|'(?:[^'\\]|\\.[^']*)'|#\[|[{}\[\];]"##).ok()
});

static MARK: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(r"^#\[(cfg\((all\(|any\()?test\b|(\w+::)*(rs)?test(_case)?\b)").ok()
});

pub fn test_items(text: &str) -> Vec<TestItem> {
    let (Some(token), Some(mark)) = (&*TOKEN, &*MARK) else { return Vec::new() };
    let (mut items, mut at, mut depth) = (Vec::new(), 0, 0usize);
    // Where the attributes of the item being read begin, and for a test, its start and its depth.
    let (mut attributes, mut open) = (None, None::<(usize, usize)>);
    while let Some(found) = token.find_at(text, at) {
        at = found.end();
        match found.as_str() {
            "#[" => {
                let start = *attributes.get_or_insert(found.start());
                if open.is_none() && mark.is_match(&text[found.start()..]) {
                    open = Some((start, depth));
                }
                depth += 1;
            }
            "[" => depth += 1,
            "]" => depth = depth.saturating_sub(1),
            sign @ ("{" | "}" | ";") => {
                attributes = None;
                depth = (depth + usize::from(sign == "{")).saturating_sub(usize::from(sign == "}"));
                if let Some((start, own_depth)) = open.take_if(|open| depth <= open.1) {
                    let rest = &text[at..];
                    at += [";\n", ";", "\r\n", "\n"]
                        .iter()
                        .find(|it| rest.starts_with(**it))
                        .map_or(0, |it| it.len());
                    items.push(TestItem { range: start..at, is_nested: own_depth > 0 });
                }
            }
            raw if raw.starts_with(['r', 'b', 'c']) => {
                let closing = format!("\"{}", "#".repeat(raw.matches('#').count()));
                at = text[at..].find(&closing).map_or(text.len(), |end| at + end + closing.len());
            }
            _ => {}
        }
    }
    items
}
