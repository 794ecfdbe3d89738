//! Writing an item out as a case.

use std::fs;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;

use super::{CASE_FILE, CaseStage, ExpectedResult, File, Readings, RegressionCase, slug};
use crate::engine::recheck::RecheckOutcome;
use crate::engine::{Blob, EvidenceKind, EvidenceRef, ItemNo, ItemState, Status, TaggedValue};
use crate::error::Error;
use crate::hash::Hash;
use crate::image::ImageFormat;
use crate::review::correction::Correction;
use crate::review::replay::{Saved, SavedAttempt};
use crate::review::run_view::RunView;
use crate::review::{Choice, TaskVersions};
use crate::store::{EvidenceSource, RunId, Store, is_note};
use crate::value::Value;

/// What the task should make of the evidence.
pub enum Expectation {
    /// What came of the item in the end: the output that it has, or a person.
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
    expectation: Expectation,
) -> Result<(PathBuf, String), Error> {
    let view = RunView::open(store, run)?;
    let number = view.find(key)?;
    let (state, past) = (
        view.state(number)?,
        view.past(&TaskVersions::of(&view.snapshot, view.run.number)?, number)?,
    );
    if state.status == Status::Pending {
        return Err(Error::Usage(format!("{key} is not finished")));
    }
    // Of an item that was verified in the end, the attempt that failed is the one to keep.
    let refuted = past.refuted.filter(|_| state.status == Status::Verified);
    let attempt = view.attempt(number, refuted.as_ref().unwrap_or(&past.last))?;
    let note = match attempt.replay(&view.task)?.heard {
        RecheckOutcome::Lacking(lack) => {
            return Err(Error::Usage(format!(
                "{key} has no evidence that its checks could be run on. {}",
                lack.detail
            )));
        }
        RecheckOutcome::Failed(failure) => Some(failure.detail),
        RecheckOutcome::Passed(_) => state.escalation.clone().map(|escalation| escalation.detail),
    };
    let expect = match expectation {
        Expectation::AsDecided if refuted.is_some() => Expectation::NeedsHuman,
        expectation => expectation,
    };
    let mut files = Files { view: &view, contents: Vec::new() };
    let case = RegressionCase {
        key: key.to_owned(),
        note,
        expect: view.expected(number, &state, expect)?,
        vars: view.task.definition.vars.clone(),
        stages: files.stages(&attempt)?,
        item: TaggedValue(attempt.item.into()),
        previous: TaggedValue(attempt.previous.into()),
        run: TaggedValue(attempt.run.into()),
    };
    files.contents.push((CASE_FILE.into(), Blob::json(EvidenceKind::Values, &case)));
    let tag = Hash::of(format!("{}/{key}", view.run.id).as_bytes());
    let name = format!("{}-{tag:.6}", slug(key.split("://").last().unwrap_or(key)));
    let path = folder.join(slug(&view.run.task)).join(name.trim_start_matches('-'));
    if path.exists() {
        return Err(Error::Usage(format!(
            "{} is there already; edit it, or delete it first",
            path.display()
        )));
    }
    files
        .write(&path)
        .map_err(|cause| Error::Usage(format!("cannot write {}: {cause}", path.display())))?;
    Ok((path, case.expect.to_string()))
}

impl RunView {
    fn expected(
        &self,
        number: ItemNo,
        state: &ItemState,
        expectation: Expectation,
    ) -> Result<ExpectedResult, Error> {
        let output = match expectation {
            Expectation::Outputs(typed) => {
                Correction::new(self, &Choice::Correct(typed))?.values()?
            }
            Expectation::AsDecided if state.status.has_output() => self.proposed(number, state)?,
            _ => {
                return Ok(ExpectedResult {
                    status: Status::NeedsHuman,
                    reason: None,
                    output: IndexMap::new(),
                });
            }
        };
        let Value::Map(fields) = output else {
            return Err(Error::failed("an output is not a table"));
        };
        // A note's wording may change, and a null is what a person left open.
        let fields = fields.iter().filter(|(name, value)| !is_note(name) && **value != Value::Null);
        let output = fields.map(|(name, value)| {
            (name.to_string(), serde_json::to_value(value).unwrap_or_default())
        });
        Ok(ExpectedResult { status: Status::Verified, reason: None, output: output.collect() })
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

    fn add(&mut self, stage: &str, pieces: &[EvidenceRef]) -> Result<Vec<File>, Error> {
        let files = pieces.iter().map(|piece| {
            let blob = self.view.snapshot.blob(piece)?;
            let (place, name) =
                (self.contents.len() + 1, slug(&format!("{stage}-{:?}", piece.kind)));
            let file = PathBuf::from(format!("{place}-{name}.{}", extension(&blob.bytes)));
            self.contents.push((file.clone(), blob));
            Ok(File { kind: piece.kind, file })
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
        _ if let Some(picture) = ImageFormat::of(bytes) => picture.extension(),
        [b'{' | b'[', ..] => "json",
        _ => "txt",
    }
}
