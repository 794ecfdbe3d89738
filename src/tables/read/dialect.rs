//! Works out from the start of a text file what separates its cells.

use super::InputSchema;
use super::delimited::{Delimited, Dialect, declared_separator};
use super::header::{by_names, commonest};
use super::line::Line;
use super::links::looks_like_url;
use super::notes::Notes;

/// Where two fit equally, the later wins: it is less likely to occur inside a cell.
const SEPARATORS: [char; 4] = [',', '|', ';', '\t'];
const LINES_TO_JUDGE: usize = 200;

pub fn detect(head: &str, wanted: &InputSchema, notes: &Notes) -> Dialect {
    let table = |separator| Dialect {
        separator: Some(separator),
        comments: wanted.url().is_some(),
        guarded: false,
    };
    if let Some(separator) = declared_separator(head) {
        return table(separator);
    }

    let list = Dialect { comments: true, ..Dialect::default() };
    let whole_lines: Vec<&str> = (head.split(['\r', '\n']))
        .filter(|line| !line.trim().is_empty() && !line.starts_with('#'))
        .take(LINES_TO_JUDGE)
        .collect();
    let urls: Vec<&str> = whole_lines.iter().copied().filter(|line| looks_like_url(line)).collect();
    let is_mostly_urls = urls.len() * 3 >= whole_lines.len() && !urls.is_empty();
    let one_column = Dialect { comments: is_mostly_urls || wanted.url().is_some(), ..list };

    let fits = SEPARATORS.map(|separator| (Fit::of(head, table(separator), wanted), separator));
    let Some((fit, separator)) = fits.into_iter().max_by_key(|(fit, _)| *fit) else {
        return one_column;
    };
    if fit.names > 0 {
        return if fit.splits_header { table(separator) } else { one_column };
    }
    if is_mostly_urls {
        let header = whole_lines.iter().take_while(|line| !looks_like_url(line)).last();
        if let Some(separator) = separator_after_urls(header.copied(), &urls) {
            return table(separator);
        }
        if header.is_none() && urls.len() > 1 && urls.iter().all(|url| url.contains([',', ';'])) {
            notes.say("each line was read as one URL; if it has several cells, add a header");
        }
        return list;
    }
    // In one column of text, some lines have a comma by chance, but the first has none.
    let splits_first = whole_lines.first().is_some_and(|line| line.contains(separator));
    let has_title = fit.has_labels && fit.even_rows * 2 >= whole_lines.len();
    let is_table = fit.even_rows > 0 && (splits_first || has_title);
    if is_table { table(separator) } else { one_column }
}

/// How well a separator explains the text. Earlier fields weigh more.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Fit {
    /// The wanted names that appear in one row.
    names: usize,
    splits_header: bool,
    /// The rows that have the usual number of cells, where that is more than one.
    even_rows: usize,
    has_labels: bool,
}

impl Fit {
    fn of(head: &str, dialect: Dialect, wanted: &InputSchema) -> Self {
        let lines: Vec<Line> = (Delimited::new(head.as_bytes(), dialect).map_while(Result::ok))
            .take(LINES_TO_JUDGE)
            .collect();
        let header = by_names(&lines, wanted);
        let lengths = || lines.iter().map(|line| line.cells.len()).filter(|&length| length > 1);
        let usual = commonest(lengths());
        Self {
            names: header.map_or(0, |(_, names)| names),
            splits_header: header.is_some_and(|(index, _)| lines[index].cells.len() > 1),
            even_rows: lengths().filter(|&length| length == usual).count(),
            has_labels: lines.iter().any(|line| line.cells.len() == usual && line.is_labels()),
        }
    }
}

/// Commas and semicolons are legal in a URL, so it takes more than their presence to make a table.
fn separator_after_urls(header: Option<&str>, urls: &[&str]) -> Option<char> {
    SEPARATORS.into_iter().rev().find(|&separator| {
        let in_header = header.is_some_and(|header| header.contains(separator));
        let begins_cell = |rest: &str| {
            let rest = rest.split(" #").next().unwrap_or(rest).trim_end();
            in_header
                || matches!(separator, '\t' | '|')
                || rest.is_empty()
                || rest.contains([' ', '"'])
                || looks_like_url(rest)
        };
        let is_split =
            |url: &&&str| url.split_once(separator).is_some_and(|(_, rest)| begins_cell(rest));
        urls.iter().filter(is_split).count() * 2 > urls.len()
    })
}
