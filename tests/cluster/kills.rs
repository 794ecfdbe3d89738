//! Many writes, while workers, the starter and the server are killed.

use std::collections::HashSet;
use std::time::Duration;

use super::servers::{S3, Temporal, worker};
use crate::support::comparable;
use crate::support::service::{REPRICE, Service};
use crate::support::wait_until;

const ITEMS: usize = 2000;
const AT_ONCE: usize = 8;

#[test]
fn two_thousand_writes_come_out_as_they_do_locally_whatever_is_killed() {
    let task = format!("escalation.attempts = 10{REPRICE}timeout = '20s'");
    let local = Service::sound();
    let reference = local.project(&task).items(ITEMS);
    reference.run("run task.toml --per-host 24").exits(0);

    let (mut temporal, s3, service) = (Temporal::start(), S3::start(), Service::sound());
    let project = s3.adopt(temporal.adopt(service.project(&task).items(ITEMS)));
    let hire = || worker(&project, &format!("--concurrency {AT_ONCE}"));
    let mut workers = vec![hire(), hire(), hire()];
    let mut starter = project.spawn("run task.toml --temporal --per-host 24");
    for hundreds in 1..ITEMS / 100 {
        starter.wait_until("more is written", || service.records.applied().len() >= hundreds * 100);
        match hundreds {
            3 | 9 | 15 => {
                workers.remove(0).kill();
                workers.push(hire());
            }
            6 | 17 => {
                starter.kill();
                starter = project.spawn("resume");
            }
            12 => {
                temporal.kill();
                std::thread::sleep(Duration::from_secs(2));
                temporal.restart();
            }
            _ => {}
        }
    }
    wait_until("the run ends", || starter.has_ended());
    let ended = starter.wait();

    let applied = service.records.applied();
    assert_eq!(applied.iter().collect::<HashSet<_>>().len(), applied.len(), "one landed twice");
    let (rows, expected) = (comparable(project.rows()), comparable(reference.rows()));
    let differing: Vec<_> = rows.iter().zip(&expected).filter(|(row, same)| row != same).collect();
    println!("{} of {ITEMS} rows differ, and {} writes landed", differing.len(), applied.len());
    assert!(rows.len() == ITEMS && differing.len() <= 3 * AT_ONCE, "{differing:#?}");
    assert!(differing.iter().all(|(row, _)| row["reason"] == "effect_unknown"), "{differing:#?}");
    assert!(applied.len() >= ITEMS - differing.len());
    ended.exits(if differing.is_empty() { 0 } else { 3 });
    project.run("fsck").exits(0);
}
