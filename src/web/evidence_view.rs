//! One piece of evidence, in the form in which a person can best read it.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::Serialize;
use serde_json::Value as Json;

use crate::engine::{EvidenceKind, EvidenceRef};
use crate::html;
use crate::image::ImageFormat;

/// How much of one piece is shown in place. A link leads to the rest.
const MAX_TEXT_BYTES: usize = 24 << 10;
const MAX_DIFF_BYTES: usize = 128 << 10;

/// Where evidence is shown.
#[derive(Clone, Copy, PartialEq)]
pub enum Medium {
    Served,
    /// A file that must hold all that it shows.
    Report,
}

/// How a template shows one piece of evidence.
#[derive(Serialize)]
#[serde(tag = "form", rename_all = "snake_case")]
pub enum Form {
    Picture {
        address: String,
    },
    Page {
        content_type: Option<String>,
    },
    Diff {
        lines: Vec<DiffLine>,
        cut: bool,
    },
    /// What the product reader made of a page.
    Product {
        reading: Json,
    },
    /// What each of a stage's selectors matched.
    Fields {
        fields: Json,
    },
    Text {
        text: String,
        cut: bool,
    },
    /// It is not text, or the page has no more room.
    Elsewhere,
    Damaged,
}

#[derive(Serialize)]
pub struct DiffLine {
    role: Role,
    text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Role {
    File,
    Hunk,
    Added,
    Removed,
    Context,
}

impl Form {
    /// `content_type` is that of the reply, if this is a reply's body.
    pub fn of(
        piece: &EvidenceRef,
        bytes: &[u8],
        content_type: Option<&str>,
        medium: Medium,
    ) -> Self {
        if let Some(picture) = ImageFormat::of(bytes).map(ImageFormat::media_type) {
            let address = match medium {
                Medium::Served => format!("/api/evidence?hash={}", piece.hash),
                Medium::Report => {
                    format!("data:{picture};base64,{}", BASE64_STANDARD.encode(bytes))
                }
            };
            return Self::Picture { address };
        }
        if piece.kind == EvidenceKind::Response && is_page(bytes, content_type) {
            return match medium {
                Medium::Served => Self::Page { content_type: content_type.map(Into::into) },
                Medium::Report => Self::Elsewhere,
            };
        }
        let json = (bytes.len() <= 4 * MAX_TEXT_BYTES).then(|| serde_json::from_slice(bytes).ok());
        match (piece.kind, json.flatten()) {
            (EvidenceKind::Fragment, Some(reading @ Json::Object(_))) => Self::Product { reading },
            (EvidenceKind::Fragment, Some(fields @ Json::Array(_))) => Self::Fields { fields },
            (EvidenceKind::Diff, _) => {
                let (text, cut) = beginning(bytes, None, MAX_DIFF_BYTES);
                Self::Diff { lines: diff_lines(&text), cut }
            }
            _ => match beginning(bytes, content_type, MAX_TEXT_BYTES) {
                (text, _) if text.contains('\0') => Self::Elsewhere,
                (text, cut) => Self::Text { text, cut },
            },
        }
    }
}

fn is_page(bytes: &[u8], content_type: Option<&str>) -> bool {
    let opens_tag = || bytes.trim_ascii_start().starts_with(b"<");
    let is_empty = bytes.trim_ascii().is_empty();
    !is_empty && content_type.map_or_else(opens_tag, |it| it.to_ascii_lowercase().contains("html"))
}

/// As much text as is shown, and whether there is more.
fn beginning(bytes: &[u8], content_type: Option<&str>, max_bytes: usize) -> (String, bool) {
    let start = &bytes[..bytes.len().min(max_bytes + 4)];
    let mut text = match content_type {
        None => String::from_utf8_lossy(start).into_owned(),
        // The whole is decoded, since a cut inside a character would make valid text invalid.
        Some(_) => html::decode(bytes, content_type).text.into_owned(),
    };
    let cut = text.len() > max_bytes || start.len() < bytes.len();
    text.truncate(text.floor_char_boundary(max_bytes));
    (text, cut)
}

fn diff_lines(diff: &str) -> Vec<DiffLine> {
    // Inside a hunk, `--- x` is a removed line and not a file's name.
    let mut in_hunk = false;
    let line = |text: &str| {
        let role = match text.bytes().next() {
            Some(b'@') => Role::Hunk,
            Some(b'+') if in_hunk => Role::Added,
            Some(b'-') if in_hunk => Role::Removed,
            Some(b' ' | b'\\') | None if in_hunk => Role::Context,
            _ => Role::File,
        };
        in_hunk = role != Role::File;
        DiffLine { role, text: text.to_owned() }
    };
    diff.lines().map(line).collect()
}

#[cfg(test)]
mod tests {
    use super::Role::{Added, Context, File, Hunk, Removed};
    use super::diff_lines;

    #[test]
    fn a_changed_line_that_looks_like_a_header_is_still_a_change() {
        let diff = "diff --git a/q b/q\n--- a/q\n+++ b/q\n@@ -1,2 +1,2 @@\n same\n--- note\n+++ i\n\
                    diff --git a/r b/r\n--- a/r\n";
        let roles: Vec<_> = diff_lines(diff).iter().map(|line| line.role).collect();
        assert_eq!(roles, [File, File, File, Hunk, Context, Removed, Added, File, File]);
    }
}
