//! The part of an item's output that prices are compared by.

use rust_decimal::Decimal;

use crate::product::TaxBasis;
use crate::value::Value;

const NOT_IN_STOCK: [&str; 6] =
    ["OutOfStock", "SoldOut", "Discontinued", "BackOrder", "PreOrder", "PreSale"];

/// A price, and the terms on which it is offered.
#[derive(Clone, Debug, PartialEq)]
pub struct Quote {
    pub price: Decimal,
    pub currency: String,
    pub gtin: String,
    pub is_out_of_stock: bool,
    pub is_used: bool,
    pub tax: Option<TaxBasis>,
    /// What the price is for, such as `kg`, if it is the page's price per unit.
    pub unit: Option<String>,
}

impl Quote {
    /// `None` unless the output has a number `price`.
    pub fn of(output: &Value) -> Option<Self> {
        let price = match output.get("price")? {
            Value::Decimal(price) => *price,
            Value::Int(price) => (*price).into(),
            _ => return None,
        };
        let text = |name| output.get(name).and_then(Value::as_str);
        Some(Self {
            price,
            currency: text("currency").unwrap_or_default().to_owned(),
            gtin: text("gtin").unwrap_or_default().to_owned(),
            is_out_of_stock: text("availability").is_some_and(|it| NOT_IN_STOCK.contains(&it))
                || output.get("add_to_cart_enabled") == Some(&Value::Bool(false)),
            is_used: text("condition").is_some_and(|condition| condition != "new"),
            tax: text("tax").and_then(|tax| tax.parse().ok()),
            unit: text("unit")
                .filter(|_| output.get("unit_price") == output.get("price"))
                .map(String::from),
        })
    }
}
