//! `fsck` and `gc`.

use indicatif::DecimalBytes;

use super::args::{Format, Global};
use super::render::count;
use super::{CliError, Exit, console};
use crate::store::{Retention, Store};

pub fn fsck(global: &Global, format: Format) -> Result<Exit, CliError> {
    // A damaged page can make the database panic, and that is a finding like any other.
    let checked =
        std::panic::catch_unwind(|| crate::review::fsck(&Store::open_for_reading(&global.store)?));
    let found = match checked {
        Ok(Ok(found)) => found,
        Ok(Err(error)) if !error.is_store_failure() => return Err(error.into()),
        Ok(Err(error)) => crate::review::FsckReport::unreadable(error.to_string()),
        Err(_) => {
            crate::review::FsckReport::unreadable("the database's pages are damaged".to_owned())
        }
    };
    let damage = found.damage.iter().map(|damage| {
        let place: Vec<&str> = damage
            .run_id
            .iter()
            .chain(&damage.key)
            .map(String::as_str)
            .chain([damage.problem.as_str()])
            .collect();
        format!("  {}\n", place.join(": "))
    });
    let verdict = if found.damage.is_empty() {
        "Nothing is damaged.".to_owned()
    } else {
        format!("Damaged:\n{}", damage.collect::<String>())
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
    Ok(if found.damage.is_empty() { Exit::Success } else { Exit::NeedsPerson })
}

pub fn gc(
    global: &Global,
    retention: Retention,
    dry_run: bool,
    format: Format,
) -> Result<Exit, CliError> {
    let collected = Store::open_existing(&global.store)?.gc(retention, dry_run)?;
    if format == Format::Json {
        return console::print_json(&collected);
    }
    let removed = collected.runs_removed.iter().map(|run| format!("  {run}\n"));
    let spared =
        collected.runs_spared.iter().map(|(run, why)| format!("Kept {run}, because {why}.\n"));
    console::print(&format!(
        "{} {} and {} of evidence, freeing {}.\n{}",
        if dry_run { "Would remove" } else { "Removed" },
        count(collected.runs_removed.len(), "run"),
        count(collected.evidence_removed, "piece"),
        DecimalBytes(collected.bytes_freed),
        removed.chain(spared).collect::<String>(),
    ))
}
