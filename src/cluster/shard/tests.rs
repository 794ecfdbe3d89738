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
fn shard(host: Option<HostName>, items: ItemNo, rules: ShardRules) -> ShardState {
    let name = ShardName { run_spec: Hash::of(b"spec"), number: 0 };
    let batch = Hash::of(b"batch");
    let mut shard = ShardState::new(name, ShardRules { window: 10, ..rules }, batch);
    assert_eq!(shard.commands(NOW, HistoryBudget::Plenty), [ShardCommand::Fetch(batch)]);
    shard.fetched(Ok(BatchRef { lanes: vec![(host, (0..items).collect())], next: None }));
    shard
}

fn steps(shard: &mut ShardState, budget: HistoryBudget) -> Vec<(ActivityKind, Step)> {
    let steps = shard.commands(NOW, budget).into_iter().filter_map(|command| match command {
        ShardCommand::Step(kind, step, _) => Some((kind, step)),
        _ => None,
    });
    steps.collect()
}

fn begun(shard: &mut ShardState) -> Vec<ItemNo> {
    steps(shard, HistoryBudget::Plenty).iter().map(|(_, step)| step.item).collect()
}

fn report(shard: &mut ShardState, item: ItemNo, host_slots: Option<usize>, then: StepOutcome) {
    let batch = Some(Hash::of(&item.to_le_bytes()));
    shard.stepped(item, ActivityOutcome::Reported(StepReport { batch, host_slots, then }), NOW);
}

fn wants(next: NextStep) -> StepOutcome {
    StepOutcome::Next(Some(StickyRoute { queue: "one".to_owned(), number: 7 }), next)
}

fn wants_to_write() -> StepOutcome {
    wants(NextStep::new(ActivityKind::Act, None))
}

#[test]
fn a_host_has_one_slot_until_a_worker_says_how_many_it_has() {
    let mut shard = shard(shop(), 9, ShardRules::default());
    assert_eq!(begun(&mut shard), [0]);
    report(&mut shard, 0, Some(3), StepOutcome::Finished(WriteOutcome::None));
    assert_eq!(begun(&mut shard), [1, 2, 3]);
    report(&mut shard, 1, Some(1), StepOutcome::Finished(WriteOutcome::None));
    assert!(begun(&mut shard).is_empty());
}

#[test]
fn an_item_that_pauses_releases_its_slot_and_sets_a_timer() {
    let mut shard = shard(shop(), 2, ShardRules::default());
    let after = Duration::from_secs(9);
    assert_eq!(begun(&mut shard), [0]);
    let pause = NextStep { after, ..NextStep::new(ActivityKind::Read, None) };
    report(&mut shard, 0, Some(1), wants(pause));
    assert_eq!(begun(&mut shard), [1]);
    assert_eq!(shard.next_timer(NOW), Some(NOW.plus(after)));
}

#[test]
fn an_act_that_gives_no_result_is_never_scheduled_again() {
    for outcome in [ActivityOutcome::NeverBegun, ActivityOutcome::Lost] {
        let mut shard = shard(None, 1, ShardRules::default());
        begun(&mut shard);
        report(&mut shard, 0, None, wants_to_write());
        assert_eq!(steps(&mut shard, HistoryBudget::Plenty)[0].0, ActivityKind::Act);
        shard.stepped(0, outcome, NOW);
        let (kind, step) = steps(&mut shard, HistoryBudget::Plenty).remove(0);
        assert_eq!((kind, step.route, step.arrival), (ActivityKind::Read, None, Arrival::Usual));
    }
}

#[test]
fn items_that_keep_losing_workers_go_alone_and_then_to_a_person() {
    let mut shard = shard(None, 2, ShardRules::default());
    let mut seen = Vec::new();
    for _ in 0..7 {
        let steps = steps(&mut shard, HistoryBudget::Plenty);
        seen.push((steps.len(), steps[0].1.arrival == Arrival::Crashed));
        steps.iter().for_each(|(_, step)| shard.stepped(step.item, ActivityOutcome::Lost, NOW));
    }
    assert_eq!(seen, [&[(2, false); 3][..], &[(1, false); 3], &[(1, true)]].concat());
}

#[test]
fn a_gentle_stop_cancels_reads_and_sees_writes_through() {
    let mut shard = shard(None, 2, ShardRules::default());
    begun(&mut shard);
    report(&mut shard, 1, None, wants_to_write());
    shard.stop(StopRequest::Asked);
    let commands = shard.commands(NOW, HistoryBudget::Plenty);
    assert!(
        matches!(
            commands[..],
            [ShardCommand::Cancel(0), ShardCommand::Step(ActivityKind::Act, ..)]
        ),
        "{commands:?}"
    );
    shard.stepped(0, ActivityOutcome::Lost, NOW);
    report(&mut shard, 1, None, StepOutcome::Finished(WriteOutcome::Proved));
    assert!(matches!(shard.commands(NOW, HistoryBudget::Plenty)[..], [ShardCommand::Publish(_)]));
    assert_eq!(shard.end(), None);
    shard.published(NOW);
    let end = shard.end().unwrap();
    assert_eq!((end.stop, end.pages), (Some(StopRequest::Asked), Some(1)));
}

#[test]
fn canaries_go_one_at_a_time() {
    let mut shard = shard(None, 5, ShardRules { canaries: 1, ..ShardRules::default() });
    assert_eq!(begun(&mut shard), [0]);
    report(&mut shard, 0, None, StepOutcome::Finished(WriteOutcome::None));
    assert_eq!(begun(&mut shard), [1]);
    report(&mut shard, 1, None, StepOutcome::Finished(WriteOutcome::Proved));
    assert_eq!(begun(&mut shard), [2, 3, 4]);
}

#[test]
fn a_long_history_takes_no_new_item_and_the_state_carries_over() {
    let mut shard = shard(shop(), 3, ShardRules::default());
    begun(&mut shard);
    report(&mut shard, 0, Some(2), wants_to_write());
    assert!(steps(&mut shard, HistoryBudget::None).is_empty() && shard.is_idle());
    let mut shard: ShardState =
        serde_json::from_value(serde_json::to_value(shard).unwrap()).unwrap();
    assert_eq!(steps(&mut shard, HistoryBudget::Little).len(), 1);
    assert_eq!(begun(&mut shard), [1, 2]);
}

#[test]
fn a_host_that_stays_down_leaves_its_items_pending() {
    let mut shard = shard(shop(), 3, ShardRules::default());
    begun(&mut shard);
    report(&mut shard, 0, Some(0), StepOutcome::Postponed);
    assert!(begun(&mut shard).is_empty());
    shard.published(NOW);
    assert_eq!(shard.end().unwrap().down, Vec::from_iter(shop()));
}
