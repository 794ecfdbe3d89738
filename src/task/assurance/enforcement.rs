//! What the runner itself holds a task to.

use super::capability::AccessKind;
use super::{Control, ControlType};
use crate::task::{ActionSpec, AgentSpec, Driver, Effect, Limits, Stage, Task};
use crate::time::format_duration;

const ON_THE_NETWORK: &[AccessKind] =
    &[AccessKind::Request, AccessKind::Page, AccessKind::GuardedAgent];
const IN_A_PAGE: &[AccessKind] = &[AccessKind::Page, AccessKind::GuardedAgent];
const AGENTS: &[AccessKind] = &[AccessKind::GuardedAgent, AccessKind::FreeAgent];

const ITEM: &str = "the item's detail";
const NOTHING: &str = "none is kept";
const STOP: &str = "the run's ending";

fn rule(name: impl Into<String>, what: impl Into<String>, runs: &str, evidence: &str) -> Control {
    let guard = Control::new(ControlType::Enforcement, name, what).at(runs, evidence);
    // The others prevent, slow down or stop, and ask nobody about an item.
    Control { hands_over: ![NOTHING, STOP].contains(&evidence), ..guard }
}

pub fn of_constraints(task: &Task) -> Vec<Control> {
    let limits = &task.constraints;
    let mut hosts: Vec<String> = limits.domains.iter().map(ToString::to_string).collect();
    hosts.extend(limits.domains_from_inputs.then(|| "the inputs' hosts".to_owned()));
    let hosts = if hosts.is_empty() { "no host".to_owned() } else { hosts.join(", ") };
    let network = |name, what: String, evidence| Control {
        binds: Some(ON_THE_NETWORK),
        ..rule(name, what, "before each request", evidence)
    };
    let protect = |name, globs: &[String], what: &str| {
        let guard = rule(name, format!("{what} {}", globs.join(", ")), "around each agent", ITEM);
        let flaw = globs.is_empty().then(|| "it protects no file".to_owned());
        let has_agent = task.stages.iter().any(|stage| stage.agent().is_some());
        has_agent.then_some(Control { binds: Some(AGENTS), flaw, ..guard })
    };
    let limited = |it: Limits| {
        it.turns.is_some() || it.tokens.is_some() || it.usd.is_some() || it.time.is_some()
    };
    let guards = [
        Some(network("constraints.domains", format!("reaches {hosts}, and no other"), ITEM)),
        Some(network("constraints.per_host", format!("{} at once", limits.per_host), NOTHING)),
        (!limits.delay.is_zero()).then(|| {
            network(
                "constraints.delay",
                format!("{} apart", format_duration(limits.delay)),
                NOTHING,
            )
        }),
        Some(Control {
            flaw: (limits.hosts.values().any(|rules| rules.ignore_robots)
                || !task.sessions.is_empty())
            .then(|| "the task sets it aside for some hosts".to_owned()),
            ..network("robots.txt", "reads obey each site's rules".to_owned(), ITEM)
        }),
        (!limits.browser.forbid.is_empty()).then(|| Control {
            binds: Some(IN_A_PAGE),
            ..rule("constraints.forbid", "these elements are never used", "in the page", ITEM)
        }),
        (!limits.secrets.is_empty()).then(|| {
            rule("constraints.secrets", "secrets are redacted", "before anything is kept", NOTHING)
        }),
        protect("constraints.protect", &limits.protect.closed.written, "no change in"),
        protect(
            "constraints.protect_existing",
            &limits.protect.existing.written,
            "only new files in",
        ),
        (limited(limits.budget.item) || limited(limits.budget.run))
            .then(|| rule("constraints.budget", "spending is limited", "before each turn", STOP)),
    ];
    guards.into_iter().flatten().collect()
}

pub fn of_escalation(task: &Task) -> Vec<Control> {
    let (rules, after) = (&task.escalation, "after a failed write");
    let attempts = format!("to a person after {} failed attempts", rules.attempts);
    let guards = [
        Some(rule("escalation.attempts", attempts, "after a failure", ITEM)),
        (rules.canary > 0).then(|| {
            let what =
                format!("the first {} write alone, and a failure stops the run", rules.canary);
            rule("escalation.canary", what, after, STOP)
        }),
        rules.stop_after.map(|most| {
            rule("escalation.stop_after", format!("{most} failures stop the run"), after, STOP)
        }),
    ];
    guards.into_iter().flatten().collect()
}

/// `name` is the stage's, or the word that grants the tool which it is.
pub fn of_stage(name: &str, stage: &Stage) -> Vec<Control> {
    let own = |key: &str, what: &str, evidence: &str| Control {
        owner: Some(name.to_owned()),
        ..rule(format!("{name}.{key}"), what, &format!("in {name}"), evidence)
    };
    let on_trust = |what| Control {
        flaw: Some("the runner takes the task's word for it".to_owned()),
        ..own("effect", what, NOTHING)
    };
    const INTENT: &str = "the intent, in the ledger";
    let effect = stage.effect.and_then(|effect| match (effect, &stage.action) {
        (_, ActionSpec::Judge(_)) => None,
        (Effect::Read, ActionSpec::Http(http)) if http.is_fetch() => {
            Some(own("effect", "only fetches", NOTHING))
        }
        (Effect::Read, ActionSpec::Browser(_)) => {
            Some(own("effect", "the page sends no form and no write", "blocked requests"))
        }
        (Effect::Read, _) => Some(on_trust("only reads")),
        (Effect::Idempotent, _) if stage.read_back.is_none() => Some(on_trust("safe to repeat")),
        (Effect::Once, _) => Some(own("effect", "never repeated by the runner", INTENT)),
        _ => Some(own("effect", "repeated only if a read-back shows it absent", INTENT)),
    });
    let confined = stage.agent().into_iter().flat_map(confinement);
    effect.into_iter().chain(confined.map(|(key, what)| own(key, &what, NOTHING))).collect()
}

/// What holds an agent in, each by its key.
fn confinement(agent: &AgentSpec) -> impl Iterator<Item = (&'static str, String)> {
    let by_driver = match &agent.driver {
        Driver::Model { tools, .. } => {
            let names: Vec<&str> = tools.iter().map(|tool| tool.name.as_str()).collect();
            Some(("tools", format!("has no tool but [{}]", names.join(", "))))
        }
        Driver::Program(program) => program.sandbox.as_ref().map(|sandbox| {
            let network = if sandbox.network { "" } else { ", and has no network" };
            ("sandbox", format!("cannot see the store or write to protected files{network}"))
        }),
    };
    let worktree = ("worktree", "works on a branch of its own".to_owned());
    by_driver.into_iter().chain(agent.worktree.is_some().then_some(worktree))
}

/// The values that a model may give a tool.
pub fn of_parameters(tool: &str, restricted: &[String]) -> Option<Control> {
    let what = format!("only allowed values of {}", restricted.join(", "));
    (!restricted.is_empty()).then(|| Control {
        owner: Some(tool.to_owned()),
        ..rule(format!("{tool}.parameters"), what, "before each call", NOTHING)
    })
}
