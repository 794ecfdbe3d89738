//! Which working tree a run was made on, and whether a task has passed on the current one.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::command_id::join;
use super::tree_hash::{SizeLimit, TreeHash};
use super::{Project, journal, settings};
use crate::error::Error;
use crate::hash::Hash;
use crate::report;
use crate::store::{DEFAULT_STORE, RunHeader, RunId, RunManifest, Snapshot, Store};
use crate::task::{Definition, Stage, Task};
use crate::time::Timestamp;

/// A folder that shows no sign of using the gate is hashed only if that costs next to nothing.
const UNGATED_LIMIT: SizeLimit = SizeLimit { entries: 2_000, bytes: 32 << 20 };

/// Records the working tree's hash before and after one execution of a run.
pub struct TreeRecorder {
    project: Project,
    limit: SizeLimit,
    tree: Hash,
    since: Timestamp,
}

impl TreeRecorder {
    /// `None` if the tree cannot be hashed. The run then counts for no tree, but still runs.
    pub fn begin(store: &Path) -> Option<Self> {
        let project = Project::here(store).ok()?;
        let is_gated = project.root.join(settings::FILE).exists() || project.gate_store().exists();
        let limit = if is_gated { SizeLimit::ANY } else { UNGATED_LIMIT };
        let tree = TreeHash::within(&project, limit).ok()?.hash();
        Some(Self { project, limit, tree, since: Timestamp::now() })
    }

    pub fn end(self, store: &Store, run: &RunId) -> Result<(), Error> {
        let run = store.find_run(Some(run))?.number;
        let executions = store.snapshot()?.executions(run)?;
        let ours: Vec<_> =
            (0..).zip(executions).filter(|(_, execution)| execution.began >= self.since).collect();
        // If there are two, another process has already resumed the run.
        if let Ok([(number, mut execution)]) = <[_; 1]>::try_from(ours)
            && execution.ended.is_some()
        {
            execution.trees =
                Some((self.tree, TreeHash::within(&self.project, self.limit)?.hash()));
            store.record_execution(run, number, &execution)?;
        }
        Ok(())
    }
}

/// A task, and the variables that it must be run with.
#[derive(Clone)]
pub struct TaskTarget {
    pub task: PathBuf,
    pub vars: Vec<(String, String)>,
}

impl TaskTarget {
    /// A task with the variables that it declares live, unless `given` replaces them.
    pub fn live(
        project: &Project,
        task: PathBuf,
        given: &[(String, String)],
    ) -> Result<Self, Error> {
        let mut target = Self { task, vars: given.to_vec() };
        let live = target.load(project)?.assurance.live.unwrap_or_default();
        let is_given = |name: &String| given.iter().any(|(other, _)| other == name);
        target.vars.extend(live.into_iter().filter(|(name, _)| !is_given(name)));
        Ok(target)
    }

    pub fn load(&self, project: &Project) -> Result<Task, Error> {
        let file = self.file(project);
        let vars = self.vars.iter().cloned().collect();
        Task::load_from(Path::new(""), file.as_ref().unwrap_or(&self.task), vars)
    }

    /// `None` for a bundled task.
    pub fn file(&self, project: &Project) -> Option<PathBuf> {
        let paths = [&project.root, &project.folder].map(|base| base.join(&self.task));
        paths.into_iter().find(|path| path.is_file())
    }

    /// The task and its variables, as a command line has them.
    pub fn line(&self) -> String {
        let mut words = vec![self.task.display().to_string()];
        for (name, value) in &self.vars {
            words.extend(["--var".to_owned(), format!("{name}={value}")]);
        }
        join(&words)
    }
}

/// One run of a task, and whether it passed on the current tree.
pub struct TaskRun {
    pub run: RunId,
    /// The task as the run had it, with its variables.
    pub task: Task,
    /// When its earliest execution ended, or why it does not count as a pass.
    pub passed: Result<Timestamp, String>,
}

/// The stores that `run` may have used. By default, it makes one in whichever folder it is run from.
fn stores(project: &Project, tree: &TreeHash) -> Result<Vec<Store>, Error> {
    let mut folders = BTreeSet::from([project.store.clone()]);
    if project.store.ends_with(DEFAULT_STORE) {
        let in_tree: BTreeSet<&Path> = tree.paths().flat_map(|it| it.ancestors().skip(1)).collect();
        let all =
            in_tree.into_iter().map(|it| project.root.join(it)).chain([project.folder.clone()]);
        folders.extend(all.map(|folder| folder.join(DEFAULT_STORE)).filter(|it| it.is_dir()));
    }
    folders.iter().map(|folder| journal::existing(folder)).filter_map(Result::transpose).collect()
}

/// The latest run of a task with each set of variables, the latest first.
pub fn latest_runs(project: &Project, task: &Task, tree: &TreeHash) -> Result<Vec<TaskRun>, Error> {
    let mut runs = Vec::new();
    let snapshots =
        stores(project, tree)?.iter().map(Store::snapshot).collect::<Result<Vec<_>, _>>()?;
    for snapshot in &snapshots {
        let own = snapshot.runs()?.into_iter().filter(|run| run.task == task.name);
        runs.extend(own.map(|run| (snapshot, run)));
    }
    runs.sort_by_key(|(_, run)| std::cmp::Reverse((run.started, run.number)));
    let file = file_of(&task.definition);
    let (mut latest, mut versions) = (Vec::<TaskRun>::new(), Vec::new());
    for (snapshot, run) in runs {
        let manifest = snapshot.manifest(run.number)?;
        if file
            .as_ref()
            .is_some_and(|now| file_of(&manifest.definition).is_some_and(|then| then != *now))
        {
            continue;
        }
        let version = (manifest.definition.vars.clone(), manifest.definition.text.clone());
        if versions.contains(&version) {
            continue;
        }
        versions.push(version);
        let Ok(then) = Task::from_definition(manifest.definition.clone()) else { continue };
        if latest.iter().all(|later| later.task.vars != then.vars) {
            let mut agents = then.stages.iter().filter_map(Stage::agent);
            let passed = match is_same_task(&then, task) {
                true if agents.any(|agent| agent.worktree.is_some()) => {
                    Err("did its work in a worktree, and not on this tree".to_owned())
                }
                true if has_own_inputs(snapshot, &run, &manifest, task)? => {
                    passed_on(snapshot, &run, tree.hash())?
                }
                true => Err("had other inputs than the task's own".to_owned()),
                false => Err("was of another version of the task".to_owned()),
            };
            latest.push(TaskRun { run: run.id, task: then, passed });
        }
    }
    Ok(latest)
}

/// The tasks that have been run on this tree, by their files or bundled names.
pub fn tasks_run_on(project: &Project, tree: &TreeHash) -> Result<Vec<PathBuf>, Error> {
    let (mut tasks, hash) = (Vec::new(), tree.hash());
    for store in stores(project, tree)? {
        let snapshot = store.snapshot()?;
        for run in snapshot.runs()?.into_iter().rev() {
            let executions = snapshot.executions(run.number)?;
            if executions.iter().any(|execution| execution.trees == Some((hash, hash))) {
                let definition = snapshot.manifest(run.number)?.definition;
                let task = file_of(&definition).map(|file| project.inside(&file).unwrap_or(file));
                let task = task.unwrap_or_else(|| definition.label.into());
                tasks.extend((!tasks.contains(&task)).then_some(task));
            }
        }
    }
    Ok(tasks)
}

fn file_of(definition: &Definition) -> Option<PathBuf> {
    let file = definition.folder.join(Path::new(&definition.label).file_name()?);
    file.canonicalize().ok().filter(|file| file.is_file())
}

/// The same text in another folder would run other scripts.
fn is_same_task(then: &Task, now: &Task) -> bool {
    let (then, now) = (&then.definition, &now.definition);
    then.text == now.text && then.files == now.files && file_of(then) == file_of(now)
}

/// A pass on an easier list, given with `--input`, does not count.
fn has_own_inputs(
    snapshot: &Snapshot,
    run: &RunHeader,
    manifest: &RunManifest,
    task: &Task,
) -> Result<bool, Error> {
    if let Some(file) = &task.inputs.file {
        let bytes = std::fs::read(task.definition.folder.join(file));
        return Ok(bytes.is_ok_and(|bytes| manifest.input_file == Some(Hash::of(&bytes))));
    } else if task.inputs.listing.is_some() {
        return Ok(snapshot.input_page(run.number, 0)?.is_some());
    }
    let Some(items) = &task.inputs.items else { return Ok(true) };
    let mut same = items.len() == run.total as usize;
    for (number, item) in (0..run.total).zip(items) {
        let cells = snapshot.item(run.number, number)?.cells.0;
        same &= item.iter().all(|(name, value)| {
            cells.get(name).is_some_and(|cell| cell.to_string().trim() == value.to_string().trim())
        });
    }
    Ok(same)
}

/// When a run passed on this tree, or why it did not.
fn passed_on(
    snapshot: &Snapshot,
    run: &RunHeader,
    tree: Hash,
) -> Result<Result<Timestamp, String>, Error> {
    let (tally, executions) = (snapshot.tally(run.number)?, snapshot.executions(run.number)?);
    let verified = tally.verified;
    if tally.escaped > 0 {
        return Ok(Err("has an item that was later found wrong".to_owned()));
    }
    if run.listing || run.total == 0 || verified < u64::from(run.total) {
        return Ok(Err(format!("verified {verified} of {} items", run.total)));
    }
    if !run.links.continues.is_empty() {
        return Ok(Err("went on from an earlier run, whose results may be old".to_owned()));
    }
    if !report::parts_are_verified(snapshot, run)? {
        return Ok(Err("fell short in the task of its inputs, or in `[[finally]]`".to_owned()));
    }
    let fault = executions.iter().find_map(|execution| match execution.trees {
        _ if execution.ended.is_none() => {
            Some("was interrupted, so its tree is not known".to_owned())
        }
        None => Some(format!(
            "did not record its working tree, which in a large folder needs a file {}",
            settings::FILE
        )),
        Some((before, after)) if before != after => Some(
            "saw the working tree change; if the task writes files there, add them to .gitignore"
                .to_owned(),
        ),
        Some((_, then)) => (then != tree).then(|| "is from before the last edit".to_owned()),
    });
    let earliest = executions.iter().filter_map(|execution| execution.ended).min();
    Ok(fault.map_or_else(|| earliest.ok_or_else(|| "did no work".to_owned()), Err))
}
