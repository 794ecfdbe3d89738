//! Two shops, and a catalogue with a column for each.

use serde_json::Value;

use crate::support::{Ended, Project, Shop};

pub struct Market {
    pub north: Shop,
    pub south: Shop,
    pub project: Project,
}

impl Market {
    /// Both shops ask 11.50, 12.50 and 13.50, and our prices are 12.00, 12.00 and 20.00.
    pub fn open() -> Self {
        let (north, south) = (Shop::start(), Shop::start());
        let rows = [("A-1", "Théière", "12.00"), ("A-2", "Mug", "12.00"), ("A-3", "Tray", "20.00")];
        let rows = (1..).zip(rows).map(|(number, (sku, name, price))| {
            format!("{sku},{name},{price},9.00,{},{}\n", north.url(number), south.url(number))
        });
        let table = format!("SKU,Product,Our price,Cost,North,South\n{}", rows.collect::<String>());
        Self { north, south, project: Project::new().file("list.csv", table) }
    }

    #[track_caller]
    pub fn night(&self, flags: &str) -> Ended {
        let run = self.project.run(&format!("run prices --input list.csv --delay 0s {flags}"));
        assert!(matches!(run.code, Some(0 | 3 | 4)), "{}", run.stderr);
        run
    }

    pub fn list(&self, command: &str) -> Vec<Value> {
        serde_json::from_value(self.project.json(command)).unwrap()
    }
}

/// A product's page with more in its offer's markup, such as `"itemCondition":"UsedCondition"`.
pub fn offered(html: String, more: &str) -> String {
    html.replace(r#""@type":"Offer""#, &format!(r#""@type":"Offer",{more}"#))
}

pub fn sold_out(html: String) -> String {
    html.replace("InStock", "OutOfStock").replace("<button>Add to cart</button>", "<p>Sold out</p>")
}
