//! Where a request ended up, compared with where it was sent.

use url::Url;

use super::short_link;
use crate::domains::site;

/// The answer of the function `landing()`.
#[derive(Clone, Copy, Debug, PartialEq, strum::AsRefStr)]
#[strum(serialize_all = "lowercase")]
pub enum Landing {
    /// The page that was asked for, however its address is now spelled.
    Same,
    Home,
    /// A page beside the one asked for, such as `/p/2` for `/p/1`.
    Sibling,
    Elsewhere,
}

impl Landing {
    /// `via` are the addresses that redirected, in order.
    pub fn of(asked: &str, reached: &str, via: &[&str]) -> Option<Self> {
        let (mut asked, reached) = (Url::parse(asked).ok()?, Url::parse(reached).ok()?);
        let onward = via.iter().filter_map(|address| Url::parse(address).ok());
        // A short link names no page, so the address that it leads to stands in for it.
        for next in onward.chain([reached.clone()]) {
            if next == asked {
                continue;
            }
            if let Some(wrapped) = short_link::wrapped_address(&asked, &next) {
                asked = wrapped;
            } else if short_link::is_short(&asked, &next) && !is_front_page(&segments(&next)) {
                asked = next;
            } else if !short_link::is_respelled(&asked, &next) {
                break;
            }
        }
        Self::between(&asked, &reached)
    }

    fn between(asked: &Url, reached: &Url) -> Option<Self> {
        let (from, to) = (segments(asked), segments(reached));
        let fragments = asked.fragment().zip(reached.fragment());
        let mut changed = fragments.is_some_and(|(one, other)| one != other && !one.contains('/'));
        let mut dropped =
            reached.fragment().is_none() && asked.fragment().is_some_and(sets_variant);
        for (name, value) in asked.query_pairs().filter(|(name, _)| !is_tracking(name)) {
            match reached.query_pairs().find(|(other, _)| *other == name) {
                Some((_, other)) => changed |= other != value,
                None => dropped |= !has_word(&to, &value),
            }
        }
        let same_site = site(asked.host_str()?) == site(reached.host_str()?);
        let same_path = keeps_identity(&from, &to);
        let same_folder =
            from.len() == to.len() && from.len() > 1 && to.starts_with(&from[..from.len() - 1]);
        Some(if same_site && same_path && !changed && !dropped {
            Self::Same
        } else if is_front_page(&to) && !changed {
            Self::Home
        } else if same_site && (same_path || same_folder) {
            Self::Sibling
        } else {
            Self::Elsewhere
        })
    }
}

/// Such as `variant=7`. Shops drop other fragments, which only track a visitor or name a place.
fn sets_variant(fragment: &str) -> bool {
    const WORDS: [&str; 6] = ["variant", "sku", "size", "color", "colour", "option"];
    let mut names = fragment.split('&').filter_map(|pair| Some(pair.split_once('=')?.0));
    names.any(|name| WORDS.iter().any(|word| name.to_lowercase().contains(word)))
}

/// The path's steps, with those of a single-page shop's route after the `#`.
fn segments(url: &Url) -> Vec<String> {
    const EXTENSIONS: [&str; 4] = [".html", ".htm", ".php", ".aspx"];
    let route =
        url.fragment().and_then(|fragment| fragment.trim_start_matches('!').strip_prefix('/'));
    let path = format!("{}/{}", url.path(), route.unwrap_or_default());
    let path = percent_encoding::percent_decode_str(&path).decode_utf8_lossy().to_lowercase();
    let parts = (path.split('/'))
        .map(|part| EXTENSIONS.iter().find_map(|end| part.strip_suffix(end)).unwrap_or(part));
    parts.filter(|part| !part.is_empty() && *part != "index").map(String::from).collect()
}

/// Whether the new path still has what named the page: shops add locales, categories and slugs.
fn keeps_identity(from: &[String], to: &[String]) -> bool {
    let (from, to) = (naming_part(from), naming_part(to));
    let (Some((name, folders)), Some(new_name)) = (from.split_last(), to.last()) else {
        return from.is_empty() && is_front_page(to);
    };
    let digits = |text: &str| text.chars().filter(char::is_ascii_digit).count();
    let ids: Vec<&str> = words(name).filter(|word| digits(word) >= 5).collect();
    if !ids.is_empty() {
        return ids.iter().all(|id| has_word(to, id));
    }
    let slug_added = digits(name) == name.len()
        && to.starts_with(folders)
        && to.get(folders.len()).is_some_and(|segment| words(segment).next() == Some(name));
    // After a slug, one plain word may be a view of the product, and not its name.
    let is_plain = digits(name) == 0 && words(name).count() == 1;
    let mut specific =
        folders.iter().filter(|folder| digits(folder) > 0 || is_plain && words(folder).count() > 1);
    slug_added || new_name == name && specific.all(|folder| to.contains(folder))
}

/// A path without its locale, and without an ending that every product has.
fn naming_part(mut path: &[String]) -> &[String] {
    const ENDINGS: [&str; 8] =
        ["p", "pd", "buy", "detail", "details", "overview", "product", "view"];
    loop {
        path = match path {
            [first, rest @ ..] if !rest.is_empty() && is_locale(first) => rest,
            [rest @ .., last] if !rest.is_empty() && ENDINGS.contains(&last.as_str()) => rest,
            _ => return path,
        };
    }
}

fn is_front_page(path: &[String]) -> bool {
    path.iter().all(|segment| is_locale(segment))
}

fn has_word(path: &[String], wanted: &str) -> bool {
    path.iter().any(|segment| words(segment).any(|word| word == wanted))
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
    const NAMES: [&str; 17] = [
        "gclid",
        "gbraid",
        "wbraid",
        "fbclid",
        "msclkid",
        "srsltid",
        "igshid",
        "ref",
        "ref_",
        "source",
        "tag",
        "gad_source",
        "spm",
        "si",
        "mkcid",
        "mkevt",
        "mkrid",
    ];
    parameter.starts_with("utm_") || parameter.contains("share") || NAMES.contains(&parameter)
}
