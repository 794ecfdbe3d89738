//! The hook before a tool call. A read is let through before any store is opened.

use std::path::{Path, PathBuf};

use super::{Answer, Event};
use crate::error::Error;
use crate::gate::calls::{Call, Effect, Kind, Pattern, Step, fits};
use crate::gate::command_id::join;
use crate::gate::project::resolve;
use crate::gate::receipt::{Found, Receipts};
use crate::gate::tree_hash::{Tree, is_left_out};
use crate::gate::{GateRequest, Project, settings, statement};

pub fn pre_tool(event: &Event, store: &Path) -> Result<Answer, Error> {
    let tool =
        event.tool_name.as_deref().ok_or_else(|| Error::usage("the event has no `tool_name`"))?;
    let (project, folder) = (event.project(store)?, event.folder()?);
    let patterns = project.settings()?.patterns;
    let mut call = match event.script() {
        Some(script) => patterns.script(&script),
        None if tool == "Bash" => {
            return Err(Error::usage("the event has no `tool_input.command`"));
        }
        None => Call::default(),
    };
    call.steps.extend(patterns.tool(tool).steps);

    if let Some(step) = call.steps.iter().find(|step| step.kind() == Some(Kind::Decide)) {
        return Ok(Answer::Refuse(format!(
            "{step} {}. Ask the user to run it in their own terminal.",
            Kind::Decide
        )));
    }
    if let Some(path) =
        written_paths(event, tool, &call).find(|path| is_guarded(&project, &folder.join(path)))
    {
        return Ok(Answer::Refuse(format!(
            "{} belongs to the gate, so only a person changes it. Ask the user.",
            path.display()
        )));
    }
    let gated: Vec<(&Step, Kind)> =
        call.steps.iter().filter_map(|step| Some((step, step.kind()?))).collect();
    let Some((first, kind)) = gated.first() else { return Ok(Answer::LetThrough) };
    if let Some((edit, shipping)) = edit_before_shipping(&project, &folder, &call)? {
        return Ok(Answer::Refuse(format!(
            "{edit} may change the working tree before {shipping}, and the gate can judge only the tree \
             as it is now. Run them as separate calls, with your checks in between."
        )));
    }

    let mut projects = Vec::<Project>::new();
    for (step, kind) in &gated {
        // `git -C other commit` needs the receipts of the other project.
        let place =
            step.path("").filter(|_| kind.ships()).map(|place| resolve(&folder.join(place)));
        let other = place.filter(|place| place.is_dir() && Project::root_of(place).is_some());
        let one =
            other.map_or_else(|| Ok(project.clone()), |place| Project::around(&place, store))?;
        projects.extend(projects.iter().all(|known| known.root != one.root).then_some(one));
    }
    let occasion = GateRequest { restaged: restaged(&folder, &call), ..event.occasion() };
    Ok(Answer::Ask {
        why: format!("{first} {kind}, so it must pass the gate."),
        projects,
        occasion,
    })
}

/// If a call commits, the paths that it stages first.
fn restaged(folder: &Path, call: &Call) -> Option<Vec<PathBuf>> {
    let is = |pattern, step: &Step| Pattern(pattern).begins(&step.words);
    let commit = call.steps.iter().position(|step| is("git commit", step))?;
    let paths = call.steps[..=commit].iter().flat_map(|step| {
        let operands = step.words.iter().skip(2).filter(|word| !word.starts_with('-'));
        let is_all = is("git add -A|-u|--all|--update", step) && operands.clone().count() == 0;
        if is_all || is("git commit -a*|--all", step) {
            return vec![PathBuf::from("/")];
        }
        let added = operands.filter(|_| is("git add", step)).filter_map(|word| step.path(word));
        added.map(|path| resolve(&folder.join(path))).collect()
    });
    Some(paths.collect())
}

/// The paths that a call would write or may write, as far as it names them.
fn written_paths(event: &Event, tool: &str, call: &Call) -> impl Iterator<Item = PathBuf> {
    let writes = fits("*write*|*edit*|*move*|*delete*|*create*", &tool.to_lowercase());
    let keys = ["file_path", "notebook_path", "path", "source", "destination"].into_iter();
    let named = keys.filter(move |_| writes).filter_map(|key| event.tool_input[key].as_str());
    let writers = [
        "rm|rmdir|unlink|mv|cp|ln|tee|truncate|touch|chmod|install|shred",
        "sed|perl -i*|-pi*|--in-place",
        "git rm|mv|checkout|restore",
    ];
    let steps = call.steps.iter().filter(move |step| {
        step.effect == Effect::Redirect
            || writers.iter().any(|writer| Pattern(writer).begins(&step.words))
    });
    named
        .map(PathBuf::from)
        .chain(steps.flat_map(|step| step.words.iter().filter_map(|word| step.path(word))))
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
    call: &'a Call,
) -> Result<Option<(&'a Step, &'a Step)>, Error> {
    let Some(last) = call.steps.iter().rposition(|step| step.kind().is_some_and(Kind::ships))
    else {
        return Ok(None);
    };
    let shipping = &call.steps[last];
    let earlier = if call.unordered { &call.steps } else { &call.steps[..last] };
    let mut receipts = None;
    for step in earlier {
        let edits = match step.effect {
            Effect::Inert => false,
            // These bring other commits' changes into the tree.
            Effect::Gated(Kind::Commit) => {
                !std::ptr::eq(step, shipping)
                    && Pattern("git merge|cherry-pick|revert|am").begins(&step.words)
            }
            Effect::Gated(kind) => matches!(kind, Kind::Delete | Kind::Unclear),
            Effect::Redirect => {
                step.words.first().and_then(|file| step.path(file)).is_none_or(|file| {
                    project.inside(&folder.join(file)).is_some_and(|file| {
                        !is_left_out(project, &file) || file.ends_with(statement::FILE)
                    })
                })
            }
            // The wrapper of a gated command is no step of its own.
            Effect::Unknown if step.words.ends_with(&shipping.words) => false,
            // A command that has left this very tree as it was is taken to do so again.
            Effect::Unknown => {
                let known = match &mut receipts {
                    Some(known) => known,
                    None => {
                        receipts.insert(Receipts::read(project, vec![Tree::read(project)?.hash()])?)
                    }
                };
                let mut spellings = step.wrapped.iter().chain([&step.words]);
                !spellings.any(|words| matches!(known.find(&join(words)), Found::Present(..)))
            }
        };
        if edits {
            return Ok(Some((step, shipping)));
        }
    }
    Ok(None)
}
