//! The tree that an expression is compiled to.

use super::functions::Function;
use super::names::Root;
use super::operators::{OperandRules, Operator};
use crate::value::Value;

/// One operation, with every name and function in it resolved.
#[derive(Clone, Debug)]
pub enum Node {
    Literal(Value),
    Root(Root),
    /// A loop variable, by its index on the stack.
    Local(usize),
    Field {
        of: Box<Node>,
        name: String,
        path: Option<String>,
    },
    /// `has(a.b)`, with the same parts as `Field`.
    Has(Box<Node>, String, Option<String>),
    List(Vec<Node>),
    Map(Vec<(Node, Node)>),
    /// `&&` when the deciding value is false, `||` when it is true.
    Logic {
        decisive: bool,
        sides: Box<[Branch; 2]>,
    },
    Choice {
        test: Box<Branch>,
        branches: Box<[Node; 2]>,
    },
    IsNull(Box<Node>),
    Binary(Operator, Box<[Node; 2]>, OperandRules),
    Call(Function, Vec<Node>, OperandRules),
    Loop(Box<Loop>),
}

impl Node {
    /// The parts that `&&` joins, or the node itself. `a ? b : false` is `a && b`.
    pub fn conjuncts(&self) -> Vec<&Self> {
        match self {
            Self::Logic { decisive: false, sides } => {
                sides.iter().flat_map(|side| side.node.conjuncts()).collect()
            }
            Self::Choice { test, branches } => match &**branches {
                [then, Self::Literal(Value::Bool(false))] => {
                    [test.node.conjuncts(), then.conjuncts()].concat()
                }
                _ => vec![self],
            },
            _ => vec![self],
        }
    }

    pub fn reads(&self, name: Root) -> bool {
        let reads = |node: &Self| node.reads(name);
        match self {
            Self::Literal(_) | Self::Local(_) => false,
            Self::Root(root) => *root == name,
            Self::Field { of, .. } | Self::Has(of, ..) | Self::IsNull(of) => reads(of),
            Self::List(nodes) | Self::Call(_, nodes, _) => nodes.iter().any(reads),
            Self::Map(entries) => entries.iter().any(|(key, value)| reads(key) || reads(value)),
            Self::Logic { sides, .. } => sides.iter().any(|side| reads(&side.node)),
            Self::Choice { test, branches } => reads(&test.node) || branches.iter().any(reads),
            Self::Binary(_, sides, _) => sides.iter().any(reads),
            Self::Loop(each) => {
                let in_body = match &each.kind {
                    LoopKind::Search { test, .. } | LoopKind::ExistsOne(test) => reads(test),
                    LoopKind::Map { filter, value } => filter.iter().any(reads) || reads(value),
                };
                in_body || reads(&each.over)
            }
        }
    }
}

/// A side of `&&` or `||`, or the test of `?:`.
#[derive(Clone, Debug)]
pub struct Branch {
    pub node: Node,
    /// Whether it looks into a result, and not just at the inputs or at whether a stage ran.
    pub reads_a_result: bool,
}

/// A loop over a list's elements or a map's keys.
#[derive(Clone, Debug)]
pub struct Loop {
    pub over: Node,
    pub kind: LoopKind,
}

/// What a loop does with each element.
#[derive(Clone, Debug)]
pub enum LoopKind {
    /// `all` when the deciding value is false, `exists` when it is true.
    Search {
        decisive: bool,
        test: Node,
    },
    ExistsOne(Node),
    /// `map` and `filter`.
    Map {
        filter: Option<Node>,
        value: Node,
    },
}
