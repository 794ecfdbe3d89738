//! What the result of each operator and function takes from the support of its operands.

use super::functions::Function;
use super::operators::{Arithmetic, OperandRules, Operator, position};
use super::support::{Support, Traced};
use crate::value::Value;

pub fn of_operator<R: Ord + Copy>(
    operator: Operator,
    left: &Traced<R>,
    right: &Traced<R>,
    rules: OperandRules,
) -> Support<R> {
    match (operator, &left.value, &right.value) {
        (Operator::Equal | Operator::NotEqual, ..) => of_equality(left, right),
        (Operator::In, ..) => of_membership(right, left, rules),
        (Operator::Index, ..) => of_index(left, right),
        (Operator::Arithmetic(Arithmetic::Add), Value::List(first), Value::List(second)) => {
            let first = (0..first.len()).map(|place| left.support.part(place));
            let second = (0..second.len()).map(|place| right.support.part(place));
            let outline = left.support.outline().min(right.support.outline());
            Support::of_parts(outline, first.chain(second).collect())
        }
        // A difference and a ratio are comparisons.
        (Operator::Arithmetic(Arithmetic::Subtract | Arithmetic::Divide), ..) => {
            left.support.compared_with(&right.support)
        }
        (Operator::Arithmetic(_), ..) => left.support.mixed_with(&right.support),
        // `a <= b` between booleans is `!a || b`.
        (_, Value::Bool(_), Value::Bool(_)) => of_weaker(left, right),
        _ => left.support.compared_with(&right.support),
    }
}

pub fn of_call<R: Ord + Copy>(
    function: &Function,
    arguments: &[Traced<R>],
    result: &Value,
    rules: OperandRules,
) -> Support<R> {
    match (function, arguments) {
        (Function::Not, [test]) => test.support.clone(),
        (Function::Size, [measured]) => Support::at(measured.support.outline()),
        (Function::Contains, [container, wanted]) if container.value.as_str().is_none() => {
            of_membership(container, wanted, rules)
        }
        (
            Function::Contains
            | Function::StartsWith
            | Function::EndsWith
            | Function::Matches(_)
            | Function::IndexOf
            | Function::Landing,
            [text, sought],
        ) => {
            // Empty text is found in anything.
            if sought.value.as_str() == Some("") {
                of_weaker(text, sought)
            } else {
                text.support.compared_with(&sought.support)
            }
        }
        (Function::Min | Function::Max, [Traced { value: Value::List(values), support }]) => {
            let place = values.iter().position(|value| value == result);
            place.map_or_else(Support::none, |place| support.part(place))
        }
        (Function::Min | Function::Max, _) => {
            let chosen = arguments.iter().find(|argument| argument.value == *result);
            chosen.map_or_else(Support::none, |chosen| chosen.support.clone().into_alternative())
        }
        _ => arguments.iter().fold(Support::none(), |all, one| all.mixed_with(&one.support)),
    }
}

fn of_weaker<R: Ord + Copy>(left: &Traced<R>, right: &Traced<R>) -> Support<R> {
    Support::at(left.support.rung().min(right.support.rung()))
}

fn of_equality<R: Ord + Copy>(left: &Traced<R>, right: &Traced<R>) -> Support<R> {
    match (&left.value, &right.value) {
        // One of the two said no.
        (Value::Bool(a), Value::Bool(b)) if a != b => left.support.mixed_with(&right.support),
        _ => left.support.compared_with(&right.support),
    }
}

fn of_membership<R: Ord + Copy>(
    container: &Traced<R>,
    wanted: &Traced<R>,
    rules: OperandRules,
) -> Support<R> {
    let outline = wanted.support.compared_with(&Support::at(container.support.outline()));
    let values = match &container.value {
        Value::List(values) if container.support.is_built() => values,
        _ => return outline,
    };
    let compare = |place: usize| {
        of_equality(wanted, &Traced::new(values[place].clone(), container.support.part(place)))
    };
    match position(values, &wanted.value, rules) {
        Ok(Some(place)) => compare(place),
        _ => (0..values.len()).map(compare).reduce(|all, one| all.and(&one)).unwrap_or(outline),
    }
}

fn of_index<R: Ord + Copy>(container: &Traced<R>, key: &Traced<R>) -> Support<R> {
    // In a table that holds no result, it is the key that decides.
    if container.support.strongest().is_none() {
        let decides = match &container.value {
            Value::List(values) => !are_all_alike(values.iter()),
            Value::Map(fields) => !are_all_alike(fields.values()),
            _ => false,
        };
        return if decides { key.support.clone() } else { Support::none() };
    }
    let place = match (&container.value, &key.value) {
        (Value::Map(fields), Value::Text(name)) => fields.get_index_of(name),
        (_, Value::Int(place)) => usize::try_from(*place).ok(),
        _ => None,
    };
    place.map_or_else(Support::none, |place| container.support.part(place))
}

/// Whether there are several values, and no difference between them.
fn are_all_alike<'a>(mut values: impl ExactSizeIterator<Item = &'a Value>) -> bool {
    let first = values.next();
    values.len() > 0 && values.all(|value| Some(value) == first)
}
