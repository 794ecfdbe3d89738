//! The commands for writing and trying a task, which touch no store.

use std::fs::File;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use serde::Serialize;
use url::Url;

use super::args::TaskArgs;
use super::exit::{CliError, CliResult};
use super::{console, render};
use crate::engine::{Reason, Status};
use crate::error::Error;
use crate::product::{self, Selectors};
use crate::runner::{InputPreview, Options};
use crate::tables::Encoding;
use crate::task::{Task, source};
use crate::time;
use crate::{actions, html};

/// How many items a dry run shows, unless --limit says.
const ITEMS_SHOWN: usize = 20;

pub fn init(name: &str, output: Option<PathBuf>) -> CliResult {
    let text = source::bundled(name)
        .map_err(|hint| Error::Usage(format!("there is no bundled task {name}; {hint}")))?;
    let path = output.unwrap_or_else(|| format!("{name}.toml").into());
    let written = File::create_new(&path).and_then(|mut file| file.write_all(text.as_bytes()));
    written.map_err(|cause| CliError::at(&path, "write", &cause))?;
    let path = render::quote(&path.to_string_lossy());
    console::print(&format!("Wrote {path}. Edit it, and then:\n  counterfoil check {path}"))
}

pub fn check(args: &TaskArgs) -> CliResult {
    describe(&args.load()?, args, 0)
}

pub fn dry_run(task: &Task, args: &TaskArgs, limit: Option<usize>) -> CliResult {
    describe(task, args, limit.unwrap_or(ITEMS_SHOWN))?;
    console::print("This was a dry run: nothing was sent, run or stored.")
}

fn describe(task: &Task, args: &TaskArgs, items_shown: usize) -> CliResult {
    let mut lines = Vec::new();
    let options = args.with_input(Options::default());
    let preview = InputPreview::make(task, &options, |key, first_action| {
        if lines.len() < items_shown {
            lines.push(vec![key.escape_debug().to_string(), first_action()]);
        }
    })?;
    console::print(&render::preview(task, preview.as_ref(), lines))
}

#[derive(Serialize)]
struct Extraction {
    status: Status,
    reason: Option<Reason>,
    detail: Option<String>,
    name: Option<String>,
    price: Option<String>,
    currency: Option<String>,
    availability: Option<product::Availability>,
    #[serde(flatten)]
    details: product::Details,
    evidence_note: String,
    candidates: Vec<product::Candidate>,
}

pub fn extract(file: &Path, url: &Url, encoding: Option<Encoding>) -> CliResult {
    let mut bytes = Vec::new();
    let read = if file == Path::new("-") {
        std::io::stdin().read_to_end(&mut bytes)
    } else {
        File::open(file).and_then(|mut file| file.read_to_end(&mut bytes))
    };
    read.map_err(|cause| CliError::at(file, "read", &cause))?;
    let content_type = encoding.map(|encoding| format!("text/html; charset={}", encoding.name()));
    let page = html::decode(&bytes, content_type.as_deref());
    let reading = product::read(&page.text, url, &Selectors::default(), time::today());
    if let Some(encoding) = page.malformed
        && actions::is_garbled(&page.text, &reading)
    {
        let advice = "name its encoding, as in --encoding windows-1252";
        let why = format!("{} is not valid {encoding}; {advice}", file.display());
        return Err(Error::Usage(why).into());
    }
    let doubt = reading.doubt;
    let reason = doubt.as_ref().map(|doubt| actions::product_fault(doubt).final_reason());
    console::print_json(&Extraction {
        status: if doubt.is_some() { Status::NeedsHuman } else { Status::Verified },
        reason: reason.map(|reason| reason.unwrap_or(Reason::Unclear)),
        detail: doubt.map(|doubt| doubt.detail),
        name: reading.name,
        price: reading.price.map(|price| price.to_string()),
        currency: reading.currency,
        availability: reading.availability,
        details: reading.details,
        evidence_note: reading.evidence_note,
        candidates: reading.candidates,
    })
}
