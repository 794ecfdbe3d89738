//! A path to a field inside a result, such as `json.items.0.price`.

use std::fmt;
use std::sync::Arc;

use crate::value::Value;

/// The names and list indexes that lead to a field.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct FieldPath(pub(super) Vec<String>);

impl FieldPath {
    pub fn parse(text: &str) -> Self {
        let steps = text.split(['.', '[', ']']).filter(|step| !step.is_empty());
        Self(steps.map(String::from).collect())
    }

    pub fn starts_with(&self, field: &str) -> bool {
        self.0.first().is_some_and(|first| first == field)
    }

    pub fn ends_with(&self, field: &str) -> bool {
        self.0.last().is_some_and(|last| last == field)
    }

    /// Whether it is the field at `steps`, or one that holds it.
    pub fn leads_to(&self, steps: &[&str]) -> bool {
        !self.0.is_empty() && steps.get(..self.0.len()).is_some_and(|start| self.0 == start)
    }

    pub fn find<'a>(&self, value: &'a Value) -> Option<&'a Value> {
        self.0.iter().try_fold(value, |value, step| match value {
            Value::List(values) => values.get(step.parse::<usize>().ok()?),
            _ => value.get(step),
        })
    }

    /// The innermost fields in which two values differ.
    pub fn differing(one: &Value, other: &Value) -> Vec<Self> {
        let steps: Vec<String> = match (one, other) {
            _ if one == other => return Vec::new(),
            (Value::Map(one), Value::Map(other)) => {
                let added = other.keys().filter(|name| !one.contains_key(*name));
                one.keys().chain(added).map(ToString::to_string).collect()
            }
            (Value::List(one), Value::List(other)) if one.len() == other.len() => {
                (0..one.len()).map(|place| place.to_string()).collect()
            }
            _ => return vec![Self(Vec::new())],
        };
        let mut paths = Vec::new();
        for step in steps.into_iter().map(|step| Self(vec![step])) {
            match step.find(one).zip(step.find(other)) {
                Some((one, other)) => paths.extend(
                    Self::differing(one, other)
                        .into_iter()
                        .map(|it| Self([step.0.clone(), it.0].concat())),
                ),
                None => paths.push(step),
            }
        }
        paths
    }

    /// The step `*` stands for each element of a list.
    pub fn remove_from(&self, value: &mut Value) {
        remove(&self.0, value);
    }
}

fn remove(steps: &[String], value: &mut Value) {
    match (steps, value) {
        ([last], Value::Map(fields)) => drop(Arc::make_mut(fields).shift_remove(last.as_str())),
        ([first, rest @ ..], Value::Map(fields)) => {
            if let Some(inner) = Arc::make_mut(fields).get_mut(first.as_str()) {
                remove(rest, inner);
            }
        }
        ([first, rest @ ..], Value::List(values)) if first == "*" => match rest {
            [] => Arc::make_mut(values).fill(Value::Null),
            _ => Arc::make_mut(values).iter_mut().for_each(|element| remove(rest, element)),
        },
        ([first, rest @ ..], Value::List(values)) => {
            let Ok(place) = first.parse::<usize>() else { return };
            match Arc::make_mut(values).get_mut(place) {
                // The elements after it keep their places.
                Some(element) if rest.is_empty() => *element = Value::Null,
                Some(element) => remove(rest, element),
                None => {}
            }
        }
        _ => {}
    }
}

impl fmt::Display for FieldPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.join("."))
    }
}
