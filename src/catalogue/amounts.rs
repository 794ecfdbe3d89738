//! A product's price, cost and target, from the rows that give them.

use super::Product;
use super::columns::{Columns, currency_named};
use super::tax::TaxBases;
use crate::product::tax_basis_in;
use crate::tables::Row;
use crate::task::ColumnRole;

pub const AMOUNTS: [ColumnRole; 3] =
    [ColumnRole::OurPrice, ColumnRole::Cost, ColumnRole::TargetPrice];

/// Gives what is wrong with the row's amounts. An amount that two rows disagree on is dropped.
pub fn add_amounts(
    product: &mut Product,
    row: &Row,
    columns: &Columns,
    tax: &TaxBases,
) -> Vec<String> {
    let mut problems = Vec::new();
    let currency_in = |role| {
        columns.text(row, role).map(|text| currency_named(&text.to_uppercase()).unwrap_or(text))
    };
    let of_row = currency_in(ColumnRole::Currency);
    let named_for_cost = currency_in(ColumnRole::CostCurrency);
    let of_cost = named_for_cost.clone().or(of_row.clone());
    product.currency = product.currency.take().or(of_row.clone());
    for role in AMOUNTS {
        let stated = if role == ColumnRole::Cost { &of_cost } else { &of_row };
        let heading = columns.heading(role).unwrap_or_default();
        let conflict = format!("its rows differ in {heading}");
        let (known, known_currency) = match role {
            ColumnRole::OurPrice => (&mut product.our_price, &mut product.currency),
            ColumnRole::Cost => (&mut product.cost, &mut product.cost_currency),
            _ => (&mut product.target_price, &mut product.target_currency),
        };
        let basis = columns.text(row, role).and_then(|text| tax_basis_in(&text));
        let amount = columns.amount(row, role).map(|read| match (role, read?) {
            (ColumnRole::Cost, (cost, currency)) => Ok((tax.comparable(cost, basis)?, currency)),
            _ if basis.is_some_and(|basis| basis != tax.of_prices) => {
                Err(format!("{heading} is on another tax basis than the other prices"))
            }
            (_, read) => Ok(read),
        });
        match amount {
            _ if product.problems.contains(&conflict) => {}
            None => {}
            Some(Err(problem)) => problems.push(problem),
            Some(Ok((amount, currency))) => {
                let currency = currency
                    .filter(|it| stated.is_none() || it.len() == 3 && it.is_ascii())
                    .or(stated.clone());
                let own = known_currency.as_ref();
                let differs_from = |own: Option<&String>| {
                    own.cloned().zip(currency.clone()).filter(|(own, other)| own != other)
                };
                if let Some((named, other)) =
                    differs_from(named_for_cost.as_ref()).filter(|_| role == ColumnRole::Cost)
                {
                    problems.push(format!("{heading} is in {other}, and its row says {named}"));
                } else if let Some((own, other)) = differs_from(own) {
                    problems.push(format!("{heading} is in {other}, and the product in {own}"));
                } else if known.is_some_and(|known| known != amount) {
                    *known = None;
                    problems.push(conflict);
                } else {
                    *known = Some(amount);
                    *known_currency = known_currency.take().or(currency);
                }
            }
        }
    }
    problems.retain(|problem| !product.problems.contains(problem));
    problems
}
