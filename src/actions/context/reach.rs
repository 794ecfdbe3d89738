//! Where an item's row and its results so far let its requests go.

use url::Url;

use crate::actions::{ActionContext, url_of};
use crate::domains::addresses_in;
use crate::expr::{ContextVar, Scope, Template};
use crate::net::{Access, Reach};
use crate::value::Value;

impl ActionContext<'_> {
    /// The addresses that the stage's first request, to `url`, may go to.
    pub(in crate::actions) async fn first_access(&self, url: &Url) -> Access {
        let is_users_row = self.env.listed_by.is_empty();
        if is_users_row
            && self.link.is_none()
            && self.stage.action.url().is_some_and(comes_from_row)
        {
            return Access::Any;
        }
        self.access(url).await
    }

    /// The addresses that a request may go to, if a page may have chosen it.
    pub(in crate::actions) async fn access(&self, url: &Url) -> Access {
        match self.reach() {
            Some(reach) => reach.access(url).await,
            None => Access::Any,
        }
    }

    /// `None` if the task itself names every host that it may reach.
    pub(in crate::actions) fn reach(&self) -> Option<Reach> {
        let network = &self.env.network;
        if !self.env.task.constraints.domains_from_inputs {
            return None;
        }
        let mut earlier = Vec::new();
        for result in self.scope.stages.iter().chain(self.scope.specials.get(&ContextVar::Before)) {
            gather_sources(result, &mut earlier);
        }
        // No other name is worth a look-up.
        earlier.retain(|url| network.domains.allows(url));
        let (mut own, listed_by) = (self.own_addresses(), &self.env.listed_by);
        own.retain(|url| {
            listed_by.is_empty() || listed_by.iter().any(|it| it.host() == url.host())
        });
        earlier.extend_from_slice(listed_by);
        Some(Reach {
            named: network.named.clone(),
            own,
            earlier,
            visited: self.session.visited.clone(),
            is_tool: self.is_tool,
        })
    }

    /// What `from-inputs` takes from this item's row.
    fn own_addresses(&self) -> Vec<Url> {
        let task = &self.env.task;
        let row = Scope { item: self.scope.item.clone(), ..task.scope() };
        let stages = task.stages.iter().chain([self.stage]);
        let mut own: Vec<Url> =
            stages.filter_map(|stage| stage.action.url()?.url(&row).ok()).collect();
        for column in &task.reads.columns {
            let cell = row.item.as_ref().and_then(|cells| cells.get(column)?.as_str());
            own.extend(cell.into_iter().flat_map(addresses_in).filter(Url::has_host));
        }
        own
    }
}

/// Whether the URL depends on nothing that was read.
fn comes_from_row(url: &Template) -> bool {
    let reads = url.reads();
    let only_secrets = reads.specials.iter().all(|var| *var == ContextVar::Secrets);
    reads.stages.is_empty() && !reads.previous && only_secrets
}

/// The addresses of the replies in a stage's result.
fn gather_sources(result: &Value, sources: &mut Vec<Url>) {
    sources.extend(url_of(result));
    if let Some(Value::List(replies)) = result.get("results") {
        replies.iter().for_each(|reply| gather_sources(reply, sources));
    }
    for reading in ["before", "after"].into_iter().filter_map(|name| result.get(name)) {
        gather_sources(reading, sources);
    }
}
