//! JSON Schema validation.

use jsonschema::paths::Location;
use jsonschema::{Keyword, ValidationError};
use serde_json::{Map, Value as Json};

const NUMBER_LIMITS: [&str; 5] =
    ["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"];

/// A compiled schema.
#[derive(Debug)]
pub struct Validator(jsonschema::Validator);

/// One way in which a value breaks a schema.
#[derive(Debug)]
pub struct Violation {
    /// A JSON Pointer to the part of the value.
    pub path: String,
    /// What is wrong with that part.
    pub message: String,
}

impl Validator {
    /// Compiles a schema, or says why it cannot. Its draft decides whether `format` is tested.
    pub fn new(schema: &Json) -> Result<Self, String> {
        jsonschema::validator_for(schema).map(Self).map_err(|error| error.to_string())
    }

    /// As [`Self::new`], but `format` is tested in every draft, and limits on numbers also hold for
    /// a string that is a number.
    pub fn strict(schema: &Json) -> Result<Self, String> {
        let mut options = jsonschema::options().should_validate_formats(true);
        for keyword in NUMBER_LIMITS {
            options = options.with_keyword(keyword, NumberLimits::compile);
        }
        options.build(schema).map(Self).map_err(|error| error.to_string())
    }

    /// Gives the first violation, if there is one.
    pub fn validate(&self, value: &Json) -> Result<(), Violation> {
        self.0.validate(value).map_err(describe)
    }

    /// Gives every violation.
    pub fn violations(&self, value: &Json) -> Vec<Violation> {
        self.0.iter_errors(value).map(describe).collect()
    }
}

/// A schema that has only the limits on numbers of another.
struct NumberLimits(jsonschema::Validator);

impl NumberLimits {
    fn compile<'a>(
        schema: &'a Map<String, Json>,
        _: &'a Json,
        _: Location,
    ) -> Result<Box<dyn for<'i> Keyword<'i>>, ValidationError<'a>> {
        let limits = schema.iter().filter(|(keyword, _)| NUMBER_LIMITS.contains(&keyword.as_str()));
        // In draft 4, `exclusiveMaximum` is a flag on `maximum`.
        let is_draft_4 = limits.clone().any(|(_, limit)| limit.is_boolean());
        let limits = limits.map(|(keyword, limit)| (keyword.clone(), limit.clone())).collect();
        let compile = if is_draft_4 { jsonschema::draft4::new } else { jsonschema::validator_for };
        Ok(Box::new(Self(compile(&limits)?)))
    }
}

impl<'i> Keyword<'i> for NumberLimits {
    fn validate(&self, value: &'i Json) -> Result<(), ValidationError<'i>> {
        let number = value.as_str().and_then(|text| text.parse().ok()).map(Json::Number);
        let result = self.0.validate(number.as_ref().unwrap_or(value));
        result.map_err(|error| ValidationError::custom(error.to_string()))
    }

    fn is_valid(&self, value: &'i Json) -> bool {
        self.validate(value).is_ok()
    }
}

fn describe(error: ValidationError) -> Violation {
    Violation { path: error.instance_path().to_string(), message: error.to_string() }
}
