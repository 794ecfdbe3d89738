use std::time::Duration;

use super::plan::{ActivityOutcome, HistoryBudget, ShardCommand, ShardState};
use crate::cluster::protocol::{
    BatchRef, HostName, NextStep, ShardName, ShardRules, Step, StepOutcome, StepReport,
    StickyRoute, StopRequest, WriteOutcome,
};
use crate::engine::ItemNo;
use crate::engine::worker_change::Arrival;
use crate::hash::Hash;
use crate::scheduler::ActivityKind;
use crate::time::Timestamp;

const NOW: Timestamp = Timestamp(1_000_000);

fn shop() -> Option<HostName> {
    Some(HostName::new("shop.example"))
}

/// With its items fetched.
fn plan(host: Option<HostName>, items: ItemNo, rules: ShardRules) -> ShardState {
    let (name, batch) = (ShardName { run_spec: Hash::of(b"brief"), number: 0 }, Hash::of(b"batch"));
    let mut plan = ShardState::new(name, ShardRules { window: 10, ..rules }, batch);
    assert_eq!(plan.orders(NOW, HistoryBudget::Plenty), [ShardCommand::Fetch(batch)]);
    plan.fetched(Ok(BatchRef { lanes: vec![(host, (0..items).collect())], next: None }));
    plan
}

fn steps(plan: &mut ShardState, room: HistoryBudget) -> Vec<(ActivityKind, Step)> {
    let steps = plan.orders(NOW, room).into_iter().filter_map(|order| match order {
        ShardCommand::Step(kind, step, _) => Some((kind, step)),
        _ => None,
    });
    steps.collect()
}

fn begun(plan: &mut ShardState) -> Vec<ItemNo> {
    steps(plan, HistoryBudget::Plenty).iter().map(|(_, step)| step.item).collect()
}

fn report(plan: &mut ShardState, item: ItemNo, places: Option<usize>, then: StepOutcome) {
    let bundle = Some(Hash::of(&item.to_le_bytes()));
    plan.stepped(item, ActivityOutcome::Reported(StepReport { bundle, places, then }), NOW);
}

fn wants(want: NextStep) -> StepOutcome {
    StepOutcome::Next(Some(StickyRoute { queue: "one".to_owned(), number: 7 }), want)
}

fn wants_to_write() -> StepOutcome {
    wants(NextStep { unsent: true, ..NextStep::new(ActivityKind::Act, None) })
}

#[test]
fn a_host_has_one_place_until_a_worker_says_how_many_it_has() {
    let mut plan = plan(shop(), 9, ShardRules::default());
    assert_eq!(begun(&mut plan), [0]);
    report(&mut plan, 0, Some(3), StepOutcome::Finished(WriteOutcome::None));
    assert_eq!(begun(&mut plan), [1, 2, 3]);
    report(&mut plan, 1, Some(1), StepOutcome::Finished(WriteOutcome::None));
    assert!(begun(&mut plan).is_empty());
}

#[test]
fn an_item_that_pauses_gives_up_its_place_and_sets_an_alarm() {
    let (mut plan, after) = (plan(shop(), 2, ShardRules::default()), Duration::from_secs(9));
    assert_eq!(begun(&mut plan), [0]);
    report(
        &mut plan,
        0,
        Some(1),
        wants(NextStep { after, ..NextStep::new(ActivityKind::Read, None) }),
    );
    assert_eq!(begun(&mut plan), [1]);
    assert_eq!(plan.alarm(NOW), Some(NOW.plus(after)));
}

#[test]
fn only_an_act_that_never_began_is_known_to_be_unsent() {
    for (outcome, arrival) in
        [(ActivityOutcome::NeverBegun, Arrival::Unsent), (ActivityOutcome::Lost, Arrival::Usual)]
    {
        let mut plan = plan(None, 1, ShardRules::default());
        begun(&mut plan);
        report(&mut plan, 0, None, wants_to_write());
        assert_eq!(steps(&mut plan, HistoryBudget::Plenty)[0].0, ActivityKind::Act);
        plan.stepped(0, outcome, NOW);
        let (kind, step) = steps(&mut plan, HistoryBudget::Plenty).remove(0);
        assert_eq!((kind, step.ticket, step.arrival), (ActivityKind::Read, None, arrival));
    }
}

#[test]
fn items_that_keep_losing_workers_go_alone_and_then_to_a_person() {
    let mut plan = plan(None, 2, ShardRules::default());
    let mut seen = Vec::new();
    for _ in 0..7 {
        let steps = steps(&mut plan, HistoryBudget::Plenty);
        seen.push((steps.len(), steps[0].1.arrival == Arrival::Crashed));
        steps.iter().for_each(|(_, step)| plan.stepped(step.item, ActivityOutcome::Lost, NOW));
    }
    assert_eq!(
        seen,
        [[(2, false); 3], [(1, false); 3]]
            .concat()
            .into_iter()
            .chain([(1, true)])
            .collect::<Vec<_>>()
    );
}

#[test]
fn a_gentle_stop_cancels_reads_and_sees_writes_through() {
    let mut plan = plan(None, 2, ShardRules::default());
    begun(&mut plan);
    report(&mut plan, 1, None, wants_to_write());
    plan.stop(StopRequest::Asked);
    let orders = plan.orders(NOW, HistoryBudget::Plenty);
    assert!(
        matches!(orders[..], [ShardCommand::Cancel(0), ShardCommand::Step(ActivityKind::Act, ..)]),
        "{orders:?}"
    );
    plan.stepped(0, ActivityOutcome::Lost, NOW);
    report(&mut plan, 1, None, StepOutcome::Finished(WriteOutcome::Proved));
    assert!(matches!(plan.orders(NOW, HistoryBudget::Plenty)[..], [ShardCommand::Publish(_)]));
    assert_eq!(plan.end(), None);
    plan.published(NOW);
    assert_eq!(plan.end().unwrap().stop, Some(StopRequest::Asked));
}

#[test]
fn canaries_go_one_at_a_time() {
    let mut plan = plan(None, 5, ShardRules { canaries: 1, ..ShardRules::default() });
    assert_eq!(begun(&mut plan), [0]);
    report(&mut plan, 0, None, StepOutcome::Finished(WriteOutcome::None));
    assert_eq!(begun(&mut plan), [1]);
    report(&mut plan, 1, None, StepOutcome::Finished(WriteOutcome::Proved));
    assert_eq!(begun(&mut plan), [2, 3, 4]);
}

#[test]
fn a_long_history_takes_no_new_item_and_the_plan_carries_over() {
    let mut plan = plan(shop(), 3, ShardRules::default());
    begun(&mut plan);
    report(&mut plan, 0, Some(2), wants_to_write());
    assert!(steps(&mut plan, HistoryBudget::None).is_empty() && plan.is_quiet());
    let mut plan: ShardState = serde_json::from_value(serde_json::to_value(plan).unwrap()).unwrap();
    assert_eq!(steps(&mut plan, HistoryBudget::Little).len(), 1);
    assert_eq!(begun(&mut plan), [1, 2]);
}

#[test]
fn a_host_that_stays_down_leaves_its_items_pending() {
    let mut plan = plan(shop(), 3, ShardRules::default());
    begun(&mut plan);
    report(&mut plan, 0, Some(0), StepOutcome::Postponed);
    assert!(begun(&mut plan).is_empty());
    plan.published(NOW);
    assert_eq!(plan.end().unwrap().down, Vec::from_iter(shop()));
}
