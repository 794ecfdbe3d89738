//! A run's catalogue: its rows, products and offers.

use redb::{ReadableTable, WriteTransaction};

use super::schema::{self, decode, get, put};
use super::{Item, Snapshot, StoreResult};
use crate::catalogue::{CatalogueRow, Offer, Product, ProductNo, RowNo};
use crate::engine::{ItemNo, RunNo};
use crate::error::StoreError;
use crate::value::Value;

/// An [`Offer`]'s fields, in their order.
pub type PackedOffer<'a> = (u32, u32, u32, &'a str, Option<&'a str>, bool);

pub(super) fn pack(offer: &Offer) -> PackedOffer<'_> {
    let Offer { product, row, item, competitor, gtin, is_rival } = offer;
    (*product, *row, *item, competitor, gtin.as_deref(), *is_rival)
}

/// Takes the GTIN out of an item's cells, so that the task's own check of it is not made.
pub(super) fn clear_gtin(transaction: &WriteTransaction, id: (RunNo, ItemNo)) -> StoreResult<()> {
    let item: Option<Item> = get(&transaction.open_table(schema::ITEMS)?, id)?;
    let Some(mut item) = item else { return Ok(()) };
    if let Value::Map(cells) = &mut item.cells.0 {
        std::sync::Arc::make_mut(cells).shift_remove("gtin");
    }
    put(transaction, schema::ITEMS, id, &item)
}

impl Snapshot {
    pub fn products(&self, run: RunNo) -> StoreResult<Vec<Product>> {
        let table = self.transaction.open_table(schema::PRODUCTS)?;
        table.range((run, 0)..=(run, u32::MAX))?.map(|entry| decode(entry?.1.value())).collect()
    }

    pub fn product(&self, run: RunNo, product: ProductNo) -> StoreResult<Product> {
        Ok(get(&self.transaction.open_table(schema::PRODUCTS)?, (run, product))?
            .unwrap_or_default())
    }

    /// In the order of the input.
    pub fn offers(&self, run: RunNo) -> StoreResult<Vec<Offer>> {
        let table = self.transaction.open_table(schema::OFFERS)?;
        let offers = table.range((run, 0)..=(run, u32::MAX))?.map(|entry| {
            let packed = entry?.1;
            let (product, row, item, competitor, gtin, is_rival) = packed.value();
            let (competitor, gtin) = (competitor.to_owned(), gtin.map(String::from));
            Ok(Offer { product, row, item, competitor, gtin, is_rival })
        });
        offers.collect()
    }

    pub fn catalogue_row(&self, run: RunNo, row: RowNo) -> StoreResult<CatalogueRow> {
        get(&self.transaction.open_table(schema::ROWS)?, (run, row))?
            .ok_or_else(|| StoreError::Damaged("a row of a catalogue is missing".to_owned()))
    }

    /// Each item's key, by its number.
    pub fn keys(&self, run: RunNo, total: u32) -> StoreResult<Vec<String>> {
        let mut keys = vec![String::new(); total as usize];
        self.each_key(run, |key, item| {
            if let Some(slot) = keys.get_mut(item as usize) {
                key.clone_into(slot);
            }
        })?;
        Ok(keys)
    }
}
