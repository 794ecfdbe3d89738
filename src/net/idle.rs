//! Which servers may keep connections open between requests, when open files are short.

use std::collections::HashSet;
use std::sync::{Mutex, PoisonError};

use url::{Origin, Url};

/// The open files that idle connections may take.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum IdleBudget {
    Ample,
    /// Counted by origin, since redirects can lead one host's items to several.
    Rationed {
        origins: usize,
        each: usize,
    },
}

impl IdleBudget {
    /// Shares `files` among `origins` that would each keep up to `max_each` connections.
    pub fn share(files: usize, origins: usize, max_each: usize) -> Self {
        match files.checked_div(origins).filter(|each| *each < max_each) {
            Some(each) => Self::Rationed { origins: files / each.max(1), each: each.max(1) },
            None => Self::Ample,
        }
    }
}

/// Gives the budget to the origins that ask first.
pub(super) struct IdlePool {
    budget: IdleBudget,
    taken: Mutex<HashSet<Origin>>,
}

impl IdlePool {
    pub fn new(budget: IdleBudget) -> Self {
        Self { budget, taken: Mutex::default() }
    }

    pub fn max_per_origin(&self) -> usize {
        match self.budget {
            IdleBudget::Ample => usize::MAX,
            IdleBudget::Rationed { each, .. } => each,
        }
    }

    pub fn admit(&self, url: &Url) -> bool {
        let IdleBudget::Rationed { origins, .. } = self.budget else { return true };
        let mut taken = self.taken.lock().unwrap_or_else(PoisonError::into_inner);
        let origin = url.origin();
        taken.contains(&origin) || (taken.len() < origins && taken.insert(origin))
    }
}

#[cfg(test)]
mod tests {
    use super::IdleBudget::{Ample, Rationed};
    use super::*;

    #[test]
    fn many_hosts_keep_fewer_connections_each_and_never_more_than_there_are_files() {
        let shares = [0, 2_500, 2_501, 50_000].map(|many| IdleBudget::share(20_000, many, 8));
        let (seven, one) =
            (Rationed { origins: 2_857, each: 7 }, Rationed { origins: 20_000, each: 1 });
        assert_eq!(shares, [Ample, Ample, seven, one]);
    }

    #[test]
    fn each_origin_of_a_host_takes_a_place_and_keeps_it() {
        let pool = IdlePool::new(Rationed { origins: 2, each: 1 });
        let asked = ["http://a.test/", "https://a.test/", "https://www.a.test/", "http://a.test/2"];
        let admitted = asked.map(|url| pool.admit(&url.parse().unwrap()));
        assert_eq!(admitted, [true, true, false, true]);
    }
}
