//! Adding the hooks to a project, beside whatever it has already.

use std::fs::{self, Permissions};
use std::io::ErrorKind;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use serde_json::{Map, Value as Json, json};

use super::calls::{SHELLS, fits, program};
use super::command_id::join;
use super::git::Repo;
use super::task_runs::TaskTarget;
use super::{Project, settings, statement};
use crate::error::Error;
use crate::paths::resolve;
use crate::store::DEFAULT_STORE;
use crate::{atomic_file, tables};

/// A hook gives up before Claude Code would give up on it, which lets the call through.
const HOOK_TIMEOUT_SECONDS: u32 = 120;
const OWN_TIMEOUT: &str = "--timeout 100s";
/// Any code but 2 lets a call through, as when the program is missing or is killed.
const OR_REFUSE: &str = " || exit 2";
const GIT_MARK: &str = "# The gate, from `counterfoil hook install`.";
const SKILL_MARK: &str =
    "<!-- Written by `counterfoil hook install`. Remove this line to keep your own edits. -->";
const SETTINGS: &str = r#"# The gate's settings, which only a person changes.

# require_commands = ["cargo test"]
# require_signature = true

# [patterns]
# deploy = ["ship.sh"]
# allow = ["docker rm test-db"]
"#;

/// What `hook install` was asked to install.
pub struct InstallOptions {
    pub task: Option<PathBuf>,
    pub vars: Vec<(String, String)>,
    pub git: bool,
    pub mcp: bool,
}

/// Returns a line to print for each file. Nothing is written unless every file can be merged.
pub fn install(project: &Project, wanted: &InstallOptions) -> Result<Vec<String>, Error> {
    let (own, mut lines) = (own_command(project)?, Vec::new());
    let known = project.settings()?.task;
    let task = wanted.task.clone().or(known.clone());
    let mut target = task.map(|task| TaskTarget::live(project, task, &wanted.vars)).transpose()?;
    if let Some(target) = &mut target
        && let Some(file) = target.file(project)
    {
        target.task = project.inside(&file).unwrap_or(file);
    }
    let path = |name| project.root.join(name);
    let is_given = wanted.task.is_some() || !wanted.vars.is_empty();
    let stop = match &target {
        Some(target) if is_given => format!(" --task {}", target.line()),
        _ => String::new(),
    };
    let mut files = vec![merge(path(".claude/settings.json"), |settings| {
        add_hook(settings, "PreToolUse", &own, "pre-tool", "")?;
        add_hook(settings, "Stop", &own, "stop", &stop)
    })?];

    let skill = path(".claude/skills/verify/SKILL.md");
    if read(&skill)?.is_none_or(|text| text.contains(SKILL_MARK)) {
        files.push((skill, skill_text(target.as_ref())));
    } else {
        lines.push("Kept .claude/skills/verify/SKILL.md, which is the project's own.".to_owned());
    }
    let mut text = read(&path(settings::FILE))?.unwrap_or_else(|| SETTINGS.to_owned());
    if let Some(target) = target.filter(|target| known.as_ref() != Some(&target.task)) {
        let sets_task =
            |line: &&str| line.split('=').next().is_some_and(|key| key.trim() == "task");
        let rest: String = text.split_inclusive('\n').filter(|line| !sets_task(line)).collect();
        text = format!("task = {}\n\n{}", json!(target.task.to_string_lossy()), rest.trim_start());
    }
    files.push((path(settings::FILE), text));
    if wanted.mcp {
        files.push(merge(path(".mcp.json"), |file| {
            let arguments = [&own[1..], &["mcp".to_owned()]].concat();
            let server = object(object(file, "mcpServers")?, "counterfoil")?;
            server.extend([("command".into(), json!(own[0])), ("args".into(), json!(arguments))]);
            Ok(())
        })?);
    }
    if wanted.git {
        files.push(git_hook(project, &own, "pre-commit")?);
        files.push(git_hook(project, &own, "pre-push")?);
    }

    for (path, text) in files {
        let name = path.strip_prefix(&project.root).unwrap_or(&path).display();
        if read(&path)?.as_ref() == Some(&text) {
            lines.push(format!("Kept {name} as it is."));
        } else {
            write(&path, &text)
                .map_err(|cause| Error::Failed(format!("cannot write {name}: {cause}")))?;
            lines.push(format!("Wrote {name}."));
        }
    }
    Ok(lines)
}

/// This program, by its bare name if that finds it, so that the settings suit a whole team.
fn own_command(project: &Project) -> Result<Vec<String>, Error> {
    let (name, own) = (env!("CARGO_PKG_NAME"), std::env::current_exe()?.canonicalize()?);
    let is_on_path = which::which(name).is_ok_and(|it| it.canonicalize().is_ok_and(|it| it == own));
    let mut words = vec![if is_on_path { name.to_owned() } else { own.display().to_string() }];
    if project.store != project.root.join(DEFAULT_STORE) {
        words.extend(["--store".to_owned(), project.store.display().to_string()]);
    }
    Ok(words)
}

type Object = Map<String, Json>;

fn merge(
    path: PathBuf,
    edit: impl FnOnce(&mut Object) -> Result<(), String>,
) -> Result<(PathBuf, String), Error> {
    let refuse = |cause: String| {
        Error::Usage(format!("cannot add to {}: {cause}; nothing was changed", path.display()))
    };
    let old = read(&path)?.filter(|text| !text.trim().is_empty());
    let before: Object = serde_json::from_str(old.as_deref().unwrap_or("{}"))
        .map_err(|cause| refuse(cause.to_string()))?;
    let mut after = before.clone();
    edit(&mut after).map_err(refuse)?;
    match old {
        Some(old) if after == before => Ok((path, old)),
        _ => Ok((path, format!("{:#}\n", Json::Object(after)))),
    }
}

fn object<'a>(parent: &'a mut Object, key: &str) -> Result<&'a mut Object, String> {
    let value = parent.entry(key).or_insert(json!({}));
    value.as_object_mut().ok_or_else(|| format!("`{key}` is not an object"))
}

/// Adds our hook, or brings the one that is there up to date.
fn add_hook(
    settings: &mut Object,
    event: &str,
    own: &[String],
    name: &str,
    arguments: &str,
) -> Result<(), String> {
    let groups = object(settings, "hooks")?.entry(event).or_insert(json!([]));
    let groups = groups.as_array_mut().ok_or_else(|| format!("`hooks.{event}` is not a list"))?;
    let shape = format!("*counterfoil* hook {name} --timeout *");
    let mut hooks =
        groups.iter_mut().filter_map(|group| group.get_mut("hooks")?.as_array_mut()).flatten();
    let old = hooks.find(|hook| hook["command"].as_str().is_some_and(|line| fits(&shape, line)));
    // Installing again, as for git's hooks, does not forget the task.
    let earlier = old.as_ref().and_then(|hook| {
        hook["command"].as_str()?.split_once(OWN_TIMEOUT)?.1.strip_suffix(OR_REFUSE)
    });
    let arguments = if arguments.is_empty() { earlier.unwrap_or_default() } else { arguments };
    let command = format!("{} hook {name} {OWN_TIMEOUT}{arguments}{OR_REFUSE}", join(own));
    let ours = json!({ "type": "command", "command": command, "timeout": HOOK_TIMEOUT_SECONDS });
    match old {
        Some(hook) => *hook = ours,
        None if event == "Stop" => groups.push(json!({ "hooks": [ours] })),
        None => groups.push(json!({ "matcher": "*", "hooks": [ours] })),
    }
    Ok(())
}

fn skill_text(target: Option<&TaskTarget>) -> String {
    let done = match target {
        Some(target) => format!(
            "Before you say that it is done, run `counterfoil run {}` in the project's root. \
             Every item must be verified, and the pass is valid for ten minutes.",
            target.line()
        ),
        None => {
            "Before you say that it is done, see that `counterfoil gate` still passes.".to_owned()
        }
    };
    let text =
        include_str!("skill.md").replace("{example}", statement::EXAMPLE).replace("{done}", &done);
    format!("{text}\n{SKILL_MARK}\n")
}

/// Our line goes first, since a hook that is there may end in `exit` or `exec`.
fn git_hook(project: &Project, own: &[String], name: &str) -> Result<(PathBuf, String), Error> {
    if !project.uses_git() {
        return Err(Error::usage("--git needs a git repository; nothing was changed"));
    }
    let find = |arguments| {
        Repo(&project.root).text(arguments).map(|path| resolve(&project.root.join(path)))
    };
    let path = find(&["rev-parse", "--git-path", "hooks"])?.join(name);
    let call = format!("{} hook {name}", join(own));
    let line = match name {
        // The refs come on standard input, which the rest of the hook may need too.
        "pre-push" => format!(
            r#"refs=$(git rev-parse --git-path "pushed-refs.$$") && cat >"$refs" && exec <"$refs" && {call} --refs "$refs" --remote="$1" && rm "$refs" || {{ rm -f "$refs"; exit 1; }} {GIT_MARK}"#
        ),
        _ => format!("{call} </dev/null || exit 1 {GIT_MARK}"),
    };
    let refuse = |why: &str| {
        let path = path.display();
        Error::Usage(format!("{path} {why}; nothing was changed. Have it run:\n  {line}"))
    };
    if !resolve(&path).starts_with(&project.root)
        && !resolve(&path).starts_with(find(&["rev-parse", "--git-common-dir"])?)
    {
        return Err(refuse("is shared with other repositories"));
    }
    let old = read(&path)?.unwrap_or_else(|| "#!/bin/sh\n".to_owned());
    let mut lines: Vec<&str> = old.lines().filter(|line| !line.ends_with(GIT_MARK)).collect();
    let interpreter = lines.first().and_then(|first| first.strip_prefix("#!")).unwrap_or_default();
    let mut programs = interpreter.split_whitespace().map(program);
    if !programs.any(|name| SHELLS.contains(&name) && name != "fish") {
        return Err(refuse("is not a shell script"));
    } else if fs::metadata(&path).is_ok_and(|about| about.permissions().mode() & 0o100 == 0) {
        return Err(refuse("is switched off, as it is not executable"));
    }
    lines.insert(1, &line);
    Ok((path, lines.join("\n") + "\n"))
}

fn read(path: &Path) -> Result<Option<String>, Error> {
    match fs::read(path).and_then(|bytes| tables::decode_text(&bytes)) {
        Ok(text) => Ok(Some(text)),
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(None),
        Err(cause) => Err(Error::Usage(format!("cannot read {}: {cause}", path.display()))),
    }
}

/// Replaces a file whole or not at all, and keeps its permissions and any link to it.
fn write(path: &Path, text: &str) -> std::io::Result<()> {
    let path = resolve(path);
    fs::create_dir_all(path.parent().unwrap_or(&path))?;
    let usual = Permissions::from_mode(if text.starts_with("#!") { 0o755 } else { 0o644 });
    let draft = atomic_file::draft_with(&path, text)?;
    draft.as_file().set_permissions(fs::metadata(&path).map_or(usual, |it| it.permissions()))?;
    atomic_file::replace(draft, &path)
}
