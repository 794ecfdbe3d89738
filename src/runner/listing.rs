//! Inputs from a service or a command: saved page by page, and stored before any item begins.

use std::io::Write;

use super::{Options, inputs};
use crate::actions::{self, ActionContext, ItemSession, read};
use crate::engine::{Blob, EvidenceKind};
use crate::error::Error;
use crate::executor::{Interrupted, RunContext};
use crate::expr::{ContextVar, StageSet, UNDECODABLE};
use crate::scheduler::Scheduler;
use crate::store::{InputPage, RunHeader};
use crate::tables::{Encoding, Source};
use crate::task::Listing;
use crate::value::{Value, json};

/// The run with its items, or `None` if it stopped before the last page.
pub async fn complete(context: &RunContext, listing: &Listing) -> Result<Option<RunHeader>, Error> {
    let (store, header) = (&context.local_backend()?.store, &context.header);
    // Named after the run, so that a resume replaces what a crash left.
    let name = format!("listed-inputs-{}", header.number);
    let _ = std::fs::remove_file(store.folder().join(&name));
    let mut file =
        tempfile::Builder::new().prefix(&name).rand_bytes(0).tempfile_in(store.folder())?;
    let (mut position, mut session, mut empty) = (None, ItemSession::default(), true);
    for number in 0.. {
        let saved = store.snapshot()?.input_page(header.number, number)?;
        let page = match saved {
            Some(page) => page,
            None => {
                match fetch(context, listing, number, position.as_deref(), &mut session).await {
                    Ok(page) => {
                        store.record_input_page(header.number, number, &page).map(|()| page)?
                    }
                    Err(Interrupted::Postponed) => return Ok(None),
                    Err(Interrupted::Failed(error)) => return Err(error),
                }
            }
        };
        empty &= page.table.trim().is_empty();
        file.write_all(page.table.as_bytes())?;
        position = page.next;
        if position.is_none() {
            break;
        }
    }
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
    stored.map(Some).map_err(|error| match error {
        Error::Usage(message) => {
            Error::Usage(message.replace(&file.path().display().to_string(), "the listed inputs"))
        }
        other => other,
    })
}

async fn fetch(
    context: &RunContext,
    listing: &Listing,
    number: u32,
    position: Option<&str>,
    session: &mut ItemSession,
) -> Result<InputPage, Interrupted> {
    let (env, stage) = (&context.env, &listing.read);
    let give_up = |why: String| {
        env.halt_signal
            .halt(format!("page {} of the inputs could not be listed: {why}", number + 1));
        Interrupted::Postponed
    };
    if let Some(repeat) = stage.repeat.as_ref().filter(|repeat| number as usize >= repeat.limit) {
        return Err(give_up(read::over_limit(repeat.limit).detail));
    }
    let mut slot =
        Scheduler::lone_slot(&env.halt_signal.stop).await.ok_or(Interrupted::Postponed)?;
    let scope = env.task.scope();
    let mut action = ActionContext::new(env, stage, &scope, session, &mut slot);
    let outcome = read::read_with_retries(&mut action, position).await?;
    if let Some(fault) = outcome.fault {
        return Err(give_up(fault.detail));
    }
    let remedy = "name its encoding, as in `inputs.encoding = \"windows-1252\"`";
    let blobs = as_utf8(outcome.blobs, env.task.inputs.encoding)
        .map_err(|cause| give_up(format!("{cause}; {remedy}")))?;
    let reply = actions::result_of(&stage.action, &blobs).unwrap_or_default();
    if let Some(cause) = reply.get(UNDECODABLE) {
        return Err(give_up(format!("{cause}; {remedy}")));
    }
    let next = read::following(stage, &scope, &reply).map_err(|fault| give_up(fault.detail))?;
    let rows = match &listing.rows {
        Some(rows) => rows
            .eval(&scope.with(ContextVar::Reply, reply.clone()), &mut StageSet::new())
            .map_err(|cause| give_up(format!("`rows`: {cause}")))?,
        None if stage.repeat.is_some() => reply.get("json").cloned().unwrap_or_default(),
        None => {
            let table = reply.get("text").or(reply.get("stdout")).map(Value::to_string);
            return Ok(InputPage { table: table.unwrap_or_default(), next });
        }
    };
    let Value::List(rows) = rows else {
        let why = format!("its rows are {}, not a list; `rows` says where they are", rows.kind());
        return Err(give_up(why));
    };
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
