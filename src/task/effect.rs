//! What a repeat of a stage would do, and whether it needs approval.

use serde::{Deserialize, Serialize};
use strum::{IntoStaticStr, VariantArray};

use super::ActionSpec;
use super::toml_tree::{Parsed, TomlEntry, TomlTable};

/// What a repeat of an action would do.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, IntoStaticStr, VariantArray)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "kebab-case")]
pub enum Effect {
    Read,
    Idempotent,
    CheckFirst,
    Once,
}

impl Effect {
    pub fn writes(self) -> bool {
        self != Self::Read
    }
}

/// Whether a stage writes with or without a person's approval.
#[derive(Clone, Copy, Debug, Default, PartialEq, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "lowercase")]
pub enum Autonomy {
    #[default]
    Execute,
    /// Prepare the write, show it, and wait for approval.
    Draft,
}

pub(super) fn parse_effect(
    table: &TomlTable,
    action: TomlEntry,
    spec: &ActionSpec,
) -> Parsed<Option<Effect>> {
    let stated = table.optional("effect", TomlEntry::variant::<Effect>)?;
    match (spec, stated) {
        (ActionSpec::Set(_) | ActionSpec::Extract { .. }, None | Some(Effect::Read)) => Ok(None),
        (ActionSpec::Set(_) | ActionSpec::Extract { .. }, Some(_)) => {
            Err(table.required("effect")?.error(format!("`{}` only computes; it cannot write", action.key)))
        }
        (ActionSpec::Judge(_), Some(effect)) if effect.writes() => {
            Err(table.required("effect")?.error("a judge only reads; it cannot write"))
        }
        (ActionSpec::Llm(_), Some(effect)) if effect.writes() => {
            Err(table.required("effect")?.error("`llm` only asks a model; it cannot write"))
        }
        (ActionSpec::Tests(_), Some(effect)) if effect.writes() => {
            Err(table.required("effect")?.error("`tests` only reads; it cannot write"))
        }
        (ActionSpec::Agent(_), Some(Effect::CheckFirst)) => Err(table
            .required("effect")?
            .error("an agent cannot be check-first")
            .help("use \"idempotent\", and check its work in a later stage; a tool can be check-first")),
        (_, Some(effect)) => Ok(Some(effect)),
        (ActionSpec::Browser(_) | ActionSpec::Judge(_) | ActionSpec::Llm(_) | ActionSpec::Tests(_), None) => Ok(Some(Effect::Read)),
        (ActionSpec::Http(http), None) if http.is_fetch() => Ok(Some(Effect::Read)),
        (_, None) => Err(action.key_error("this stage needs `effect`, to say what a repeat would do").help(
            "add effect = \"read\" (changes nothing), \"idempotent\" (safe to repeat), \"check-first\" (read back first) or \"once\" (never repeated)",
        )),
    }
}
