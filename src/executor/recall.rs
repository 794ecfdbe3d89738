//! What an item takes from memory: `previous`, lessons, and earlier answers.

use super::{Interrupted, ItemExecutor};
use crate::actions;
use crate::engine::{Carried, Decision, Escalation, Event, Reason, ReviewDecision, Status};
use crate::error::{Error, StoreError};
use crate::lesson::{self, Lesson};
use crate::memory::{self, Attempt, Recalled};
use crate::time::Timestamp;
use crate::value::Value;

impl ItemExecutor {
    pub(super) fn look_up_previous(&mut self) -> Result<(), Error> {
        let header = &self.run_context.header;
        let previous = self.journal.memory.previous_to_all(|run| header.is_or_continues(run));
        let previous = previous.map(|seen| seen.output.clone());
        let output = self.journal.loader().previous(&self.task, previous.as_ref())?;
        self.journal.scope.previous = Some(output);
        self.journal.record(Event::Previous(previous))
    }

    /// Records the lessons about the item's own checks, if they have changed.
    pub(super) fn look_up_lessons(&mut self) -> Result<(), Error> {
        let journal = &mut self.journal;
        let may_have_any = self.task.checks().any(|(_, check)| check.about.is_some());
        if !may_have_any || journal.is_in_call() || journal.state.status != Status::Pending {
            return Ok(());
        }
        let key = &journal.item.key;
        let waivers = lesson::waivers(&journal.backend.lessons(key)?, key);
        let known = journal.state.waivers.iter().filter(|waiver| waiver.lesson.is_some());
        if known.eq(&waivers) { Ok(()) } else { journal.record(Event::Lessons(waivers)) }
    }

    /// The lessons about the shops that these results came from.
    pub(super) fn lessons_for(&self, results: &[Value]) -> Result<Vec<Lesson>, StoreError> {
        let mut shops: Vec<String> = results.iter().filter_map(actions::shop_of).collect();
        shops.sort_unstable();
        shops.dedup();
        let lessons = shops.iter().map(|shop| self.journal.backend.lessons(shop));
        Ok(lessons.collect::<Result<Vec<_>, _>>()?.concat())
    }

    /// A person's values replace those of the evidence, in results that came since too.
    pub(super) async fn apply_replacements(&mut self) -> Result<(), Interrupted> {
        let state = &self.journal.state;
        let has_any = state.deferral.is_some() || state.replacements().next().is_some();
        if has_any && state.status == Status::Pending {
            self.journal.commit().await?;
            self.journal.load_scope()?;
        }
        Ok(())
    }

    /// Records the decision that ends the item, with what earlier answers make of it. They are
    /// committed together, so a result that a person has overruled is never reported.
    pub(super) fn end_with(&mut self, decision: Decision) -> Result<(), Error> {
        let decision = match decision {
            Decision::Verify => self.lost_lesson()?.map_or(decision, Decision::Escalate),
            _ => decision,
        };
        let recalled = self.recall(&decision)?;
        let journal = &mut self.journal;
        match recalled {
            Recalled::Defer(deferral, evidence, blob) => {
                journal.blobs.extend(blob);
                journal.record(Decision::Defer(deferral))?;
                let Some(evidence) = evidence else { return Ok(()) };
                journal.record(Event::Evidence(evidence))
            }
            Recalled::Decision(carried, blob) => {
                let observed_at = journal.times.observed_at(&self.task, &journal.state);
                journal.record(Event::Observed(observed_at.unwrap_or_else(Timestamp::now)))?;
                journal.record(decision)?;
                journal.blobs.extend(blob);
                carried.into_iter().try_for_each(|decision| journal.record(decision))
            }
        }
    }

    /// A lesson may be suspended between the stage that used it and the item's end, which can be a
    /// crash and a day apart.
    fn lost_lesson(&self) -> Result<Option<Escalation>, Error> {
        let journal = &self.journal;
        for evidence in journal.state.stages.iter().filter_map(|result| result.gathered.as_ref()) {
            for id in &evidence.lessons {
                let lessons = self.lessons_for(&journal.scope.stages)?;
                if !lessons.iter().any(|lesson| lesson.id == *id && !lesson.is_suspended()) {
                    let stage = Some(self.task.stages[evidence.stage].name.clone());
                    let detail =
                        format!("It was read by the lesson {id}, which no longer applies.");
                    return Ok(Some(Escalation::new(
                        Reason::FailedRecheck,
                        stage,
                        "lesson",
                        detail,
                    )));
                }
            }
        }
        Ok(None)
    }

    /// Whether an earlier answer will keep the item from being verified, though its checks pass.
    pub(super) fn was_found_wrong(&self) -> Result<bool, Error> {
        Ok(matches!(
            self.recall(&Decision::Verify)?,
            Recalled::Decision(
                Some(ReviewDecision::Carry { carried: Carried::FoundWrong(_), .. }),
                _
            )
        ))
    }

    fn recall(&self, decision: &Decision) -> Result<Recalled, Error> {
        let journal = &self.journal;
        let escalation = match decision {
            _ if journal.state.reviewed.is_outdated => return Ok(Recalled::Decision(None, None)),
            _ if journal.memory.answers().next().is_none() && journal.state.deferral.is_none() => {
                return Ok(Recalled::Decision(None, None));
            }
            Decision::Escalate(escalation) => Some(escalation),
            Decision::Verify => None,
            _ => return Ok(Recalled::Decision(None, None)),
        };
        let lessons = &self.lessons_for(&journal.scope.stages)?;
        let (task, state, scope) = (&*self.task, &journal.state, &journal.scope);
        let attempt = Attempt { task, state, scope, escalation, lessons };
        Ok(memory::recall(attempt, &journal.memory, &self.run_context.header))
    }
}
