//! The policy interface's files, whatever their comments and layout.

use std::fs;
use std::path::Path;

use crate::ROOT;
use crate::promises::Interface;

#[test]
fn every_released_definition_is_there() {
    let mut interface = Interface::default();
    let folder = Path::new(ROOT).join("wit");
    for version in fs::read_dir(&folder).unwrap().map(|it| it.unwrap().path()) {
        if !version.is_dir() {
            continue;
        }
        for file in fs::read_dir(&version).unwrap().map(|it| it.unwrap().path()) {
            if file.extension().is_some_and(|it| it == "wit") {
                let name = file.strip_prefix(&folder).unwrap().to_str().unwrap().replace('\\', "/");
                describe_file(&mut interface, &name, &fs::read_to_string(&file).unwrap());
            }
        }
    }
    interface.assert_kept(Path::new(ROOT), "wit.txt");
}

/// A type is one subject with all its fields in order, since a component is built for exactly those.
fn describe_file(interface: &mut Interface, name: &str, text: &str) {
    let code = text.lines().map(|line| line.split("//").next().unwrap());
    let code = Vec::from_iter(code.flat_map(str::split_whitespace)).join(" ").replace(", }", " }");
    for statement in statements(&code) {
        let Some((header, body)) = statement.split_once(" {") else {
            interface.offers(name, statement);
            continue;
        };
        for definition in statements(body.strip_suffix('}').unwrap()) {
            interface.has(&format!("{name}, {header}: {definition}"));
        }
    }
}

/// Cuts code after each semicolon or closing brace that is not within braces.
fn statements(code: &str) -> Vec<&str> {
    let mut statements = Vec::new();
    let mut start = 0;
    let mut depth = 0;
    for (at, character) in code.char_indices() {
        match character {
            '{' => depth += 1,
            '}' => depth -= 1,
            _ => {}
        }
        if depth == 0 && matches!(character, ';' | '}') {
            statements.push(code[start..=at].trim_matches([' ', ';']));
            start = at + 1;
        }
    }
    statements.retain(|statement| !statement.is_empty());
    statements
}
