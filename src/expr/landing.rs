//! Where a request ended up, compared with where it was sent.

use url::Url;

use crate::domains::site;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Landing {
    /// The page that was asked for, however its address is now spelled.
    Same,
    Home,
    /// A page beside the one asked for, such as `/p/2` for `/p/1`.
    Sibling,
    Elsewhere,
}

impl Landing {
    pub fn of(asked: &str, reached: &str) -> Option<Self> {
        let (asked, reached) = (Url::parse(asked).ok()?, Url::parse(reached).ok()?);
        let (from, to) = (segments(&asked), segments(&reached));
        let (mut changed, mut dropped) = (false, false);
        for (name, value) in asked.query_pairs().filter(|(name, _)| !is_tracking(name)) {
            match reached.query_pairs().find(|(other, _)| *other == name) {
                Some((_, other)) => changed |= other != value,
                None => {
                    dropped |= !to.iter().any(|segment| words(segment).any(|word| word == value))
                }
            }
        }
        let same_site = site(asked.host_str()?) == site(reached.host_str()?);
        let same_path = keeps_identity(&from, &to);
        let same_folder =
            from.len() == to.len() && from.len() > 1 && to.starts_with(&from[..from.len() - 1]);
        Some(if same_site && same_path && !changed && !dropped {
            Self::Same
        } else if to.iter().all(|segment| is_locale(segment)) && !changed {
            Self::Home
        } else if same_site && (same_path || same_folder) {
            Self::Sibling
        } else {
            Self::Elsewhere
        })
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Same => "same",
            Self::Home => "home",
            Self::Sibling => "sibling",
            Self::Elsewhere => "elsewhere",
        }
    }
}

fn segments(url: &Url) -> Vec<String> {
    let path = percent_encoding::percent_decode_str(url.path()).decode_utf8_lossy().to_lowercase();
    let bare = [".html", ".htm", ".php", ".aspx"].iter().find_map(|end| path.strip_suffix(end));
    let parts = bare.unwrap_or(&path).split('/');
    parts.filter(|part| !part.is_empty() && *part != "index").map(String::from).collect()
}

/// Whether the new path still has what named the page: shops add locales, categories and slugs.
fn keeps_identity(from: &[String], to: &[String]) -> bool {
    let named = |path: &'_ [String]| -> Vec<String> {
        path.iter().skip_while(|segment| is_locale(segment)).cloned().collect()
    };
    let (from, to) = (named(from), named(to));
    let Some(last) = from.last() else { return to.is_empty() };
    let is_id = |word: &&str| word.chars().filter(char::is_ascii_digit).count() >= 5;
    let ids = |path: &[String]| -> Vec<String> {
        path.iter().flat_map(|segment| words(segment)).filter(is_id).map(String::from).collect()
    };
    let (old_ids, new_ids) = (ids(&from), ids(&to));
    if !old_ids.is_empty() {
        return old_ids.iter().all(|id| new_ids.contains(id));
    }
    let numbered = last.chars().all(|c| c.is_ascii_digit());
    let slug_added = numbered
        && to.starts_with(&from[..from.len() - 1])
        && to.get(from.len() - 1).is_some_and(|segment| words(segment).next() == Some(last));
    let has_digit = |segment: &&String| segment.chars().any(|c| c.is_ascii_digit());
    slug_added
        || to.last() == Some(last) && from.iter().filter(has_digit).all(|part| to.contains(part))
}

fn words(segment: &str) -> impl Iterator<Item = &str> {
    segment.split(|c: char| !c.is_alphanumeric())
}

/// Such as `de` or `en-gb`.
fn is_locale(segment: &str) -> bool {
    let is_code = |code: &str| code.len() == 2 && code.chars().all(|c| c.is_ascii_alphabetic());
    segment.split(['-', '_']).count() <= 2 && segment.split(['-', '_']).all(is_code)
}

fn is_tracking(parameter: &str) -> bool {
    const NAMES: [&str; 8] =
        ["gclid", "fbclid", "msclkid", "srsltid", "ref", "source", "tag", "gad_source"];
    parameter.starts_with("utm_") || NAMES.contains(&parameter)
}
