//! CEL expressions and `{{ templates }}`.
//!
//! The `cel` crate parses. Evaluation is done here, because a check needs three things that the
//! crate's interpreter lacks: exact decimals, an error for every comparison across types, and a
//! record of which evidence an answer rests on.

mod compile;
mod css;
mod dates;
mod eval;
mod functions;
mod link;
mod location;
mod names;
mod node;
mod operators;
mod path;
mod patterns;
mod propagation;
mod re2;
mod redaction;
mod redirect;
mod shape;
mod short_link;
mod support;
mod template;
#[cfg(test)]
mod tests;

use std::ops::Range;

pub use self::css::text_within;
pub use self::location::Location;
use self::names::Root;
pub use self::names::{ContextVar, Names, Reads, Scope, StageId, StageSet};
use self::node::Node;
pub use self::path::FieldPath;
use self::redaction::Placeholders;
pub use self::redaction::{SecretLookup, holds_placeholder, is_redacted, known_pieces};
pub use self::shape::Shape;
pub use self::support::{Sources, Support, Traced};
pub use self::template::Template;
use crate::value::Value;

/// Why an expression was refused, and where in its text.
#[derive(Debug)]
pub struct SyntaxError {
    pub message: String,
    pub help: Option<String>,
    pub span: Range<usize>,
}

/// Why an expression has no value. Users see such an expression called "unclear".
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{0}")]
pub struct EvalError(pub String);

type Result<T, E = EvalError> = std::result::Result<T, E>;

/// An expression whose names are resolved.
#[derive(Clone, Debug)]
pub struct Expr {
    source: String,
    root: Node,
    shape: Shape,
    reads: Reads,
    /// Each path such as `page.status`, to show what a failed check saw.
    paths: Vec<(String, Node)>,
}

impl Expr {
    pub fn source(&self) -> &str {
        &self.source
    }

    pub fn reads(&self) -> &Reads {
        &self.reads
    }

    /// Whether every part of it that must hold reads both of these names.
    pub fn only_compares(&self, one: ContextVar, other: ContextVar) -> bool {
        let mut parts = self.root.conjuncts().into_iter();
        parts.all(|part| part.reads(Root::Context(one)) && part.reads(Root::Context(other)))
    }

    /// The parts that `&&` joins, each as a condition of its own.
    pub fn conjuncts(&self) -> impl Iterator<Item = Self> {
        self.root.conjuncts().into_iter().map(|part| Self { root: part.clone(), ..self.clone() })
    }

    pub fn shape(&self) -> &Shape {
        &self.shape
    }

    /// Evaluates a part of a request, in which a placeholder is text like any other. Like the
    /// methods below, it adds every stage that it reads to `read`.
    pub fn eval(&self, scope: &Scope, read: &mut StageSet) -> Result<Value> {
        plain_value(&self.root, scope, read)
    }

    /// Evaluates a result. It is unclear if it depends on a secret that was taken out of the
    /// evidence, though it may still hold whole placeholders.
    pub fn compute(&self, scope: &Scope, read: &mut StageSet) -> Result<Value> {
        self.trace(scope, &Sources::<()>::default(), read).map(|traced| traced.value)
    }

    /// As [`Self::compute`], with the support that the value has from `sources`.
    pub fn trace<R: Ord + Copy>(
        &self,
        scope: &Scope,
        sources: &Sources<R>,
        read: &mut StageSet,
    ) -> Result<Traced<R>> {
        let mut evaluate =
            |scope: &Scope| eval::evaluate(&self.root, scope, sources, Placeholders::Unknown, read);
        let (cause, lookup) = match (evaluate(scope), &scope.secret_lookup) {
            (Err(cause), Some(lookup)) => (cause, lookup),
            (result, _) => return result,
        };
        // Any other value, and the words of an error, could show a part of the secret.
        match evaluate(&lookup.restore(scope, &self.reads)) {
            Ok(traced) if matches!(traced.value, Value::Bool(_)) => Ok(traced),
            _ => Err(cause),
        }
    }

    /// Evaluates a condition. Anything but a boolean is unclear.
    pub fn test(&self, scope: &Scope, read: &mut StageSet) -> Result<bool> {
        self.weigh(scope, &Sources::<()>::default(), read).map(|(truth, _)| truth)
    }

    /// As [`Self::test`], with the rung of the evidence that gave the answer, if any did.
    pub fn weigh<R: Ord + Copy>(
        &self,
        scope: &Scope,
        sources: &Sources<R>,
        read: &mut StageSet,
    ) -> Result<(bool, Option<R>)> {
        let Traced { value, support } = self.trace(scope, sources, read)?;
        match value {
            Value::Bool(truth) => Ok((truth, support.rung())),
            other => Err(EvalError(format!("it gave {}, not true or false", other.excerpt()))),
        }
    }

    /// The values that the expression reads, such as `page.status was 503`.
    pub fn seen(&self, scope: &Scope) -> String {
        let seen = self.paths.iter().map(|(path, node)| {
            match plain_value(node, scope, &mut StageSet::new()) {
                Ok(value) => format!("{path} was {}", value.excerpt()),
                Err(_) => format!("{path} was missing"),
            }
        });
        seen.collect::<Vec<_>>().join(", ")
    }
}

fn plain_value(node: &Node, scope: &Scope, read: &mut StageSet) -> Result<Value> {
    let sources = Sources::<()>::default();
    eval::evaluate(node, scope, &sources, Placeholders::Text, read).map(|traced| traced.value)
}

/// The field that says why a reply has no `text` and no `json`.
pub const UNDECODABLE: &str = "undecodable";
/// The field with such a reply's text, in which U+FFFD stands for the invalid bytes.
pub const LOSSY_TEXT: &str = "lossy_text";
