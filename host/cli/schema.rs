//! `heddle schema`: the schema of a scenario file, with that of each built-in policy's config.

use std::io::Write;

use heddle_scenario::{Diagnostic, Module};
use serde_json::{Value, json};

use crate::{Failure, output};

pub(crate) fn run(out: &mut impl Write) -> Result<(), Failure> {
    let mut sandbox = crate::sandbox::start()?;
    let mut by_module = Vec::new();
    for name in heddle_sandbox::builtin_names() {
        let component = heddle_sim::compile(&mut sandbox, &Module::Builtin(name.into()));
        let description = component.and_then(|it| it.describe()).map_err(Diagnostic::new)?;
        let description = description.expect("every built-in describes itself");
        let config: Value =
            serde_json::from_str(&description.config_schema).map_err(Diagnostic::new)?;
        by_module.push(json!({
            "if": {"properties": {"module": {"const": format!("builtin:{name}")}}, "required": ["module"]},
            // `config:` with no value is the same as no `config`.
            "then": {"properties": {"config": {"anyOf": [config, {"type": "null"}]}}},
        }));
    }
    let mut schema = heddle_scenario::json_schema();
    schema["$defs"]["policy"]["allOf"] = by_module.into();
    Ok(output::json(out, &schema)?)
}
