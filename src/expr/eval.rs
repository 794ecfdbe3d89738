//! Walks a compiled expression.

use super::Unclear;
use super::compile::{Loop, Node};
use super::names::{Root, Scope, StageId, StageSet};
use crate::value::{Fields, Value};

/// One step is a node visited, a list element made, or 256 bytes of text handled.
const MOST_STEPS: usize = 5_000_000;

pub fn evaluate(node: &Node, scope: &Scope, sources: &mut StageSet) -> Result<Value, Unclear> {
    let mut walk = Walk { scope, locals: Vec::new(), read: Vec::new(), steps: 0 };
    let value = walk.value(node);
    sources.extend(walk.read);
    value
}

struct Walk<'a> {
    scope: &'a Scope,
    locals: Vec<Result<Value, Unclear>>,
    read: Vec<StageId>,
    steps: usize,
}

impl Walk<'_> {
    fn value(&mut self, node: &Node) -> Result<Value, Unclear> {
        self.spend(1)?;
        match node {
            Node::Literal(value) => Ok(value.clone()),
            Node::Root(root) => self.root(*root),
            Node::Local(place) => {
                self.locals.get(*place).cloned().unwrap_or_else(|| Err(unknown()))
            }
            Node::Field { of, name, path } => {
                let owner = self.value(of)?;
                owner.get(name).cloned().ok_or_else(|| missing(&owner, name, path.as_deref()))
            }
            Node::Has(of, name) => match self.value(of)? {
                Value::Map(fields) => Ok(fields.contains_key(name.as_str()).into()),
                other => Err(missing(&other, name, None)),
            },
            Node::List(nodes) => Ok(Value::List(self.values(nodes)?.into())),
            Node::Map(entries) => self.map(entries),
            Node::Logic { decisive, sides } => self.logic(*decisive, sides).map(Value::Bool),
            Node::Choice(parts) => {
                let [test, yes, no] = &**parts;
                let chosen = if self.truth(test)? { yes } else { no };
                self.value(chosen)
            }
            Node::IsNull(node) => Ok((self.value(node)? == Value::Null).into()),
            Node::NotStrictlyFalse(node) => Ok((self.truth(node) != Ok(false)).into()),
            Node::Binary(operator, sides) => {
                let (left, right) = (self.value(&sides[0])?, self.value(&sides[1])?);
                self.spend(operator.cost(&left, &right))?;
                operator.apply(&left, &right)
            }
            Node::Call(function, nodes) => {
                let arguments = self.values(nodes)?;
                self.spend(function.cost(&arguments))?;
                function.call(&arguments)
            }
            Node::Loop(each) => self.each(each),
        }
    }

    fn values(&mut self, nodes: &[Node]) -> Result<Vec<Value>, Unclear> {
        nodes.iter().map(|node| self.value(node)).collect()
    }

    fn root(&mut self, root: Root) -> Result<Value, Unclear> {
        let value = self.scope.get(root).ok_or_else(unknown)?;
        if let Root::Stage(stage) = root
            && self.read.last() != Some(&stage)
        {
            self.read.push(stage);
        }
        Ok(value.clone())
    }

    fn map(&mut self, entries: &[(Node, Node)]) -> Result<Value, Unclear> {
        let mut fields = Fields::new();
        for (key, value) in entries {
            match self.value(key)? {
                Value::Text(key) => fields.insert(key, self.value(value)?),
                other => return Err(Unclear(format!("a map's key is text, not {}", other.kind()))),
            };
        }
        Ok(fields.into())
    }

    fn truth(&mut self, node: &Node) -> Result<bool, Unclear> {
        match self.value(node)? {
            Value::Bool(truth) => Ok(truth),
            other => Err(Unclear(format!("{} is neither true nor false", other.excerpt()))),
        }
    }

    /// As in CEL, a side that settles the answer does so even if the other is unclear.
    fn logic(&mut self, decisive: bool, [left, right]: &[Node; 2]) -> Result<bool, Unclear> {
        let before = self.read.len();
        let first = self.truth(left);
        if first == Ok(decisive) {
            return first;
        }
        let first_read = self.read.split_off(before);
        let second = self.truth(right);
        // `read_back.ok || write.ok` must not borrow the rung of a side that was false.
        if !(decisive && second == Ok(true)) {
            self.read.extend(first_read);
        }
        if second == Ok(decisive) { second } else { first.and(second) }
    }

    fn each(&mut self, each: &Loop) -> Result<Value, Unclear> {
        let elements: Vec<Value> = match self.value(&each.over)? {
            Value::List(values) => values.to_vec(),
            Value::Map(fields) => fields.keys().cloned().map(Value::Text).collect(),
            other => return Err(Unclear(format!("cannot go over {}", other.kind()))),
        };
        self.spend(elements.len())?;
        let (gathered, start) = (self.locals.len(), self.value(&each.start));
        self.locals.extend([start, Ok(Value::Null)]);
        for element in elements {
            self.locals[gathered + 1] = Ok(element);
            if self.truth(&each.go_on) != Ok(true) {
                break;
            }
            self.locals[gathered] = self.value(&each.step);
        }
        let result = self.value(&each.result);
        self.locals.truncate(gathered);
        result
    }

    fn spend(&mut self, steps: usize) -> Result<(), Unclear> {
        self.steps = self.steps.saturating_add(steps);
        if self.steps > MOST_STEPS {
            return Err(Unclear(format!("the expression passed the limit of {MOST_STEPS} steps")));
        }
        Ok(())
    }
}

/// The steps that it takes to handle a value once.
pub fn weight(value: &Value) -> usize {
    match value {
        Value::Text(text) => text.len() / 256,
        Value::List(values) => values.len(),
        Value::Map(fields) => fields.len(),
        _ => 0,
    }
}

fn unknown() -> Unclear {
    Unclear("it reads something that is not known yet".to_owned())
}

fn missing(owner: &Value, name: &str, path: Option<&str>) -> Unclear {
    let what = path.unwrap_or(name);
    Unclear(match owner {
        Value::Map(_) => format!("`{what}` is missing"),
        other => format!("`{what}` is missing, because what should hold it is {}", other.kind()),
    })
}
