//! What is known of a value's fields before anything runs, so that a misspelled one is found.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::functions::Function;
use super::names::Names;
use super::node::{LoopKind, Node};
use super::operators::{Arithmetic, Operator};
use crate::value::Value;

/// Two shapes are merged down to this depth, which bounds the work.
const MAX_MERGE_DEPTH: usize = 4;

/// The fields that a value can have.
#[derive(Clone, Debug, Default)]
pub enum Shape {
    #[default]
    Unknown,
    /// Null, or the element of an empty list.
    Nothing,
    Timestamp,
    Duration,
    List(Arc<Shape>),
    Map(Arc<BTreeMap<String, Shape>>),
}

impl Shape {
    pub fn map(fields: impl IntoIterator<Item = (String, Self)>) -> Self {
        Self::Map(Arc::new(fields.into_iter().collect()))
    }

    /// A map with these fields, of which no more is known.
    pub fn with_fields(names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self::map(names.into_iter().map(|name| (name.into(), Self::Unknown)))
    }

    /// `locals` are the shapes of the loop variables in scope.
    pub(super) fn of(node: &Node, names: &Names, locals: &[Self]) -> Self {
        let of = |node: &Node| Self::of(node, names, locals);
        match node {
            Node::Literal(Value::Null) => Self::Nothing,
            Node::Root(root) => names.shape(*root),
            Node::Local(place) => locals.get(*place).cloned().unwrap_or_default(),
            Node::Field { of: owner, name, .. } => match of(owner) {
                Self::Map(fields) => fields.get(name).cloned().unwrap_or_default(),
                _ => Self::Unknown,
            },
            Node::List(nodes) => {
                let element = nodes.iter().fold(Self::Nothing, |all, node| all.or(&of(node), 0));
                Self::List(Arc::new(element))
            }
            Node::Map(entries) => {
                let fields = entries.iter().map(|(key, value)| match key {
                    Node::Literal(Value::Text(name)) => Some((name.to_string(), of(value))),
                    _ => None,
                });
                fields.collect::<Option<Vec<_>>>().map(Self::map).unwrap_or_default()
            }
            Node::Choice { branches, .. } => of(&branches[0]).or(&of(&branches[1]), 0),
            Node::Binary(Operator::Index, sides, _) => of(&sides[0]).element(),
            Node::Binary(Operator::Arithmetic(operator), sides, _) => {
                match (operator, of(&sides[0]), of(&sides[1])) {
                    (Arithmetic::Subtract, _, Self::Timestamp)
                    | (Arithmetic::Add | Arithmetic::Subtract, Self::Duration, Self::Duration) => {
                        Self::Duration
                    }
                    (Arithmetic::Add, left, right) => left.or(&right, 0),
                    _ => Self::Unknown,
                }
            }
            Node::Call(Function::Timestamp | Function::ParseDate, ..) => Self::Timestamp,
            Node::Call(Function::Duration, ..) => Self::Duration,
            Node::Call(Function::Money, ..) => Self::with_fields(["amount", "currency"]),
            Node::Loop(each) if let LoopKind::Map { value, .. } = &each.kind => {
                let locals = [locals, &[of(&each.over).element()]].concat();
                Self::List(Arc::new(Self::of(value, names, &locals)))
            }
            _ => Self::Unknown,
        }
    }

    pub(super) fn element(&self) -> Self {
        match self {
            Self::List(element) => Self::clone(element),
            _ => Self::Unknown,
        }
    }

    /// The shape of a value that is one of two. It may have the fields of either.
    fn or(&self, other: &Self, depth: usize) -> Self {
        match (self, other) {
            (Self::Nothing, only) | (only, Self::Nothing) => only.clone(),
            _ if depth == MAX_MERGE_DEPTH => Self::Unknown,
            (Self::List(a), Self::List(b)) => Self::List(Arc::new(a.or(b, depth + 1))),
            (Self::Map(a), Self::Map(b)) => {
                let mut fields = BTreeMap::clone(a);
                for (name, shape) in b.iter() {
                    let merged = a.get(name).unwrap_or(&Self::Nothing).or(shape, depth + 1);
                    fields.insert(name.clone(), merged);
                }
                Self::Map(Arc::new(fields))
            }
            _ => Self::Unknown,
        }
    }
}
