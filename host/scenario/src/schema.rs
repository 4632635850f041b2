//! A JSON Schema for editors. It knows keys and the forms of values, but not whether names exist.

use heddle_core::Reason;
use heddle_wire::spec::Scenario;
use serde_json::{Map, Value, json};
use utoipa::{PartialSchema, ToSchema};

/// The JSON Schema of one scenario file. Since files merge, it requires no key at the top.
pub fn json_schema() -> Value {
    let mut derived = vec![(Scenario::name().into_owned(), Scenario::schema())];
    Scenario::schemas(&mut derived);
    let mut definitions = Map::new();
    for (name, schema) in derived {
        definitions.insert(definition_name(&name), loosened(json!(schema)));
    }
    // Only the core knows its reasons.
    let reasons = Reason::ALL.iter().map(|reason| Some(reason.code())).chain([None]);
    definitions["expectation"]["properties"]["reason"]["enum"] = Value::from_iter(reasons);
    json!({
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "Heddle scenario",
        "$ref": "#/$defs/scenario",
        "$defs": definitions,
    })
}

/// The keys of a struct, sorted.
pub(crate) fn keys_of<T: PartialSchema>() -> Vec<String> {
    let schema = json!(T::schema());
    schema["properties"].as_object().into_iter().flat_map(Map::keys).cloned().collect()
}

/// `JobSpec` is `job`.
fn definition_name(type_name: &str) -> String {
    type_name.trim_end_matches("Spec").to_lowercase()
}

/// Adds to a derived schema the other spellings that `value/deserialize.rs` takes.
fn loosened(mut schema: Value) -> Value {
    let Some(keywords) = schema.as_object_mut() else { return schema };
    // That is how an `Option` of a named type is derived, but here everything may be null.
    if let Some(mut forms) = keywords.remove("oneOf") {
        let forms = forms.as_array_mut().expect("`oneOf` is a list");
        forms.retain(|form| form["type"] != "null");
        assert_eq!(forms.len(), 1, "the model has no other unions");
        return loosened(forms.remove(0));
    }
    keywords.retain(|keyword, _| !matches!(&**keyword, "propertyNames" | "format"));
    for (keyword, value) in keywords.iter_mut() {
        match (&**keyword, value) {
            ("$ref", Value::String(path)) => {
                let name = path.trim_start_matches("#/components/schemas/");
                *path = format!("#/$defs/{}", definition_name(name));
            }
            ("items" | "additionalProperties", part) => *part = loosened(part.take()),
            ("anyOf", Value::Array(forms)) => {
                forms.iter_mut().for_each(|form| *form = loosened(form.take()));
            }
            ("properties", Value::Object(properties)) => {
                properties.values_mut().for_each(|part| *part = loosened(part.take()));
            }
            ("enum", Value::Array(words)) => words.push(Value::Null),
            _ => {}
        }
    }
    with_other_types(schema)
}

fn with_other_types(mut schema: Value) -> Value {
    let mut types = match schema.get("type") {
        None => return schema,
        Some(Value::Array(types)) => types.clone(),
        Some(one) => vec![one.clone()],
    };
    types.retain(|name| name != "null");
    let is_free = schema["pattern"].is_null() && schema["enum"].is_null();
    let only_type = if types.len() == 1 && is_free { types[0].as_str() } else { None };
    let is_list = only_type == Some("array");
    match only_type {
        Some("string") => types.extend([json!("number"), json!("boolean")]),
        Some("boolean") => {
            types.push(json!("string"));
            schema["pattern"] = json!("^([Tt]rue|TRUE|[Ff]alse|FALSE)$");
        }
        Some("integer") => {
            types.push(json!("string"));
            schema["pattern"] = json!(r"^[-+]?[0-9]+(\.0)?$");
        }
        _ => {}
    }
    types.push(json!("null"));
    schema["type"] = types.into();
    if !is_list {
        return schema;
    }
    let description = schema.as_object_mut().and_then(|it| it.remove("description"));
    let mut either = json!({"anyOf": [schema, schema["items"]]});
    if let Some(description) = description {
        either["description"] = description;
    }
    either
}
