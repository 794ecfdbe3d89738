//! Which edits to a stage leave an earlier run's evidence of it in force.

use super::repeat::Repeat;
use super::{ActionSpec, Task};
use crate::expr::{StageId, StageSet};
use crate::value::Value;

impl Task {
    /// The stage of `earlier` that gave the same kind of result, with the same effect.
    pub(crate) fn counterpart(&self, id: StageId, earlier: &Self) -> Option<StageId> {
        let new = &self.stages[id];
        earlier.stages.iter().position(|old| {
            old.name == new.name
                && std::mem::discriminant(&old.action) == std::mem::discriminant(&new.action)
                && old.effect == new.effect
                && old.repeat.is_some() == new.repeat.is_some()
                && old.read_back.is_some() == new.read_back.is_some()
        })
    }

    /// Whether the stage's action was edited since `earlier`, and still asks about the same thing:
    /// its addresses are as they were, and so is every variable and computed value that it reads.
    pub(crate) fn is_mended(&self, id: StageId, earlier: &Self) -> bool {
        let [old, new] = [earlier, self].map(Self::document);
        let tables = |id: StageId| {
            let name = &self.stages[id].name;
            [earlier.stage_table(&old, name), self.stage_table(&new, name)]
        };
        let differs = |[old, new]: [Option<&Value>; 2], path: &[&str]| {
            let find = |table| path.iter().try_fold(table?, |it: &Value, key| it.get(key));
            find(old) != find(new)
        };
        let action_differs = |id| ActionSpec::KEYS.iter().any(|key| differs(tables(id), &[key]));
        let reads_changed_var = |id| {
            let keys = ActionSpec::KEYS.iter().chain(&["each", "once_per"]);
            let actions = keys.filter_map(|key| tables(id)[1]?.get(key));
            let text: String = actions.map(Value::to_string).collect();
            self.changed_vars(earlier).any(|name| mentions_var(&text, name))
        };
        let has_new_model =
            self.stages[id].model().is_some() && differs([Some(&old), Some(&new)], &["models"]);
        // A judge is a check, and its old verdict says nothing about a new question. So are tests.
        (action_differs(id) || has_new_model)
            && self.stages[id].judge().is_none()
            && self.stages[id].tests().is_none()
            && !self.is_checking_command(id)
            && !differs(tables(id), &["http", "url"])
            && !differs(tables(id), &["browser", "open"])
            && !["each", "next", "cursor", "once_per"].iter().any(|key| differs(tables(id), &[key]))
            && !reads_changed_var(id)
            && !self
                .computed_behind(id)
                .into_iter()
                .any(|it| action_differs(it) || reads_changed_var(it))
    }

    /// Whether the stage is a command that only reads, and that gives nothing to an action or an output.
    fn is_checking_command(&self, id: StageId) -> bool {
        let outputs =
            self.done_when.output.iter().flat_map(|(_, expr)| expr.reads().stages.clone());
        let mut used: StageSet = outputs.collect();
        for (later, stage) in self.stages.iter().enumerate().rev() {
            if stage.effect.is_some() || used.contains(&later) {
                used.extend(stage.action.reads().stages);
            }
        }
        self.stages[id].exit_is_a_check() && !used.contains(&id)
    }

    /// What each judge or `llm` stage asks, as it is written. Who answers is no part of it.
    pub(crate) fn questions(&self) -> Vec<(String, serde_json::Value)> {
        const KEYS: [&str; 6] = ["question", "criteria", "read", "show", "system", "prompt"];
        let document = self.document();
        let asked = self.stages.iter().filter_map(|stage| {
            let table = self.stage_table(&document, &stage.name)?;
            let action = table.get("judge").or(table.get("llm"))?;
            let fields = KEYS.into_iter().filter_map(|key| Some((key, action.get(key)?.clone())));
            Some((stage.name.clone(), serde_json::to_value(Value::map(fields)).ok()?))
        });
        asked.collect()
    }

    /// The variables of `earlier` that now have another value, or none.
    pub(crate) fn changed_vars<'a>(&'a self, earlier: &'a Self) -> impl Iterator<Item = &'a str> {
        let vars = if let Value::Map(vars) = &earlier.vars { Some(vars.iter()) } else { None };
        let changed =
            vars.into_iter().flatten().filter(|(name, old)| self.vars.get(name) != Some(old));
        changed.map(|(name, _)| &**name)
    }

    /// Whether an expression, a template or a variable has this word in it, in any case.
    pub(crate) fn mentions(&self, word: &str) -> bool {
        fn holds(value: &Value, word: &str) -> bool {
            match value {
                Value::Text(text) => text.to_lowercase().contains(word),
                Value::List(values) => values.iter().any(|value| holds(value, word)),
                Value::Map(fields) => fields.values().any(|value| holds(value, word)),
                _ => false,
            }
        }
        holds(&self.document(), word)
            || self.definition.vars.values().any(|it| it.to_lowercase() == word)
    }

    pub(super) fn document(&self) -> Value {
        self.definition.document().unwrap_or_default()
    }

    fn stage_table<'a>(&self, document: &'a Value, name: &str) -> Option<&'a Value> {
        let key = if self.definition.is_finally { "finally" } else { "stage" };
        let Value::List(stages) = document.get(key)? else { return None };
        stages.iter().find(|stage| stage.get("name").and_then(Value::as_str) == Some(name))
    }

    /// The `set` and `extract` stages that a stage's action reads, directly or through each other.
    fn computed_behind(&self, id: StageId) -> StageSet {
        let stage = &self.stages[id];
        let mut found = stage.action.reads().stages;
        let exprs = stage.repeat.iter().map(Repeat::expr).chain(&stage.once_per);
        found.extend(exprs.flat_map(|expr| expr.reads().stages.clone()));
        for (id, stage) in self.stages.iter().enumerate().rev() {
            if stage.effect.is_some() {
                found.remove(&id);
            } else if found.contains(&id) {
                found.extend(stage.action.reads().stages);
            }
        }
        found
    }
}

/// Whether text may read this variable. Any use of `vars` but `vars.OTHER` may.
pub fn mentions_var(text: &str, name: &str) -> bool {
    let in_word = |c: char| c.is_alphanumeric() || c == '_';
    let uses = text.match_indices("vars").filter(|(at, _)| !text[..*at].ends_with(in_word));
    let mut rests =
        uses.map(|(at, word)| &text[at + word.len()..]).filter(|rest| !rest.starts_with(in_word));
    rests.any(|rest| {
        rest.strip_prefix('.').is_none_or(|field| field.split(|c| !in_word(c)).next() == Some(name))
    })
}
