//! Pending items, queued by the host that they go to first.
//!
//! The earliest item in an open lane goes next. A lane closes while one of its items waits for
//! its host, so a slow host never holds up the others, however the input is sorted.

use std::collections::{BTreeSet, HashMap, VecDeque};

use crate::engine::{ItemNo, Lane};

/// A queue of pending items for each host.
pub struct Lanes {
    lanes: HashMap<Lane, Queue>,
    /// The first item of each open lane.
    open: BTreeSet<(ItemNo, Lane)>,
    max_active: usize,
    queued: usize,
}

/// One lane's items.
#[derive(Default)]
pub struct Queue {
    items: VecDeque<ItemNo>,
    /// Items that have slept. They go before those that have not begun.
    woken: VecDeque<ItemNo>,
    /// Items begun, apart from those that wait to retry.
    pub active: usize,
    /// Those of them that wait for a host.
    pub waiting: usize,
}

impl Queue {
    fn first(&self) -> Option<&ItemNo> {
        self.woken.front().or(self.items.front())
    }
}

impl Lanes {
    pub fn new(pending: &[(ItemNo, Lane)], max_active: usize) -> Self {
        let mut lanes: HashMap<Lane, Queue> = HashMap::new();
        for (item, lane) in pending {
            lanes.entry(*lane).or_default().items.push_back(*item);
        }
        let open =
            lanes.iter().filter_map(|(lane, queue)| Some((*queue.items.front()?, *lane))).collect();
        Self { lanes, open, max_active, queued: pending.len() }
    }

    pub fn is_empty(&self) -> bool {
        self.queued == 0
    }

    pub fn take(&mut self) -> Option<(ItemNo, Lane)> {
        let (item, lane) = *self.open.first()?;
        self.queued -= 1;
        self.update(lane, |queue| {
            queue.woken.pop_front().or_else(|| queue.items.pop_front());
            queue.active += 1;
        });
        Some((item, lane))
    }

    pub fn wake(&mut self, item: ItemNo, lane: Lane) {
        self.queued += 1;
        self.update(lane, |queue| queue.woken.push_back(item));
    }

    pub fn update(&mut self, lane: Lane, change: impl FnOnce(&mut Queue)) {
        let queue = self.lanes.entry(lane).or_default();
        if let Some(first) = queue.first() {
            self.open.remove(&(*first, lane));
        }
        change(queue);
        if queue.waiting == 0 && queue.active < self.max_active {
            self.open.extend(queue.first().map(|first| (*first, lane)));
        }
    }
}
