//! Walks a compiled expression, giving each value with the support that it has.

use super::functions::Function;
use super::names::{ContextVar, Root, Scope, StageSet};
use super::node::{Branch, Loop, LoopKind, Node};
use super::operators::{OperandRules, Operator, has_key};
use super::redaction::{self, Placeholders};
use super::support::{Sources, Support, Traced};
use super::{EvalError, Result, UNDECODABLE, propagation};
use crate::value::{Fields, Value};

/// One step is a node visited, a list element made, or 256 bytes of text handled.
const MAX_STEPS: usize = 5_000_000;

/// Adds every stage that it reads to `read`.
pub fn evaluate<R: Ord + Copy>(
    node: &Node,
    scope: &Scope,
    sources: &Sources<R>,
    placeholders: Placeholders,
    read: &mut StageSet,
) -> Result<Traced<R>> {
    Evaluator { scope, sources, placeholders, read, locals: Vec::new(), steps: 0 }.value(node)
}

struct Evaluator<'a, R> {
    scope: &'a Scope,
    sources: &'a Sources<R>,
    placeholders: Placeholders,
    read: &'a mut StageSet,
    locals: Vec<Traced<R>>,
    steps: usize,
}

impl<R: Ord + Copy> Evaluator<'_, R> {
    fn value(&mut self, node: &Node) -> Result<Traced<R>> {
        self.spend(1)?;
        match node {
            Node::Literal(value) => Ok(Traced::new(value.clone(), Support::none())),
            Node::Root(root) => self.root(*root),
            Node::Local(place) => self.locals.get(*place).cloned().ok_or_else(not_known_yet),
            Node::Field { of, name, path } => self.field(of, name, path.as_deref()),
            Node::Has(of, name, path) => self.has(of, name, path.as_deref()),
            Node::List(nodes) => Ok(list(None, self.values(nodes)?)),
            Node::Map(entries) => self.map(entries),
            Node::Logic { decisive, sides } => self.logic(*decisive, sides),
            Node::Choice { test, branches } => self.choice(test, branches),
            Node::IsNull(node) => {
                let Traced { value, support } = self.value(node)?;
                // What an expression built is never null, whatever it was built from.
                let support = if support.is_built() { Support::none() } else { support };
                Ok(Traced::new(value == Value::Null, support))
            }
            Node::Binary(operator, sides, rules) => self.binary(*operator, sides, *rules),
            Node::Call(function, nodes, rules) => self.call(function, nodes, *rules),
            Node::Loop(each) => self.run_loop(each),
        }
    }

    fn values(&mut self, nodes: &[Node]) -> Result<Vec<Traced<R>>> {
        nodes.iter().map(|node| self.value(node)).collect()
    }

    fn truth(&mut self, node: &Node) -> Result<(bool, Support<R>)> {
        let Traced { value, support } = self.value(node)?;
        match value {
            Value::Bool(truth) => Ok((truth, support)),
            other => Err(EvalError(format!("{} is neither true nor false", other.excerpt()))),
        }
    }

    fn root(&mut self, root: Root) -> Result<Traced<R>> {
        let value = self.scope.get(root).ok_or_else(not_known_yet)?;
        if let Root::Stage(stage) = root {
            self.read.insert(stage);
        }
        Ok(Traced::new(value.clone(), self.sources.of(root)))
    }

    fn field(&mut self, of: &Node, name: &str, path: Option<&str>) -> Result<Traced<R>> {
        let owner = self.value(of)?;
        if let Value::Map(fields) = &owner.value
            && let Some((place, _, value)) = fields.get_full(name)
        {
            return Ok(Traced::new(value.clone(), owner.support.part(place)));
        }
        Err(missing(of, &owner.value, name, path))
    }

    fn has(&mut self, of: &Node, name: &str, path: Option<&str>) -> Result<Traced<R>> {
        let owner = self.value(of)?;
        let Value::Map(fields) = &owner.value else {
            return Err(missing(of, &owner.value, name, path));
        };
        let is_there = has_key(fields, name, self.rules(OperandRules::default()))?;
        Ok(Traced::new(is_there, Support::at(owner.support.outline())))
    }

    fn map(&mut self, entries: &[(Node, Node)]) -> Result<Traced<R>> {
        let mut fields = Fields::new();
        let mut parts = Vec::new();
        for (key, value) in entries {
            let key = self.value(key)?.value;
            let Value::Text(key) = key else {
                return Err(EvalError(format!("a map's key is text, not {}", key.kind())));
            };
            let Traced { value, support } = self.value(value)?;
            let (place, replaced) = fields.insert_full(key, value);
            if replaced.is_some() {
                parts[place] = support.into_alternative();
            } else {
                parts.push(support.into_alternative());
            }
        }
        Ok(Traced::new(fields, Support::of_parts(None, parts)))
    }

    /// As in CEL, a side that settles the answer does so even if the other is unclear.
    fn logic(&mut self, decisive: bool, [left, right]: &[Branch; 2]) -> Result<Traced<R>> {
        let first = match self.truth(&left.node) {
            Ok((truth, support)) if truth == decisive => {
                return Ok(Traced::new(truth, instead_of(right, support)));
            }
            first => first,
        };
        let second = match self.truth(&right.node) {
            Ok((truth, support)) if truth == decisive => {
                return Ok(Traced::new(truth, instead_of(left, support)));
            }
            second => second,
        };
        Ok(Traced::new(!decisive, first?.1.and(&second?.1)))
    }

    fn choice(&mut self, test: &Branch, [yes, no]: &[Node; 2]) -> Result<Traced<R>> {
        let (holds, condition) = self.truth(&test.node)?;
        let (chosen, other) = if holds { (yes, no) } else { (no, yes) };
        let Traced { value, support } = self.value(chosen)?;
        let support = match (chosen, other) {
            (Node::Literal(a), Node::Literal(b)) if a == b => support,
            (Node::Literal(_), Node::Literal(_)) => condition,
            // `a ? true : b` is `a || b`.
            (Node::Literal(_), _) if holds => condition.into_alternative(),
            // `a ? b : false` is `a && b`.
            (_, Node::Literal(Value::Bool(other))) if value == Value::Bool(!other) => {
                condition.and(&support)
            }
            _ => instead_of(test, support),
        };
        Ok(Traced { value, support })
    }

    fn binary(
        &mut self,
        operator: Operator,
        [left, right]: &[Node; 2],
        rules: OperandRules,
    ) -> Result<Traced<R>> {
        let rules = self.rules(rules);
        let left = self.value(left)?;
        let right = self.value(right)?;
        self.spend(operator.cost(&left.value, &right.value))?;
        let value = operator.apply(&left.value, &right.value, rules)?;
        Ok(Traced::new(value, propagation::of_operator(operator, &left, &right, rules)))
    }

    fn call(
        &mut self,
        function: &Function,
        nodes: &[Node],
        rules: OperandRules,
    ) -> Result<Traced<R>> {
        let rules = self.rules(rules);
        let arguments = self.values(nodes)?;
        let values: Vec<Value> = arguments.iter().map(|it| it.value.clone()).collect();
        self.spend(function.cost(&values))?;
        if self.placeholders == Placeholders::Unknown {
            redaction::check_call(function, &values, rules)?;
        }
        let value = function.call(&values, rules)?;
        let support = propagation::of_call(function, &arguments, &value, rules);
        Ok(Traced { value, support })
    }

    fn rules(&self, written: OperandRules) -> OperandRules {
        match self.placeholders {
            Placeholders::Text => OperandRules { placeholders: Placeholders::Text, ..written },
            Placeholders::Unknown => written,
        }
    }

    fn run_loop(&mut self, each: &Loop) -> Result<Traced<R>> {
        let Traced { value, support } = self.value(&each.over)?;
        let outline = support.outline();
        let elements: Vec<Traced<R>> = match value {
            Value::List(values) => (values.iter().enumerate())
                .map(|(place, value)| Traced::new(value.clone(), support.part(place)))
                .collect(),
            Value::Map(fields) => (fields.keys().cloned())
                .map(|key| Traced::new(Value::Text(key), Support::at(outline)))
                .collect(),
            other => return Err(EvalError(format!("cannot go over {}", other.kind()))),
        };
        self.spend(elements.len())?;
        match &each.kind {
            LoopKind::Search { decisive, test } => self.search(elements, outline, *decisive, test),
            LoopKind::ExistsOne(test) => {
                let (kept, outline) = self.filter(elements, outline, test)?;
                Ok(Traced::new(kept.len() == 1, Support::at(outline)))
            }
            LoopKind::Map { filter, value } => {
                let (kept, outline) = match filter {
                    Some(test) => self.filter(elements, outline, test)?,
                    None => (elements, outline),
                };
                let made = kept.into_iter().map(|it| self.with(it, |this| this.value(value)));
                Ok(list(outline, made.collect::<Result<_>>()?))
            }
        }
    }

    /// `exists` and `all`, which are `||` and `&&` over the elements.
    fn search(
        &mut self,
        elements: Vec<Traced<R>>,
        outline: Option<R>,
        decisive: bool,
        test: &Node,
    ) -> Result<Traced<R>> {
        // An empty list shows that no element exists. It shows nothing about all of its elements.
        let shows_absence = elements.is_empty() && decisive;
        let mut all = if shows_absence { Support::at(outline) } else { Support::none() };
        let mut unclear = None;
        for element in elements {
            match self.with(element, |this| this.truth(test)) {
                Ok((truth, support)) if truth == decisive => {
                    return Ok(Traced::new(truth, support));
                }
                Ok((_, support)) => all = all.and(&support),
                Err(cause) => unclear = unclear.or(Some(cause)),
            }
        }
        unclear.map_or(Ok(Traced::new(!decisive, all)), Err)
    }

    /// The elements that pass, and the rung of their number: that of the weakest test.
    fn filter(
        &mut self,
        elements: Vec<Traced<R>>,
        outline: Option<R>,
        test: &Node,
    ) -> Result<(Vec<Traced<R>>, Option<R>)> {
        let mut kept = Vec::new();
        let mut rungs = Vec::new();
        for element in elements {
            let (passes, support) = self.with(element.clone(), |this| this.truth(test))?;
            rungs.push(support.rung());
            if passes {
                kept.push(element);
            }
        }
        Ok((kept, rungs.into_iter().min().unwrap_or(outline)))
    }

    /// Evaluates with one more loop variable.
    fn with<T>(&mut self, element: Traced<R>, evaluate: impl FnOnce(&mut Self) -> T) -> T {
        self.locals.push(element);
        let result = evaluate(self);
        self.locals.pop();
        result
    }

    fn spend(&mut self, steps: usize) -> Result<()> {
        self.steps = self.steps.saturating_add(steps);
        if self.steps > MAX_STEPS {
            return Err(EvalError(format!("the expression passed the limit of {MAX_STEPS} steps")));
        }
        Ok(())
    }
}

/// The support of a branch that gave the answer, given the branch that did not.
fn instead_of<R: Ord + Copy>(other: &Branch, support: Support<R>) -> Support<R> {
    if other.reads_a_result { support.into_alternative() } else { support }
}

fn list<R: Ord + Copy>(outline: Option<R>, elements: Vec<Traced<R>>) -> Traced<R> {
    let (values, parts): (Vec<Value>, _) =
        elements.into_iter().map(|it| (it.value, it.support.into_alternative())).unzip();
    Traced::new(Value::List(values.into()), Support::of_parts(outline, parts))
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

fn not_known_yet() -> EvalError {
    EvalError("it reads something that is not known yet".to_owned())
}

/// Why `owner`, the value of the node `of`, has no field `name`.
fn missing(of: &Node, owner: &Value, name: &str, path: Option<&str>) -> EvalError {
    let what = path.unwrap_or(name);
    if let Value::Map(fields) = owner {
        return EvalError(match fields.get(UNDECODABLE) {
            Some(cause) => format!("`{what}` cannot be read, because {cause}"),
            None => format!("`{what}` is missing"),
        });
    }
    let holder = match path.and_then(|path| path.strip_suffix(name)?.strip_suffix('.')) {
        Some(holder) => format!("`{holder}`"),
        None => format!("the value before `.{name}`"),
    };
    let cause = if *owner == Value::Null && is_json_of_a_result(of) {
        format!("the reply or output was not JSON ({holder} is null)")
    } else {
        format!("{holder} is {}", owner.kind())
    };
    EvalError(format!("`{what}` is missing, because {cause}"))
}

/// A cell or a field of the user's own can be named `json` too.
fn is_json_of_a_result(node: &Node) -> bool {
    use ContextVar::{After, Before, Login, Reply};
    let Node::Field { of, name, .. } = node else { return false };
    name == "json"
        && matches!(
            **of,
            Node::Root(Root::Stage(_) | Root::Context(Before | After | Login | Reply))
        )
}
