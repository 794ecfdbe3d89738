//! One run of a trial: reset the sandbox, run the task, and read the stored state.

use super::file::{TrialCase, TrialOutcome};
use crate::actions::{self, ActionContext, ActionEnv, ItemSession, read};
use crate::engine::Status;
use crate::error::Error;
use crate::executor::{Ending, RunContext};
use crate::expr::{ContextVar, Scope, StageSet};
use crate::report::ItemResult;
use crate::runner::{LockedRun, Runner};
use crate::scheduler::Scheduler;
use crate::task::{Check, InputSpec, OnEnd, Stage, Task};
use crate::value::Value;

/// What went wrong, each with its item's key. The runner's store must be a new one.
pub async fn run_case(runner: &Runner, case: &TrialCase) -> Result<Vec<(String, String)>, Error> {
    let mut task = Task::from_definition(case.definition.clone())?;
    let items = Some(case.items.clone());
    task.inputs = InputSpec { file: None, listing: None, items, ..task.inputs };
    task.on_end = OnEnd::default();
    // What a reset starts in the background lives as long as this context does.
    let (run, context) = runner.prepare(task).map_err(|error| match error {
        Error::Usage(cause) => Error::Usage(format!("in the case \"{}\": {cause}", case.name)),
        other => other,
    })?;
    let problems = observe(runner, case, run, &context).await;
    context.env.browsers.shut_down().await;
    problems
}

async fn observe(
    runner: &Runner,
    case: &TrialCase,
    run: LockedRun,
    context: &RunContext,
) -> Result<Vec<(String, String)>, Error> {
    let env = &context.env;
    let task = &env.task;
    let store = &context.local_backend()?.store;
    let mut session = ItemSession::default();
    for step in &case.preparation {
        perform(env, step, &task.scope(), &mut session).await.map_err(|cause| {
            Error::Usage(format!("the sandbox's `{}` failed: {cause}", step.name))
        })?;
    }
    let items = || Ok::<_, Error>(store.results(None)?.collect::<Result<Vec<_>, _>>()?);
    let reads_before =
        case.checks.iter().any(|check| check.test.reads().specials.contains(&ContextVar::Before));
    let mut befores = Vec::new();
    for item in items()? {
        let mut scope = item.scope(task);
        if reads_before {
            // What cannot be read yet is null, and makes a check of it unclear.
            read_state(env, case, &mut scope).await;
        }
        let names = case.state.iter().map(|read| read.name.as_str());
        befores.push(Value::map(names.rev().zip(scope.stages.into_iter().rev())));
    }
    let ending = runner.execute(run).await?.ending;
    let mut problems = Vec::new();
    for (item, before) in items()?.into_iter().zip(befores) {
        let mut scope = item.scope(task).with(ContextVar::Before, before);
        let mut found = Vec::from_iter(mismatch(&item, &case.expected, &ending));
        match read_state(env, case, &mut scope).await {
            Some(unread) => found.push(unread),
            None => found.extend(case.checks.iter().filter_map(|check| test(check, &scope))),
        }
        problems.extend(found.into_iter().map(|problem| (item.key.clone(), problem)));
    }
    Ok(problems)
}

/// Adds each read to the scope, and describes the first that failed.
async fn read_state(env: &ActionEnv, case: &TrialCase, scope: &mut Scope) -> Option<String> {
    let (mut session, mut failure) = (ItemSession::default(), None);
    for read in &case.state {
        let result = perform(env, read, scope, &mut session).await;
        if let Err(cause) = &result {
            failure.get_or_insert(format!("The state {} could not be read: {cause}", read.name));
        }
        scope.stages.push(result.unwrap_or_default());
    }
    failure
}

async fn perform(
    env: &ActionEnv,
    stage: &Stage,
    scope: &Scope,
    session: &mut ItemSession,
) -> Result<Value, String> {
    let stopped = || env.halt_signal.why().unwrap_or("it was stopped").to_owned();
    let mut slot = Scheduler::lone_slot(&env.halt_signal.stop).await.ok_or_else(stopped)?;
    let mut context = ActionContext::new(env, stage, scope, session, &mut slot);
    let outcome = read::read_with_retries(&mut context, None).await.map_err(|_| stopped())?;
    if let Some(fault) = outcome.fault {
        return Err(fault.detail);
    }
    Ok(actions::result_of(&stage.action, &outcome.blobs).unwrap_or_default())
}

/// How the item's end differs from the one expected.
fn mismatch(item: &ItemResult, expected: &TrialOutcome, ending: &Ending) -> Option<String> {
    let got = match (item.status, item.reason, expected) {
        (Status::Verified, _, TrialOutcome::Verified) => return None,
        (Status::NeedsHuman, Some(reason), TrialOutcome::HandOver(reasons))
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
        TrialOutcome::Verified => "VERIFIED".to_owned(),
        TrialOutcome::HandOver(reasons) => {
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
