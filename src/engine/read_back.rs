//! Judging a reading of a record: is the write in place, and is all else as it was?

use super::findings::CheckRunner;
use super::{CheckResult, Fault, FaultKind, Finding, ReadBackResult, Reason};
use crate::expr::{ContextVar, FieldPath, LOSSY_TEXT, Reads, Scope, StageId, StageSet};
use crate::task::{Ladder, ReadBackSpec, Rung, Stage};
use crate::text::abridge;
use crate::value::Value;

const BODIES: [&str; 4] = ["json", "text", LOSSY_TEXT, "stdout"];
const MAX_NAMED_FIELDS: usize = 5;

/// A record as its read-back gave it.
pub struct RecordReading<'a> {
    pub read_back: &'a ReadBackSpec,
    pub value: &'a Value,
}

impl<'a> RecordReading<'a> {
    /// The first reading of a stage's record, if the scope has it.
    pub fn before(stage: &'a Stage, scope: &'a Scope) -> Option<Self> {
        let read_back = stage.read_back.as_deref()?;
        Some(Self { read_back, value: scope.specials.get(&ContextVar::Before)? })
    }

    pub fn is_absent(&self) -> bool {
        let code = self.value.get("status").or(self.value.get("exit"));
        self.read_back.read.expect.iter().any(|absent| code == Some(&Value::Int((*absent).into())))
    }

    /// Whether the stage's `applied` says, before any send, that its change is not in place.
    pub fn lacks_change(&self, stage: &Stage, id: StageId, scope: &Scope) -> bool {
        matches!(judge(stage, id, scope, None, self, None).0, ReadBackResult::AsBefore(_))
    }

    /// The record itself, without what differs from one reading to the next.
    pub fn content(&self) -> Value {
        if self.is_absent() {
            return Value::Null;
        }
        let value = self.without_ignored();
        let mut bodies = BODIES.into_iter().filter_map(|field| value.get(field));
        let body = bodies.find(|body| **body != Value::Null).unwrap_or(&value);
        // The task may look beyond the body, at a header or a node.
        let nodes = FieldPath::parse("nodes");
        let watched = self.read_back.applied.reads().after_fields.iter();
        let beyond = watched
            .chain(&self.read_back.unchanged)
            .chain([&nodes])
            .filter(|path| !BODIES.iter().any(|body| path.starts_with(body)));
        let beyond = beyond.map(|path| path.find(&value).unwrap_or(&Value::Null));
        Value::List([body].into_iter().chain(beyond).cloned().collect())
    }

    /// Where the content of a `later` reading differs, if it does.
    pub fn changed_fields(&self, later: &Self) -> Option<String> {
        if self.content() == later.content() {
            return None;
        }
        let paths = FieldPath::differing(&self.without_ignored(), &later.without_ignored());
        let in_body = |body| paths.iter().filter(|it| it.starts_with(body)).collect::<Vec<_>>();
        let in_bodies = BODIES.into_iter().map(in_body).find(|paths| !paths.is_empty());
        let named =
            in_bodies.unwrap_or(paths.iter().collect()).into_iter().map(ToString::to_string);
        Some(abridge(named.collect(), MAX_NAMED_FIELDS, ", "))
    }

    fn without_ignored(&self) -> Value {
        let mut value = self.value.clone();
        self.read_back.ignore.iter().for_each(|path| path.remove_from(&mut value));
        value
    }
}

/// `scope` holds the earlier stages. There is no `before` while nothing has been sent, and `reply`
/// is the write's own result if it had one.
pub fn judge(
    stage: &Stage,
    id: StageId,
    scope: &Scope,
    before: Option<&RecordReading>,
    after: &RecordReading,
    reply: Option<Value>,
) -> (ReadBackResult, Vec<Finding>) {
    let was_sent = before.is_some();
    let before = before.unwrap_or(after);
    let applied = &after.read_back.applied;
    let scope = scope.with(ContextVar::Before, before.value.clone());
    let mut scope = scope.with(ContextVar::After, after.value.clone());
    let finding =
        |check: &str, result| Finding { check: check.to_owned(), result, rung: Rung::GroundTruth };
    let (is_applied, rung) = Ladder::test_on_record(applied, &scope, &mut StageSet::new());
    match is_applied {
        Ok(true) => {}
        Err(cause) if !after.is_absent() => {
            let detail = format!("Cannot tell whether the change is in place: {cause}");
            let fault = Fault::halted(Reason::Unclear, "applied", detail);
            return (ReadBackResult::Wrong(fault), vec![finding("applied", CheckResult::Unclear)]);
        }
        _ => {
            let seen = if after.is_absent() {
                "there is no such record".to_owned()
            } else {
                applied.seen(&scope)
            };
            let reading = if before.content() == after.content() {
                ReadBackResult::AsBefore(seen)
            } else {
                ReadBackResult::Different(seen)
            };
            return (reading, vec![finding("applied", CheckResult::Fail)]);
        }
    }
    let mut findings = vec![Finding { rung, ..finding("applied", CheckResult::Pass) }];
    let harm = unchanged(before, after);
    if let Some(harm) = &harm {
        let result = harm.as_ref().map_or(CheckResult::Pass, CheckResult::of);
        findings.push(finding("unchanged", result));
    }
    // Checks of a reply that never came, or of a change that was not needed, are left out.
    let checks = stage.checks.iter().filter(|check| {
        let lacks_reply = reply.is_none() && check.test.reads().stages.contains(&id);
        let lacks_change =
            !was_sent && check.test.only_compares(ContextVar::Before, ContextVar::After);
        !lacks_reply && !lacks_change
    });
    scope.stages.truncate(id);
    scope.stages.push(reply.clone().unwrap_or_default());
    let (checked, faults) = CheckRunner::of_record(&scope, checks);
    findings.extend(checked);
    let fault = harm.flatten().or(faults.into_iter().next()).map(|mut fault| {
        if fault.kind == FaultKind::Refuted && was_sent {
            fault.kind = FaultKind::Disproved(Reason::SideEffect);
        } else if fault.kind == FaultKind::Refuted {
            fault.kind = FaultKind::Disproved(Reason::Conflict);
            let why = "Nothing was sent, because the change is in place already.";
            fault.detail = format!("{why} {}", fault.detail);
        }
        fault
    });
    (fault.map_or(ReadBackResult::Applied, ReadBackResult::Wrong), findings)
}

/// The fault of a check that reads `before` and nothing later, and so can stop the write.
pub fn failed_precondition(stage: &Stage, id: StageId, scope: &Scope) -> Option<Fault> {
    let checks = stage.checks.iter().filter(|check| {
        let Reads { specials, stages, .. } = check.test.reads();
        specials.contains(&ContextVar::Before)
            && !specials.contains(&ContextVar::After)
            && !stages.contains(&id)
    });
    let fault = CheckRunner::of_record(scope, checks).1.into_iter().next()?;
    let reason = fault.final_reason().unwrap_or(Reason::Conflict);
    Some(Fault::halted(reason, fault.label, format!("Nothing was sent. {}", fault.detail)))
}

/// `None` if there is nothing to compare.
fn unchanged(before: &RecordReading, after: &RecordReading) -> Option<Option<Fault>> {
    let paths = &after.read_back.unchanged;
    if paths.is_empty() || before.is_absent() {
        return None;
    }
    if let Some(changes) = differences(paths, before.value, after.value) {
        let detail = format!("The write changed what it should have left alone: {changes}");
        return Some(Some(Fault::new(FaultKind::Refuted, "unchanged", detail)));
    }
    // A misspelled path would otherwise guard nothing, and pass.
    let missing = paths.iter().find(|path| path.find(before.value).is_none());
    Some(missing.map(|path| {
        let detail = format!("`{path}` should stay unchanged, but the record has no such field");
        Fault::halted(Reason::Unclear, "unchanged", detail)
    }))
}

/// The fields that differ, each with both of its values.
pub fn differences<'a>(
    paths: impl IntoIterator<Item = &'a FieldPath>,
    old: &Value,
    new: &Value,
) -> Option<String> {
    let mut changes = Vec::new();
    for path in paths {
        let show = |record| path.find(record).map_or("missing".to_owned(), Value::excerpt);
        if path.find(old) != path.find(new) {
            changes.push(format!("{path} was {} and is now {}", show(old), show(new)));
        }
    }
    (!changes.is_empty()).then(|| changes.join("; "))
}
