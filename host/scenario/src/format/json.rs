//! Writes a policy's config as JSON text.

use crate::value::{Kind, Value};

/// No reader would keep a longer number whole. It is rather a digest that happens to have no letter.
const MAX_NUMBER: usize = 32;

fn is_number(text: &str) -> bool {
    text.len() <= MAX_NUMBER && text.parse::<serde_json::Number>().is_ok()
}

/// A plain scalar that JSON would read as a number stays as it was written.
pub(crate) fn to_json(value: &Value) -> String {
    let join = |parts: Vec<String>| parts.join(",");
    let quote = |text: &str| serde_json::Value::from(text).to_string();
    match &value.kind {
        Kind::Null => "null".to_owned(),
        Kind::Text { text, is_quoted: true } => quote(text),
        Kind::Text { text, .. } if is_number(text) => text.to_string(),
        Kind::Text { text, .. } => {
            value.as_bool().map_or_else(|| quote(text), |flag| flag.to_string())
        }
        Kind::List(items) => format!("[{}]", join(items.iter().map(to_json).collect())),
        Kind::Map(map) => {
            let entries =
                map.iter().map(|(key, (_, value))| format!("{}:{}", quote(key), to_json(value)));
            format!("{{{}}}", join(entries.collect()))
        }
    }
}
