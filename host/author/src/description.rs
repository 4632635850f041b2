//! Hands a project's name, version and config schema to its code, which answers `describe` with them.

use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use serde_json::{Map, Value, json};

use crate::files::Files;
use crate::project::{GENERATED, MANIFEST, Project, SCHEMA};
use crate::{Error, Language, json};

const NOTICE: &str = "From heddle-policy.json and config.schema.json. A build rewrites this file.";

const AS_JSON: &str = "description.json";

/// Adds the file from which the language's library answers `describe` and fills in defaults.
pub(crate) fn add_constants(
    project: &Project,
    language: Language,
    files: &mut Files,
) -> Result<(), Error> {
    let schema = read_schema(project)?;
    let constants = [
        ("NAME", project.label("name")?.to_owned()),
        ("VERSION", project.label("version")?.to_owned()),
        ("SCHEMA", schema.to_string()),
        ("DEFAULTS", defaults(&schema).to_string()),
    ];
    let (file, mut source) = match language {
        Language::Rust => ("description.rs", format!("// {NOTICE}\n")),
        Language::Python => ("heddle_description.py", format!("# {NOTICE}\n")),
        Language::TypeScript => ("description.ts", format!("// {NOTICE}\n")),
        Language::Go => ("exports/description.go", format!("// {NOTICE}\n\npackage exports\n\n")),
        Language::C => ("component/description.h", format!("// {NOTICE}\n")),
    };
    for (name, text) in constants {
        source += &constant(language, name, &text);
    }
    files.add(Path::new(GENERATED).join(file), source);
    Ok(())
}

/// Adds the same for a language without a library. The schema is text, as `describe` must give it.
pub(crate) fn add_json(project: &Project, files: &mut Files) -> Result<(), Error> {
    let schema = read_schema(project)?;
    let description = json!({
        "name": project.label("name")?,
        "version": project.label("version")?,
        "config-schema": schema.to_string(),
        "defaults": defaults(&schema),
    });
    files.add(Path::new(GENERATED).join(AS_JSON), format!("{description:#}\n"));
    Ok(())
}

/// Compares a component's answer with the project's files.
pub(crate) fn check(
    project: &Project,
    name: &str,
    version: &str,
    schema: &str,
) -> Result<(), Error> {
    let refuse = |difference: String| {
        Error::Refused(format!("{difference}; have it answer from {GENERATED}/{AS_JSON}"))
    };
    for (key, answered) in [("name", name), ("version", version)] {
        let declared = project.label(key)?;
        if answered != declared {
            return Err(refuse(format!(
                "its `describe` gives the {key} {:?}, but {MANIFEST} has {declared:?}",
                format!("{answered:.200}")
            )));
        }
    }
    let declared = read_schema(project)?;
    if json::parse(schema.as_bytes()).is_ok_and(|answered| json::is_same(&answered, &declared)) {
        return Ok(());
    }
    Err(refuse(if project.dir.join(SCHEMA).exists() {
        format!("its `describe` gives another schema than {SCHEMA}")
    } else {
        format!("there is no {SCHEMA}, so its `describe` must give the schema {declared}")
    }))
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
    let problem = match json::parse(&text) {
        Ok(schema) if schema["type"] == "object" => return Ok(schema),
        Ok(_) => "a config is a map, so its schema needs `\"type\": \"object\"`".to_owned(),
        Err(problem) => problem,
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
