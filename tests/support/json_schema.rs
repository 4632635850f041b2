//! Turns JSON Schemas into the facts of an [`Interface`].
//!
//! Each key of a named object is a subject, such as `input task.tags`. Its facts are the forms that
//! its value can have: `string`, `[string]` for a list, `{string}` for a map, or an object's name.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::promises::Interface;

/// Reads the schemas of one document that are used in one direction.
pub(crate) struct SchemaReader<'a> {
    document: &'a Value,
    direction: Direction,
    described_objects: BTreeSet<&'a str>,
    /// The references that are being followed, since a form may contain itself.
    open_references: Vec<&'a str>,
}

/// Who writes the JSON. A required key is a duty in an input, and a promise in an output.
#[derive(Clone, Copy)]
pub(crate) enum Direction {
    Input,
    Output,
}

impl<'a> SchemaReader<'a> {
    pub(crate) fn new(document: &'a Value, direction: Direction) -> Self {
        Self {
            document,
            direction,
            described_objects: BTreeSet::new(),
            open_references: Vec::new(),
        }
    }

    /// Enters `schema` as `subject`, and every object that it leads to.
    pub(crate) fn describe(&mut self, interface: &mut Interface, subject: &str, schema: &'a Value) {
        interface.has(subject);
        for form in self.forms(interface, subject, schema) {
            interface.offers(subject, &form);
        }
    }

    fn forms(
        &mut self,
        interface: &mut Interface,
        subject: &str,
        schema: &'a Value,
    ) -> Vec<String> {
        if let Some(reference) = schema["$ref"].as_str() {
            return self.follow(interface, subject, reference);
        }
        if is_object(schema) {
            self.describe_keys(interface, subject, schema);
            return vec!["object".into()];
        }
        if let Some(word) = schema.get("const") {
            return vec![word.to_string()];
        }
        let mut forms = Vec::new();
        for alternative in alternatives(schema) {
            forms.extend(self.forms(interface, subject, alternative));
        }
        if let Some(words) = schema["enum"].as_array() {
            forms.extend(words.iter().filter(|word| !word.is_null()).map(Value::to_string));
            return forms;
        }
        for name in type_names(schema) {
            match name {
                "null" => {}
                "array" => {
                    let items = self.forms(interface, subject, &schema["items"]);
                    forms.extend(items.iter().map(|item| format!("[{item}]")));
                }
                "object" => {
                    let values = self.forms(interface, subject, &schema["additionalProperties"]);
                    forms.extend(values.iter().map(|value| format!("{{{value}}}")));
                }
                scalar => forms.push(scalar.into()),
            }
        }
        if type_names(schema).is_empty() && alternatives(schema).is_empty() {
            forms.push("any".into());
        }
        forms
    }

    /// An object is known by its name. Any other definition is spelled out, so its name may change.
    fn follow(
        &mut self,
        interface: &mut Interface,
        subject: &str,
        reference: &'a str,
    ) -> Vec<String> {
        let schema = self.resolve(reference);
        let name = reference.rsplit('/').next().unwrap();
        if is_object(schema) {
            if self.described_objects.insert(name) {
                let object = match self.direction {
                    Direction::Input => format!("input {name}"),
                    Direction::Output => format!("output {name}"),
                };
                let outer_references = std::mem::take(&mut self.open_references);
                self.describe_keys(interface, &object, schema);
                self.open_references = outer_references;
            }
            return vec![name.into()];
        }
        if self.open_references.contains(&reference) {
            return vec!["the same".into()];
        }
        self.open_references.push(reference);
        let forms = self.forms(interface, subject, schema);
        self.open_references.pop();
        forms
    }

    fn describe_keys(&mut self, interface: &mut Interface, object: &str, schema: &'a Value) {
        interface.has(object);
        for part in list(&schema["allOf"]) {
            let part = part["$ref"].as_str().map_or(part, |reference| self.resolve(reference));
            self.describe_keys(interface, object, part);
        }
        for variant in alternatives(schema) {
            self.describe_keys(interface, &format!("{object}({})", tag(variant)), variant);
        }
        for (key, value) in schema["properties"].as_object().into_iter().flatten() {
            let subject = format!("{object}.{key}");
            self.describe(interface, &subject, value);
            if list(&schema["required"]).iter().any(|required| required == key) {
                match self.direction {
                    Direction::Input => interface.needs(object, key),
                    Direction::Output if is_nullable(value) => {}
                    Direction::Output => interface.offers(&subject, "always"),
                }
            }
        }
    }

    fn resolve(&self, reference: &str) -> &'a Value {
        self.document.pointer(reference.trim_start_matches('#')).expect(reference)
    }
}

/// Whether it has fixed keys, unlike a map.
fn is_object(schema: &Value) -> bool {
    let alternatives = alternatives(schema);
    let is_union = !alternatives.is_empty() && alternatives.iter().all(is_object);
    is_union || schema["properties"].is_object() || schema["allOf"].is_array()
}

fn is_nullable(schema: &Value) -> bool {
    type_names(schema).contains(&"null") || alternatives(schema).iter().any(is_nullable)
}

/// The word that tells one variant of a union from the others.
fn tag(variant: &Value) -> &str {
    let mut values = variant["properties"].as_object().into_iter().flat_map(|keys| keys.values());
    values.find_map(|value| value["enum"][0].as_str()).unwrap_or_default()
}

fn alternatives(schema: &Value) -> &[Value] {
    list(schema.get("anyOf").unwrap_or(&schema["oneOf"]))
}

fn type_names(schema: &Value) -> Vec<&str> {
    match &schema["type"] {
        Value::String(name) => vec![name],
        names => list(names).iter().filter_map(Value::as_str).collect(),
    }
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
