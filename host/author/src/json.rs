//! Reads the JSON files that an author edits.

use serde_json::Value;

pub(crate) fn parse(bytes: &[u8]) -> Result<Value, String> {
    let text = heddle_wire::text::decode(bytes).map_err(|error| error.to_string())?;
    serde_json::from_str(&text).map_err(|error| error.to_string())
}

pub(crate) fn check_keys(map: &Value, known: &[&str]) -> Result<(), String> {
    let mut keys = map.as_object().into_iter().flat_map(|map| map.keys());
    match keys.find(|key| !known.contains(&key.as_str())) {
        Some(key) => Err(format!(
            "unknown key `{}`, expected one of `{}`",
            key.escape_debug(),
            known.join("`, `")
        )),
        None => Ok(()),
    }
}

/// `None` unless `value` is a list of strings, and has at least one.
pub(crate) fn strings(value: &Value) -> Option<Vec<String>> {
    let items = value.as_array().filter(|items| !items.is_empty())?;
    items.iter().map(|item| item.as_str().map(str::to_owned)).collect()
}

/// Like `==`, but `1.0` is `1`, since JavaScript writes the one as the other.
pub(crate) fn is_same(left: &Value, right: &Value) -> bool {
    match (left, right) {
        (Value::Number(left), Value::Number(right)) => left.as_f64() == right.as_f64(),
        (Value::Array(left), Value::Array(right)) => {
            left.len() == right.len() && left.iter().zip(right).all(|(a, b)| is_same(a, b))
        }
        (Value::Object(left), Value::Object(right)) => {
            let is_matched = |(key, value)| right.get(key).is_some_and(|it| is_same(value, it));
            left.len() == right.len() && left.iter().all(is_matched)
        }
        _ => left == right,
    }
}
