//! The store over time: sharing it, damage, its size, and stores that releases wrote.

mod damage;
mod full_disk;
mod maintenance;
mod pages;
mod released;
mod repair;
mod sharing;

use std::fs;
use std::path::PathBuf;

use crate::support::{Project, column, listed};

const JOURNAL: &str = ".counterfoil/journal.redb";
/// A block of the journal's file, with its checksum.
const BLOCK: usize = 4100;

const READ: &str = r#"
    constraints.timeout = "2m"
    stage = [{ name = "page", http.url = "{{ vars.api }}/p/{{ item.id }}", checks.ok = "page.status == 200" }]
"#;

fn packs(project: &Project) -> Vec<PathBuf> {
    project.entries(".counterfoil/evidence")
}

fn evidence_bytes(project: &Project) -> u64 {
    let packs = if project.has(JOURNAL) { packs(project) } else { Vec::new() };
    packs.iter().map(|pack| pack.metadata().unwrap().len()).sum()
}

fn response_hash(project: &Project, key: &str) -> String {
    let mut pieces = listed(&project.show(key), "evidence");
    pieces.retain(|piece| piece["kind"] == "response");
    column(&pieces, "hash").remove(0)
}

/// Text that compresses to about half.
fn noise(seed: usize, length: usize) -> String {
    let mut rng = fastrand::Rng::with_seed(seed as u64);
    (0..length).map(|_| rng.digit(16)).collect()
}

/// Changes each place in the journal's file that holds this text.
fn alter_journal(project: &Project, text: &str, alter: impl Fn(&mut [u8])) {
    let mut bytes = fs::read(project.path(JOURNAL)).unwrap();
    let places: Vec<usize> = memchr::memmem::find_iter(&bytes, text).collect();
    assert!(!places.is_empty());
    places.into_iter().for_each(|at| alter(&mut bytes[at..at + text.len()]));
    project.write(JOURNAL, bytes);
}
