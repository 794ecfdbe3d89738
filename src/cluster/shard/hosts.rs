//! A shard's hosts: the request slots at each, across workers, and the items that have not begun.

use std::collections::{BTreeMap, VecDeque};

use serde::{Deserialize, Serialize};

use crate::cluster::protocol::HostName;
use crate::engine::ItemNo;
use crate::hash::Hash;

/// Beyond this many, idle hosts are forgotten, and learnt again if they are needed.
const MAX_HOSTS: usize = 500;
const MAX_DOWN_HOSTS: usize = 100;

/// An item, and the batch that it came in.
pub type Waiting = (ItemNo, Hash);

/// The waiting items and the slots of each host, and the hosts that stayed down.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct HostQueues {
    hosts: BTreeMap<HostName, HostQueue>,
    hostless: VecDeque<Waiting>,
    down: Vec<HostName>,
}

#[derive(Debug, Serialize, Deserialize)]
struct HostQueue {
    #[serde(rename = "places")]
    slots: usize,
    taken: usize,
    queue: VecDeque<Waiting>,
}

impl Default for HostQueue {
    /// Only a worker knows the host's rules and its robots.txt, so the first item goes alone.
    fn default() -> Self {
        Self { slots: 1, taken: 0, queue: VecDeque::new() }
    }
}

impl HostQueues {
    pub fn enqueue(&mut self, host: Option<HostName>, items: impl Iterator<Item = Waiting>) {
        match host {
            Some(name) if self.is_down(&name) => {}
            Some(name) => self.hosts.entry(name).or_default().queue.extend(items),
            None => self.hostless.extend(items),
        }
    }

    pub fn waiting(&self) -> usize {
        self.hostless.len() + self.hosts.values().map(|host| host.queue.len()).sum::<usize>()
    }

    /// Up to `limit` items that can begin, from each host in turn. Each is given a slot.
    pub fn admit(&mut self, limit: usize) -> Vec<(Option<HostName>, Waiting)> {
        let mut admitted = Vec::new();
        while admitted.len() < limit {
            let before = admitted.len();
            admitted.extend(self.hostless.pop_front().map(|item| (None, item)));
            for (name, host) in &mut self.hosts {
                if admitted.len() < limit
                    && host.taken < host.slots
                    && let Some(item) = host.queue.pop_front()
                {
                    host.taken += 1;
                    admitted.push((Some(name.clone()), item));
                }
            }
            if admitted.len() == before {
                break;
            }
        }
        admitted
    }

    pub fn take_slot(&mut self, name: &HostName) -> bool {
        let host = self.hosts.entry(name.clone()).or_default();
        let is_free = host.taken < host.slots;
        host.taken += usize::from(is_free);
        is_free
    }

    /// `slots` is how many the host has, as a worker has just reported.
    pub fn release_slot(&mut self, name: &HostName, slots: Option<usize>) {
        let remembered = self.hosts.len();
        let Some(host) = self.hosts.get_mut(name) else { return };
        host.taken = host.taken.saturating_sub(1);
        host.slots = slots.unwrap_or(host.slots).max(1);
        if slots == Some(0) {
            host.queue.clear();
        }
        if remembered > MAX_HOSTS && host.taken == 0 && host.queue.is_empty() {
            self.hosts.remove(name);
        }
        if slots == Some(0) && !self.is_down(name) && self.down.len() < MAX_DOWN_HOSTS {
            self.down.push(name.clone());
        }
    }

    pub fn is_down(&self, name: &HostName) -> bool {
        self.down.contains(name)
    }

    pub fn down(&self) -> &[HostName] {
        &self.down
    }
}
