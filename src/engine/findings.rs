//! Evaluating what the engine asks for. Each function is pure, and gives the event to record.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Blob, Decision, Event, Fault, FaultKind, ItemState, Reason, StoredValue};
use crate::expr::{EvalError, Expr, Scope, StageId, StageSet, holds_placeholder};
use crate::task::{Check, CheckId, Ladder, Rung, Task};
use crate::text::{one_line, shorten};
use crate::value::{Value, is_note};

/// One check's answer.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CheckResult {
    Pass,
    Fail,
    Unclear,
    /// It did not pass, and a person has let the item go on.
    Waived,
}

impl CheckResult {
    pub(super) fn of(fault: &Fault) -> Self {
        if fault.refutes() { Self::Fail } else { Self::Unclear }
    }
}

/// The result of one check, and how strong a proof it is.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    pub check: String,
    pub result: CheckResult,
    pub rung: Rung,
}

/// A stage's `when` and `optional`.
pub fn enter(task: &Task, stage: StageId, scope: &Scope) -> Event {
    let spec = &task.stages[stage];
    let test = |expr: &Option<Expr>, default| {
        let Some(expr) = expr else { return Ok(default) };
        let unclear = |cause| format!("Cannot tell whether `{}` holds: {cause}", expr.source());
        expr.test(scope, &mut StageSet::new()).map_err(unclear)
    };
    let decision = test(&spec.when, true).and_then(|runs| match runs {
        true => Ok(Decision::Enter { stage, optional: test(&spec.optional, false)? }),
        false => Ok(Decision::Skip { stage }),
    });
    let unclear = |why| Event::Fault { stage, fault: Fault::halted(Reason::Unclear, "when", why) };
    decision.map_or_else(unclear, Event::from)
}

/// The latest stage's checks, and the hand-over rules that can now be tested.
pub fn check_stage(task: &Task, state: &ItemState, scope: &Scope) -> Event {
    let stage = state.stages.len().checked_sub(1);
    let mut runner = CheckRunner::new(task, state, scope);
    if let Some(id) = stage.filter(|id| state.awaits_checks(*id)) {
        // An exit code proves nothing if it was only expected, or if the command is run for what
        // it prints: a query that finds no row still exits with 0.
        let succeeded = state.stages[id].claim == Some(true);
        if state.exit_counts(task, id) && succeeded && !task.reads.uses_output_of(id) {
            runner.note("exit_code", runner.ladder.strongest(&[id].into()), None);
        }
        let stage = &task.stages[id];
        if let Some(schema) = stage.llm().and_then(|llm| llm.schema.as_ref()) {
            let misfit = match scope.stages.get(id).and_then(|answer| answer.get("json")) {
                None | Some(Value::Null) => Some(" is not a JSON object".to_owned()),
                Some(json) => schema.misfit_of_json(json),
            };
            let fault = misfit.map(|why| schema_fault("The model's answer", &why, [id].into()));
            runner.note("schema", Rung::SelfReport, fault);
        }
        // An answer of the wrong form would only make the checks unclear, and so rule out a retry.
        let checks = if runner.faults.is_empty() { &stage.checks[..] } else { &[] };
        for check in checks {
            runner.check(check, || CheckId::in_stage(&stage.name, check));
        }
    }
    let rules = task.escalation.when.iter().filter(|rule| rule.ready_after() == stage);
    rules.for_each(|rule| runner.rule(rule));
    let (findings, faults) = runner.finish();
    Event::Findings { stage, findings, faults }
}

/// The output and the checks of `done_when`, with the output's evidence if it is large.
pub fn conclude(task: &Task, state: &ItemState, scope: &Scope) -> (Event, Option<Blob>) {
    let mut runner = CheckRunner::new(task, state, scope);
    for check in &task.done_when.checks {
        runner.check(check, || CheckId::in_done_when(check));
    }
    let checked = runner.faults.is_empty();
    let output = match &state.deferral {
        _ if !checked => None,
        Some(_) => Some(known_output(task, scope)),
        None => runner.output(task).map(|it| with_notes(it, &state.lesson_notes(task, scope))),
    };
    let output = match output {
        None if checked && state.flags.vouched => Some(known_output(task, scope)),
        _ if !runner.faults.is_empty() => None,
        output => output,
    };
    let (output, blob) = output.map(StoredValue::new).unzip();
    let (findings, faults) = runner.finish();
    (Event::Concluded { output, findings, faults }, blob.flatten())
}

fn schema_fault(what: &str, misfit: &str, sources: StageSet) -> Fault {
    Fault::new(FaultKind::Refuted, "schema", format!("{what}{misfit}")).found_in(sources)
}

/// Adds sentences to the outputs that are notes.
fn with_notes(mut output: Value, sentences: &[String]) -> Value {
    if let (Value::Map(fields), [_, ..]) = (&mut output, sentences) {
        for (_, note) in Arc::make_mut(fields).iter_mut().filter(|(name, _)| is_note(name)) {
            *note = format!("{note} {}", sentences.join(" ")).trim().into();
        }
    }
    output
}

/// Each output as far as the item got, and null where it did not get that far.
pub fn known_output(task: &Task, scope: &Scope) -> Value {
    let outputs = task.done_when.output.iter();
    Value::map(outputs.map(|(name, expr)| {
        (name.as_str(), output_value(expr, scope, &mut StageSet::new()).unwrap_or_default())
    }))
}

fn output_value(expr: &Expr, scope: &Scope, read: &mut StageSet) -> Result<Value, EvalError> {
    let value = expr.compute(scope, read)?;
    if holds_placeholder(&value) {
        return Err(EvalError(format!(
            "a secret was taken out of it, which left {}. If that text is not meant as the secret, \
             change the secret to one that ordinary data does not hold",
            value.excerpt()
        )));
    }
    Ok(value)
}

/// Runs checks, and collects their findings and faults.
pub(super) struct CheckRunner<'a> {
    scope: &'a Scope,
    ladder: Ladder<'a>,
    /// `None` for the checks of a write, which nobody can waive.
    item: Option<(&'a Task, &'a ItemState)>,
    findings: Vec<Finding>,
    faults: Vec<Fault>,
}

impl<'a> CheckRunner<'a> {
    fn new(task: &'a Task, state: &'a ItemState, scope: &'a Scope) -> Self {
        let (ladder, item) = (state.ladder(task), Some((task, state)));
        Self { scope, ladder, item, findings: Vec::new(), faults: Vec::new() }
    }

    /// The checks of a write that has been read back.
    pub fn of_record(
        scope: &'a Scope,
        checks: impl Iterator<Item = &'a Check>,
    ) -> (Vec<Finding>, Vec<Fault>) {
        let ladder =
            Ladder { stages: &[], origins: Vec::new(), last_write: None, last_answer: None };
        let mut runner =
            Self { scope, ladder, item: None, findings: Vec::new(), faults: Vec::new() };
        for check in checks {
            let mut read = StageSet::new();
            let (answer, rung) = Ladder::test_on_record(&check.test, scope, &mut read);
            runner.note(&check.name, rung, runner.fault(check, answer, read));
        }
        runner.finish()
    }

    fn note(&mut self, check: &str, rung: Rung, fault: Option<Fault>) {
        let result = fault.as_ref().map_or(CheckResult::Pass, CheckResult::of);
        self.findings.push(Finding { check: check.to_owned(), result, rung });
        self.faults.extend(fault);
    }

    fn check(&mut self, check: &Check, id: impl FnOnce() -> CheckId) {
        let mut read = StageSet::new();
        let (answer, rung) = self.ladder.test(&check.test, self.scope, &mut read);
        if answer == Ok(true) || !self.waive(&id(), check) {
            self.note(&check.name, rung, self.fault(check, answer, read));
        }
    }

    /// Notes that a check which did not pass is waived, if it is.
    fn waive(&mut self, id: &CheckId, check: &Check) -> bool {
        let is_waived = self.item.is_some_and(|(task, it)| it.waives(task, id, check, self.scope));
        if is_waived {
            let (check, result) = (check.name.clone(), CheckResult::Waived);
            self.findings.push(Finding { check, result, rung: Rung::None });
        }
        is_waived
    }

    /// `read` is every stage that the check read, any of which a retry may have to read again.
    fn fault(
        &self,
        check: &Check,
        answer: Result<bool, EvalError>,
        read: StageSet,
    ) -> Option<Fault> {
        let name = &check.name;
        match answer {
            Ok(true) => None,
            Ok(false) if check.only_doubts => {
                let doubt = format!("The check {name} is in doubt: {}", self.explain(check));
                Some(Fault::halted(Reason::Unclear, name, doubt))
            }
            Ok(false) => {
                let detail = format!("The check {name} failed: {}", self.explain(check));
                Some(Fault::new(FaultKind::Refuted, name, detail).found_in(read))
            }
            Err(cause) => {
                let detail = format!("The check {name} has no answer: {cause}");
                Some(Fault::halted(Reason::Unclear, name, detail))
            }
        }
    }

    fn rule(&mut self, rule: &Check) {
        let name = &rule.name;
        let (reason, detail) = match rule.test.test(self.scope, &mut StageSet::new()) {
            Ok(false) => return,
            _ if self.waive(&CheckId::of_rule(rule), rule) => return,
            Ok(true) => {
                let why = self.explain(rule);
                (Reason::HandedOver, format!("Handed over by the rule {name}: {why}"))
            }
            Err(cause) => (Reason::Unclear, format!("The rule {name} has no answer: {cause}")),
        };
        self.faults.push(Fault::new(FaultKind::Rule(reason), name, detail));
    }

    fn explain(&self, check: &Check) -> String {
        if let Some(Ok(words)) = check.say.as_ref().map(|say| say.text(self.scope)) {
            return shorten(&words, 1000);
        }
        let test = one_line(check.test.source());
        match check.test.seen(self.scope) {
            seen if seen.is_empty() => format!("`{test}`"),
            seen => format!("{seen}, in `{test}`"),
        }
    }

    fn output(&mut self, task: &Task) -> Option<Value> {
        let mut sources = StageSet::new();
        let mut fields = Vec::new();
        for (name, expr) in &task.done_when.output {
            match output_value(expr, self.scope, &mut sources) {
                Ok(value) => fields.push((name.as_str(), value)),
                Err(cause) => {
                    let detail = format!("The output {name} has no value: {cause}");
                    self.faults.push(Fault::halted(Reason::Unclear, name, detail));
                    return None;
                }
            }
        }
        let output = Value::map(fields);
        if let Some(schema) = &task.done_when.schema {
            let fault = schema.misfit(&output).map(|why| schema_fault("The output", &why, sources));
            self.note("schema", self.ladder.of_outputs(&task.done_when.output, self.scope), fault);
        }
        Some(output)
    }

    /// Puts first the fault that decides what happens.
    fn finish(mut self) -> (Vec<Finding>, Vec<Fault>) {
        self.faults.sort_by_key(|fault| match fault.kind {
            FaultKind::Rule(Reason::HandedOver) => 0,
            FaultKind::Halted(_) => 1,
            FaultKind::Rule(_) => 3,
            _ => 2,
        });
        (self.findings, self.faults)
    }
}
