//! Turns a catalogue's rows into products, offers, and one item for each address.

use std::collections::{HashMap, HashSet};

use rust_decimal::Decimal;
use url::Url;

use super::amounts::{AMOUNTS, add_amounts};
use super::columns::{Columns, is_placeholder, own_headings, url_choice};
use super::tax::TaxBases;
use super::{Amount, CatalogueHeader, CatalogueRow, Offer, Product, ProductNo, RowNo};
use crate::domains::HostPattern;
use crate::engine::{ItemNo, TaggedValue};
use crate::hash::Hash;
use crate::tables::{Input, Row, UrlCell, UrlChoice, fold};
use crate::task::{CatalogueSpec, ColumnRole, Task};
use crate::value::Fields;

/// A heading made of these words names no competitor.
const PLAIN_WORDS: [&str; 14] = [
    "",
    "url",
    "urls",
    "link",
    "links",
    "address",
    "page",
    "web",
    "website",
    "product",
    "competitor",
    "column",
    "name",
    "value",
];

/// One thing that a row adds to its run. Items, rows and offers are numbered in this order.
pub enum Entry<Item> {
    Item(Item),
    /// The rows that share this item's address differ in their GTIN, so each is checked apart.
    MixedGtins(ItemNo),
    Row(CatalogueRow),
    Product(ProductNo, Product),
    Offer(Offer),
}

/// An address that has an item.
struct Known {
    item: ItemNo,
    /// Digests of its GTIN and of the other cells that the task reads. `None` once it is stored.
    cells: Option<(u64, u64)>,
}

/// Reads one catalogue.
pub struct Loader<'t> {
    task: &'t Task,
    choice: UrlChoice,
    columns: Columns,
    tax: TaxBases,
    addresses: HashMap<String, Known>,
    products: HashMap<u64, (ProductNo, Option<Box<Product>>)>,
    /// The products and items of the offers that the run has from an earlier input.
    stored: HashSet<(ProductNo, ItemNo)>,
    rows_seen: HashSet<u64>,
    rows: RowNo,
    pub header: CatalogueHeader,
}

impl<'t> Loader<'t> {
    /// The error does not name the input.
    pub fn new(task: &'t Task, spec: &CatalogueSpec, input: &Input) -> Result<Self, String> {
        let is_wide = input.url_columns().len() > 1;
        let mut headings = own_headings(task, input);
        headings.retain(|heading| !is_wide || !input.url_columns().contains(heading));
        let columns = Columns::find(spec, &headings, input)?;
        for role in [ColumnRole::Sku, ColumnRole::Gtin].into_iter().chain(AMOUNTS) {
            let name: &str = role.into();
            if let Some(heading) = columns.heading(role).filter(|it| fold(it) != fold(name)) {
                input.note("took these columns", format_args!("{heading:?} as {name}"));
            }
        }
        let competitor = columns.heading(ColumnRole::Competitor);
        let competitor =
            competitor.filter(|it| !is_wide && !input.url_columns().contains(&it.to_string()));
        let tax = TaxBases::of(spec, &columns)?;
        let header = CatalogueHeader {
            has_comparison: is_wide || columns.heading(ColumnRole::OurPrice).is_some(),
            competitor_column: competitor.map(String::from),
            tax: tax.of_prices,
        };
        Ok(Self {
            task,
            choice: url_choice(spec),
            columns,
            tax,
            addresses: HashMap::new(),
            products: HashMap::new(),
            stored: HashSet::new(),
            rows_seen: HashSet::new(),
            rows: 0,
            header,
        })
    }

    /// Goes on from what a run has already. Its products stay as they are.
    pub fn after(
        &mut self,
        keys: Vec<String>,
        products: &[Product],
        offers: &[Offer],
        rows: RowNo,
    ) {
        self.addresses =
            (0..).zip(keys).map(|(item, key)| (key, Known { item, cells: None })).collect();
        self.products = (0..).zip(products).map(|(number, it)| (it.id, (number, None))).collect();
        self.stored = offers.iter().map(|offer| (offer.product, offer.item)).collect();
        self.rows = rows;
    }

    /// The columns that an export gives back. A competitor's holds only the address.
    pub fn own_columns(&self, input: &Input) -> Vec<String> {
        let urls = input.url_columns();
        let is_dropped = |name: &String| {
            urls.contains(name) && (urls.len() > 1 || input.columns().len() == 1 || name == "url")
        };
        own_headings(self.task, input).into_iter().filter(|name| !is_dropped(name)).collect()
    }

    /// The error does not name the input.
    pub fn read(&mut self, mut row: Row, input: &Input) -> Result<Vec<Entry<Row>>, String> {
        let mut urls = std::mem::take(&mut row.urls);
        let url_columns = input.url_columns();
        let is_wide = url_columns.len() > 1;
        if !self
            .rows_seen
            .insert(digest(&(&row.cells, Vec::from_iter(urls.iter().map(|it| &it.url)))))
        {
            input.note("identical rows are worked once", row.place());
            return Ok(Vec::new());
        }
        // A competitor need not sell every product. A row of a plain list needs its address.
        let has_prices = self.columns.heading(ColumnRole::OurPrice).is_some();
        let may_lack_url =
            is_wide || has_prices && url_columns.iter().all(|it| self.names_a_shop(it));
        for cell in urls.extract_if(.., |cell| may_lack_url && is_placeholder(&cell.url)) {
            let example = format_args!("{:?} in {}", cell.column, row.place());
            input.note("these cells hold no address, and are left out", example);
        }
        let has_url = !urls.is_empty();
        if !has_url && (!may_lack_url || row.doubt.is_some()) {
            urls.push(UrlCell { column: "".into(), url: String::new() });
        }
        if is_wide {
            row.cells.retain(|name, _| url_columns.iter().all(|column| **column != **name));
        }
        let mut entries = Vec::new();
        let product = self.product(&row, &urls, input, &mut entries);
        let gtin = self.columns.text(&row, ColumnRole::Gtin);
        let mut is_used = false;
        for cell in &urls {
            let item = self.item(&row, cell, gtin.as_deref(), &mut entries)?;
            if !self.stored.contains(&(product, item)) {
                is_used = true;
                entries.push(Entry::Offer(Offer {
                    product,
                    row: self.rows,
                    item,
                    competitor: self.competitor(&row, cell, is_wide),
                    gtin: gtin.clone(),
                    is_rival: has_url && !self.choice.is_own_shop(&cell.url),
                }));
            }
        }
        if is_used {
            self.rows += 1;
            let numbers = self.numbers(&row, input);
            entries
                .push(Entry::Row(CatalogueRow { cells: TaggedValue(row.cells.into()), numbers }));
        }
        Ok(entries)
    }

    fn item(
        &mut self,
        row: &Row,
        cell: &UrlCell,
        gtin: Option<&str>,
        entries: &mut Vec<Entry<Row>>,
    ) -> Result<ItemNo, String> {
        let key =
            if cell.url.is_empty() { format!("row {}", row.number) } else { cell.url.clone() };
        let reads = &self.task.reads;
        let read = reads.columns.iter().filter(|name| !matches!(name.as_str(), "url" | "gtin"));
        let read: Vec<_> = read.map(|name| row.cells.get(name.as_str())).collect();
        let digests = (digest(&gtin), digest(&read));
        let next = self.addresses.len() as ItemNo;
        match self.addresses.get(&key) {
            Some(Known { cells: Some((_, other)), .. }) if *other != digests.1 => Err(format!(
                "{} has the address {key:?} of an earlier row, and differs in a column that the task reads",
                row.place()
            )),
            Some(Known { item, cells }) => {
                entries
                    .extend(cells.filter(|it| it.0 != digests.0).map(|_| Entry::MixedGtins(*item)));
                Ok(*item)
            }
            None => {
                let mut cells: Fields = row.cells.clone();
                cells.insert("url".into(), cell.url.as_str().into());
                if gtin.is_some() || cells.contains_key("gtin") {
                    cells.insert("gtin".into(), gtin.unwrap_or_default().into());
                }
                entries.push(Entry::Item(row.as_item(key.clone(), cells)));
                self.addresses.insert(key, Known { item: next, cells: Some(digests) });
                Ok(next)
            }
        }
    }

    /// Rows with one SKU are one product. Without a SKU, the GTIN or else the name joins them.
    fn product(
        &mut self,
        row: &Row,
        urls: &[UrlCell],
        input: &Input,
        entries: &mut Vec<Entry<Row>>,
    ) -> ProductNo {
        let code = |role| self.columns.code(row, role);
        let (sku, name) = (code(ColumnRole::Sku), self.columns.text(row, ColumnRole::Name));
        let label = sku.clone().or_else(|| code(ColumnRole::Gtin)).or(name.clone());
        let has_prices = self.columns.heading(ColumnRole::OurPrice).is_some();
        let has_own_price = self.columns.text(row, ColumnRole::OurPrice).is_some();
        if label.is_none() && has_prices && !has_own_price && !urls.is_empty() {
            let sentence = "these rows name no product, so their prices are compared with none; \
                if they belong to the row above, repeat its SKU or name";
            input.note(sentence, row.place());
        }
        let id = match &label {
            Some(label) => digest(label),
            None => digest(&(&row.cells, urls.first().map(|cell| &cell.url))),
        };
        let next = self.products.len() as ProductNo;
        let (number, known) = self.products.entry(id).or_insert((next, Some(Box::default())));
        let (number, is_new) = (*number, *number == next);
        let Some(product) = known else { return number };
        self.header.has_comparison |= !is_new;
        let before = (**product).clone();
        product.id = id;
        product.is_doubtful = row.doubt.is_some();
        product.sku = product.sku.take().or(sku);
        product.name = product.name.take().or(name);
        if row.doubt.is_none() {
            for problem in add_amounts(product, row, &self.columns, &self.tax) {
                let example = format_args!("{} ({problem})", row.place());
                input.note("these amounts are left out of the comparison", example);
                product.problems.push(problem);
            }
        }
        if is_new || **product != before {
            entries.push(Entry::Product(number, (**product).clone()));
        }
        if label.is_none() {
            *known = None;
        }
        number
    }

    fn names_a_shop(&self, heading: &str) -> bool {
        let lower = heading.to_lowercase();
        let mut words = lower.split(|c: char| !c.is_alphabetic());
        !words.all(|word| PLAIN_WORDS.contains(&word))
            && !self.columns.has_role(heading, &[ColumnRole::Sku, ColumnRole::Name])
    }

    fn competitor(&self, row: &Row, cell: &UrlCell, is_wide: bool) -> String {
        let named = self
            .header
            .competitor_column
            .as_ref()
            .and(self.columns.text(row, ColumnRole::Competitor));
        let heading = (is_wide || self.names_a_shop(&cell.column)).then(|| cell.column.to_string());
        let host = || Some(HostPattern::of(&Url::parse(&cell.url).ok()?)?.to_string());
        named.or(heading).or_else(host).unwrap_or_default()
    }

    /// A workbook says which cells are numbers. In text, codes that look like numbers stay text.
    fn numbers(&self, row: &Row, input: &Input) -> Vec<(String, Amount)> {
        let number = |name: &str, text: &str| {
            let plain = Decimal::from_str_exact(text).ok().filter(|it| it.to_string() == text);
            if input.is_workbook() {
                return plain.filter(|_| row.number_format(name).is_some());
            }
            if self.columns.has_role(name, &[ColumnRole::Sku, ColumnRole::Gtin]) {
                return None;
            }
            let role = AMOUNTS.into_iter().find(|role| self.columns.has_role(name, &[*role]));
            let is_figure = text.chars().all(|c| c.is_ascii_digit() || " .,".contains(c));
            match role.and_then(|role| self.columns.amount(row, role)) {
                Some(amount) => amount.ok().filter(|_| is_figure).map(|(amount, _)| amount.0),
                None => plain,
            }
        };
        let cells = row.cells.iter();
        let numbers = cells
            .filter_map(|(name, it)| Some((name.to_string(), Amount(number(name, it.as_str()?)?))));
        numbers.collect()
    }
}

fn digest(value: &impl serde::Serialize) -> u64 {
    let Hash(hash) = Hash::of(&serde_json::to_vec(value).unwrap_or_default());
    u64::from_le_bytes(std::array::from_fn(|index| hash[index]))
}

impl Entry<Row> {
    /// With its item made from the row.
    pub fn with_item<Item>(self, make: impl FnOnce(Row) -> Item) -> Entry<Item> {
        match self {
            Self::Item(row) => Entry::Item(make(row)),
            Self::MixedGtins(item) => Entry::MixedGtins(item),
            Self::Row(row) => Entry::Row(row),
            Self::Product(number, product) => Entry::Product(number, product),
            Self::Offer(offer) => Entry::Offer(offer),
        }
    }
}
