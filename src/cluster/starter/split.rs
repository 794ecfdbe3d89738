//! Dividing items among shards, so that each host's requests are counted in one of them.

use std::collections::{BTreeSet, HashMap, HashSet};

use indexmap::IndexMap;

use crate::domains::site;
use crate::engine::{ItemNo, Lane};
use crate::store::RunManifest;
use crate::task::{ActionSpec, Stage, Task};

const ITEMS_PER_SHARD: usize = 1000;
const MAX_SHARDS: usize = 64;

/// No shard is empty. In each, the hosts take turns.
pub fn split(task: &Task, manifest: &RunManifest, pending: &[(ItemNo, Lane)]) -> Vec<Vec<ItemNo>> {
    let is_counted = task.escalation.stop_after.is_some() || task.escalation.canary > 0;
    let wanted = pending.len().div_ceil(ITEMS_PER_SHARD).clamp(1, MAX_SHARDS);
    if !is_counted && !actions(task).any(ActionSpec::uses_network) {
        let shards = pending.chunks(pending.len().div_ceil(wanted).max(1));
        return shards.map(|items| items.iter().map(|(item, _)| *item).collect()).collect();
    }
    let count = if !is_counted && keeps_to_first_site(task, manifest) { wanted } else { 1 };
    by_site(&manifest.lanes, pending, count)
}

fn actions(task: &Task) -> impl Iterator<Item = &ActionSpec> {
    task.stages.iter().flat_map(Stage::actions)
}

/// Whether the task gives an item no host beside the one in its row.
fn keeps_to_first_site(task: &Task, manifest: &RunManifest) -> bool {
    let lanes: HashSet<&String> = manifest.lanes.iter().collect();
    let columns = actions(task).filter_map(|action| Some(&action.url()?.reads().columns));
    task.constraints.domains.is_empty()
        && manifest.input_hosts.iter().all(|host| lanes.contains(host))
        && columns.filter(|columns| !columns.is_empty()).collect::<BTreeSet<_>>().len() <= 1
}

fn by_site(hosts: &[String], pending: &[(ItemNo, Lane)], count: usize) -> Vec<Vec<ItemNo>> {
    let mut sites: IndexMap<&str, Vec<(usize, ItemNo)>> = IndexMap::new();
    let mut turns: HashMap<Lane, usize> = HashMap::new();
    for &(item, lane) in pending {
        let host = hosts.get(lane as usize).map_or("", String::as_str);
        let name = match host.rsplit_once(':') {
            Some((name, _port)) if !host.ends_with(']') => name,
            _ => host,
        };
        let turn = turns.entry(lane).and_modify(|turn| *turn += 1).or_default();
        sites.entry(site(name)).or_default().push((*turn, item));
    }
    sites.sort_by_cached_key(|_, items| std::cmp::Reverse(items.len()));
    let mut shards = vec![Vec::new(); count.min(sites.len())];
    for items in sites.into_values() {
        if let Some(smallest) = shards.iter_mut().min_by_key(|shard| shard.len()) {
            smallest.extend(items);
        }
    }
    let in_turn = |mut shard: Vec<(usize, ItemNo)>| {
        shard.sort_unstable();
        shard.into_iter().map(|(_, item)| item).collect()
    };
    shards.into_iter().map(in_turn).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_site_stays_in_one_shard_and_its_hosts_take_turns() {
        let hosts = ["a.example.com", "b.example.com:8443", "other.org", ""].map(String::from);
        let pending = [(0, 0), (1, 0), (2, 0), (3, 1), (4, 2), (5, 2), (6, 3)];
        assert_eq!(by_site(&hosts, &pending, 2), [vec![0, 3, 1, 2], vec![4, 6, 5]]);
        assert_eq!(by_site(&hosts, &pending, 64).len(), 3);
        assert!(by_site(&hosts, &[], 4).is_empty());
    }
}
