//! `fsck`, `gc` and `backup`.

use indicatif::DecimalBytes;

use super::args::{Format, Global};
use super::console;
use super::exit::{CliResult, Exit};
use super::render::{count, indented};
use crate::review::{self, FsckReport};
use crate::store::Retention;

pub fn fsck(global: &Global, format: Format) -> CliResult {
    // A damaged page can make the database panic, and that is a finding like any other.
    let checked = std::panic::catch_unwind(|| review::fsck(&global.read_store()?));
    let found = match checked {
        Ok(Ok(found)) => found,
        Ok(Err(error)) if !error.is_store_failure() => return Err(error.into()),
        Ok(Err(error)) => FsckReport::unreadable(error.to_string()),
        Err(_) => FsckReport::unreadable("the database's pages are damaged".to_owned()),
    };
    let damage = found.damage.iter().map(|damage| {
        let parts = damage.run_id.iter().chain(&damage.key).chain([&damage.problem]);
        parts.map(String::as_str).collect::<Vec<_>>().join(": ")
    });
    let verdict = if found.damage.is_empty() {
        "Nothing is damaged.".to_owned()
    } else {
        format!("Damaged:\n{}", indented(damage))
    };
    match format {
        Format::Json => console::print_json(&found)?,
        Format::Text => console::print(&format!(
            "Checked {}, {}, {} and {} of evidence. {verdict}",
            count(found.runs, "run"),
            count(found.items, "item"),
            count(found.records, "record"),
            count(found.evidence, "piece"),
        ))?,
    };
    Ok(Exit::finished(found.damage.is_empty()))
}

pub fn gc(global: &Global, retention: Retention, dry_run: bool, format: Format) -> CliResult {
    let store = global.existing_store()?;
    let collected = store.gc(retention, dry_run)?;
    if !dry_run {
        store.compact()?;
    }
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
    let copied = global.existing_store()?.backup(folder)?;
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
