//! The engine refuses what must never happen, whoever drives it.

use std::time::Duration;

use super::*;
use crate::task::Task;
use crate::time::Timestamp;

const START: Tick = Tick { now: Timestamp(0), chance: 0.0 };

fn task(stage: &str) -> Task {
    let text = format!(
        "goal = 'g'\ninputs.key = 'id'\nconstraints.timeout = '10s'\nescalation = {{}}\ndone_when = {{}}\n\
         [[stage]]\nname = 'work'\ncommand.run = ['w']\n{stage}\n\
         [[stage]]\nname = 'read'\neffect = 'read'\ncommand.run = ['r']\nchecks.ok = 'read.exit == 0'"
    );
    Task::parse(&text, &[]).unwrap()
}

fn check_first() -> Task {
    task(
        "effect = 'check-first'\nread_back.command.run = ['r']\napplied = 'after.stdout == \"x\"'\nsettle = '2s'",
    )
}

fn intend() -> Event {
    let request = Blob::new(EvidenceKind::Request, "w").piece;
    let intent = Intent {
        stage: 0,
        key: "key".to_owned(),
        basis: request.hash,
        request,
        before: Vec::new(),
        approval: None,
        identity: None,
        period: None,
        condition: None,
        changes: None,
        origin: None,
    };
    Decision::Intend(Box::new(intent)).into()
}

fn read_back(waited_ms: u64, reading: ReadBackResult) -> Event {
    Event::ReadBack(ReadBackEvent {
        stage: 0,
        pieces: Vec::new(),
        waited_ms,
        may_land: false,
        reading,
        findings: Vec::new(),
        at: START.now,
    })
}

fn absent(waited_ms: u64) -> Event {
    read_back(waited_ms, ReadBackResult::AsBefore(String::new()))
}

fn after(task: &Task, events: impl IntoIterator<Item = Event>) -> ItemState {
    let mut state = ItemState::default();
    events.into_iter().for_each(|event| state.apply(task, &event).unwrap());
    state
}

fn reason(next: Next) -> Option<Reason> {
    let Next::Decide(Decision::Escalate(escalation)) = next else { return None };
    Some(escalation.cause.reason)
}

#[test]
fn an_item_cannot_be_verified_before_its_checks() {
    let (task, mut state) = (task("effect = 'read'"), ItemState::default());
    assert!(state.apply(&task, &Decision::Verify.into()).is_err());
    assert_eq!(state, ItemState::default());
}

#[test]
fn an_open_once_intent_goes_to_a_person_and_admits_no_second() {
    let task = task("effect = 'once'");
    let mut state = after(&task, [intend()]);
    assert_eq!(reason(next(&task, &state, START)), Some(Reason::EffectUnknown));
    assert!(state.apply(&task, &intend()).is_err());
}

#[test]
fn a_draft_admits_no_intent_without_approval() {
    let task = task("effect = 'idempotent'\nautonomy = 'draft'");
    assert!(ItemState::default().apply(&task, &intend()).is_err());
}

#[test]
fn an_unanswered_write_is_absent_only_after_timeout_and_settle() {
    let task = check_first();
    assert!(ItemState::default().apply(&task, &intend()).is_err());
    let mut state = after(&task, [absent(0), intend(), absent(11_999)]);
    assert_eq!(next(&task, &state, START), Next::ReadBack(0, Duration::from_millis(1)));
    assert!(state.apply(&task, &intend()).is_err());
    state.apply(&task, &absent(12_000)).unwrap();
    assert_eq!(next(&task, &state, START), Next::Act(0));
}

#[test]
fn a_read_back_that_keeps_failing_is_not_absence() {
    let task = check_first();
    let unread =
        || read_back(60_000, ReadBackResult::Unread(Fault::new(FaultKind::ActionError, "", "")));
    let state = after(&task, [absent(0), intend(), unread(), unread(), unread()]);
    assert_eq!(reason(next(&task, &state, START)), Some(Reason::EffectUnknown));
}

#[test]
fn a_clock_that_is_set_back_does_not_stretch_a_backoff() {
    let task = task("effect = 'read'");
    let fault = Fault::new(FaultKind::ActionError, "", "");
    let mut state = after(&task, [Event::Fault { stage: 0, fault }]);
    let Next::Decide(retry) = next(&task, &state, START) else { panic!("no retry") };
    state.apply(&task, &retry.into()).unwrap();
    assert_eq!(next(&task, &state, START), Next::Wait(Duration::from_secs(1)));
    assert_eq!(next(&task, &state, Tick { now: Timestamp(-3_600_000), ..START }), Next::Act(0));
}

#[test]
fn a_lost_workers_write_is_sent_again_only_if_it_is_idempotent_or_was_never_let_go() {
    use worker_change::{Arrival, arrive};

    let idempotent = task(
        "effect = 'idempotent'\nread_back.command.run = ['r']\napplied = 'after.stdout == \"x\"'",
    );
    let then = |task: &Task, arrival, event| {
        let mut state = after(task, [absent(0), intend()]);
        for event in arrive(task, &state, arrival).into_iter().chain([event]) {
            state.apply(task, &event).unwrap();
        }
        assert_eq!((state.attempts, state.flags.failed_attempt), (1, false));
        next(task, &state, START)
    };
    let an_hour = 3_600_000;
    let unseen = then(&check_first(), Arrival::Usual, absent(an_hour));
    assert_eq!(reason(unseen), Some(Reason::EffectUnknown));
    let applied = read_back(0, ReadBackResult::Applied);
    assert_eq!(then(&check_first(), Arrival::Usual, applied), Next::Act(1));
    assert_eq!(then(&check_first(), Arrival::Unsent, absent(0)), Next::Act(0));
    assert_eq!(then(&idempotent, Arrival::Usual, absent(an_hour)), Next::Act(0));

    let once = task("effect = 'once'");
    let then = |arrival| {
        let events = arrive(&once, &after(&once, [intend()]), arrival);
        next(&once, &after(&once, [intend()].into_iter().chain(events)), START)
    };
    assert_eq!(then(Arrival::Unsent), Next::Act(0));
    assert_eq!(reason(then(Arrival::Usual)), Some(Reason::EffectUnknown));
    assert_eq!(reason(then(Arrival::Crashed)), Some(Reason::EffectUnknown));
}
