//! Writes a value as JSON text, and prepares JSON text for the YAML parser.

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
            let entries = map.entries().iter().map(|(key, value)| {
                format!("{}:{}", quote(key.as_text().unwrap_or_default()), to_json(value))
            });
            format!("{{{}}}", join(entries.collect()))
        }
        Kind::Packed(_) => to_json(&value.unpacked()),
    }
}

/// Rewrites what valid JSON may have and the YAML parser refuses: tabs between tokens, and a
/// character that is escaped as two halves.
pub(crate) fn as_yaml(json: &str) -> String {
    let (mut yaml, mut rest) = (String::with_capacity(json.len()), json);
    while let Some(at) = rest.find(['\\', '\t']) {
        yaml.push_str(&rest[..at]);
        rest = &rest[at..];
        let halves = rest.get(..12).filter(|it| it.starts_with("\\u"));
        let joined = halves.and_then(|it| serde_json::from_str::<char>(&format!("\"{it}\"")).ok());
        let (text, length) = match joined {
            Some(c) => (c.to_string(), 12),
            None if rest.starts_with('\t') => (" ".into(), 1),
            None => (rest[..2].to_owned(), 2),
        };
        yaml.push_str(&text);
        rest = &rest[length..];
    }
    yaml + rest
}
