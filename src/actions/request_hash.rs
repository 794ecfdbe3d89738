//! Whether a stage would ask for the same as it did in an earlier run.

use super::Prepared;
use crate::expr::{ContextVar, Scope, StageSet};
use crate::hash::Hash;
use crate::task::{RepeatBy, Stage, Verifier};
use crate::value::Value;

/// The hash of all that a stage's action would send, without its secrets. For a write that is read
/// back, `scope` needs `before`.
pub fn request_hash(stage: &Stage, scope: &Scope) -> Option<Hash> {
    let request = |scope: &Scope| {
        Some(Prepared::preview(stage, scope).ok()?.evidence().piece.hash.to_string())
    };
    let parts: Vec<String> = match (stage.judge(), stage.repeat.as_ref().map(|it| &it.by)) {
        (Some(judge), _) => {
            let shown = judge.show.iter().map(|(_, it)| it.eval(scope, &mut StageSet::new()));
            let asked =
                judge.criteria().iter().map(|(name, it)| format!("{name} {:?}", it.text(scope)));
            let verifier = match &judge.verifier {
                Verifier::Program(run) => {
                    run.iter().map(|it| it.text(scope).unwrap_or_default()).collect()
                }
                other => vec![other.to_string()],
            };
            shown
                .map(|it| it.unwrap_or_default().to_string())
                .chain(asked)
                .chain(verifier)
                .collect()
        }
        (_, Some(RepeatBy::Each(list))) => {
            let Ok(Value::List(elements)) = list.eval(scope, &mut StageSet::new()) else {
                return None;
            };
            let scopes = elements.iter().map(|it| scope.with(ContextVar::Element, it.clone()));
            scopes.map(|scope| request(&scope)).collect::<Option<_>>()?
        }
        (_, Some(RepeatBy::Next(next) | RepeatBy::Cursor(next))) => {
            vec![request(&scope.with(ContextVar::Cursor, "".into()))?, next.source().to_owned()]
        }
        (None, None) => vec![request(scope)?],
    };
    let period = stage.once_per.as_ref().and_then(|it| it.eval(scope, &mut StageSet::new()).ok());
    Some(Hash::of(&serde_json::to_vec(&(parts, period)).ok()?))
}
