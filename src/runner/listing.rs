//! Inputs from a service or a command: saved page by page, and stored before any item begins.

use std::collections::HashSet;
use std::fs::File;
use std::io::Write;

use super::{Options, inputs};
use crate::actions::{self, ActionContext, ItemSession, read};
use crate::engine::{Blob, EvidenceKind};
use crate::error::Error;
use crate::executor::{Interrupted, RunContext};
use crate::expr::{ContextVar, StageSet, UNDECODABLE};
use crate::hash::Hash;
use crate::scheduler::Scheduler;
use crate::store::{InputPage, RunHeader};
use crate::tables::{Encoding, Source};
use crate::task::{Listing, Task};
use crate::value::{Value, json};

/// The run with its items, or `None` if it stopped before the last page.
pub async fn complete(context: &RunContext, listing: &Listing) -> Result<Option<RunHeader>, Error> {
    let (store, header) = (&context.local_backend()?.store, &context.header);
    // Named after the run, so that a resume replaces what a crash left.
    let extension = if gives_json(listing) { ".json" } else { "" };
    let name = format!("listed-inputs-{}{extension}", header.number);
    let _ = std::fs::remove_file(store.folder().join(&name));
    let mut file =
        tempfile::Builder::new().prefix(&name).rand_bytes(0).tempfile_in(store.folder())?;
    let mut session = ItemSession::default();
    let empty = match write_pages(context, listing, &mut session, file.as_file_mut()).await {
        Ok(has_rows) => !has_rows,
        Err(Interrupted::Postponed) => return Ok(None),
        Err(Interrupted::Failed(error)) => return Err(error),
    };
    if empty && !context.env.task.inputs.allow_empty {
        // A resume asks for the list again.
        store.clear_input_pages(header.number)?;
        return Err(inputs::empty_list("the listing"));
    }
    let source = (!empty).then(|| Source::File(file.path().to_owned()));
    // The pages are UTF-8 by now, whatever `inputs.encoding` says.
    let options = Options { encoding: Some("utf-8".to_owned()), ..Options::default() };
    let header = RunHeader { listing: false, ..header.clone() };
    let stored = inputs::store_run(store, &context.env.task, header, source, None, &options);
    if let Err(Error::Usage(message)) = stored {
        store.clear_input_pages(context.header.number)?;
        let message = message.replace(&file.path().display().to_string(), "the listed inputs");
        return Err(Error::Usage(message));
    }
    stored.map(Some)
}

/// Writes each page's rows, from the store or else from the service. Says whether there were any.
async fn write_pages(
    context: &RunContext,
    listing: &Listing,
    session: &mut ItemSession,
    file: &mut File,
) -> Result<bool, Interrupted> {
    let (store, run) = (&context.local_backend()?.store, context.header.number);
    if has_shifted(context, listing, session).await? {
        tracing::info!("the list has changed since its first pages were read, so it is read again");
        store.clear_input_pages(run)?;
    }
    let (mut position, mut has_rows, mut seen) = (None, false, HashSet::new());
    for number in 0.. {
        let saved = store.snapshot()?.input_page(run, number)?;
        let is_new = saved.is_none();
        let page = match saved {
            Some(page) => page,
            None => fetch(context, listing, number, position.as_deref(), session)
                .await?
                .map_err(|why| give_up(context, number, &why))?,
        };
        // Some services give one cursor for all pages, so the rows must repeat too.
        let rows = keys(&page, context).map_or_else(|| page.table.clone(), |keys| keys.join("\n"));
        if !rows.is_empty() && !seen.insert((page.next.clone(), Hash::of(rows.as_bytes()))) {
            let why = "it repeats an earlier page, so the list would never end";
            return Err(give_up(context, number, why));
        }
        if is_new {
            store.record_input_page(run, number, &page)?;
        }
        if gives_json(listing) {
            // As one list, since lines that each hold a single value would be read as CSV.
            let rows = page.table.lines().collect::<Vec<_>>().join(",\n");
            if !rows.is_empty() {
                write!(file, "{}{rows}", if has_rows { ",\n" } else { "[" })?;
            }
        } else {
            file.write_all(page.table.as_bytes())?;
        }
        has_rows |= !page.table.trim().is_empty();
        position = page.next;
        if position.is_none() {
            break;
        }
    }
    if has_rows && gives_json(listing) {
        file.write_all(b"]")?;
    }
    Ok(has_rows)
}

/// Whether its pages are saved as a line of JSON for each row, and not as the reply's text.
fn gives_json(listing: &Listing) -> bool {
    listing.rows.is_some() || listing.read.repeat.is_some()
}

/// Whether the last page that was saved of an unfinished list now has other rows. The next page
/// would then begin in another place, and could leave some out.
async fn has_shifted(
    context: &RunContext,
    listing: &Listing,
    session: &mut ItemSession,
) -> Result<bool, Interrupted> {
    let snapshot = context.local_backend()?.store.snapshot()?;
    let (mut count, mut position, mut last) = (0, None, None::<InputPage>);
    while let Some(page) = snapshot.input_page(context.header.number, count)? {
        position = last.replace(page).and_then(|before| before.next);
        count += 1;
    }
    drop(snapshot);
    let Some(last) = last.filter(|page| page.next.is_some()) else { return Ok(false) };
    let Some(before) = keys(&last, context) else { return Ok(false) };
    // A cursor that works only once is no offset, and so cannot shift.
    let now = fetch(context, listing, count - 1, position.as_deref(), session).await?;
    Ok(now.is_ok_and(|now| keys(&now, context) != Some(before)))
}

/// Each row's key, if the task names one and every row has it.
fn keys(page: &InputPage, context: &RunContext) -> Option<Vec<String>> {
    let column = context.env.task.inputs.key.as_ref()?;
    let key_of = |line: &str| match serde_json::from_str(line).ok()? {
        serde_json::Value::Object(row) => row.get(column).map(ToString::to_string),
        single => Some(single.to_string()),
    };
    page.table.lines().map(key_of).collect()
}

fn give_up(context: &RunContext, page: u32, why: &str) -> Interrupted {
    let why = format!("page {} of the inputs could not be listed: {why}", page + 1);
    context.env.halt_signal.halt(why);
    Interrupted::Postponed
}

/// The inner error says why the page cannot be listed.
async fn fetch(
    context: &RunContext,
    listing: &Listing,
    number: u32,
    position: Option<&str>,
    session: &mut ItemSession,
) -> Result<Result<InputPage, String>, Interrupted> {
    let (env, stage) = (&context.env, &listing.read);
    if let Some(repeat) = stage.repeat.as_ref().filter(|repeat| number as usize >= repeat.limit) {
        return Ok(Err(read::over_limit(repeat.limit).detail));
    }
    let mut slot =
        Scheduler::lone_slot(&env.halt_signal.stop).await.ok_or(Interrupted::Postponed)?;
    let scope = env.task.scope();
    let mut action = ActionContext::new(env, stage, &scope, session, &mut slot);
    let outcome = read::read_with_retries(&mut action, position).await?;
    Ok(match outcome.fault {
        Some(fault) => Err(fault.detail),
        None => page_of(outcome.blobs, number == 0, listing, &env.task),
    })
}

/// The rows of a reply, and where the next page is.
fn page_of(
    blobs: Vec<Blob>,
    is_first: bool,
    listing: &Listing,
    task: &Task,
) -> Result<InputPage, String> {
    let (stage, scope) = (&listing.read, task.scope());
    let remedy = "name its encoding, as in `inputs.encoding = \"windows-1252\"`";
    let blobs =
        as_utf8(blobs, task.inputs.encoding).map_err(|cause| format!("{cause}; {remedy}"))?;
    let reply = actions::result_of(&stage.action, &blobs).unwrap_or_default();
    if let Some(cause) = reply.get(UNDECODABLE) {
        return Err(format!("{cause}; {remedy}"));
    }
    let next = read::following(stage, &scope, &reply).map_err(|fault| fault.detail)?;
    let rows = match &listing.rows {
        Some(rows) => rows
            .eval(&scope.with(ContextVar::Reply, reply.clone()), &mut StageSet::new())
            .map_err(|cause| format!("`rows`: {cause}"))?,
        None if gives_json(listing) => reply.get("json").cloned().unwrap_or_default(),
        None => {
            let table = reply.get("text").or(reply.get("stdout")).map(Value::to_string);
            return Ok(InputPage { table: table.unwrap_or_default(), next });
        }
    };
    let Value::List(rows) = rows else {
        return Err(format!(
            "its rows are {}, not a list; `rows` says where they are",
            rows.kind()
        ));
    };
    if rows.is_empty()
        && let Some(json) = reply.get("json").filter(|it| read::reports_error(it))
    {
        return Err(format!("it has no rows, and reports an error: {}", json.excerpt()));
    }
    // An empty list may be little more than the site's login form.
    if rows.is_empty()
        && (!(is_first && task.inputs.allow_empty) || read::was_redirected(&reply))
        && let Some(fault) = read::blocked(&reply)
    {
        return Err(fault.detail);
    }
    let lines = rows.iter().map(|row| format!("{}\n", json::write(row)));
    Ok(InputPage { table: lines.collect(), next })
}

/// Decodes a command's output, and a reply if the task names its encoding.
fn as_utf8(blobs: Vec<Blob>, named: Option<Encoding>) -> Result<Vec<Blob>, String> {
    let encoding = named.unwrap_or_default();
    let decode = |blob: &Blob| encoding.decode(&blob.bytes).map_err(|cause| cause.to_string());
    let convert = |blob: Blob| match blob.piece.kind {
        kind @ EvidenceKind::Output => Ok(Blob::new(kind, decode(&blob)?.into_bytes())),
        // The byte order mark overrules the charset that the reply declares.
        kind @ EvidenceKind::Response if named.is_some() => {
            Ok(Blob::new(kind, format!("\u{feff}{}", decode(&blob)?).into_bytes()))
        }
        _ => Ok(blob),
    };
    blobs.into_iter().map(convert).collect()
}
