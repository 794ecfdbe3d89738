//! The product reader's time for each saved page: `cargo bench --bench reader -- FOLDER`.

// The reader is private to the crate, so its modules are compiled in here.
#![allow(dead_code, unused_imports, unused_macros)]

#[path = "../src/html/mod.rs"]
mod html;
#[path = "../src/money/mod.rs"]
mod money;
#[path = "../src/product/mod.rs"]
mod product;
#[path = "../src/text.rs"]
mod text;

use std::collections::BTreeMap;
use std::error::Error;
use std::fs::{self, File};
use std::hint::black_box;
use std::io::Read;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use serde::Deserialize;
use url::Url;

const ROUNDS: usize = 7;

#[derive(Deserialize)]
struct Label {
    url: String,
}

fn median(mut times: Vec<Duration>) -> Duration {
    times.sort();
    times.get(times.len() / 2).copied().unwrap_or_default()
}

fn main() -> Result<(), Box<dyn Error>> {
    let folder = std::env::args().skip(1).find(|word| !word.starts_with("--")).map(PathBuf::from);
    let folder =
        folder.ok_or("name a folder that holds truth.json and a NAME.html.gz for each page")?;
    let labels: BTreeMap<String, Label> =
        serde_json::from_slice(&fs::read(folder.join("truth.json"))?)?;
    let mut times = Vec::new();
    for (name, label) in labels {
        let (url, mut bytes) = (Url::parse(&label.url)?, Vec::new());
        flate2::read::GzDecoder::new(File::open(folder.join(format!("{name}.html.gz")))?)
            .read_to_end(&mut bytes)?;
        let time = |_| {
            let started = Instant::now();
            let html = html::decode(&bytes, Some("text/html; charset=utf-8")).text;
            black_box(product::read(&html, &url, &product::Selectors::default()));
            started.elapsed()
        };
        times.push(median((0..ROUNDS).map(time).collect()));
    }
    let slowest = times.iter().max().copied().unwrap_or_default();
    println!("{} pages: median {:.1?}, slowest {slowest:.1?}", times.len(), median(times));
    Ok(())
}
