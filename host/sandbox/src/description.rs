//! What a policy says of itself, and the check of a config against its schema.

use jsonschema::error::ValidationErrorKind;
use jsonschema::paths::LocationSegment;
use jsonschema::{PatternOptions, ValidationError, Validator};
use serde_json::Value;

use crate::formats::FORMATS;

/// Of a name or a version, in bytes.
const MAX_NAME: usize = 128;

/// The host checks a config outside any budget, at a cost of the config's size times the schema's. So a
/// schema may have only so many values, counting each `$ref` as what it refers to.
const MAX_SCHEMA_VALUES: usize = 10_000;

/// The same bounds the depth, which no schema that refers to itself keeps to.
const MAX_SCHEMA_DEPTH: usize = 64;

/// Their cost has no such bound, or they change what a `$ref` refers to.
const REFUSED_KEYWORDS: [&str; 5] =
    ["$dynamicRef", "$recursiveRef", "$anchor", "unevaluatedProperties", "unevaluatedItems"];

/// Of one compiled pattern, in bytes.
const MAX_PATTERN: usize = 64 << 10;

/// What a policy of WIT 0.2 says of itself.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Description {
    /// A component that replaces one of the same name gets its state.
    pub name: String,
    /// In its author's own scheme.
    pub version: String,
    /// A JSON Schema of its config, as text.
    pub config_schema: String,
}

/// A schema that is safe to check a config against.
pub(crate) struct Schema {
    root: Value,
    validator: Validator,
}

impl Description {
    /// Refuses a description that is malformed.
    pub(crate) fn schema(&self) -> Result<Schema, String> {
        for (key, text) in [("name", &self.name), ("version", &self.version)] {
            if text.trim().is_empty() || text.len() > MAX_NAME || text.contains(char::is_control) {
                return Err(format!("its {key} must be one line of 1 to {MAX_NAME} bytes"));
            }
        }
        let refuse = |cause: String| format!("its config's schema is wrong: {cause:.500}");
        let root: Value =
            serde_json::from_str(&self.config_schema).map_err(|it| refuse(it.to_string()))?;
        count_values(&root, &root, 0, &mut 0).map_err(refuse)?;

        let mut options = jsonschema::draft202012::options()
            .offline()
            .should_validate_formats(true)
            .with_pattern_options(PatternOptions::regex().size_limit(MAX_PATTERN));
        for (name, check) in FORMATS {
            options = options.with_format(name, move |text| check(text).is_ok());
        }
        let validator = options.build(&root).map_err(|error| refuse(error.to_string()))?;
        Ok(Schema { root, validator })
    }
}

fn count_values(
    root: &Value,
    value: &Value,
    depth: usize,
    count: &mut usize,
) -> Result<(), String> {
    *count += 1;
    if *count > MAX_SCHEMA_VALUES || depth > MAX_SCHEMA_DEPTH {
        return Err(format!(
            "it refers to itself, or is over the limit of {MAX_SCHEMA_VALUES} values or {MAX_SCHEMA_DEPTH} levels"
        ));
    }
    for item in value.as_array().into_iter().flatten() {
        count_values(root, item, depth + 1, count)?;
    }
    for (key, mut inner) in value.as_object().into_iter().flatten() {
        if REFUSED_KEYWORDS.contains(&key.as_str()) || (key == "$id" && depth > 0) {
            return Err(format!("`{key}` is not supported"));
        }
        if let ("$ref", Some(target)) = (key.as_str(), inner.as_str()) {
            let found = target
                .strip_prefix('#')
                .filter(|it| !it.contains('%'))
                .and_then(|it| root.pointer(it));
            inner = found.ok_or_else(|| format!("`{target}` is not a place in the schema"))?;
        }
        count_values(root, inner, depth + 1, count)?;
    }
    Ok(())
}

impl Schema {
    /// An error quotes the key or value at fault first, so that it is shown at that place in a file.
    pub(crate) fn check(&self, config: &str) -> Result<(), String> {
        let config: Value = serde_json::from_str(config).map_err(|error| error.to_string())?;
        self.validator.validate(&config).map_err(|error| self.explain(&error))
    }

    fn explain(&self, error: &ValidationError<'_>) -> String {
        let mut path = String::new();
        let mut last_key = None;
        for segment in error.instance_path() {
            match segment {
                LocationSegment::Index(index) => path += &format!("[{index}]"),
                LocationSegment::Property(key) => {
                    path += &format!("{}{key}", if path.is_empty() { "" } else { "." });
                    last_key = Some(key);
                }
            }
        }
        let cause = match (self.cause_of(error), last_key) {
            (Some(cause), _) => cause,
            (None, Some(key)) => format!("`{key}` is wrong: {:.300}", error.to_string()),
            (None, None) => format!("{:.300}", error.to_string()),
        };
        if path.is_empty() { cause } else { format!("{path:.200}: {cause}") }
    }

    /// Where Heddle has better words than the validator.
    fn cause_of(&self, error: &ValidationError<'_>) -> Option<String> {
        match error.kind() {
            ValidationErrorKind::Format { format } => {
                let (_, check) = FORMATS.iter().find(|(name, _)| name == format)?;
                check(error.instance().as_str()?).err()
            }
            ValidationErrorKind::AdditionalProperties { unexpected } => {
                let (object, _) = error.schema_path().as_str().rsplit_once('/')?;
                let known = self.root.pointer(object)?.get("properties")?.as_object()?;
                let known = Vec::from_iter(known.keys().map(|key| format!("`{key}`")));
                Some(format!(
                    "unknown field `{}`, expected one of {}",
                    unexpected.first()?,
                    known.join(", ")
                ))
            }
            ValidationErrorKind::AnyOf { context }
            | ValidationErrorKind::OneOfNotValid { context } => {
                context.iter().flatten().find_map(|inner| self.cause_of(inner))
            }
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn schema(schema: &Value) -> Result<Schema, String> {
        Description { name: "a".into(), version: "1".into(), config_schema: schema.to_string() }
            .schema()
    }

    #[test]
    fn an_error_names_the_place_and_the_cause() {
        let rule = json!({
            "properties": {"grace": {"format": "duration"}, "rank": {"type": "integer"}},
            "additionalProperties": false,
        });
        let root = json!({"properties": {"loans": {"items": {"$ref": "#/$defs/rule"}}}, "$defs": {"rule": rule}});
        let schema = schema(&root).unwrap();
        let cause = |rule| schema.check(&json!({"loans": [{}, rule]}).to_string()).unwrap_err();
        assert_eq!(schema.check(r#"{"loans": [{"grace": "1h30m"}]}"#), Ok(()));
        assert!(
            cause(json!({"grace": "soon"})).starts_with("loans[1].grace: `soon` is not a duration")
        );
        assert!(cause(json!({"rank": "top"})).starts_with("loans[1].rank: `rank` is wrong"));
        assert_eq!(
            cause(json!({"grase": 1})),
            "loans[1]: unknown field `grase`, expected one of `grace`, `rank`"
        );
    }

    #[test]
    fn a_schema_without_a_bound_on_its_cost_is_refused() {
        let mut doubling = json!({"$ref": "#/$defs/0", "$defs": {"20": {}}});
        for level in 0..20 {
            let next = json!({"$ref": format!("#/$defs/{}", level + 1)});
            doubling["$defs"][level.to_string()] = json!({"allOf": [next, next]});
        }
        let remote = json!({"$ref": "other.json"});
        for wrong in [doubling, remote, json!({"items": {"$ref": "#"}}), json!({"type": 7})] {
            assert!(schema(&wrong).err().unwrap().starts_with("its config's schema is wrong"));
        }
    }
}
