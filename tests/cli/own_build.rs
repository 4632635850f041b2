//! Projects that name their own build command. `cp` stands in for a compiler.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::Duration;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::wat_guests::{component, source};
use crate::{Output, folder_with, heddle_in};

const SCHEMA: &str = r#"{"type":"object","properties":{"max":{"maximum":1}}}"#;

/// The text of a core module without its WIT.
fn described(name: &str, version: &str, schema: &str) -> String {
    let texts = format!("{name:256}{version:256}{schema:256}");
    source("described").replace("TEXTS", &texts.replace('"', "\\\""))
}

fn module(name: &str, version: &str, schema: &str) -> Vec<u8> {
    wat::parse_str(described(name, version, schema)).unwrap()
}

fn manifest() -> Value {
    json!({
        "name": "mine", "version": "1.0", "language": "any", "kind": "sharing", "interface": "0.2",
        "build": {"command": ["cp", "code", "made/it.wasm"], "output": "made/it.wasm"},
    })
}

struct Project(TempDir);

impl Project {
    fn new() -> Self {
        Self(folder_with(&[
            ("heddle-policy.json", manifest().to_string().into_bytes()),
            ("config.schema.json", SCHEMA.into()),
            ("code", module("mine", "1.0", SCHEMA)),
            ("tests/t.yaml", "{call: validate, expect: {}}".into()),
        ]))
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
    }

    /// Writes the usual manifest with one key changed. `key` is such as `name` or `build.output`.
    fn set(&self, key: &str, value: Value) {
        let mut manifest = manifest();
        *key.split('.').fold(&mut manifest, |map, part| &mut map[part]) = value;
        self.write("heddle-policy.json", manifest.to_string());
    }

    fn policy(&self, arguments: &[&str]) -> Output {
        heddle_in(&self.0, &[&["policy"], arguments].concat())
    }

    /// Whether a command that takes the project builds it first.
    fn rebuilds(&self) -> bool {
        let output = self.policy(&["inspect", "."]);
        assert_eq!(output.status, 0, "{}", output.stderr);
        output.stderr.contains("Running `")
    }

    /// The exit status and the message of a build that must leave `policy.wasm` as it is.
    fn failure(&self) -> String {
        self.write("policy.wasm", "the last build");
        let output = self.policy(&["build"]);
        assert_eq!(fs::read(self.path("policy.wasm")).unwrap(), b"the last build");
        let message = output.stderr.lines().find(|line| line.starts_with("error")).unwrap();
        let folder = self.0.path().canonicalize().unwrap();
        format!("{} {}", output.status, message.replace(folder.to_str().unwrap(), "."))
    }
}

#[test]
fn a_core_module_is_wrapped_tested_and_checked_by_its_schema() {
    let project = Project::new();
    assert!(project.policy(&["test"]).success().contains("0 failed"));
    let facts = project.policy(&["inspect", "policy.wasm", "--format", "json"]).json();
    let schema: Value = SCHEMA.parse().unwrap();
    let expected = json!({"name": "mine", "version": "1.0", "config-schema": schema});
    assert_eq!(facts["description"], expected);

    let given = fs::read_to_string(project.path("generated/description.json")).unwrap();
    let expected =
        json!({"name": "mine", "version": "1.0", "config-schema": SCHEMA, "defaults": {}});
    assert_eq!(given.parse::<Value>().unwrap(), expected);
    assert_eq!(fs::read_to_string(project.path("wit/0.2/policy.wit")).unwrap(), heddle_wit::V0_2);

    let policies = "policies: {sharing: {module: policy.wasm, config: {max: 2}}}";
    project.write("s.yaml", format!("nodes: [{{name: a, resources: {{cpu: 1}}}}]\n{policies}"));
    assert!(heddle_in(&project.0, &["check", "s.yaml"]).stderr.contains("`max` is wrong"));
}

#[test]
fn a_component_is_taken_as_it_is() {
    let project = Project::new();
    project.set("interface", json!("0.1"));
    project.write("code", component("loop"));
    project.policy(&["build"]).success();
    assert_eq!(fs::read(project.path("policy.wasm")).unwrap(), component("loop"));
}

#[test]
fn a_module_may_carry_its_wit_and_import_wasi_preview_1() {
    let import = r#"(module (import "wasi_snapshot_preview1" "random_get" (func (param i32 i32) (result i32)))"#;
    let text = described("mine", "1.0", SCHEMA).replace("(module", import);
    let project = Project::new();
    project.write("code", wat::parse_str(text).unwrap());
    assert!(project.policy(&["inspect", "."]).success().contains("wasi:random/random"));

    // Were the manifest's world added to the module's own, the module would lack its exports.
    project.write("code", crate::wat_guests::module_with_wit(&source("loop"), "sharing-policy"));
    assert!(project.failure().contains("it is a sharing policy of interface 0.1.0"));
}

#[test]
fn only_a_line_goes_to_the_shell() {
    let project = Project::new();
    project.set("build.command", json!("cp cod* made/it.wasm && echo noise"));
    let output = project.policy(&["build", "--format", "json"]);
    assert!(output.stderr.contains("\nnoise\n"), "{}", output.stderr);
    assert!(output.json()["digest"].is_string());

    fs::rename(project.path("code"), project.path("$HOME *; a")).unwrap();
    project.set("build.command", json!(["cp", "$HOME *; a", "made/it.wasm"]));
    project.policy(&["build"]).success();
}

#[test]
fn a_program_is_found_in_the_project_from_any_folder() {
    let project = Project::new();
    project.write("node_modules/.bin/.keep", "");
    std::os::unix::fs::symlink("/bin/sh", project.path("node_modules/.bin/own-sh")).unwrap();
    for program in ["own-sh", "./node_modules/.bin/own-sh"] {
        project.set("build.command", json!([program, "-c", "own-sh -c 'cp code made/it.wasm'"]));
        crate::heddle(&["policy", "build", project.0.path().to_str().unwrap()]).success();
    }
}

#[test]
fn files_may_come_from_windows() {
    let project = Project::new();
    let saved = |value: Value| format!("\u{feff}{value:#}\n").replace('\n', "\r\n");
    project.write("heddle-policy.json", saved(manifest()));
    project.write("config.schema.json", saved(SCHEMA.replace('1', "1.0").parse().unwrap()));
    project.policy(&["build"]).success();
}

#[test]
fn a_failed_build_says_why_and_leaves_the_last_component() {
    let mut messages = Vec::new();
    for (key, value) in [
        ("biuld", json!({})),
        ("interface", Value::Null),
        ("language", json!(7)),
        ("name", json!("")),
        ("build", json!("make")),
        ("build.watch", json!([])),
        ("build.command", json!([])),
        ("build.command", json!(" ")),
        ("build.command", json!(["make", 1])),
        ("build.command", json!(["no-such-tool"])),
        ("build.command", json!(["cp code made/it.wasm"])),
        ("build.command", json!(["./build.sh"])),
        ("build.command", json!(["./code"])),
        ("build.command", json!("echo part > made/it.wasm; exit 3")),
        ("build.command", json!(["true"])),
        ("build.command", json!("echo text > made/it.wasm")),
        ("build.output", Value::Null),
        ("build.output", json!("./policy.wasm")),
        ("build.sources", json!("src")),
        ("build.sources", json!(["*.c"])),
        ("kind", json!("trust")),
        ("name", json!("yours")),
        ("version", json!("1.1")),
    ] {
        let project = Project::new();
        project.set(key, value.clone());
        messages.push(format!("{key}: {value}\n  {}", project.failure()));
    }
    let in_utf_16 = Vec::from_iter("\u{feff}{}".encode_utf16().flat_map(u16::to_le_bytes));
    let with_threads =
        described("mine", "1.0", SCHEMA).replace("(data", "(memory 1 1 shared) (data");
    for (file, contents) in [
        ("heddle-policy.json", in_utf_16),
        ("heddle-policy.json", br#"{"language": "zig", "kind": "trust"}"#.to_vec()),
        ("config.schema.json", br#"{"type": "object"}"#.to_vec()),
        ("code", b"\0asm\x0d\0\x01\0".to_vec()),
        ("code", wat::parse_str(with_threads).unwrap()),
    ] {
        let project = Project::new();
        project.write(file, contents);
        messages.push(format!("{file}\n  {}", project.failure()));
    }
    insta::assert_snapshot!(messages.join("\n"));
}

#[test]
fn a_wrong_manifest_does_not_pass_for_a_built_project() {
    let project = Project::new();
    project.policy(&["build"]).success();
    project.write("heddle-policy.json", "{");
    let output = project.policy(&["test"]);
    assert!(output.status == 2 && output.stderr.contains("heddle-policy.json: EOF"));
    project.policy(&["test", "--no-build"]).success();
}

#[test]
fn only_a_change_of_the_sources_calls_for_a_build() {
    let project = Project::new();
    assert_eq!([project.rebuilds(), project.rebuilds()], [true, false]);
    for output in [
        "made/cache",
        "zig-out/a",
        ".zig-cache/a",
        "lib/node_modules/a",
        "build/a",
        "a.o",
        "report.xml",
        "tests/u.yaml",
    ] {
        project.write(output, "");
        assert!(!project.rebuilds(), "{output}");
    }
    project.write("lib/build/a.any", "");
    assert_eq!([project.rebuilds(), project.rebuilds()], [true, false]);
    fs::remove_file(project.path("lib/build/a.any")).unwrap();
    assert_eq!([project.rebuilds(), project.rebuilds()], [true, false]);

    project.set("build.sources", json!(["./code", "a.o", "generated"]));
    assert!(project.rebuilds());
    project.write("notes", "");
    assert!(!project.rebuilds());
    project.write("a.o", "another");
    assert!(project.rebuilds());
}

#[test]
fn deleting_the_schema_calls_for_a_build() {
    let project = Project::new();
    project.policy(&["build"]).success();
    fs::remove_file(project.path("config.schema.json")).unwrap();
    let output = project.policy(&["test"]);
    assert!(output.status == 1 && output.stderr.contains("there is no config.schema.json"));
}

#[test]
fn a_source_that_is_saved_during_a_build_calls_for_another() {
    let project = Project::new();
    project.write("part", "old");
    project.set("build.command", json!("cp code made/it.wasm; echo new > part"));
    assert_eq!([project.rebuilds(), project.rebuilds(), project.rebuilds()], [true, true, false]);
}

#[test]
fn naming_the_component_runs_no_command() {
    let project = Project::new();
    project.policy(&["build"]).success();
    project.set("build.command", json!(["touch", "ran"]));
    project.policy(&["inspect", "policy.wasm"]).success();
    project.policy(&["test", "--no-build"]).success();
    assert!(!project.path("ran").exists());
}

/// `policy test --watch`, and the lines of its standard error.
struct Watcher(Child, Receiver<String>);

impl Watcher {
    fn start(project: &Project) -> Self {
        let mut command = crate::command();
        command.current_dir(&project.0).args(["policy", "test", "--watch", "--filter", "t.yaml"]);
        let mut child = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
        let lines = BufReader::new(child.stderr.take().unwrap()).lines().map_while(Result::ok);
        let (sender, receiver) = mpsc::channel();
        thread::spawn(move || lines.into_iter().try_for_each(|line| sender.send(line)));
        Self(child, receiver)
    }

    /// What the next run prints.
    fn next_run(&self) -> String {
        let lines =
            std::iter::repeat_with(|| self.1.recv_timeout(Duration::from_secs(60)).unwrap());
        lines.take_while(|line| line != "Watching for changes.").collect()
    }

    fn is_at_rest(&self) -> bool {
        self.1.recv_timeout(Duration::from_secs(1)).is_err()
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

#[test]
fn watching_builds_after_each_change_and_outlives_a_wrong_manifest() {
    let project = Project::new();
    let watcher = Watcher::start(&project);
    assert!(watcher.next_run().contains("Running `cp") && watcher.is_at_rest());
    project.write("code", module("mine", "2.0", SCHEMA));
    assert!(watcher.next_run().contains(r#"gives the version "2.0""#));
    project.write("heddle-policy.json", "{");
    assert!(watcher.next_run().contains("EOF"));
    project.set("version", json!("2.0"));
    assert!(!watcher.next_run().contains("error"));
    assert!(project.policy(&["inspect", "policy.wasm"]).success().contains("2.0\n"));
}

#[test]
fn watching_comes_to_rest_though_the_build_writes_among_the_sources() {
    let project = Project::new();
    project.set("build.command", json!("echo more >> trace; exit 1"));
    let watcher = Watcher::start(&project);
    let runs = [watcher.next_run(), watcher.next_run(), watcher.next_run()];
    assert!(runs[2].contains("trace change during every run") && watcher.is_at_rest(), "{runs:?}");
    project.set("name", json!("mine"));
    assert!(!watcher.next_run().contains("error"));
}
