//! Turns a project's name, version and config schema into constants in its language.

use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use serde_json::{Map, Value, json};

use crate::files::Files;
use crate::project::{GENERATED, Project, SCHEMA};
use crate::{Error, Language};

const NOTICE: &str = "From heddle-policy.json and config.schema.json. A build rewrites this file.";

/// Adds the file from which the language's library answers `describe` and fills in defaults.
pub(crate) fn add(project: &Project, files: &mut Files) -> Result<(), Error> {
    let schema = read_schema(project)?;
    let constants = [
        ("NAME", project.label("name")?.to_owned()),
        ("VERSION", project.label("version")?.to_owned()),
        ("SCHEMA", schema.to_string()),
        ("DEFAULTS", defaults(&schema).to_string()),
    ];
    let (file, mut source) = match project.language {
        Language::Rust => ("description.rs", format!("// {NOTICE}\n")),
        Language::Python => ("heddle_description.py", format!("# {NOTICE}\n")),
        Language::TypeScript => ("description.ts", format!("// {NOTICE}\n")),
        Language::Go => ("exports/description.go", format!("// {NOTICE}\n\npackage exports\n\n")),
        Language::C => ("component/description.h", format!("// {NOTICE}\n")),
    };
    for (name, text) in constants {
        source += &constant(project.language, name, &text);
    }
    files.add(Path::new(GENERATED).join(file), source);
    Ok(())
}

/// `text` has no control characters, so every language reads JSON's escapes of it alike.
fn constant(language: Language, name: &str, text: &str) -> String {
    let literal = Value::from(text).to_string();
    match language {
        Language::Rust => format!("const {name}: &str = {literal};\n"),
        Language::Python => format!("{name} = {literal}\n"),
        Language::TypeScript => format!("export const {name} = {literal};\n"),
        Language::Go => {
            format!("const policy{}{} = {literal}\n", &name[..1], name[1..].to_lowercase())
        }
        // `??/` would be a trigraph.
        Language::C => format!("#define POLICY_{name} {}\n", literal.replace('?', "\\?")),
    }
}

/// A project without the file takes no config.
fn read_schema(project: &Project) -> Result<Value, Error> {
    let path = project.dir.join(SCHEMA);
    let text = match fs::read(&path) {
        Ok(text) => text,
        Err(cause) if cause.kind() == ErrorKind::NotFound => {
            return Ok(json!({"type": "object", "additionalProperties": false}));
        }
        Err(cause) => return Err(Error::io("read", &path)(cause)),
    };
    let problem = match serde_json::from_slice::<Value>(&text) {
        Ok(schema) if schema["type"] == "object" => return Ok(schema),
        Ok(_) => "a config is a map, so its schema needs `\"type\": \"object\"`".to_owned(),
        Err(error) => error.to_string(),
    };
    Err(Error::BadProject { path, problem })
}

/// The `default` of each key at the top of the config.
fn defaults(schema: &Value) -> Value {
    let mut defaults = Map::new();
    for (key, property) in schema["properties"].as_object().into_iter().flatten() {
        if let Some(default) = property.get("default") {
            defaults.insert(key.clone(), default.clone());
        }
    }
    Value::Object(defaults)
}
