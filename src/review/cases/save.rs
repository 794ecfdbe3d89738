//! Writing an item out as a case.

use std::fs;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;

use super::{CASE_FILE, CaseStage, EvidenceFile, ExpectedResult, Readings, RegressionCase, slug};
use crate::engine::recheck::RecheckOutcome;
use crate::engine::{Blob, EvidenceKind, EvidenceRef, ItemState, Status, TaggedValue};
use crate::error::Error;
use crate::hash::Hash;
use crate::image::ImageFormat;
use crate::lesson::Lesson;
use crate::review::correction::Correction;
use crate::review::replay::{Saved, SavedAttempt};
use crate::review::run_view::RunView;
use crate::store::{EvidenceSource, RunId, Store};
use crate::value::{Value, is_note};

/// What the task should make of the evidence.
pub enum CaseKind {
    /// How the item ended: with the output that it has, or needing a person.
    AsDecided,
    NeedsHuman,
    Outputs(IndexMap<String, String>),
}

/// Writes a case under `folder`, in a folder for its task, and says where and what it expects.
pub fn save_case(
    store: &Store,
    run: Option<&RunId>,
    key: &str,
    folder: &Path,
    expectation: CaseKind,
) -> Result<(PathBuf, String), Error> {
    let view = RunView::open(store, run)?;
    let number = view.find(key)?;
    let state = view.state(number)?;
    let history = view.history(number)?;
    if state.status == Status::Pending {
        return Err(Error::Usage(format!("{key} is not finished")));
    }
    // Of an item that was verified in the end, the attempt that failed is the one to keep.
    let refuted = if state.status == Status::Verified { history.refuted } else { None };
    let attempt = view.attempt(number, refuted.as_ref().unwrap_or(&history.last), &view.lessons)?;
    let replayed = attempt.replay(&view.task, &view.lessons)?;
    let lessons = view.lessons.iter().filter(|lesson| replayed.lessons.contains(&lesson.id));
    let lessons = lessons.map(|it| Lesson { evidence: Vec::new(), ..it.clone() }).collect();
    let note = match replayed.outcome {
        RecheckOutcome::Lacking(lack) => {
            let why = format!("{key} has no evidence that its checks could be run on");
            return Err(Error::Usage(format!("{why}. {}", lack.detail)));
        }
        RecheckOutcome::Failed(failure) => Some(failure.detail),
        RecheckOutcome::Passed(_) => state.escalation.clone().map(|escalation| escalation.detail),
    };
    let expect = match expectation {
        CaseKind::AsDecided if refuted.is_some() => CaseKind::NeedsHuman,
        expectation => expectation,
    };
    let mut files = Files { view: &view, contents: Vec::new() };
    let stages = files.stages(&attempt)?;
    let was_asked = |name: &String| matches!(stages.get(name), Some(CaseStage::Gathered { .. }));
    let case = RegressionCase {
        key: key.to_owned(),
        note,
        expect: view.expected(&state, expect)?,
        vars: view.task.definition.vars.clone(),
        questions: view
            .task
            .questions()
            .into_iter()
            .filter(|(stage, _)| was_asked(stage))
            .collect(),
        stages,
        lessons,
        waivers: attempt.waivers,
        item: TaggedValue(attempt.item.into()),
        previous: TaggedValue(attempt.previous.into()),
        run: TaggedValue(attempt.run.into()),
    };
    files.contents.push((CASE_FILE.into(), Blob::json(EvidenceKind::Values, &case)));
    let tag = Hash::of(format!("{}/{key}", view.run.id).as_bytes());
    let name = format!("{}-{tag:.6}", slug(key.split("://").last().unwrap_or(key)));
    let path = folder.join(slug(&view.run.task)).join(name.trim_start_matches('-'));
    let shown = path.display();
    if path.exists() {
        return Err(Error::Usage(format!("{shown} is there already; edit it, or delete it first")));
    }
    files.write(&path).map_err(|cause| Error::Usage(format!("cannot write {shown}: {cause}")))?;
    Ok((path, case.expect.to_string()))
}

impl RunView {
    fn expected(&self, state: &ItemState, expectation: CaseKind) -> Result<ExpectedResult, Error> {
        let ends_as = |status, output| ExpectedResult { status, reason: None, output };
        let output = match expectation {
            CaseKind::Outputs(typed) => Correction::new(self, &typed)?.values()?,
            CaseKind::AsDecided if state.status.has_output() => {
                self.last_output(state)?.unwrap_or_default()
            }
            _ => return Ok(ends_as(Status::NeedsHuman, IndexMap::new())),
        };
        let Value::Map(fields) = output else {
            return Err(Error::failed("an output is not a table"));
        };
        // A note's wording may change, and a null is what a person left open.
        let fields = fields.iter().filter(|(name, value)| !is_note(name) && **value != Value::Null);
        let output = fields.map(|(name, value)| {
            (name.to_string(), serde_json::to_value(value).unwrap_or_default())
        });
        Ok(ends_as(Status::Verified, output.collect()))
    }
}

struct Files<'a> {
    view: &'a RunView,
    contents: Vec<(PathBuf, Blob)>,
}

impl Files<'_> {
    fn stages(&mut self, attempt: &SavedAttempt) -> Result<IndexMap<String, CaseStage>, Error> {
        let mut stages = IndexMap::new();
        let reached = self.view.task.stages.iter().zip(attempt.stages.iter().flatten());
        for (spec, stage) in reached.filter(|(spec, _)| spec.effect.is_some()) {
            let name = &spec.name;
            let stage = match &stage.saved {
                Saved::Skipped => CaseStage::Skipped,
                &Saved::FellBack { refuted } => CaseStage::FellBack { refuted },
                &Saved::UnknownWrite { refuted } => CaseStage::UnknownWrite { refuted },
                Saved::Gathered { gathered, claim, change } => CaseStage::Gathered {
                    claimed: *claim,
                    evidence: self.add(name, &gathered.pieces)?,
                    read_back: match change {
                        Some(change) => Some(Readings {
                            before: self.add(&format!("{name}-before"), &change.before)?,
                            after: self.add(&format!("{name}-after"), &change.after)?,
                            written: change.written.is_some(),
                        }),
                        None => None,
                    },
                },
            };
            stages.insert(name.clone(), stage);
        }
        Ok(stages)
    }

    fn add(&mut self, stage: &str, pieces: &[EvidenceRef]) -> Result<Vec<EvidenceFile>, Error> {
        let files = pieces.iter().map(|piece| {
            let blob = self.view.snapshot.blob(piece)?;
            let number = self.contents.len() + 1;
            let name = slug(&format!("{stage}-{:?}", piece.kind));
            let file = PathBuf::from(format!("{number}-{name}.{}", extension(&blob.bytes)));
            self.contents.push((file.clone(), blob));
            Ok(EvidenceFile { kind: piece.kind, file })
        });
        files.collect()
    }

    /// The case's own file comes last, so that half a case is never run.
    fn write(&self, folder: &Path) -> std::io::Result<()> {
        fs::create_dir_all(folder)?;
        self.contents.iter().try_for_each(|(name, blob)| fs::write(folder.join(name), &blob.bytes))
    }
}

/// A page is `txt`, so that opening it runs none of its scripts.
fn extension(bytes: &[u8]) -> &'static str {
    match bytes.trim_ascii_start() {
        _ if let Some(image) = ImageFormat::of(bytes) => image.extension(),
        [b'{' | b'[', ..] => "json",
        _ => "txt",
    }
}
