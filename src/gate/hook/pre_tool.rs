//! The hook before a tool call. A read is let through before any store is opened.

use std::path::{Path, PathBuf};

use indexmap::IndexMap;

use super::{HookAnswer, HookEvent, git_calls};
use crate::error::Error;
use crate::gate::calls::{CallStep, Impact, Kind, ParsedCall, Pattern, fits};
use crate::gate::command_id::join;
use crate::gate::receipt::{Lookup, Receipts};
use crate::gate::tree_hash::{TreeHash, is_left_out};
use crate::gate::{GateRequest, Project, sends_nothing_new, settings, statement};
use crate::paths::resolve;

pub fn pre_tool(event: &HookEvent, store: &Path) -> Result<HookAnswer, Error> {
    let tool =
        event.tool_name.as_deref().ok_or_else(|| Error::usage("the event has no `tool_name`"))?;
    let (project, folder) = (event.project(store)?, event.folder()?);
    let patterns = project.settings()?.patterns;
    let mut call = match event.script() {
        Some(script) => patterns.script(&script),
        None if tool == "Bash" => {
            return Err(Error::usage("the event has no `tool_input.command`"));
        }
        None => ParsedCall::default(),
    };
    call.steps.extend(patterns.tool(tool).steps);

    if let Some(step) = call.steps.iter().find(|step| step.kind() == Some(Kind::Decide)) {
        let why = format!("{step} {}. Ask the user to run it in their own terminal.", Kind::Decide);
        return Ok(HookAnswer::Refuse(why));
    }
    let guarded = written_paths(event, &call).find(|path| is_guarded(&project, &folder.join(path)));
    if let Some(path) = guarded {
        let path = path.display();
        let why = format!("{path} belongs to the gate, so only a person changes it. Ask the user.");
        return Ok(HookAnswer::Refuse(why));
    }
    git_calls::clear_harmless_removals(&project, &folder, &mut call);
    let gated: Vec<(&CallStep, Kind)> =
        call.steps.iter().filter_map(|step| Some((step, step.kind()?))).collect();
    let Some((first, kind)) = gated.first() else { return Ok(HookAnswer::LetThrough) };
    if let Some((edit, shipping)) = edit_before_shipping(&project, &folder, &call)? {
        return Ok(HookAnswer::Refuse(format!(
            "{edit} may change the working tree before {shipping}, and the gate can judge only the tree \
             as it is now. Run them as separate calls, with your checks in between."
        )));
    }

    // `git -C other commit` needs the receipts of the other project.
    let mut by_project = IndexMap::<PathBuf, (Project, Vec<&CallStep>)>::new();
    for step in &call.steps {
        let target = match step.path("").map(|place| resolve(&folder.join(place))) {
            Some(place)
                if step.kind().is_none_or(Kind::ships)
                    && place.is_dir()
                    && Project::root_of(&place).is_some() =>
            {
                Project::around(&place, store)?
            }
            _ => project.clone(),
        };
        by_project.entry(target.root.clone()).or_insert((target, Vec::new())).1.push(step);
    }
    let mut requests = Vec::new();
    for (target, steps) in by_project.into_values() {
        let mut gated = steps.iter().filter(|step| step.kind().is_some()).peekable();
        if gated.peek().is_none() {
            continue;
        }
        let sending = git_calls::sending(&target, &folder, &steps);
        if !(gated.all(|step| git_calls::only_sends(step)) && sends_nothing_new(&target, &sending)?)
        {
            requests.push((target, GateRequest { sending, ..event.gate_request() }));
        }
    }
    let why = format!("{first} {kind}, so it must pass the gate.");
    Ok(if requests.is_empty() { HookAnswer::LetThrough } else { HookAnswer::Ask { why, requests } })
}

/// The paths that a call would write or may write, as far as it names them.
fn written_paths(event: &HookEvent, call: &ParsedCall) -> impl Iterator<Item = PathBuf> {
    let tool = event.tool_name.as_deref().unwrap_or_default().to_lowercase();
    let writes = fits("*write*|*edit*|*move*|*delete*|*create*", &tool);
    let keys = ["file_path", "notebook_path", "path", "source", "destination"];
    let named = if writes { keys.map(|key| event.tool_input[key].as_str()) } else { [None; 5] };
    let writers = [
        "rm|rmdir|unlink|mv|cp|ln|tee|truncate|touch|chmod|install|shred",
        "sed|perl -i*|-pi*|--in-place",
        "git rm|mv|checkout|restore",
    ];
    let steps = call.steps.iter().filter(move |step| {
        step.effect == Impact::Redirect
            || writers.iter().any(|writer| Pattern(writer).begins(&step.words))
    });
    let operands = steps.flat_map(|step| step.words.iter().filter_map(|word| step.path(word)));
    named.into_iter().flatten().map(PathBuf::from).chain(operands)
}

fn is_guarded(project: &Project, path: &Path) -> bool {
    let path = resolve(path);
    let own = [settings::FILE, ".claude/settings.json", ".claude/settings.local.json"];
    project.is_stored(&path) || own.iter().any(|name| path == project.root.join(name))
}

/// A step that may edit the tree, and a later one that would ship the result unchecked.
fn edit_before_shipping<'a>(
    project: &Project,
    folder: &Path,
    call: &'a ParsedCall,
) -> Result<Option<(&'a CallStep, &'a CallStep)>, Error> {
    let last = call.steps.iter().rposition(|step| step.kind().is_some_and(Kind::ships));
    let Some(last) = last else { return Ok(None) };
    let shipping = &call.steps[last];
    let earlier = if call.unordered { &call.steps } else { &call.steps[..last] };
    let mut receipts = None;
    for step in earlier {
        let edits = match step.effect {
            // An ignored file becomes part of the tree.
            Impact::Inert => Pattern("git add -f|--force").begins(&step.words),
            // These bring other commits' changes into the tree.
            Impact::Gated(Kind::Commit) => {
                !std::ptr::eq(step, shipping)
                    && Pattern("git merge|cherry-pick|revert|am").begins(&step.words)
            }
            Impact::Gated(kind) => matches!(kind, Kind::Delete | Kind::Unclear),
            Impact::Redirect => {
                step.words.first().and_then(|file| step.path(file)).is_none_or(|file| {
                    project.inside(&folder.join(file)).is_some_and(|file| {
                        !is_left_out(project, &file) || file.ends_with(statement::FILE)
                    })
                })
            }
            // The wrapper of a gated command is not a step of its own.
            Impact::Unknown if step.words.ends_with(&shipping.words) => false,
            // A command with a receipt for this tree did not change it, and is assumed not to now.
            Impact::Unknown => {
                let known = match &mut receipts {
                    Some(known) => known,
                    None => receipts
                        .insert(Receipts::read(project, vec![TreeHash::read(project)?.hash()])?),
                };
                let mut forms = step.wrapped.iter().chain([&step.words]);
                let is_current = |(_, lookup): &(_, Lookup)| matches!(lookup, Lookup::Current(..));
                !forms.any(|words| known.find(&join(words)).iter().any(is_current))
            }
        };
        if edits {
            return Ok(Some((step, shipping)));
        }
    }
    Ok(None)
}
