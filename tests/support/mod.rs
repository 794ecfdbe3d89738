//! What the tests share: a folder to run the real program in, and servers for it to call.

#![cfg_attr(not(feature = "temporal"), allow(dead_code))]

mod process;
mod project;
mod rows;
pub mod sandbox;
mod server;
pub mod service;
mod shop;
mod waiting;

pub use self::process::{Ended, Running, is_alive};
pub use self::project::Project;
pub use self::rows::{cells, column, comparable, findings, listed, outcomes, rates, text};
pub use self::server::{ClosedPort, Reply, Request, Server, url_encoded};
pub use self::shop::{
    RUN_PRICES, Shop, net_markup_page, page, price_of, product, product_page, scripted_page,
};
pub use self::waiting::{Gate, wait_until};
