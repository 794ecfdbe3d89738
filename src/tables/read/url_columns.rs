//! Finds the columns of a catalogue that hold competitors' addresses.

use std::collections::HashSet;
use std::sync::Arc;

use indexmap::IndexSet;
use url::Url;

use super::error::{InputErrorKind, Result};
use super::links::{is_whole_url, looks_like_url};
use super::names::{fold, listed, nearest, trim};
use super::notes::Notes;
use super::record::{Field, NamedRow};
use crate::domains::HostPattern;

const PICTURE_WORDS: [&str; 12] = [
    "image",
    "images",
    "img",
    "picture",
    "pictures",
    "photo",
    "photos",
    "thumbnail",
    "bild",
    "foto",
    "imagen",
    "immagine",
];
const PICTURE_ENDINGS: [&str; 7] = ["jpg", "jpeg", "png", "gif", "webp", "avif", "svg"];
const OWN_WORDS: [&str; 8] = ["our", "ours", "own", "my", "unser", "unsere", "notre", "nuestra"];

/// What the user has said about a catalogue's columns of addresses.
#[derive(Clone, Debug, Default)]
pub struct UrlChoice {
    /// The competitors' columns. With none, they are found by what they hold.
    pub competitors: Vec<String>,
    /// The headings or hosts of the user's own shop.
    pub own_shop: Vec<String>,
    /// Headings that describe the product. A link behind such a cell is no competitor's, unless
    /// there is no other.
    pub descriptions: Vec<String>,
}

/// The address in one cell of a catalogue.
#[derive(Clone, Debug, PartialEq)]
pub struct UrlCell {
    pub column: Arc<str>,
    pub url: String,
}

/// The columns whose cells are items.
#[derive(Default)]
pub struct UrlColumns {
    chosen: IndexSet<Arc<str>>,
    /// Empty in the first rows. One joins if its first filled cell is an address.
    undecided: HashSet<Arc<str>>,
    choice: UrlChoice,
}

impl UrlChoice {
    pub fn is_own_shop(&self, address: &str) -> bool {
        let own = || self.own_shop.iter().filter_map(|host| HostPattern::parse(host));
        !self.own_shop.is_empty()
            && Url::parse(address)
                .is_ok_and(|url| own().any(|own| HostPattern::matching(&url).contains(&own)))
    }

    /// Why a column with these addresses is no competitor's.
    fn exclusion(&self, heading: &str, urls: &[&str]) -> Option<&'static str> {
        let lower = heading.to_lowercase();
        let has = |words: &[&str]| {
            lower.split(|c: char| !c.is_alphabetic()).any(|word| words.contains(&word))
        };
        let most = |test: &dyn Fn(&str) -> bool| {
            urls.iter().filter(|url| test(url)).count() * 2 > urls.len()
        };
        let is_named = self.own_shop.iter().any(|own| fold(own) == fold(heading));
        if most(&is_picture) || (has(&PICTURE_WORDS) && is_only_about_pictures(&lower)) {
            Some("pictures")
        } else if is_named || has(&OWN_WORDS) || most(&|url| self.is_own_shop(url)) {
            Some("your own shop")
        } else {
            None
        }
    }
}

/// "B&H Photo" is a shop, and "Main photo URL" is not.
fn is_only_about_pictures(heading: &str) -> bool {
    const FILLERS: [&str; 7] = ["", "url", "link", "src", "product", "main", "additional"];
    let mut words = heading.split(|c: char| !c.is_alphabetic());
    words.all(|word| PICTURE_WORDS.contains(&word) || FILLERS.contains(&word))
}

fn is_picture(url: &str) -> bool {
    let path = url.split(['?', '#']).next().unwrap_or(url).to_lowercase();
    path.rsplit_once('.').is_some_and(|(_, ending)| PICTURE_ENDINGS.contains(&ending))
}

/// A cell's address, or else its text. A label gives way to its link.
fn content(field: &Field) -> String {
    let text = field.value.to_string();
    match &field.link {
        Some(link) if !is_whole_url(&text) => link.clone(),
        _ => trim(&text).to_owned(),
    }
}

impl UrlColumns {
    /// Decides on the first rows.
    pub fn choose(
        found: &IndexSet<Arc<str>>,
        head: &[NamedRow],
        choice: &UrlChoice,
        notes: &Notes,
    ) -> Result<Self> {
        let names: Vec<String> = found.iter().map(|name| name.to_string()).collect();
        let column = |name: &str| {
            let exact = found.get(name);
            exact.or_else(|| found.iter().find(|it| fold(it) == fold(name))).cloned().ok_or_else(
                || {
                    let (name, nearest) = (name.to_owned(), nearest(name, &names));
                    InputErrorKind::NoColumn { name, found: names.clone(), nearest }
                },
            )
        };
        let mut columns = Self { choice: choice.clone(), ..Self::default() };
        if !choice.competitors.is_empty() {
            columns.chosen =
                choice.competitors.iter().map(|it| column(it)).collect::<Result<_>>()?;
            return Ok(columns);
        }
        let excluded = columns.sort_out(found, head);
        let listing =
            |all: &IndexSet<Arc<str>>| listed(&Vec::from_iter(all.iter().map(|it| it.to_string())));
        if let Ok(url) = column("url") {
            columns.chosen.shift_remove(&url);
            if !columns.chosen.is_empty() {
                let others = listing(&columns.chosen);
                notes.say(format!(
                    "only the column {url:?} is fetched; to fetch {others}, name them in the variable `competitors`"
                ));
            }
            return Ok(Self { chosen: [url].into(), undecided: HashSet::new(), ..columns });
        }
        let describes = |name: &Arc<str>| choice.descriptions.contains(&fold(name));
        if !columns.chosen.iter().all(describes) {
            columns.chosen.retain(|name| !describes(name));
        }
        match (columns.chosen.len(), excluded.as_slice()) {
            // With nothing else to fetch, a list of one's own pages is meant.
            (0, [(only, "your own shop")]) => drop(columns.chosen.insert(only.clone())),
            (0, _) if head.is_empty() => return Err(InputErrorKind::NoRows(names.clone())),
            (0, _) => return column("url").map(|_| columns),
            _ => {
                for (name, why) in &excluded {
                    notes.say(format!(
                        "the column {name:?} is not fetched, because it is for {why}"
                    ));
                }
            }
        }
        match columns.chosen.len() {
            1 if found.len() == 1 => {}
            1 => notes.say(format!("took the column {} as \"url\"", listing(&columns.chosen))),
            _ => notes.say(format!("the competitors are {}", listing(&columns.chosen))),
        }
        Ok(columns)
    }

    /// Gives the columns of addresses that are no competitor's, each with the reason.
    fn sort_out(
        &mut self,
        found: &IndexSet<Arc<str>>,
        head: &[NamedRow],
    ) -> Vec<(Arc<str>, &'static str)> {
        let mut excluded = Vec::new();
        for name in found {
            let fields =
                head.iter().filter_map(|row| row.fields.iter().find(|it| it.name == *name));
            let cells: Vec<String> = fields.map(content).filter(|it| !it.is_empty()).collect();
            let (urls, others): (Vec<&str>, Vec<&str>) =
                cells.iter().map(String::as_str).partition(|cell| looks_like_url(cell));
            // "n/a" may fill most of a competitor's column, so each text counts once.
            let others: HashSet<&str> = others.into_iter().collect();
            if cells.is_empty() {
                self.undecided.insert(name.clone());
            } else if !urls.is_empty() && urls.len() >= others.len() {
                match self.choice.exclusion(name, &urls) {
                    Some(why) => excluded.push((name.clone(), why)),
                    None => drop(self.chosen.insert(name.clone())),
                }
            }
        }
        excluded
    }

    pub fn names(&self) -> &IndexSet<Arc<str>> {
        &self.chosen
    }

    /// In a table with one such column, any cell of it counts, so that a bad one goes to a person.
    pub fn cells(&mut self, row: &NamedRow, notes: &Notes) -> Vec<UrlCell> {
        let mut cells = Vec::new();
        for field in &row.fields {
            if !self.chosen.contains(&field.name) && !self.undecided.contains(&field.name) {
                continue;
            }
            let url = content(field);
            if url.is_empty() {
                continue;
            }
            if self.undecided.remove(&field.name) {
                if !is_whole_url(&url) || self.choice.exclusion(&field.name, &[&url]).is_some() {
                    continue;
                }
                notes.say_of("also took as competitors", format_args!("{:?}", field.name));
                self.chosen.insert(field.name.clone());
            }
            let parts = || url.split_whitespace().map(|part| part.trim_end_matches([',', ';']));
            if parts().count() > 1 && parts().all(is_whole_url) {
                let cell = |url: &str| UrlCell { column: field.name.clone(), url: url.to_owned() };
                cells.extend(parts().map(cell));
            } else if self.chosen.len() == 1 || looks_like_url(&url) || url.contains("://") {
                cells.push(UrlCell { column: field.name.clone(), url });
            } else {
                let example = format_args!("{:?} in {}", field.name, row.place);
                notes.say_of("these cells hold no address, and are left out", example);
            }
        }
        cells
    }
}
