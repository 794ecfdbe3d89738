//! One run of a trial: reset the sandbox, run the task, and read the stored state.

use std::sync::Arc;

use super::{Claimed, Ending, Runner, intake};
use crate::Error;
use crate::actions::{self, Context, Session, World, read};
use crate::engine::Status;
use crate::expr::{Scope, Special, StageSet};
use crate::pace::Schedule;
use crate::report::ItemResult;
use crate::spec::assurance::{Case, Expected};
use crate::spec::{Check, Inputs, OnEnd, Stage, Task};
use crate::value::Value;

impl Runner {
    /// What went wrong, each with its item's key. The store must be a new one.
    pub(crate) async fn try_case(&self, case: &Case) -> Result<Vec<(String, String)>, Error> {
        let mut task = Task::thaw(case.definition.clone())?;
        let items = Some(case.items.clone());
        task.inputs = Inputs { file: None, listing: None, items, ..task.inputs };
        task.on_end = OnEnd::default();
        let secrets = self.refuse_unrunnable(&task, &self.options.budget, None)?;
        let (id, lock) = self.fresh_id(&task)?;
        let header =
            intake::begin(&self.store, &task, id, &self.options).map_err(|error| match error {
                Error::Usage(cause) => {
                    Error::Usage(format!("in the case \"{}\": {cause}", case.name))
                }
                other => other,
            })?;
        let mut run = Claimed { header, task: Arc::new(task), secrets, _lock: lock };
        // What a reset starts in the background lives as long as this does.
        let shared = self.share(&mut run, &[], None)?;
        let problems = self.observe(case, run, &shared.world).await;
        shared.world.browsers.shut_down().await;
        problems
    }

    async fn observe(
        &self,
        case: &Case,
        run: Claimed,
        world: &World,
    ) -> Result<Vec<(String, String)>, Error> {
        let (task, mut session) = (&world.task, Session::default());
        for step in &case.preparation {
            perform(world, step, &task.scope(), &mut session).await.map_err(|cause| {
                Error::Usage(format!("the sandbox's `{}` failed: {cause}", step.name))
            })?;
        }
        let items = || Ok::<_, Error>(self.store.results(None)?.collect::<Result<Vec<_>, _>>()?);
        let looks_back =
            case.checks.iter().any(|check| check.test.reads().specials.contains(&Special::Before));
        let mut befores = Vec::new();
        for item in items()? {
            let mut scope = item.scope(task);
            if looks_back {
                // What cannot be read yet is null, and leaves a check of it with no answer.
                read_state(world, case, &mut scope).await;
            }
            let names = case.state.iter().map(|read| read.name.as_str());
            befores.push(Value::map(names.rev().zip(scope.stages.into_iter().rev())));
        }
        let ending = self.sit(run).await?.ending;
        let mut problems = Vec::new();
        for (item, before) in items()?.into_iter().zip(befores) {
            let mut scope = item.scope(task).with(Special::Before, before);
            let mut found = Vec::from_iter(surprise(&item, &case.expected, &ending));
            match read_state(world, case, &mut scope).await {
                Some(unread) => found.push(unread),
                None => found.extend(case.checks.iter().filter_map(|check| test(check, &scope))),
            }
            problems.extend(found.into_iter().map(|problem| (item.key.clone(), problem)));
        }
        Ok(problems)
    }
}

/// Adds each read to the scope, and tells of the first that failed.
async fn read_state(world: &World, case: &Case, scope: &mut Scope) -> Option<String> {
    let (mut session, mut failure) = (Session::default(), None);
    for read in &case.state {
        let result = perform(world, read, scope, &mut session).await;
        if let Err(cause) = &result {
            failure.get_or_insert(format!("The state {} could not be read: {cause}", read.name));
        }
        scope.stages.push(result.unwrap_or_default());
    }
    failure
}

async fn perform(
    world: &World,
    stage: &Stage,
    scope: &Scope,
    session: &mut Session,
) -> Result<Value, String> {
    let stopped = || world.brake.why().unwrap_or("it was stopped").to_owned();
    let mut slot = Schedule::lone_slot(&world.brake.stop).await.ok_or_else(stopped)?;
    let mut context = Context::new(world, stage, scope, session, &mut slot);
    let observed = read::persist(&mut context, None).await.map_err(|_| stopped())?;
    observed.fault.map_or(Ok(()), |fault| Err(fault.detail))?;
    Ok(actions::result_of(&stage.action, &observed.blobs).unwrap_or_default())
}

/// How the item's end differs from the one expected.
fn surprise(item: &ItemResult, expected: &Expected, ending: &Ending) -> Option<String> {
    let got = match (item.status, item.reason, expected) {
        (Status::Verified, _, Expected::Verified) => return None,
        (Status::NeedsHuman, Some(reason), Expected::HandOver(reasons))
            if reasons.contains(&reason) =>
        {
            return None;
        }
        (_, Some(reason), _) => {
            format!("went to a person as {reason}: {}", item.detail.as_deref().unwrap_or_default())
        }
        (status, None, _) => match ending {
            Ending::Halted(why) if status == Status::Pending => format!("was left, because {why}"),
            _ => format!("was {status}."),
        },
    };
    let wanted = match expected {
        Expected::Verified => "VERIFIED".to_owned(),
        Expected::HandOver(reasons) => {
            let reasons: Vec<String> = reasons.iter().map(ToString::to_string).collect();
            format!("a hand-over ({})", reasons.join(" or "))
        }
    };
    Some(format!("Expected {wanted}, but the item {got}"))
}

fn test(check: &Check, scope: &Scope) -> Option<String> {
    match check.test.test(scope, &mut StageSet::new()) {
        Ok(true) => None,
        Ok(false) => {
            let said = check.say.as_ref().and_then(|say| say.text(scope).ok());
            let seen = said.unwrap_or_else(|| check.test.seen(scope));
            Some(format!("The check {} failed: {seen}", check.name))
        }
        Err(cause) => Some(format!("The check {} has no answer: {cause}", check.name)),
    }
}
