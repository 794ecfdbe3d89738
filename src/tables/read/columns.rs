//! Matches an input's columns with those that the task wants.

use std::collections::HashMap;
use std::sync::Arc;

use indexmap::IndexSet;

use super::InputSchema;
use super::error::{InputErrorKind, Result};
use super::limits::Limit;
use super::links::looks_like_url;
use super::names::{fold, nearest, trim};
use super::notes::Notes;
use super::record::{Field, NamedRow, NamedRows, Place, sample};
use super::url_columns::{UrlCell, UrlColumns};
use crate::value::{Fields, Value};

/// The name that each of an input's columns has in the task.
pub struct Columns {
    wanted: InputSchema,
    /// The name in a row's cells, for each name in the input.
    spellings: HashMap<Arc<str>, Arc<str>>,
    /// The column whose links become `url`, and the task's spelling of `url`.
    url_from_links: Option<(Arc<str>, Arc<str>)>,
    key_is_url: bool,
    url_columns: Option<UrlColumns>,
    names: Vec<String>,
}

impl Columns {
    /// Decides on the first rows, and puts them back.
    pub fn choose(records: &mut NamedRows, wanted: &InputSchema, notes: &Notes) -> Result<Self> {
        let head = sample(&mut records.rows, NamedRow::size)?;
        let in_rows = head.iter().flat_map(|record| &record.fields).map(|field| &field.name);
        let found: IndexSet<Arc<str>> = records.header.iter().chain(in_rows).cloned().collect();
        let found_names = || found.iter().map(|name| name.to_string()).collect::<Vec<_>>();
        if found.is_empty() {
            return Err(InputErrorKind::Empty);
        }

        let mut columns = Self {
            wanted: wanted.clone(),
            spellings: HashMap::new(),
            url_from_links: None,
            key_is_url: wanted.key.is_some() && wanted.key.as_deref() == wanted.url(),
            url_columns: None,
            names: Vec::new(),
        };
        if let Some(choice) = &wanted.urls {
            columns.url_columns = Some(UrlColumns::choose(&found, &head, choice, notes)?);
        }
        for name in wanted.required() {
            let is_in_url_columns = wanted.urls.is_some() && Some(name) == wanted.url();
            if is_in_url_columns || found.iter().any(|other| fold(other) == fold(name)) {
                continue;
            }
            if Some(name) == wanted.url()
                && let Some(column) = url_column(name, &found, &head, wanted)?
            {
                let is_made_up = records.header.is_empty() && found.len() == 1;
                if !is_made_up {
                    notes.say(format!("took the column {column:?} as {name:?}"));
                }
                if has_links(&head, &column) {
                    columns.url_from_links = Some((column, name.into()));
                } else {
                    columns.spellings.insert(column, name.into());
                }
                continue;
            }
            let found = found_names();
            let nearest = nearest(name, &found);
            return Err(InputErrorKind::NoColumn { name: name.to_owned(), found, nearest });
        }
        if head.is_empty() {
            return Err(InputErrorKind::NoRows(found_names()));
        }
        columns.spell_sampled(&found, &records.header)?;
        if let Some(key) = &wanted.key {
            let holds_key = |name: &&Arc<str>| *columns.spellings[*name] == **key;
            let key_column = found.iter().find(holds_key);
            columns.key_is_url |= key_column.is_some_and(|name| holds_urls(&head, name, false));
        }

        let rest = std::mem::replace(&mut records.rows, Box::new(std::iter::empty()));
        records.rows = Box::new(head.into_iter().map(Ok).chain(rest));
        Ok(columns)
    }

    fn spell_sampled(&mut self, found: &IndexSet<Arc<str>>, header: &[Arc<str>]) -> Result<()> {
        for name in self.wanted.all() {
            let folded = fold(name);
            let alike: Vec<_> = header.iter().filter(|other| fold(other) == folded).collect();
            if alike.len() < 2 {
                continue;
            }
            if !found.contains(name) {
                let found = alike.iter().map(|other| other.to_string()).collect();
                return Err(InputErrorKind::AmbiguousColumn { name: name.to_owned(), found });
            }
            // The column that is spelled exactly so is meant, and the others keep their names.
            self.spellings.extend(alike.into_iter().map(|other| (other.clone(), other.clone())));
        }
        let mut names = IndexSet::new();
        for name in found {
            let spelling = self.spellings.get(name).cloned().unwrap_or_else(|| self.spell(name));
            names.insert(spelling.to_string());
            self.spellings.insert(name.clone(), spelling);
        }
        names.extend(self.url_from_links.iter().map(|(_, url)| url.to_string()));
        self.names = names.into_iter().collect();
        Ok(())
    }

    fn spell(&self, name: &Arc<str>) -> Arc<str> {
        let folded = fold(name);
        let exact = self.wanted.all().find(|wanted| *wanted == &**name);
        let alike = || self.wanted.all().find(|wanted| fold(wanted) == folded);
        exact.or_else(alike).map_or_else(|| name.clone(), Arc::from)
    }

    /// Spells a name that may first appear late in the input.
    fn spelling(&mut self, name: Arc<str>, place: Place) -> Result<Arc<str>> {
        if let Some(spelling) = self.spellings.get(&name) {
            return Ok(spelling.clone());
        }
        let spelling = self.spell(&name);
        if !self.names.iter().any(|known| **known == *spelling) {
            self.names.push(spelling.to_string());
        }
        self.spellings.insert(name, spelling.clone());
        Limit::Columns.check(self.spellings.len(), place)?;
        Ok(spelling)
    }

    pub fn names(&self) -> &[String] {
        &self.names
    }

    pub fn url_columns(&self) -> Vec<String> {
        let names = self.url_columns.iter().flat_map(UrlColumns::names);
        names.map(|name| self.spellings.get(name).unwrap_or(name).to_string()).collect()
    }

    /// `None` unless the input is a catalogue.
    pub fn urls(&mut self, row: &NamedRow, notes: &Notes) -> Option<Vec<UrlCell>> {
        Some(self.url_columns.as_mut()?.cells(row, notes))
    }

    pub fn key_is_url(&self) -> bool {
        self.key_is_url
    }

    /// A row's cells, under the names that the task uses.
    pub fn rename(&mut self, NamedRow { place, fields, .. }: NamedRow) -> Result<Fields> {
        let mut cells = Fields::with_capacity(fields.len());
        let mut linked_url = None;
        for Field { name, mut value, link, .. } in fields {
            if self.url_from_links.as_ref().is_some_and(|(column, _)| *column == name) {
                let shown = value.as_str().filter(|text| looks_like_url(text));
                linked_url = link.or(shown.map(str::to_owned));
            }
            let name = self.spelling(name, place)?;
            if let Value::Text(text) = &value {
                Limit::CellBytes.check(text.len(), place)?;
                let is_identifier = [self.wanted.key.as_deref(), self.wanted.url()];
                if is_identifier.contains(&Some(&name)) && trim(text).len() < text.len() {
                    value = trim(text).into();
                }
            }
            if cells.insert(name.clone(), value).is_some() {
                return Err(InputErrorKind::RepeatedField { place, name: name.to_string() });
            }
        }
        if let Some((_, url)) = &self.url_from_links {
            cells.insert(url.clone(), linked_url.unwrap_or_default().into());
        }
        Ok(cells)
    }
}

/// The one column that can serve as `url`. URLs that are shown come before links behind labels.
fn url_column(
    url: &str,
    found: &IndexSet<Arc<str>>,
    head: &[NamedRow],
    wanted: &InputSchema,
) -> Result<Option<Arc<str>>> {
    for with_links in [false, true] {
        // A column that the task reads under its own name can supply its links, but not be renamed.
        let is_free = |name: &str| match with_links {
            false => !wanted.all().any(|used| fold(used) == fold(name)),
            true => has_links(head, name),
        };
        let fits = |name: &&Arc<str>| is_free(name) && holds_urls(head, name, with_links);
        let candidates: Vec<_> = found.iter().filter(fits).collect();
        match candidates[..] {
            [] => {}
            [only] => return Ok(Some(only.clone())),
            _ => {
                let found = candidates.iter().map(|name| name.to_string()).collect();
                return Err(InputErrorKind::SeveralUrlColumns { name: url.to_owned(), found });
            }
        }
    }
    Ok(None)
}

/// Whether at least half of a column's filled cells are URLs.
fn holds_urls(head: &[NamedRow], name: &str, with_links: bool) -> bool {
    let (mut filled, mut urls) = (0, 0);
    for field in fields_of(head, name) {
        let link = if with_links { field.link.as_deref() } else { None };
        let text = link.or(field.value.as_str()).unwrap_or_default();
        filled += usize::from(!text.is_empty());
        urls += usize::from(looks_like_url(text));
    }
    urls > 0 && urls * 2 >= filled
}

fn has_links(head: &[NamedRow], name: &str) -> bool {
    fields_of(head, name).any(|field| field.link.is_some())
}

fn fields_of<'a>(head: &'a [NamedRow], name: &'a str) -> impl Iterator<Item = &'a Field> {
    head.iter().filter_map(move |record| record.fields.iter().find(|field| *field.name == *name))
}
