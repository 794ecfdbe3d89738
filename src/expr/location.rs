//! Where a value is in a scope, so that a person's own value can take its place.

use serde::{Deserialize, Serialize};

use super::names::Root;
use super::node::Node;
use super::{Expr, FieldPath, Scope, StageId, StageSet, plain_value};
use crate::value::Value;

/// A cell of the item's row, or a field of a stage's result.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Location {
    /// `None` for the row.
    pub stage: Option<StageId>,
    pub path: Vec<String>,
}

impl Location {
    fn of(node: &Node) -> Option<Self> {
        match node {
            Node::Root(Root::Item) => Some(Self { stage: None, path: Vec::new() }),
            Node::Root(Root::Stage(stage)) => Some(Self { stage: Some(*stage), path: Vec::new() }),
            Node::Field { of, name, .. } => {
                let mut location = Self::of(of)?;
                location.path.push(name.clone());
                Some(location)
            }
            _ => None,
        }
    }

    pub fn find<'s>(&self, scope: &'s Scope) -> Option<&'s Value> {
        let whole = self.stage.map_or(scope.item.as_ref(), |stage| scope.stages.get(stage))?;
        FieldPath(self.path.clone()).find(whole)
    }

    /// Does nothing if the scope has not reached its stage.
    pub fn put(&self, scope: &mut Scope, value: Value) {
        let whole = self.stage.map_or(scope.item.as_mut(), |stage| scope.stages.get_mut(stage));
        if let Some(whole) = whole {
            *whole = with_field(whole, &self.path, value);
        }
    }
}

fn with_field(whole: &Value, path: &[String], value: Value) -> Value {
    let [name, rest @ ..] = path else { return value };
    let mut fields = if let Value::Map(fields) = whole { (**fields).clone() } else { [].into() };
    let inner = with_field(whole.get(name).unwrap_or(&Value::Null), rest, value);
    fields.insert(name.as_str().into(), inner);
    fields.into()
}

impl Expr {
    /// The value that it stands for, if it is only a path such as `page.json.price`.
    pub fn as_location(&self) -> Option<Location> {
        Location::of(&self.root).filter(|location| !location.path.is_empty())
    }

    /// The cells and fields that it reads.
    pub fn locations(&self) -> impl Iterator<Item = Location> {
        self.paths.iter().filter_map(|(_, node)| Location::of(node))
    }

    /// Each path that it reads, with its value if it has one. `run` is left out.
    pub fn values_read(&self, scope: &Scope) -> Vec<(&str, Option<Value>)> {
        let paths = self.paths.iter().filter(|(_, node)| !node.reads(Root::Run));
        let value = |node| plain_value(node, scope, &mut StageSet::new()).ok();
        paths.map(|(path, node)| (path.as_str(), value(node))).collect()
    }
}
