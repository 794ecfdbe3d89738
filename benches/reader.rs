//! The product reader on saved pages: its time for each, and what it makes of seeded changes.
//!
//! `cargo bench --bench reader -- FOLDER`

// The reader is private to the crate, so its modules are compiled in here.
#![allow(dead_code, unused_imports, unused_macros, clippy::duplicate_mod)]

#[path = "../src/html/mod.rs"]
mod html;
#[path = "../src/money/mod.rs"]
mod money;
#[path = "../src/product/tests/mutation.rs"]
mod mutation;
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

use fastrand::Rng;
use mutation::Mutation;
use serde::Deserialize;
use url::Url;

const ROUNDS: usize = 7;
const SEEDS: u64 = 10;

#[derive(Deserialize)]
struct Label {
    url: String,
}

fn median(mut times: Vec<Duration>) -> Duration {
    times.sort();
    times.get(times.len() / 2).copied().unwrap_or_default()
}

fn read(html: &str, url: &Url) -> product::Reading {
    product::read(html, url, &product::Selectors::default(), chrono::Utc::now().date_naive())
}

/// Changes each verified page in one way, and prints how often the reader did as it should.
fn try_changes(mutation: Mutation, pages: &[(String, Url)]) {
    let (mut handled, mut tried) = (0, 0);
    for (number, (html, url)) in (0..).zip(pages) {
        let before = read(html, url);
        for seed in number * SEEDS..(number + 1) * SEEDS {
            let Some(changed) = mutation.apply(html, &before, &mut Rng::with_seed(seed)) else {
                continue;
            };
            tried += 1;
            if mutation.is_handled(&before, &read(&changed, url)) {
                handled += 1;
            } else {
                eprintln!("{mutation:?} with the seed {seed} was not handled: {url}");
            }
        }
    }
    println!("{mutation:?}: {handled} of {tried} as they should be");
}

fn main() -> Result<(), Box<dyn Error>> {
    let folder = std::env::args().skip(1).find(|word| !word.starts_with("--")).map(PathBuf::from);
    let folder =
        folder.ok_or("name a folder that holds truth.json and a NAME.html.gz for each page")?;
    let labels: BTreeMap<String, Label> =
        serde_json::from_slice(&fs::read(folder.join("truth.json"))?)?;
    let (mut times, mut verified) = (Vec::new(), Vec::new());
    for (name, label) in labels {
        let (url, mut bytes) = (Url::parse(&label.url)?, Vec::new());
        flate2::read::GzDecoder::new(File::open(folder.join(format!("{name}.html.gz")))?)
            .read_to_end(&mut bytes)?;
        let time = |_| {
            let started = Instant::now();
            let html = html::decode(&bytes, Some("text/html; charset=utf-8")).text;
            black_box(read(&html, &url));
            started.elapsed()
        };
        times.push(median((0..ROUNDS).map(time).collect()));
        let html = html::decode(&bytes, Some("text/html; charset=utf-8")).text;
        if read(&html, &url).price.is_some() {
            verified.push((html.into_owned(), url));
        }
    }
    let slowest = times.iter().max().copied().unwrap_or_default();
    println!("{} pages: median {:.1?}, slowest {slowest:.1?}", times.len(), median(times));
    for mutation in Mutation::ALL {
        try_changes(mutation, &verified);
    }
    Ok(())
}
