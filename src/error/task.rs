//! Errors in a task file, shown at their line.

use std::fmt;
use std::ops::Range;

use miette::{GraphicalReportHandler, GraphicalTheme, LabeledSpan, NamedSource};

/// An error in a file, with its position. [`Self::in_file`] adds the file's text for display.
#[derive(Debug)]
pub struct Diagnostic {
    pub message: String,
    pub help: Option<String>,
    pub span: Option<Range<usize>>,
}

impl Diagnostic {
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), help: None, span: None }
    }

    pub fn at(span: Range<usize>, message: impl Into<String>) -> Self {
        Self { span: Some(span), ..Self::new(message) }
    }

    pub fn help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }

    pub fn in_file(mut self, name: &str, text: &str) -> TaskError {
        if let Some(help) = self.span.as_ref().and_then(|span| pasted_character(text, span.start)) {
            self.help =
                Some(self.help.map_or(help.to_owned(), |other| format!("{other}; also, {help}")));
        }
        let file = NamedSource::new(name, text.to_owned());
        TaskError(Box::new(Located { diagnostic: self, file }))
    }
}

/// Help for a line with a look-alike character, as pasted from a word processor or a web page.
fn pasted_character(text: &str, at: usize) -> Option<&'static str> {
    let start = text[..text.floor_char_boundary(at)].rfind('\n').map_or(0, |end| end + 1);
    text[start..].lines().next()?.chars().find_map(|c| match c {
        '\u{a0}' | '\u{202f}' | '\u{200b}' => {
            Some("this line has a non-breaking or invisible space; retype its spaces")
        }
        '‘' | '’' | '“' | '”' => {
            Some("this line has curly quotes; TOML and expressions need straight ones")
        }
        _ => None,
    })
}

/// Why a task was refused. It prints the line and a caret.
#[derive(Debug)]
pub struct TaskError(Box<Located>);

impl fmt::Display for TaskError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut theme = GraphicalTheme::none();
        theme.characters.error = String::new();
        let mut text = String::new();
        let handler = GraphicalReportHandler::new_themed(theme).with_wrap_lines(false);
        handler.render_report(&mut text, &*self.0)?;
        f.write_str(text.trim())
    }
}

impl std::error::Error for TaskError {}

#[derive(Debug, thiserror::Error)]
#[error("{}", diagnostic.message)]
struct Located {
    diagnostic: Diagnostic,
    file: NamedSource<String>,
}

impl miette::Diagnostic for Located {
    fn help(&self) -> Option<Box<dyn fmt::Display + '_>> {
        self.diagnostic.help.as_ref().map(|help| Box::new(help) as _)
    }

    fn source_code(&self) -> Option<&dyn miette::SourceCode> {
        Some(&self.file)
    }

    fn labels(&self) -> Option<Box<dyn Iterator<Item = LabeledSpan> + '_>> {
        let (span, text) = (self.diagnostic.span.clone()?, self.file.inner());
        let start = text.floor_char_boundary(span.start);
        let line_end = text[start..].find('\n').map_or(text.len(), |at| start + at);
        let end = text.floor_char_boundary(span.end).clamp(start, line_end);
        Some(Box::new(std::iter::once(LabeledSpan::underline(start..end))))
    }
}
