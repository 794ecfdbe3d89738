//! Which evidence made a value what it is. "The ladder" in docs/tasks.md states the rule.
//!
//! `R` is the caller's measure of strength. `None`, for literals and inputs, is below every rung.

use std::sync::Arc;

use super::names::{ContextVar, Root};
use crate::value::Value;

/// How strong the evidence behind one value is.
#[derive(Clone, Debug)]
pub struct Support<R> {
    rung: Option<R>,
    /// Differs from `rung` only for tests that had to hold together.
    weakest_test: Option<R>,
    layout: Option<Arc<Layout<R>>>,
}

/// The support within a list or map that an expression built.
#[derive(Debug)]
struct Layout<R> {
    /// The rung of what decided its size and keys.
    outline: Option<R>,
    /// The rung of the strongest part, at any depth.
    strongest: Option<R>,
    parts: Vec<Support<R>>,
}

/// A value with its support.
#[derive(Clone, Debug)]
pub struct Traced<R> {
    pub value: Value,
    pub support: Support<R>,
}

/// The support of the results that an expression can name.
#[derive(Debug, Default)]
pub struct Sources<R> {
    pub stages: Vec<Support<R>>,
    /// The rung of `after`, in the checks of a write that was read back.
    pub read_back: Option<R>,
    /// The rung of `item`, in the checks of a model's answer.
    pub input: Option<R>,
}

impl<R: Ord + Copy> Sources<R> {
    pub(super) fn of(&self, root: Root) -> Support<R> {
        match root {
            Root::Stage(stage) => self.stages.get(stage).cloned().unwrap_or_else(Support::none),
            Root::Context(ContextVar::After) => Support::at(self.read_back),
            Root::Item => Support::at(self.input),
            _ => Support::none(),
        }
    }
}

impl<R: Ord + Copy> Support<R> {
    pub fn none() -> Self {
        Self::at(None)
    }

    pub fn at(rung: Option<R>) -> Self {
        Self { rung, weakest_test: rung, layout: None }
    }

    /// A list or map, whose parts keep their own support. As a whole it has that of the weakest.
    pub fn of_parts(outline: Option<R>, parts: Vec<Self>) -> Self {
        let rung = parts.iter().map(Self::rung).min().unwrap_or(outline);
        let strongest = parts.iter().map(Self::strongest).fold(outline, Ord::max);
        Self { layout: Some(Arc::new(Layout { outline, strongest, parts })), ..Self::at(rung) }
    }

    pub fn rung(&self) -> Option<R> {
        self.rung
    }

    /// The rung of the weakest of the tests that had to hold together.
    pub fn weakest_test(&self) -> Option<R> {
        self.weakest_test
    }

    /// The same, with no part above `limit`.
    pub fn at_most(&self, limit: Option<R>) -> Self {
        if self.strongest() <= limit {
            return self.clone();
        }
        let layout = self.layout.as_ref().map(|layout| {
            let parts = layout.parts.iter().map(|part| part.at_most(limit)).collect();
            Arc::new(Layout { outline: layout.outline.min(limit), strongest: limit, parts })
        });
        Self { rung: self.rung.min(limit), weakest_test: self.weakest_test.min(limit), layout }
    }

    pub(super) fn strongest(&self) -> Option<R> {
        self.layout.as_ref().map_or(self.rung, |layout| layout.strongest)
    }

    /// Whether it is of a list or map that an expression built.
    pub(super) fn is_built(&self) -> bool {
        self.layout.is_some()
    }

    pub(super) fn outline(&self) -> Option<R> {
        self.layout.as_ref().map_or(self.rung, |layout| layout.outline)
    }

    pub(super) fn part(&self, place: usize) -> Self {
        match &self.layout {
            Some(layout) => layout.parts.get(place).cloned().unwrap_or_else(Self::none),
            None => Self::at(self.rung),
        }
    }

    /// Two tests that both had to come out as they did.
    pub(super) fn and(&self, other: &Self) -> Self {
        let weakest_test = weaker(self.weakest_test, other.weakest_test);
        Self { rung: self.rung.max(other.rung), weakest_test, layout: None }
    }

    /// A comparison, in which each side is checked against the other.
    pub(super) fn compared_with(&self, other: &Self) -> Self {
        let weakest_test = self.weakest_test.max(other.weakest_test);
        Self { rung: self.rung.max(other.rung), weakest_test, layout: None }
    }

    /// A value made from two, in which either could stand in for the other.
    pub(super) fn mixed_with(&self, other: &Self) -> Self {
        Self::at(weaker(self.weakest_test, other.weakest_test))
    }

    /// One of several ways to an answer. A strong test in it may only say that the other ways
    /// failed, as `!read.ok` does in `read.ok || !read.ok && write.ok`.
    pub(super) fn into_alternative(self) -> Self {
        Self { rung: self.weakest_test, ..self }
    }
}

/// The weaker of two rungs, leaving out literals and inputs.
fn weaker<R: Ord + Copy>(a: Option<R>, b: Option<R>) -> Option<R> {
    a.into_iter().chain(b).min()
}

impl<R: Ord + Copy> Traced<R> {
    pub(super) fn new(value: impl Into<Value>, support: Support<R>) -> Self {
        Self { value: value.into(), support }
    }
}
