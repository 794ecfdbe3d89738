//! Many writes, under real kills and lost replies.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

use crate::support::service::{Service, hasty};
use crate::support::{Reply, cells, wait_until};

const ITEMS: usize = 500;
/// How many writes the service lets through between two kills.
const STRIDE: usize = 8;

#[derive(Default)]
struct Traffic {
    arrived: AtomicUsize,
    /// Later writes wait, so the run cannot outpace the kills. They land after their sender died.
    allowed: AtomicUsize,
    lost_before: AtomicUsize,
    lost_after: AtomicUsize,
}

#[test]
fn five_hundred_writes_are_each_applied_once_under_fifty_kills_and_lost_replies() {
    let traffic = Arc::new(Traffic::default());
    let seen = traffic.clone();
    let service = Service::on_write(move |request, records| {
        let place = seen.arrived.fetch_add(1, SeqCst);
        wait_until("the write may go on", || place < seen.allowed.load(SeqCst));
        if request.nth == 1 && request.number() % 13 == 0 {
            seen.lost_before.fetch_add(1, SeqCst);
            Reply::dropped()
        } else if place % 7 == 0 {
            seen.lost_after.fetch_add(1, SeqCst);
            records.answer_unheard(request)
        } else {
            records.answer(request)
        }
    });
    let project = service.project(&format!("escalation.attempts = 10{}", hasty())).items(ITEMS);

    let mut kills = 0;
    while service.records.applied().len() + 2 * STRIDE < ITEMS {
        let goal = traffic.allowed.fetch_add(STRIDE, SeqCst) + STRIDE;
        let mut run = project.spawn("run task.toml --run-id big");
        run.wait_until("more writes arrive", || traffic.arrived.load(SeqCst) >= goal);
        run.kill();
        kills += 1;
    }
    traffic.allowed.store(usize::MAX, SeqCst);
    project.run("resume").exits(0);

    let mut applied = service.records.applied();
    applied.sort_unstable();
    assert_eq!(applied, Vec::from_iter(1..=ITEMS));
    let rows = cells(&project.rows(), &["status", "was", "price", "written"]);
    assert_eq!(rows, ["VERIFIED 10 20 true"; ITEMS]);
    assert_eq!(project.report()["rates"]["false_success"]["count"], 0);
    project.run("fsck").exits(0);
    let [arrived, before, after] =
        [&traffic.arrived, &traffic.lost_before, &traffic.lost_after].map(|n| n.load(SeqCst));
    println!("{kills} kills, {arrived} sent, {before} lost before and {after} after applying");
    assert!(kills >= 50 && before == ITEMS / 13 && after >= 50);
}
