//! The routes that each release has promised, in the running server's own OpenAPI document.

use std::path::Path;

use serde_json::Value;

use crate::ROOT;
use crate::json_schema::{Direction, SchemaReader};
use crate::promises::Interface;
use crate::server::Server;

const SCALARS: &[&str] = &["{boolean}", "{number}", "{string}"];

/// The document of 02e3d7d left these untyped, though its server took or gave only these forms.
const ONCE_UNTYPED: [(&str, &str, &[&str]); 8] = [
    ("GET /v1/jobs/{name}/explain, 200 application/json", "any", &["Explanation"]),
    ("input Claims.events", "{[any]}", &["{[string]}", "{[Measurement]}"]),
    ("input NodeSpec.attributes", "{any}", SCALARS),
    ("input NodeSpec.resources", "{any}", SCALARS),
    ("input PolicySpec.budget", "{any}", &["BudgetSpec"]),
    ("input TaskSpec.prefer", "[any]", &["[string]", "[Dialect]"]),
    ("input TaskSpec.require", "any", &["string", "Dialect"]),
    ("input TaskSpec.resources", "{any}", SCALARS),
];

#[test]
fn every_released_route_and_field_is_there() {
    let document = Server::new("").get("openapi.json");
    let mut interface = Interface::default();
    let mut inputs = SchemaReader::new(&document, Direction::Input);
    let mut outputs = SchemaReader::new(&document, Direction::Output);
    for (path, methods) in members(&document["paths"]) {
        for (method, operation) in members(methods) {
            let route = format!("{} {path}", method.to_uppercase());
            describe_request(&mut interface, &mut inputs, &route, operation);
            describe_responses(&mut interface, &mut outputs, &route, operation);
        }
    }
    for (subject, released, meant) in ONCE_UNTYPED {
        interface.refines(subject, released, meant);
    }
    interface.assert_kept(Path::new(ROOT), "routes.txt");
}

fn describe_request<'a>(
    interface: &mut Interface,
    inputs: &mut SchemaReader<'a>,
    route: &str,
    operation: &'a Value,
) {
    if operation["security"][0].is_object() {
        interface.needs(route, "a token");
    }
    for parameter in operation["parameters"].as_array().into_iter().flatten() {
        let place = parameter["in"].as_str().unwrap();
        // The route itself shows these.
        if place == "path" {
            continue;
        }
        let name = format!("{place} {}", parameter["name"].as_str().unwrap());
        inputs.describe(interface, &format!("{route}, {name}"), &parameter["schema"]);
        if parameter["required"] == true {
            interface.needs(route, &name);
        }
    }
    let body = &operation["requestBody"];
    for (media_type, content) in members(&body["content"]) {
        inputs.describe(interface, &format!("{route}, body {media_type}"), &content["schema"]);
    }
    if body["required"] == true {
        interface.needs(route, "a body");
    }
}

fn describe_responses<'a>(
    interface: &mut Interface,
    outputs: &mut SchemaReader<'a>,
    route: &str,
    operation: &'a Value,
) {
    for (status, response) in members(&operation["responses"]) {
        // Every route refuses in the same way.
        let subject = if status == "default" {
            "any route, refusal".to_owned()
        } else {
            interface.offers(route, status);
            format!("{route}, {status}")
        };
        for (media_type, content) in members(&response["content"]) {
            outputs.describe(interface, &format!("{subject} {media_type}"), &content["schema"]);
        }
    }
}

fn members(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}
