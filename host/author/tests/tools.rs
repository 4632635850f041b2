//! Building when a tool is missing or fails. Shell scripts stand in for the tools.
#![cfg(unix)]

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;
use std::{env, fs};

use heddle_author::{Kind, Language, build, build_printing, create};

/// Not a test. A `PATH` belongs to a whole process, so each build runs in a child, as this.
#[test]
fn child() {
    if let Some(dir) = env::var_os("PROJECT_TO_BUILD") {
        _ = build_printing(Path::new(&dir), &|line| eprintln!("printed: {line}"));
        let error = build(Path::new(&dir)).unwrap_err();
        eprintln!("compile failure: {}; {error}", error.is_compile_failure());
    }
}

/// Builds with only `tools` on the `PATH`, which must fail with all of `expected` on standard error.
#[track_caller]
fn check(language: Language, tools: &[(&str, &str)], expected: &[&str]) {
    let root = tempfile::tempdir().unwrap();
    let dir = root.path().join("project");
    create(&dir, language, Kind::Sharing).unwrap();
    fs::remove_dir_all(dir.join("wit")).unwrap();
    fs::write(dir.join("policy.wasm"), "last build").unwrap();
    for (name, script) in tools {
        let path = root.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        // Written by a child: a script that another thread's fork holds open cannot be run.
        let mut write = Command::new("/bin/sh");
        write.args(["-c", r#"printf '#!/bin/sh\n%s\n' "$1" > "$2""#, "sh", script]).arg(&path);
        assert!(write.status().unwrap().success());
        fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
    }

    let mut child = Command::new(env::current_exe().unwrap());
    child.args(["--exact", "child", "--nocapture"]).env_clear();
    let output = child.env("PATH", root.path()).env("PROJECT_TO_BUILD", &dir).output().unwrap();

    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(expected.iter().all(|part| errors.contains(part)), "{errors}");
    assert!(!String::from_utf8_lossy(&output.stdout).contains("noise"));
    assert_eq!(fs::read_to_string(dir.join("policy.wasm")).unwrap(), "last build");
    assert!(dir.join("wit/0.2/policy.wit").is_file());
}

#[test]
fn a_missing_tool_comes_with_the_command_that_installs_it() {
    let missing = |language, tools, remedy| check(language, tools, &["failure: false", remedy]);
    missing(Language::Rust, &[], "https://rustup.rs");
    missing(Language::Python, &[], "pip install componentize-py==");
    missing(Language::TypeScript, &[], "https://nodejs.org");
    missing(Language::TypeScript, &[("node", "")], "run `npm install`");
    missing(Language::Go, &[], "https://go.dev/dl");
    missing(Language::C, &[("python3", "exit 1")], "pip install ziglang==");
}

#[test]
fn a_missing_rust_target_is_told_from_a_missing_compiler() {
    let tools = [("cargo", ""), ("rustc", "echo /no/such/folder")];
    let message = "target is not installed; run `rustup target add wasm32-unknown-unknown`";
    check(Language::Rust, &tools, &["failure: false", message]);
}

#[test]
fn rust_falls_back_to_the_wasi_target() {
    let tools = [("cargo", "echo $* >&2; exit 1"), ("rustc", "[ $4 = wasm32-wasip2 ] && echo /")];
    check(Language::Rust, &tools, &["--target wasm32-wasip2"]);
}

#[test]
fn c_falls_back_to_the_zig_of_a_python_package() {
    let tools = [("python3", "[ $3 = version ] && exit; echo $* >&2; exit 1")];
    check(Language::C, &tools, &["-m ziglang cc -target wasm32-wasi"]);
}

#[test]
fn a_compilers_output_goes_to_standard_error() {
    check(Language::Go, &[("go", "echo noise; exit 1")], &["noise", "failure: true"]);
}

#[test]
fn a_caller_can_take_both_streams_of_a_compilers_output() {
    let tools = [("go", "echo one; echo two >&2; exit 1")];
    check(Language::Go, &tools, &["printed: one\nprinted: two\n"]);
}

#[test]
fn a_projects_own_tool_comes_before_the_path() {
    let tools =
        [("project/.venv/bin/componentize-py", "echo own; exit 1"), ("componentize-py", "")];
    check(Language::Python, &tools, &["own\n"]);
}
