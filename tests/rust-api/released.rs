//! Every library still has each item that it was released with, and with the same signature.
//!
//! This reads rustdoc's JSON itself, since cargo-semver-checks does not compare the types of
//! parameters, results or fields.

mod items;
#[path = "../support/promises.rs"]
mod promises;
mod spelling;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::Value;

use crate::promises::Interface;

const HERE: &str = env!("CARGO_MANIFEST_DIR");

#[test]
fn the_libraries_keep_their_released_items() {
    let root = Path::new(HERE).ancestors().nth(2).unwrap();
    // `--examples` turns on the features of the dev-dependencies, so that clippy's build is reused.
    let mut files = document(root, &["--workspace", "--lib", "--examples"]);
    // Of the guests' crates, only the SDK reaches users: `heddle policy build` hands it to them.
    let guests = document(&root.join("policies"), &["--workspace", "--lib"]);
    files.extend(guests.into_iter().filter(|file| file.ends_with("heddle_sdk.json")));

    let mut interface = Interface::default();
    for file in &files {
        items::describe_library(&mut interface, file);
    }
    interface.assert_kept(root, "rust-api.txt");
}

/// Runs rustdoc on a workspace, and returns the JSON file of each of its libraries.
fn document(workspace: &Path, selection: &[&str]) -> Vec<PathBuf> {
    let metadata = cargo(workspace, &["metadata", "--no-deps", "--format-version", "1"]);
    let metadata: Value = serde_json::from_slice(&metadata).unwrap();
    let folder = Path::new(metadata["target_directory"].as_str().unwrap()).join("doc");
    let mut files = Vec::new();
    for package in metadata["packages"].as_array().unwrap() {
        for target in package["targets"].as_array().unwrap() {
            if target["kind"][0] == "lib" {
                files.push(folder.join(format!("{}.json", target["name"].as_str().unwrap())));
            }
        }
    }
    // The output of an earlier run must not pass for this one's.
    for file in files.iter().filter(|file| file.exists()) {
        fs::remove_file(file).unwrap();
    }
    cargo(workspace, &[&["doc", "--no-deps", "--locked"], selection].concat());
    files
}

fn cargo(workspace: &Path, arguments: &[&str]) -> Vec<u8> {
    let output = Command::new(env!("CARGO"))
        .args(arguments)
        .current_dir(workspace)
        .env("RUSTDOC", Path::new(HERE).join("rustdoc-json"))
        // With flags of its own, this run is not skipped because `cargo doc` has just written HTML.
        .env("RUSTDOCFLAGS", "--cap-lints=allow")
        .stderr(Stdio::inherit())
        .output()
        .unwrap();
    assert!(output.status.success(), "cargo {} has failed", arguments.join(" "));
    output.stdout
}
