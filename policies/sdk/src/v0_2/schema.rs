//! Parts of a config's JSON Schema, for the types of [`config`](crate::config).
//!
//! ```
//! use heddle_sdk::v0_2::schema::{duration, names, object};
//!
//! let schema = object([("from", names(), "The lenders."), ("grace", duration(), "The notice.")]);
//! assert_eq!(schema["properties"]["grace"]["format"], "duration");
//! ```

use super::{Value, json};

/// A map with these keys and no others. Each comes with its form and its meaning.
pub fn object<'a>(keys: impl IntoIterator<Item = (&'a str, Value, &'a str)>) -> Value {
    let mut properties = serde_json::Map::new();
    for (key, mut form, meaning) in keys {
        form["description"] = meaning.into();
        properties.insert(key.to_owned(), form);
    }
    json!({"type": "object", "properties": properties, "additionalProperties": false})
}

/// The same map, in which some keys must be there.
pub fn requiring(keys: &[&str], mut object: Value) -> Value {
    object["required"] = keys.into();
    object
}

/// Also `null`, which a key with no value is in YAML.
pub fn optional(mut form: Value) -> Value {
    let mut types = form["type"].as_array().cloned().unwrap_or_else(|| vec![form["type"].clone()]);
    types.push("null".into());
    form["type"] = types.into();
    form
}

/// A list.
pub fn list(item: Value) -> Value {
    json!({"type": "array", "items": item})
}

/// A map with any keys.
pub fn map(value: Value) -> Value {
    json!({"type": "object", "additionalProperties": value})
}

/// True or false.
pub fn flag() -> Value {
    json!({"type": "boolean"})
}

/// A whole number.
pub fn integer() -> Value {
    json!({"type": "integer"})
}

/// Text in one of the formats that the host checks: `zone`, `node-test`, `job-test` or `data-test`.
pub fn text_in(format: &str) -> Value {
    json!({"type": "string", "format": format})
}

/// For [`Names`](crate::config::Names).
pub fn names() -> Value {
    json!({"type": ["string", "number", "array"], "items": {"type": ["string", "number"]}})
}

/// For [`Duration`](crate::config::Duration). The only number is 0.
pub fn duration() -> Value {
    json!({"type": ["string", "number"], "format": "duration", "minimum": 0, "maximum": 0})
}

/// For [`Portion`](crate::config::Portion).
pub fn portion() -> Value {
    let amount = json!({"type": ["string", "number"], "format": "portion"});
    json!({"type": ["string", "number", "object"], "format": "portion", "additionalProperties": amount})
}

/// For [`Rebalance`](super::Rebalance).
pub fn rebalance() -> Value {
    json!({"anyOf": [{"enum": ["always", "never"]}, duration()]})
}
