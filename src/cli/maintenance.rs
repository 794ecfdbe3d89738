//! `fsck`, `gc` and `backup`. They finish no follow-up, which a full disk or damage would prevent.

use indicatif::DecimalBytes;
use serde::Serialize;

use super::args::{Format, Global};
use super::console;
use super::exit::{CliResult, Exit};
use super::render::{count, indented};
use crate::error::Error;
use crate::review::{self, FsckReport, Repair};
use crate::store::{Retention, Store};

pub fn fsck(global: &Global, format: Format) -> CliResult {
    let store = Store::open_unchanged(&global.store).map_err(Error::from);
    let found = match store.and_then(|it| review::fsck(&it)) {
        Err(error) if error.is_store_failure() => FsckReport::unreadable(error),
        found => found?,
    };
    let advice = "`counterfoil fsck --repair` saves what is sound, and hands the rest to a person.";
    console::answer(format, &found, |found| match found.damage.is_empty() {
        true => describe(found),
        false => format!("{}{advice}", describe(found)),
    })?;
    Ok(Exit::finished(found.damage.is_empty()))
}

pub fn repair(global: &Global, format: Format) -> CliResult {
    #[derive(Serialize)]
    struct Repaired {
        #[serde(flatten)]
        found: FsckReport,
        repair: Repair,
    }
    let (repair, found) = review::repair(&global.store)?;
    let is_whole = found.damage.is_empty() && repair.marked.is_empty() && repair.lost.is_empty();
    console::answer(format, &Repaired { found, repair }, |Repaired { found, repair }| {
        let mut text = String::new();
        if repair.bits_corrected > 0 {
            text += &format!("Corrected {}.\n", count(repair.bits_corrected, "flipped bit"));
        }
        if !repair.lost.is_empty() {
            text += &format!("Could not save:\n{}", indented(&repair.lost));
        }
        if !repair.marked.is_empty() {
            let items = repair.marked.iter().map(|item| format!("{}: {}", item.run_id, item.key));
            text += &format!("These now need a person:\n{}", indented(items));
        }
        format!("{text}{}", describe(found))
    })?;
    Ok(Exit::finished(is_whole))
}

fn describe(found: &FsckReport) -> String {
    let damage = found.damage.iter().map(|damage| {
        let parts = damage.run_id.iter().chain(&damage.key).chain([&damage.problem]);
        parts.map(String::as_str).collect::<Vec<_>>().join(": ")
    });
    let verdict = if found.damage.is_empty() {
        "Nothing is damaged.".to_owned()
    } else {
        format!("Damaged:\n{}", indented(damage))
    };
    format!(
        "Checked {}, {}, {} and {} of evidence. {verdict}",
        count(found.runs, "run"),
        count(found.items, "item"),
        count(found.records, "record"),
        count(found.evidence, "piece"),
    )
}

pub fn gc(global: &Global, retention: Retention, dry_run: bool, format: Format) -> CliResult {
    let collected = match dry_run {
        true => Store::open_unchanged(&global.store)?.plan_gc(retention)?,
        false => Store::open_existing(&global.store)?.gc(retention)?,
    };
    if format == Format::Json {
        return console::print_json(&collected);
    }
    let spared =
        collected.runs_spared.iter().map(|(run, why)| format!("Kept {run}, because {why}.\n"));
    console::print(&format!(
        "{} {} and {} of evidence, freeing {}.\n{}{}",
        if dry_run { "Would remove" } else { "Removed" },
        count(collected.runs_removed.len(), "run"),
        count(collected.evidence_removed, "piece"),
        DecimalBytes(collected.bytes_freed),
        indented(&collected.runs_removed),
        spared.collect::<String>(),
    ))
}

pub fn backup(global: &Global, folder: &std::path::Path, format: Format) -> CliResult {
    let copied = Store::open_existing(&global.store)?.backup(folder)?;
    console::answer(format, &copied, |copied| {
        format!(
            "Backed up {} to {}: the journal's {}, and {} of new evidence.",
            count(copied.runs, "run"),
            folder.display(),
            DecimalBytes(copied.journal_bytes),
            DecimalBytes(copied.new_evidence_bytes)
        )
    })
}
