//! A user's JSON Schema, cut down to what the services' structured output accepts.
//!
//! The answer is tested against the whole schema afterwards, so nothing is lost but guidance.

use serde_json::{Map, Value as Json};

const KEPT: [&str; 7] = ["type", "title", "description", "enum", "const", "required", "$ref"];

/// Every object is closed, and a keyword such as `minimum` moves into its description.
pub fn for_service(schema: &Json) -> Json {
    let Json::Object(keywords) = schema else { return schema.clone() };
    let (mut sent, mut rest) = (Map::new(), Map::new());
    for (keyword, value) in keywords {
        let (keyword, value) = match (keyword.as_str(), value) {
            ("properties" | "$defs" | "definitions", Json::Object(named)) => {
                let named = named.iter().map(|(name, schema)| (name.clone(), for_service(schema)));
                (keyword.as_str(), named.collect())
            }
            ("anyOf" | "oneOf", Json::Array(all)) => {
                ("anyOf", all.iter().map(for_service).collect())
            }
            ("allOf", Json::Array(all)) => ("allOf", all.iter().map(for_service).collect()),
            ("items", Json::Object(_)) => ("items", for_service(value)),
            ("$schema" | "$id" | "additionalProperties", _) => continue,
            (keyword, _) if KEPT.contains(&keyword) => (keyword, value.clone()),
            _ => {
                rest.insert(keyword.clone(), value.clone());
                continue;
            }
        };
        sent.insert(keyword.to_owned(), value);
    }
    if is_object(schema) {
        sent.entry("properties").or_insert_with(|| Map::new().into());
        sent.insert("additionalProperties".to_owned(), false.into());
    }
    if !rest.is_empty() {
        let own = schema["description"].as_str().unwrap_or_default();
        let description = format!("{own} It must fit {}.", Json::Object(rest));
        sent.insert("description".to_owned(), description.trim().into());
    }
    sent.into()
}

/// Whether OpenAI's strict mode takes it: every property is required, and nothing uses `allOf`.
pub(super) fn is_strict(schema: &Json) -> bool {
    let named = |keyword: &str| schema[keyword].as_object().into_iter().flatten();
    let is_required = |name: &str| {
        schema["required"].as_array().is_some_and(|required| required.iter().any(|it| it == name))
    };
    let inner = ["properties", "$defs", "definitions"].into_iter().flat_map(named).map(|it| it.1);
    let mut inner =
        inner.chain(schema["anyOf"].as_array().into_iter().flatten()).chain(schema.get("items"));
    schema.get("allOf").is_none()
        && named("properties").all(|(name, _)| is_required(name))
        && inner.all(is_strict)
}

fn is_object(schema: &Json) -> bool {
    let kind = &schema["type"];
    kind == "object" || kind.as_array().is_some_and(|kinds| kinds.iter().any(|it| it == "object"))
}
