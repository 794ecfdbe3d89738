//! The controls that the runner itself enforces.

use super::capability::AccessKind;
use super::{Control, ControlType};
use crate::task::{ActionSpec, AgentSpec, Driver, Effect, Limits, Stage, Task};
use crate::time::format_duration;

const ON_THE_NETWORK: &[AccessKind] =
    &[AccessKind::Request, AccessKind::Page, AccessKind::NetworkAgent];
const IN_A_PAGE: &[AccessKind] = &[AccessKind::Page, AccessKind::NetworkAgent];
const AGENTS: &[AccessKind] = &[AccessKind::NetworkAgent, AccessKind::CommandAgent];

const ITEM: &str = "the item's detail";
const NOTHING: &str = "none is kept";
const STOP: &str = "the run's ending";

fn rule(name: impl Into<String>, what: impl Into<String>, runs: &str, evidence: &str) -> Control {
    let control = Control::new(ControlType::Enforcement, name, what).at(runs, evidence);
    // The others prevent, slow down or stop, and hand no item over.
    Control { hands_over: ![NOTHING, STOP].contains(&evidence), ..control }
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
    let mut controls = vec![
        network("constraints.domains", format!("reaches {hosts}, and no other"), ITEM),
        network("constraints.per_host", format!("{} at once", limits.per_host), NOTHING),
    ];
    if !limits.delay.is_zero() {
        let what = format!("{} apart", format_duration(limits.delay));
        controls.push(network("constraints.delay", what, NOTHING));
    }
    let waived = limits.hosts.values().any(|it| it.ignore_robots) || !task.sessions.is_empty();
    controls.push(Control {
        flaw: waived.then(|| "the task sets it aside for some hosts".to_owned()),
        ..network("robots.txt", "reads obey each site's rules".to_owned(), ITEM)
    });
    if !limits.browser.forbid.is_empty() {
        let forbid =
            rule("constraints.forbid", "these elements are never used", "in the page", ITEM);
        controls.push(Control { binds: Some(IN_A_PAGE), ..forbid });
    }
    if !limits.secrets.is_empty() {
        let runs = "before anything is kept";
        controls.push(rule("constraints.secrets", "secrets are redacted", runs, NOTHING));
    }
    if task.stages.iter().any(|stage| stage.agent().is_some()) {
        for (name, globs, what) in [
            ("constraints.protect", &limits.protect.closed.written, "no change in"),
            ("constraints.protect_existing", &limits.protect.existing.written, "only new files in"),
        ] {
            let control =
                rule(name, format!("{what} {}", globs.join(", ")), "around each agent", ITEM);
            let flaw = globs.is_empty().then(|| "it protects no file".to_owned());
            controls.push(Control { binds: Some(AGENTS), flaw, ..control });
        }
    }
    if limits.budget.item != Limits::default() || limits.budget.run != Limits::default() {
        controls.push(rule("constraints.budget", "spending is limited", "before each turn", STOP));
    }
    controls
}

pub fn of_escalation(task: &Task) -> Vec<Control> {
    let (rules, after) = (&task.escalation, "after a failed write");
    let attempts = format!("to a person after {} failed attempts", rules.attempts);
    let mut controls = vec![rule("escalation.attempts", attempts, "after a failure", ITEM)];
    if rules.canary > 0 {
        let what = format!("the first {} write alone, and a failure stops the run", rules.canary);
        controls.push(rule("escalation.canary", what, after, STOP));
    }
    if let Some(max) = rules.stop_after {
        let what = format!("{max} failures stop the run");
        controls.push(rule("escalation.stop_after", what, after, STOP));
    }
    controls
}

/// `name` is the stage's, or the word that grants the tool which it is.
pub fn of_stage(name: &str, stage: &Stage) -> Vec<Control> {
    let own = |key: &str, what: &str, evidence: &str| Control {
        owner: Some(name.to_owned()),
        ..rule(format!("{name}.{key}"), what, &format!("in {name}"), evidence)
    };
    let unenforced = |what| Control {
        flaw: Some("the runner takes the task's word for it".to_owned()),
        ..own("effect", what, NOTHING)
    };
    const INTENT: &str = "the intent, in the ledger";
    let effect = stage.effect.and_then(|effect| match (effect, &stage.action) {
        (_, ActionSpec::Judge(_) | ActionSpec::Llm(_)) => None,
        (Effect::Read, ActionSpec::Http(http)) if http.is_fetch() => {
            Some(own("effect", "only fetches", NOTHING))
        }
        (Effect::Read, ActionSpec::Browser(_)) => {
            Some(own("effect", "the page sends no form and no write", "blocked requests"))
        }
        (Effect::Read, _) => Some(unenforced("only reads")),
        (Effect::Idempotent, _) if stage.read_back.is_none() => Some(unenforced("safe to repeat")),
        (Effect::Once, _) => Some(own("effect", "never repeated by the runner", INTENT)),
        _ => Some(own("effect", "repeated only if a read-back shows it absent", INTENT)),
    });
    let confined = stage.agent().into_iter().flat_map(confinement);
    effect.into_iter().chain(confined.map(|(key, what)| own(key, &what, NOTHING))).collect()
}

/// The limits on an agent, each with its key in the task.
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
