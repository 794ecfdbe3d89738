//! Whether an answer from an earlier run holds for this run's attempt.

use super::situation::CHOICE;
use super::{Attempt, PRICE_FIELDS, Proposal};
use crate::engine::{
    Answer, Blob, Carried, Deferral, Escalation, ItemMemory, Reason, ReviewDecision, Situation,
    StageEvidence, StoredValue, Verdict,
};
use crate::expr::{Expr, holds_placeholder};
use crate::store::RunHeader;
use crate::text::has_words;
use crate::value::{Fields, Value};
use crate::{money, product};

/// What memory makes of an attempt that has ended.
pub enum Recalled {
    /// What follows the runner's own decision, if anything does.
    Decision(Option<ReviewDecision>, Option<Blob>),
    /// The later stages are to run first. The evidence stands in for an action that failed.
    Defer(Box<Deferral>, Option<StageEvidence>, Option<Blob>),
}

pub fn recall(attempt: Attempt, memory: &ItemMemory, run: &RunHeader) -> Recalled {
    let proposal = attempt.propose();
    let wrong = match attempt.escalation {
        None => found_wrong(attempt, &proposal.output, memory),
        Some(_) => None,
    };
    let Some(now) = proposal.lasting_situation().filter(|_| attempt.state.may_carry()) else {
        return Recalled::Decision(wrong, None);
    };
    let holds = |answer: &&Answer| {
        let situation = answer.situation.as_ref().filter(|_| !answer.is_wrong());
        situation.is_some_and(|then| then.holds(&now, &answer.verdict))
    };
    let deferred = attempt.state.deferral.as_ref().filter(|_| !attempt.state.has_fault());
    let answer =
        memory.standing_answers().find(holds).or(deferred.map(|deferral| &deferral.answer));
    let recalled = answer.and_then(|answer| match &answer.verdict {
        Verdict::Accepted { corrected, .. } => {
            proposal.accept_again(answer, &corrected.0, &now, run)
        }
        _ => Some(carry(answer, Carried::Rejected { detail: format!("{answer}.") }, None)),
    });
    recalled.unwrap_or(Recalled::Decision(wrong, None))
}

/// What hands over an item that has passed its checks with `output`, if it was found wrong
/// before, was rejected although it had passed them, or has a lesson's or a model's value against a
/// person's.
/// With no key, an answer is about the row that it was given for.
pub fn found_wrong(
    attempt: Attempt,
    output: &Value,
    memory: &ItemMemory,
) -> Option<ReviewDecision> {
    let open = memory.found_wrong().filter(|answer| answer.is_wrong_whatever_the_values());
    let latest = memory.answers().find(|answer| answer.verdict != Verdict::Rejected);
    // The checks did not see why it was rejected, so to pass them again shows nothing.
    let rejected_in_passing = memory.answers().next().filter(|answer| {
        let had_passed = |then: &Situation| then.had_passed() && then.row == attempt.row();
        answer.verdict == Verdict::Rejected && answer.situation.as_ref().is_some_and(had_passed)
    });
    let has_wrong_values = latest.filter(|answer| answer.has_wrong_values(output));
    let overruled = || memory.answers().next().filter(|it| lesson_overrules(attempt, output, it));
    let contradicted = latest.filter(|answer| model_contradicts(attempt, output, answer));
    let answer =
        open.or(has_wrong_values).or(contradicted).or(rejected_in_passing).or_else(overruled)?;
    let is_another_row = || answer.situation.as_ref().is_none_or(|then| then.row != attempt.row());
    if attempt.task.inputs.key.is_none() && is_another_row() {
        return None;
    }
    let detail = format!("It passes its checks, but {answer}. Accept, correct or reject it.");
    let escalation = Escalation::new(Reason::FoundWrong, None, "found wrong before", detail);
    let carried = Carried::FoundWrong(escalation);
    Some(ReviewDecision::Carry { answer: Box::new(answer.clone()), carried })
}

/// Whether a model that was shown only the same row gives another value than a person did.
fn model_contradicts(attempt: Attempt, output: &Value, answer: &Answer) -> bool {
    let Verdict::Accepted { corrected, .. } = &answer.verdict else { return false };
    let task = attempt.task;
    let is_from_the_row_alone = |expr: &Expr| {
        let behind = task.stages_behind(expr.reads().stages.iter().copied());
        let external = behind.iter().map(|id| &task.stages[*id]).filter(|it| it.effect.is_some());
        let mut external = external.peekable();
        external.peek().is_some() && external.all(|stage| stage.llm().is_some())
    };
    let mut outputs = task.done_when.output.iter();
    outputs
        .any(|(name, expr)| departs_from(&corrected.0, output, name) && is_from_the_row_alone(expr))
        && answer.situation.as_ref().is_some_and(|then| then.row == attempt.row())
}

/// Whether a person refused the page's amounts, or gave another of them, and only a lesson from
/// another page now reads it.
fn lesson_overrules(attempt: Attempt, output: &Value, answer: &Answer) -> bool {
    let Some(choice) = answer.situation.as_ref().and_then(|then| then.seen.get(CHOICE)) else {
        return false;
    };
    let untaught = || Attempt { lessons: &[], ..attempt }.propose();
    match &answer.verdict {
        Verdict::Rejected => untaught().stop.is_some(),
        Verdict::Accepted { corrected, .. } => {
            let mut names = PRICE_FIELDS.into_iter().filter_map(|it| attempt.output_for(it));
            if !names.any(|name| departs_from(&corrected.0, output, name)) {
                return false;
            }
            let untaught = untaught();
            untaught.stop.is_some() && untaught.situation().seen.get(CHOICE) == Some(choice)
        }
        Verdict::Wrong { .. } => false,
    }
}

/// Whether a person corrected this output, and it now has another value.
fn departs_from(corrected: &Value, output: &Value, name: &str) -> bool {
    corrected.get(name).is_some_and(|value| output.get(name) != Some(value))
}

fn carry(answer: &Answer, carried: Carried, blob: Option<Blob>) -> Recalled {
    let answer = Box::new(answer.clone());
    Recalled::Decision(Some(ReviewDecision::Carry { answer, carried }), blob)
}

impl Proposal<'_> {
    /// `None` if the acceptance is not needed, or does not cover all that is wrong now.
    fn accept_again(
        &self,
        answer: &Answer,
        typed: &Value,
        now: &Situation,
        run: &RunHeader,
    ) -> Option<Recalled> {
        let Attempt { state, escalation, .. } = self.attempt;
        let typed = if let Value::Map(typed) = typed { (**typed).clone() } else { Fields::new() };
        let changed = || typed.iter().filter(|(name, value)| self.output.get(name) != Some(value));
        let is_needless = escalation.is_none() && changed().next().is_none();
        if is_needless || self.unmade_write().is_some() {
            return None;
        }
        if !run.is_or_continues(&answer.run)
            && changed().any(|(name, value)| !self.evidence_has(name, value))
        {
            let lapse = format!("{answer}. This run's evidence does not give that for the item");
            // Leaving it out would change a total, or drop the rows that come from it.
            if run.links.finally.is_some() || run.links.part_of.is_some() {
                let detail = format!("{lapse}. Correct, accept or reject it.");
                let waiting = Escalation::new(Reason::FoundWrong, None, "corrected before", detail);
                return escalation
                    .is_none()
                    .then(|| carry(answer, Carried::FoundWrong(waiting), None));
            }
            let detail = format!("{lapse}, so it is left out.");
            return Some(carry(answer, Carried::Rejected { detail }, None));
        }
        let corrected = self.corrected(&typed, &answer.by);
        let was_let_go =
            |id| answer.situation.as_ref().is_some_and(|it| it.failed.contains_key(id));
        let broken = self.broken_in(&corrected.proposal);
        if broken.iter().any(|(id, _)| !id.is_rule() || !was_let_go(id))
            || corrected.proposal.failed.iter().any(|(_, it)| self.compares_missing_values(it))
            || holds_placeholder(&corrected.output)
        {
            return None;
        }
        let stopped_outside = self
            .stop
            .as_ref()
            .is_some_and(|(id, _)| self.attempt.task.stages[*id].effect.is_some());
        if corrected.proposal.not_run.is_empty() || stopped_outside || !state.has_fault() {
            let is_whole = corrected.proposal.not_run.is_empty()
                && corrected.proposal.empty_output(&corrected.output).is_none();
            let (output, blob) = StoredValue::new(corrected.output);
            return is_whole.then(|| carry(answer, Carried::Accepted(output), blob));
        }
        if state.deferral.is_some() {
            return None;
        }
        let deferral = Deferral {
            stage: state.current_stage(),
            escalation: escalation?.clone(),
            answer: answer.clone(),
            checks: now.failed.keys().cloned().collect(),
            values: corrected.replacements,
        };
        let Some(stage) = state.failed_action().map(|_| state.stages.len()) else {
            return Some(Recalled::Defer(Box::new(deferral), None, None));
        };
        let (values, blob) = StoredValue::new(self.scope.stages.get(stage)?.clone());
        let sources = self.attempt.task.stages[stage].action.reads().stages;
        let evidence = StageEvidence { stage, values: Some(values), sources, ..Default::default() };
        Some(Recalled::Defer(Box::new(deferral), Some(evidence), blob))
    }

    /// Whether the attempt's row or evidence has the value that was typed for an output.
    fn evidence_has(&self, output: &str, value: &Value) -> bool {
        if let Some(page) = self.product_page() {
            match value {
                Value::Decimal(amount) => return product::gives_amount(page.source(), *amount),
                // These say what the page's own amount stands for.
                _ if ["currency", "tax"].iter().any(|it| self.output_for(it) == Some(output)) => {
                    return true;
                }
                _ => {}
            }
        }
        let Attempt { task, scope, .. } = self.attempt;
        let results = task.stages.iter().zip(&scope.stages).filter(|it| it.0.effect.is_some());
        let bodies = results.flat_map(|(_, result)| match result {
            Value::Map(fields) if BODIES.iter().any(|body| fields.contains_key(*body)) => {
                BODIES.iter().filter_map(|body| fields.get(*body)).collect()
            }
            whole => vec![whole],
        });
        *value == Value::Null || bodies.chain(&scope.item).any(|body| holds_value(body, value))
    }
}

/// The fields of a result that hold what was read, apart from its status and headers.
const BODIES: [&str; 4] = ["json", "text", "html", "stdout"];

fn holds_value(evidence: &Value, wanted: &Value) -> bool {
    let number = |value: &Value| value.to_string().parse::<rust_decimal::Decimal>().ok();
    match (evidence, wanted) {
        _ if evidence == wanted => true,
        (Value::List(values), _) => values.iter().any(|value| holds_value(value, wanted)),
        (Value::Map(fields), _) => fields.values().any(|value| holds_value(value, wanted)),
        // A number in an address is the page's ID.
        (Value::Text(text), _) if wanted.as_str().is_none() && is_address(text) => false,
        (Value::Text(text), Value::Int(_) | Value::Float(_) | Value::Decimal(_)) => {
            let text = words_of(text);
            let mut figures = money::mentions(&text).into_iter().filter_map(|it| it.figure());
            number(wanted).is_some_and(|wanted| figures.any(|figure| figure.may_be(wanted.abs())))
        }
        (Value::Text(text), Value::Text(wanted)) => has_words(&words_of(text), wanted),
        _ => number(evidence).is_some_and(|own| Some(own) == number(wanted)),
    }
}

fn is_address(text: &str) -> bool {
    !text.contains(char::is_whitespace) && text.contains("://")
}

fn words_of(text: &str) -> String {
    let page = text.trim_start().starts_with('<').then(|| product::visible_text(text)).flatten();
    page.unwrap_or_else(|| text.to_owned())
}
