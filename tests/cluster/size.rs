//! A large run, on a server that refuses what Temporal usually only warns of.

use super::reads::FETCH;
use super::servers::{Temporal, worker};
use crate::support::{Project, Reply, Server, text};

const ITEMS: usize = 20_000;

#[test]
fn twenty_thousand_items_of_one_host_stay_inside_the_limits() {
    let (temporal, server) = (Temporal::start(), Server::start(|it| Reply::text(&it.path)));
    let project = temporal.adopt(Project::calling(&server, FETCH).items(ITEMS));
    let _workers = [(); 2].map(|()| worker(&project, "--concurrency 128"));
    let mut run = project.spawn("run task.toml --temporal --per-host 1000 --concurrency 128");
    for thousands in 1..=ITEMS / 1000 {
        run.wait_until("more is read", || server.connections() >= thousands * 1000);
    }
    run.wait().exits(0);
    assert_eq!(project.report()["items"]["verified"], ITEMS);

    let histories = temporal.ended("counterfoil.shard");
    let most =
        |name: &str| histories.iter().map(|it| text(&it[name]).parse::<u64>().unwrap()).max();
    let (events, bytes) = (most("historyLength").unwrap(), most("historySizeBytes").unwrap());
    println!("{} histories, of at most {events} events and {bytes} bytes", histories.len());
    assert!(histories.len() > 1 && events < 10_240 && bytes < 10 << 20);
}
