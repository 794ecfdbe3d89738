//! Turns microdata and RDFa into the shape of JSON-LD.

use serde_json::{Map, Value, json};

use super::json::local_name;
use crate::product::dom::{Dom, Element};
use crate::product::region::{Region, Regions};

const MAX_ITEM_DEPTH: usize = 8;
const MAX_ITEMS: usize = 500;

/// The attribute names that microdata or RDFa uses.
pub struct Syntax {
    scope: &'static str,
    kind: &'static str,
    property: &'static str,
}

pub const MICRODATA: Syntax = Syntax { scope: "itemscope", kind: "itemtype", property: "itemprop" };
pub const RDFA: Syntax = Syntax { scope: "typeof", kind: "typeof", property: "property" };

/// The items outside recommendations and tiles. Prices outside any product form one more item.
pub fn items(dom: &Dom, regions: &Regions, syntax: &Syntax) -> Vec<Value> {
    let mut reader = Reader { syntax, regions, items: Vec::new() };
    let mut loose = Map::new();
    reader.read_children(dom.root(), &mut loose, 0);
    if loose.contains_key("price") {
        loose.retain(|name, _| name.starts_with("price") || name == "availability");
        loose.insert("@type".into(), "Offer".into());
        reader.items.push(loose.into());
    }
    reader.items
}

struct Reader<'r> {
    syntax: &'r Syntax,
    regions: &'r Regions<'r>,
    items: Vec<Value>,
}

impl Reader<'_> {
    fn read_children(&mut self, parent: Element, item: &mut Map<String, Value>, depth: usize) {
        let mut skipped = None;
        let Syntax { scope, kind, property } = *self.syntax;
        for element in parent.descendants_with([scope, kind, property]) {
            if skipped.is_some_and(|skipped: Element| skipped.contains(element)) {
                continue;
            }
            let names = element.raw(property).filter(|names| !is_open_graph(names));
            let is_item = element.has(scope) || element.has(kind);
            if (!is_item && names.is_none()) || self.items.len() == MAX_ITEMS {
                continue;
            }
            let is_foreign =
                matches!(self.regions.of(element), Region::Tile | Region::Recommendations);
            if is_item || is_foreign {
                skipped = Some(element);
            }
            let value = match is_item {
                _ if is_foreign || depth == MAX_ITEM_DEPTH => continue,
                true => self.read_item(element, depth),
                false if element.is_struck() => continue,
                false => value_of(element).into(),
            };
            // Shops attach their product to the page's own item under any property.
            let is_subject = is_item && self.regions.holds_title(element);
            match names.or(element.raw("rel")) {
                Some(names) if !is_subject && (depth > 0 || !is_item) => add(item, names, &value),
                _ => self.items.push(value),
            }
        }
    }

    fn read_item(&mut self, element: Element, depth: usize) -> Value {
        let kinds: Vec<&str> =
            element.raw(self.syntax.kind).unwrap_or_default().split_whitespace().collect();
        let mut item = Map::from_iter([("@type".to_owned(), json!(kinds))]);
        self.read_children(element, &mut item, depth + 1);
        // Brands and breadcrumbs leak their names into a product, but the heading is its own.
        if let Some(title) = self.regions.title.filter(|title| element.contains(*title))
            && kinds.iter().any(|kind| kind.contains("Product"))
        {
            item.insert("name".into(), title.content().into());
            item.shift_remove("url");
        }
        item.into()
    }
}

fn add(item: &mut Map<String, Value>, names: &str, value: &Value) {
    // Copying an item under several names would multiply it at every level.
    let copies = if value.is_object() { 1 } else { 2 };
    for name in names.split_whitespace().take(copies).map(local_name) {
        if let Value::Array(values) = item.entry(name).or_insert_with(|| json!([])) {
            values.push(value.clone());
        }
    }
}

fn is_open_graph(name: &str) -> bool {
    name.starts_with("og:") || name.starts_with("product:")
}

fn value_of(element: Element) -> String {
    let attributes = ["content", "href", "resource", "value"];
    let mut values = attributes.into_iter().filter_map(|name| element.attribute(name));
    values.find(|value| !value.is_empty()).map_or_else(|| element.content(), Into::into)
}
