//! Scenarios that carry their right outcome in `expect`.

use std::path::Path;

use crate::{ROOT, heddle};

fn check_folder(folder: &str) {
    let entries = std::fs::read_dir(Path::new(ROOT).join(folder)).unwrap();
    let files = entries
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.extension().is_some_and(|it| it == "yaml"));
    let outputs: Vec<_> = files.map(|path| heddle(&["simulate", path.to_str().unwrap()])).collect();
    let failures: Vec<_> = outputs
        .iter()
        .filter(|it| it.status != 0 || !it.stdout.contains("all met"))
        .map(|it| &*it.stderr)
        .collect();
    assert!(!outputs.is_empty() && failures.is_empty(), "{}", failures.concat());
}

#[test]
fn placement() {
    check_folder("tests/cases/placement");
}

#[test]
fn sharing() {
    check_folder("tests/cases/sharing");
}

#[test]
fn guarantees() {
    check_folder("tests/cases/guarantees");
}

#[test]
fn trust() {
    check_folder("tests/cases/trust");
}

#[test]
fn examples() {
    check_folder("examples");
}
