use std::time::Duration;

use super::plan::{Order, Outcome, Plan, Room};
use crate::cluster::protocol::{
    Batch, HostName, Report, Rules, ShardName, Step, Stop, Then, Ticket, Want, Writing,
};
use crate::engine::Hash;
use crate::engine::handover::Arrival;
use crate::pace::Leg;
use crate::store::ItemNo;
use crate::time::Timestamp;

const NOW: Timestamp = Timestamp(1_000_000);

fn shop() -> Option<HostName> {
    Some(HostName::new("shop.example"))
}

/// With its items fetched.
fn plan(host: Option<HostName>, items: ItemNo, rules: Rules) -> Plan {
    let (name, batch) = (ShardName { brief: Hash::of(b"brief"), number: 0 }, Hash::of(b"batch"));
    let mut plan = Plan::new(name, Rules { window: 10, ..rules }, batch);
    assert_eq!(plan.orders(NOW, Room::Plenty), [Order::Fetch(batch)]);
    plan.fetched(Ok(Batch { lanes: vec![(host, (0..items).collect())], next: None }));
    plan
}

fn steps(plan: &mut Plan, room: Room) -> Vec<(Leg, Step)> {
    let steps = plan.orders(NOW, room).into_iter().filter_map(|order| match order {
        Order::Step(leg, step, _) => Some((leg, step)),
        _ => None,
    });
    steps.collect()
}

fn begun(plan: &mut Plan) -> Vec<ItemNo> {
    steps(plan, Room::Plenty).iter().map(|(_, step)| step.item).collect()
}

fn report(plan: &mut Plan, item: ItemNo, places: Option<usize>, then: Then) {
    let bundle = Some(Hash::of(&item.to_le_bytes()));
    plan.stepped(item, Outcome::Reported(Report { bundle, places, then }), NOW);
}

fn wants(want: Want) -> Then {
    Then::Next(Some(Ticket { queue: "one".to_owned(), number: 7 }), want)
}

fn wants_to_write() -> Then {
    wants(Want { unsent: true, ..Want::new(Leg::Act, None) })
}

#[test]
fn a_host_has_one_place_until_a_worker_says_how_many_it_has() {
    let mut plan = plan(shop(), 9, Rules::default());
    assert_eq!(begun(&mut plan), [0]);
    report(&mut plan, 0, Some(3), Then::Finished(Writing::None));
    assert_eq!(begun(&mut plan), [1, 2, 3]);
    report(&mut plan, 1, Some(1), Then::Finished(Writing::None));
    assert!(begun(&mut plan).is_empty());
}

#[test]
fn an_item_that_pauses_gives_up_its_place_and_sets_an_alarm() {
    let (mut plan, after) = (plan(shop(), 2, Rules::default()), Duration::from_secs(9));
    assert_eq!(begun(&mut plan), [0]);
    report(&mut plan, 0, Some(1), wants(Want { after, ..Want::new(Leg::Read, None) }));
    assert_eq!(begun(&mut plan), [1]);
    assert_eq!(plan.alarm(NOW), Some(NOW.plus(after)));
}

#[test]
fn only_an_act_that_never_began_is_known_to_be_unsent() {
    for (outcome, arrival) in
        [(Outcome::NeverBegun, Arrival::Unsent), (Outcome::Lost, Arrival::Usual)]
    {
        let mut plan = plan(None, 1, Rules::default());
        begun(&mut plan);
        report(&mut plan, 0, None, wants_to_write());
        assert_eq!(steps(&mut plan, Room::Plenty)[0].0, Leg::Act);
        plan.stepped(0, outcome, NOW);
        let (leg, step) = steps(&mut plan, Room::Plenty).remove(0);
        assert_eq!((leg, step.ticket, step.arrival), (Leg::Read, None, arrival));
    }
}

#[test]
fn items_that_keep_losing_workers_go_alone_and_then_to_a_person() {
    let mut plan = plan(None, 2, Rules::default());
    let mut seen = Vec::new();
    for _ in 0..7 {
        let steps = steps(&mut plan, Room::Plenty);
        seen.push((steps.len(), steps[0].1.arrival == Arrival::Crashed));
        steps.iter().for_each(|(_, step)| plan.stepped(step.item, Outcome::Lost, NOW));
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
    let mut plan = plan(None, 2, Rules::default());
    begun(&mut plan);
    report(&mut plan, 1, None, wants_to_write());
    plan.stop(Stop::Asked);
    let orders = plan.orders(NOW, Room::Plenty);
    assert!(matches!(orders[..], [Order::Cancel(0), Order::Step(Leg::Act, ..)]), "{orders:?}");
    plan.stepped(0, Outcome::Lost, NOW);
    report(&mut plan, 1, None, Then::Finished(Writing::Proved));
    assert!(matches!(plan.orders(NOW, Room::Plenty)[..], [Order::Publish(_)]));
    assert_eq!(plan.end(), None);
    plan.published(NOW);
    assert_eq!(plan.end().unwrap().stop, Some(Stop::Asked));
}

#[test]
fn canaries_go_one_at_a_time() {
    let mut plan = plan(None, 5, Rules { canaries: 1, ..Rules::default() });
    assert_eq!(begun(&mut plan), [0]);
    report(&mut plan, 0, None, Then::Finished(Writing::None));
    assert_eq!(begun(&mut plan), [1]);
    report(&mut plan, 1, None, Then::Finished(Writing::Proved));
    assert_eq!(begun(&mut plan), [2, 3, 4]);
}

#[test]
fn a_long_history_takes_no_new_item_and_the_plan_carries_over() {
    let mut plan = plan(shop(), 3, Rules::default());
    begun(&mut plan);
    report(&mut plan, 0, Some(2), wants_to_write());
    assert!(steps(&mut plan, Room::None).is_empty() && plan.is_quiet());
    let mut plan: Plan = serde_json::from_value(serde_json::to_value(plan).unwrap()).unwrap();
    assert_eq!(steps(&mut plan, Room::Little).len(), 1);
    assert_eq!(begun(&mut plan), [1, 2]);
}

#[test]
fn a_host_that_stays_down_leaves_its_items_pending() {
    let mut plan = plan(shop(), 3, Rules::default());
    begun(&mut plan);
    report(&mut plan, 0, Some(0), Then::Postponed);
    assert!(begun(&mut plan).is_empty());
    plan.published(NOW);
    assert_eq!(plan.end().unwrap().down, Vec::from_iter(shop()));
}
