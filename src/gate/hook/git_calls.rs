//! What the git commands of a tool call would commit and push, and what its `rm` would remove.

use std::path::{Path, PathBuf};

use crate::gate::Project;
use crate::gate::calls::{CallStep, Impact, Kind, ParsedCall, Pattern, fits};
use crate::gate::git::Repo;
use crate::gate::sent::{PushedRef, Sending, Staging};
use crate::paths::resolve;

const SCRATCH_NAMES: &str = "*.tmp|*.bak|*.orig|*.rej|*.swp";
/// The options of `git push` that take a value.
const PUSH_VALUES: &str = "-o|--push-option|--repo";

fn is(pattern: &str, step: &CallStep) -> bool {
    Pattern(pattern).begins(&step.words)
}

/// The words after a subcommand that are neither options nor the values of `valued` ones.
fn operands<'a>(step: &'a CallStep, subcommand: &str, valued: &str) -> Vec<&'a String> {
    let words: Vec<&String> = step.words.iter().skip_while(|word| *word != subcommand).collect();
    let is_operand = |pair: &&[&String]| !pair[1].starts_with('-') && !fits(valued, pair[0]);
    words.windows(2).filter(is_operand).map(|pair| pair[1]).collect()
}

/// `steps` are those that act on this project.
pub fn sending(project: &Project, folder: &Path, steps: &[&CallStep]) -> Sending {
    let commit = steps.iter().position(|step| is("git commit", step));
    let commit = commit.map(|at| staging(folder, &steps[..=at]));
    let git = Repo(&project.root);
    let id =
        |name: &str| git.text(&["rev-parse", "--verify", "--quiet", "--end-of-options", name]).ok();
    // A branch that the call commits to is judged by that commit.
    let moves = |name: &str| commit.is_some() && id(name) == id("HEAD");
    let mut refs = Vec::new();
    for step in steps.iter().filter(|step| is("git push", step)) {
        let remote = remote(git, step);
        // A name that git does not know yet is one that the call gives to `HEAD`.
        let named = pushed(git, step).into_iter().filter(|name| !name.is_empty());
        let named = named.map(|name| if id(&name).is_some() { name } else { "HEAD".to_owned() });
        refs.extend(named.filter(|name| id(name).is_some() && !moves(name)).map(|name| {
            PushedRef {
                is_new: id(&format!("refs/tags/{name}")).is_some(),
                ..PushedRef::of(&name, remote.as_deref())
            }
        }));
    }
    Sending { pushed: refs, commit }
}

fn staging(folder: &Path, steps: &[&CallStep]) -> Staging {
    let mut staging = Staging::default();
    for step in steps {
        let named = if is("git add", step) {
            operands(step, "add", "--chmod")
        } else if is("git commit", step) {
            operands(
                step,
                "commit",
                "-*m|-F|-C|-c|--message|--file|--author|--date|--fixup|--squash|--trailer",
            )
        } else {
            continue;
        };
        if is("git commit", step) && commits_all(step) || is("git add -u|--update", step) {
            staging.all_tracked = true;
        } else if named.is_empty() && is("git add", step) {
            staging.paths.push(PathBuf::from("/"));
        } else {
            // A word that only the shell or git can expand may be any file.
            let path = |word: &&String| step.path(word).filter(|_| !word.contains(['*', '?', ':']));
            let path = |word| path(word).map_or(PathBuf::from("/"), |it| resolve(&folder.join(it)));
            staging.paths.extend(named.iter().map(path));
        }
    }
    staging
}

fn commits_all(step: &CallStep) -> bool {
    let is_all = |word: &String| {
        // The first letter that takes a value ends a group of options.
        let letters = word.strip_prefix('-').unwrap_or_default().chars();
        word == "--all" || letters.take_while(|c| !"-mFCcSut".contains(*c)).any(|c| c == 'a')
    };
    step.words.iter().any(is_all)
}

/// The remote that a `git push` names, or else the one that the current branch is pushed to.
fn remote(git: Repo, step: &CallStep) -> Option<String> {
    if let Some(named) = operands(step, "push", PUSH_VALUES).first() {
        return Some(git.remote_named(named));
    }
    let branch = git.text(&["symbolic-ref", "--quiet", "HEAD"]).ok()?;
    let remote = git.text(&["for-each-ref", "--format=%(push:remotename)", &branch]).ok()?;
    (!remote.is_empty()).then_some(remote)
}

/// The local names that a `git push` sends.
fn pushed(git: Repo, step: &CallStep) -> Vec<String> {
    let listed = |prefix| {
        let names = git.text(&["for-each-ref", "--format=%(refname:short)", prefix]);
        names.unwrap_or_default().lines().map(String::from).collect::<Vec<_>>()
    };
    let refspecs = operands(step, "push", PUSH_VALUES).into_iter().skip(1);
    let local =
        |refspec: &String| refspec.trim_start_matches('+').split(':').next().map(String::from);
    let mut names: Vec<String> = refspecs.filter_map(local).collect();
    if is("git push --all|--branches|--mirror", step) {
        names.extend(listed("refs/heads"));
    }
    if is("git push --tags|--mirror", step) {
        names.extend(listed("refs/tags"));
    } else if names.is_empty() {
        names.push("HEAD".to_owned());
    }
    if is("git push -d|--delete", step) { Vec::new() } else { names }
}

/// Whether what it sends is all that the gate must know of this step.
pub fn only_sends(step: &CallStep) -> bool {
    let deletes = step.words.iter().any(|word| fits(":*|+:*|-d|--delete|--mirror|--prune", word));
    let is_literal = step.words.iter().all(|word| step.path(word).is_some() && !word.contains('*'));
    step.is_direct
        && (is("git commit --amend|--allow-empty", step)
            || is("git push", step) && !deletes && is_literal)
}

/// Lets each `rm` through that removes only ignored or temporary files.
pub fn clear_harmless_removals(project: &Project, folder: &Path, call: &mut ParsedCall) {
    for step in &mut call.steps {
        if step.kind() != Some(Kind::Delete) || !step.is_direct || !is("rm|rmdir|unlink", step) {
            continue;
        }
        let named = step.words.iter().skip(1).filter(|word| !word.starts_with('-'));
        let paths = named.map(|word| step.path(word).filter(|_| !word.contains('{')));
        let effects = paths.map(|path| removal(project, &resolve(&folder.join(path?))));
        if let Some(effects) = effects.collect::<Option<Vec<Impact>>>().filter(|it| !it.is_empty())
        {
            let changes_tree = effects.contains(&Impact::Unknown);
            step.effect = if changes_tree { Impact::Unknown } else { Impact::Inert };
        }
    }
}

/// What removing a path does to the working tree, or `None` if it could lose work.
fn removal(project: &Project, path: &Path) -> Option<Impact> {
    let Ok(inside) = path.strip_prefix(&project.root) else {
        let temporary = [std::env::temp_dir(), PathBuf::from("/tmp")].map(|it| resolve(&it));
        let within = temporary.iter().find_map(|folder| path.strip_prefix(folder).ok())?;
        let first = within.iter().next()?.to_string_lossy();
        let is_apart = !project.root.starts_with(path) && Project::root_of(path).is_none();
        return (is_apart && !first.contains(['*', '?', '['])).then_some(Impact::Inert);
    };
    let (git, name) = (Repo(&project.root), inside.to_str().filter(|name| !name.is_empty())?);
    let is_ignored = |name: &str| git.text(&["check-ignore", "--quiet", "--", name]).is_ok();
    if inside.starts_with(".git") || !git.text(&["ls-files", "--", name]).ok()?.is_empty() {
        None
    } else if is_ignored(name) || !path.is_file() && is_ignored(&format!("{name}/")) {
        Some(Impact::Inert)
    } else {
        fits(SCRATCH_NAMES, name).then_some(Impact::Unknown)
    }
}
