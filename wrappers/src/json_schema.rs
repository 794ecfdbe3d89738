//! JSON Schema validation.

use jsonschema::ValidationError;
use jsonschema::error::ValidationErrorKind as Kind;
use serde_json::Value as Json;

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

    /// As [`Self::new`], but `format` is tested in every draft.
    pub fn with_formats(schema: &Json) -> Result<Self, String> {
        let validator = jsonschema::options().should_validate_formats(true).build(schema);
        validator.map(Self).map_err(|error| error.to_string())
    }

    /// Gives the first violation, if there is one.
    pub fn validate(&self, value: &Json) -> Result<(), Violation> {
        self.0.validate(value).map_err(describe)
    }

    /// Gives the first violation of a limit on numbers, if there is one.
    pub fn validate_numbers(&self, value: &Json) -> Result<(), Violation> {
        let is_about_number = |error: &ValidationError| {
            matches!(
                error.kind(),
                Kind::Minimum { .. }
                    | Kind::Maximum { .. }
                    | Kind::ExclusiveMinimum { .. }
                    | Kind::ExclusiveMaximum { .. }
                    | Kind::MultipleOf { .. }
            )
        };
        self.0.iter_errors(value).find(is_about_number).map(describe).map_or(Ok(()), Err)
    }

    /// Gives every violation.
    pub fn violations(&self, value: &Json) -> Vec<Violation> {
        self.0.iter_errors(value).map(describe).collect()
    }
}

fn describe(error: ValidationError) -> Violation {
    Violation { path: error.instance_path().to_string(), message: error.to_string() }
}
