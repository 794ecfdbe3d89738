//! A task's checks, rules and judges, each classified by the evidence that it reads.

use super::{Control, ControlType};
use crate::expr::{ContextVar, Expr, Reads, Scope, StageId, StageSet};
use crate::task::{ActionSpec, Check, Stage, Task};
use crate::text::one_line;

pub fn all(task: &Task) -> Vec<Control> {
    let classifier = Classifier { stages: &task.stages, reads: &task.reads, scope: task.scope() };
    let mut controls = Vec::new();
    for (id, stage) in task.stages.iter().enumerate() {
        let flaw = classifier.stage_flaw(id);
        for control in classifier.of_stage(id, stage) {
            controls.push(Control { flaw: flaw.clone().or(control.flaw), ..control });
        }
    }
    let at_end = "after the last stage";
    let checks = task.done_when.checks.iter();
    controls.extend(checks.map(|check| classifier.check("done_when", check, at_end)));
    if task.done_when.schema.is_some() {
        let mut reads = Reads::default();
        task.done_when.output.iter().for_each(|(_, output)| reads.add(output.reads()));
        let what = "the output fits the schema";
        controls.push(classifier.classify("done_when.schema", what, at_end, &reads));
    }
    controls.extend(task.escalation.when.iter().map(|rule| {
        let last = rule.ready_after().and_then(|id| task.stages.get(id));
        let runs = last.map_or("before any stage".to_owned(), |it| format!("after {}", it.name));
        classifier.check("escalation.when", rule, &runs)
    }));
    controls
}

/// Turns checks into controls.
struct Classifier<'a> {
    stages: &'a [Stage],
    reads: &'a Reads,
    /// Only the variables are known.
    scope: Scope,
}

impl Classifier<'_> {
    fn of_stage(&self, id: StageId, stage: &Stage) -> Vec<Control> {
        let name = &stage.name;
        let mut controls = Vec::new();
        let built_in = |name: &str, what: &str| {
            let reads = Reads { stages: [id].into(), ..Reads::default() };
            self.classify(name, what, &format!("in {}", stage.name), &reads)
        };
        match &stage.action {
            ActionSpec::Extract { .. } => {
                controls.push(built_in(name, "the page gives one answer for each value"));
            }
            ActionSpec::Judge(_) => controls.push(built_in(name, "a judge reads the evidence")),
            _ if stage.exit_is_a_check()
                && self.write_before(id).is_some()
                && !self.reads.uses_output_of(id) =>
            {
                controls.push(built_in(&format!("{name}.exit_code"), "the command exits with 0"));
            }
            _ => {}
        }
        let read_back = |check: &str, what: String| Control {
            owner: Some(name.clone()),
            ..Control::new(ControlType::Outcome, format!("{name}.{check}"), what)
                .at(format!("after {name} writes"), "the record, before and after")
        };
        if let Some(record) = &stage.read_back {
            controls.push(read_back("applied", one_line(record.applied.source())));
            let fields: Vec<String> = record.unchanged.iter().map(ToString::to_string).collect();
            if !fields.is_empty() {
                let what = format!("no change to {}", fields.join(", "));
                controls.push(read_back("unchanged", what));
            }
        }
        controls.extend(stage.checks.iter().map(|check| {
            if check.test.reads().specials.contains(&ContextVar::After) {
                read_back(&check.name, one_line(check.test.source()))
            } else {
                self.check(name, check, &format!("after {name}"))
            }
        }));
        controls
    }

    fn check(&self, owner: &str, check: &Check, runs: &str) -> Control {
        let (name, what) = (format!("{owner}.{}", check.name), one_line(check.test.source()));
        self.classify(&name, &what, runs, check.test.reads())
    }

    fn classify(&self, name: &str, what: &str, runs: &str, reads: &Reads) -> Control {
        let origins = self.origins(&reads.stages);
        let any = |test: fn(&Stage) -> bool| origins.iter().any(|id| test(&self.stages[*id]));
        let is_claim = |stage: &Stage| stage.writes() || (stage.llm().is_some() && !reads.item);
        let sees = origins.iter().copied().rfind(|id| !is_claim(&self.stages[*id]));
        let read_back = (reads.stage_fields.iter())
            .find(|(id, field)| field == "after" && self.stages[*id].read_back.is_some());
        let write = sees.and_then(|id| self.write_before(id)).or(read_back.map(|(id, _)| *id));
        let kind = if any(|stage| matches!(stage.action, ActionSpec::Judge(_))) {
            ControlType::Judge
        } else if write.is_some() || any(|stage| stage.ground_truth) {
            ControlType::Outcome
        } else {
            ControlType::Check
        };
        let flaw = if reads.is_constant() {
            Some("it reads nothing of an item")
        } else if origins.is_empty() {
            None
        } else if origins.iter().all(|id| self.stages[*id].is_ruled_out(&self.scope)) {
            Some(SKIPPED)
        } else {
            // The runner takes an agent's diff itself.
            let measured = reads.stage_fields.iter().any(|(id, field)| {
                self.stages[*id].agent().is_some() && ["diff", "changed"].contains(&field.as_str())
            });
            (sees.is_none() && write.is_none() && !measured)
                .then_some("it reads only the work's own word")
        };
        let kept: Vec<String> = origins.iter().map(|id| evidence_of(&self.stages[*id])).collect();
        let evidence = if kept.is_empty() { "the input".to_owned() } else { kept.join(", ") };
        Control {
            flaw: flaw.map(String::from),
            owner: write.map(|id| self.stages[id].name.clone()),
            sees,
            ..Control::new(kind, name, what).at(runs, evidence)
        }
    }

    /// The stages with external actions that these stages' results come from.
    fn origins(&self, sources: &StageSet) -> StageSet {
        let mut found = sources.clone();
        for (id, stage) in self.stages.iter().enumerate().rev() {
            if stage.effect.is_none() && found.remove(&id) {
                found.extend(stage.action.reads().stages);
            }
        }
        found
    }

    fn write_before(&self, id: StageId) -> Option<StageId> {
        self.stages[..id].iter().rposition(|it| it.writes() && !it.is_ruled_out(&self.scope))
    }

    /// Why a stage's checks may have no effect.
    fn stage_flaw(&self, id: StageId) -> Option<String> {
        let stage = &self.stages[id];
        let may_be_true = |it: &Expr| it.test(&self.scope, &mut StageSet::new()) != Ok(false);
        if stage.is_ruled_out(&self.scope) {
            Some(SKIPPED.to_owned())
        } else if stage.optional.as_ref().is_some_and(may_be_true) {
            Some("its stage is optional, so a failure is passed over".to_owned())
        } else {
            None
        }
    }
}

const SKIPPED: &str = "it is skipped with these variables";

fn evidence_of(stage: &Stage) -> String {
    let kept = match stage.action {
        ActionSpec::Http(_) => "response",
        ActionSpec::Browser(_) => "rendered page",
        ActionSpec::Judge(_) => "answer and quote",
        ActionSpec::Llm(_) => "prompt and answer",
        ActionSpec::Tests(_) => "each test's outcome, and the output",
        ActionSpec::Agent(_) => "output and diff",
        _ => "output",
    };
    format!("{kept} of {}", stage.name)
}
