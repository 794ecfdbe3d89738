//! The terms of a stage's result that are not in its request: what the task sends to the host
//! besides, and which failures it expects.

use std::cell::LazyCell;
use std::collections::{BTreeMap, HashMap};

use serde_json::{Value as Json, json};
use url::Url;

use super::edits::mentions_var;
use super::{ActionSpec, Stage, Task};
use crate::domains::{Domains, HostPattern};
use crate::expr::Scope;
use crate::hash::Hash;
use crate::value::Value;

/// The cookies, headers and logins of a task's hosts.
pub struct HostAccess {
    /// Null for a host that has neither cookies nor headers.
    hosts: HashMap<HostPattern, Json>,
    logins: Vec<(Domains, Json)>,
    /// All of both, for a request whose address is not known.
    all: Json,
}

impl HostAccess {
    pub fn of(task: &Task) -> Self {
        let hosts = task.constraints.hosts.iter().map(|(host, rules)| {
            let sent = [&rules.cookies, &rules.headers].map(|it| BTreeMap::from_iter(it.clone()));
            let is_empty = sent.iter().all(BTreeMap::is_empty);
            (host.clone(), if is_empty { Json::Null } else { json!(sent) })
        });
        let hosts: HashMap<HostPattern, Json> = hosts.collect();
        let document = LazyCell::new(|| task.document());
        let (mut logins, mut sessions) = (Vec::new(), Vec::new());
        for session in &task.sessions {
            let part = |key| document.get("sessions")?.get(&session.login.name)?.get(key);
            let actions = ActionSpec::EXTERNAL_KEYS.map(|key| part("login")?.get(key));
            let login = with_vars(json!((actions, part("headers"))), task);
            sessions.push(json!((with_vars(json!(part("hosts")), task), &login)));
            logins.push((session.hosts.clone(), login));
        }
        let named = hosts.iter().filter(|(_, sent)| !sent.is_null());
        let named = BTreeMap::from_iter(named.map(|(host, sent)| (format!("{host:?}"), sent)));
        let all = json!((named, sessions));
        Self { hosts, logins, all }
    }

    /// A hash that differs between two tasks if they would have come to this result on other terms.
    pub fn terms_of(&self, stage: &Stage, result: &Value, scope: &Scope) -> Hash {
        let own = || result.list_at("results").iter().chain([result]);
        let codes = own().filter_map(|reply| reply.get("status").or(reply.get("exit")));
        let expected = codes.filter(|code| {
            let mut failures = stage.expect.iter().filter(|it| !matches!(it, 0 | 200..300));
            failures.any(|it| **code == Value::Int((*it).into()))
        });
        let replies = own().chain(["before", "after"].iter().filter_map(|side| result.get(side)));
        let urls = replies.flat_map(|reply| reply.list_at("via").iter().chain(reply.get("url")));
        let urls = urls.filter_map(|url| Url::parse(url.as_str()?).ok());
        let mut urls: Vec<Url> = urls.collect();
        // A stage that failed has saved no address.
        if urls.is_empty() {
            urls.extend(stage.action.url().and_then(|url| url.url(scope).ok()));
        }
        let sent: Vec<_> = urls.iter().map(|url| self.sent_to(url)).collect();
        let mut callers = stage.tools().iter().map(|tool| tool.stage()).chain([stage]);
        let has_host =
            callers.any(|it| matches!(it.action, ActionSpec::Http(_) | ActionSpec::Browser(_)));
        let all = (has_host && sent.is_empty()).then_some(&self.all);
        Hash::of(&serde_json::to_vec(&(expected.count(), sent, all)).unwrap_or_default())
    }

    fn sent_to(&self, url: &Url) -> [Option<&Json>; 2] {
        let own = HostPattern::matching(url).iter().find_map(|host| self.hosts.get(host));
        let session = self.logins.iter().find(|(hosts, _)| hosts.allows(url));
        [own, session.map(|(_, login)| login)]
    }
}

/// A part of the task as it is written, in any order, and the variables that it reads.
fn with_vars(mut written: Json, task: &Task) -> Json {
    written.sort_all_objects();
    let text = written.to_string();
    let vars = if let Value::Map(vars) = &task.vars { Some(vars.iter()) } else { None };
    let read = vars.into_iter().flatten().filter(|(name, _)| mentions_var(&text, name));
    json!((written, BTreeMap::from_iter(read)))
}
