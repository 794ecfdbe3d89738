//! What a task with agents or judges needs beyond its stages' own keys.

use super::toml_tree::{Parsed, TomlTable};
use super::{Ask, Check, Constraints, Preset, Stage, Task};
use crate::expr::{Expr, Names, Reads, Template};

/// Adds checks that a judge said yes, if nothing else tests its answer, so no "no" is ignored.
pub(super) fn require_yes<'a>(
    stages: &mut [Stage],
    others: impl Iterator<Item = &'a Check>,
    names: &Names,
) {
    let mut tested = Vec::new();
    let mut add = |test: &Expr| {
        let Reads { stage_paths, computed_fields, .. } = test.reads();
        // The number of findings, or their quotes, say nothing of the answers.
        let may_reach_answer = computed_fields.contains("answer");
        let paths = stage_paths.iter().filter(|it| may_reach_answer || it.1.ends_with("answer"));
        tested.extend(paths.cloned());
    };
    others.for_each(|check| add(&check.test));
    for stage in stages.iter() {
        stage.checks.iter().map(|check| &check.test).chain(&stage.when).for_each(&mut add);
    }
    for (id, stage) in stages.iter_mut().enumerate() {
        let Some(Ask::Criteria(criteria)) = stage.judge().map(|judge| &judge.ask) else { continue };
        let is_tested = |criterion: &str| {
            let mut paths = tested.iter().filter(|(of, _)| *of == id);
            paths.any(|(_, path)| {
                path.leads_to(&["answer"]) || path.leads_to(&["findings", criterion, "answer"])
            })
        };
        let untested = criteria.iter().filter(|(name, _)| !is_tested(name));
        let checks = untested.filter_map(|(name, _)| says_yes(&stage.name, name, names));
        let checks: Vec<Check> = checks.collect();
        stage.checks.extend(checks);
    }
}

fn says_yes(stage: &str, criterion: &str, names: &Names) -> Option<Check> {
    let finding = format!("{stage}.findings[{}]", serde_json::to_string(criterion).ok()?);
    Some(Check {
        name: criterion.to_owned(),
        only_doubts: false,
        about: None,
        test: Expr::compile(&format!("{finding}.answer == 'yes'"), names).ok()?,
        say: Template::compile(&format!("{{{{ {finding}.told }}}}"), names).ok(),
    })
}

/// A constraint that nothing would enforce is refused, and not left to look as if it held.
pub(super) fn ensure_enforceable(
    root: &TomlTable,
    constraints: &Constraints,
    stages: &[Stage],
    finally: Option<&Task>,
) -> Parsed<()> {
    let last_stages = finally.map_or(&[][..], |finally| &finally.stages);
    let entries = root.required("constraints")?.entries()?;
    let entry = |keys: &[&str]| entries.iter().find(|entry| keys.contains(&entry.key));
    if let Some(protect) = entry(&["protect", "protect_existing"])
        && stages.iter().chain(last_stages).all(|stage| stage.agent().is_none())
    {
        return Err(protect.key_error(format!("`{}` is for a task with an agent", protect.key)));
    }
    let in_dollars = constraints.budget.item.usd.or(constraints.budget.run.usd).is_some();
    match (entry(&["budget"]), unpriced(stages).or_else(|| unpriced(last_stages))) {
        (Some(budget), Some(why)) if in_dollars => Err(budget.key_error(why)),
        _ => Ok(()),
    }
}

/// Why a budget in dollars could not hold, if so.
pub fn unpriced(stages: &[Stage]) -> Option<String> {
    stages.iter().find_map(|stage| {
        let why = match (stage.model(), stage.agent_program()) {
            (Some(model), _) if model.price.is_none() => format!("{model} has no `price`"),
            (_, Some(program)) if program.preset == Some(Preset::Codex) => {
                "codex reports no cost; limit its tokens".to_owned()
            }
            _ => return None,
        };
        Some(format!("a budget in dollars cannot hold for `{}`, because {why}", stage.name))
    })
}
