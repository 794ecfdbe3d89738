//! CEL expressions and `{{ templates }}`.
//!
//! The `cel` crate parses. Evaluation is done here, because a check needs three things that the
//! crate's interpreter lacks: exact decimals, an error for every comparison across types, and a
//! record of which stages an answer rests on.

mod compile;
mod eval;
mod functions;
mod landing;
mod names;
mod operators;
mod path;
mod template;
#[cfg(test)]
mod tests;

use std::ops::Range;

use self::compile::Node;
pub use self::names::{Names, Reads, Scope, Special, StageId, StageSet};
pub use self::path::FieldPath;
pub use self::template::Template;
use crate::value::Value;

/// Why an expression was refused, and where in its text.
#[derive(Debug)]
pub struct SyntaxError {
    pub message: String,
    pub help: Option<String>,
    pub span: Range<usize>,
}

/// Why an expression has no value.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{0}")]
pub struct Unclear(pub String);

/// An expression whose names are resolved.
#[derive(Clone, Debug)]
pub struct Expr {
    source: String,
    root: Node,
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

    pub fn only_compares(&self, one: Special, other: Special) -> bool {
        self.reads.specials.contains(&one) && self.reads.specials.contains(&other)
    }

    /// Evaluates, adding the stages that the answer rests on to `sources`.
    pub fn eval(&self, scope: &Scope, sources: &mut StageSet) -> Result<Value, Unclear> {
        eval::evaluate(&self.root, scope, sources)
    }

    /// Evaluates a condition. Anything but a boolean is unclear.
    pub fn test(&self, scope: &Scope, sources: &mut StageSet) -> Result<bool, Unclear> {
        match self.eval(scope, sources)? {
            Value::Bool(truth) => Ok(truth),
            other => Err(Unclear(format!("it gave {}, not true or false", other.excerpt()))),
        }
    }

    /// The values that the expression reads, such as `page.status was 503`.
    pub fn seen(&self, scope: &Scope) -> String {
        let seen = self.paths.iter().map(|(path, node)| {
            match eval::evaluate(node, scope, &mut StageSet::new()) {
                Ok(value) => format!("{path} was {}", value.excerpt()),
                Err(_) => format!("{path} was missing"),
            }
        });
        seen.collect::<Vec<_>>().join(", ")
    }
}
