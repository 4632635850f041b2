//! Writing projects, which needs no toolchain.

use std::fs;
use std::path::Path;
use std::sync::Mutex;

use heddle_author::{Error, Kind, Language, build, build_printing, create, sources};
use tempfile::tempdir;

#[test]
fn every_template_makes_a_project_in_a_folder_of_any_name() {
    for language in Language::ALL {
        for kind in Kind::ALL {
            let root = tempdir().unwrap();
            let dir = root.path().join("new/1st Pólicy");
            let written = create(&dir, language, kind).unwrap();

            assert_eq!(Language::of(&dir), Some(language));
            for name in ["README.md", ".gitignore", "tests/calls.yaml", "tests/scenario.yaml"] {
                assert!(written.contains(&dir.join(name)), "{language:?} {kind:?} lacks {name}");
            }
            assert!(written.iter().all(|path| path.is_file()));
            assert!(dir.join("wit/0.2/policy.wit").is_file());
            let sources = sources(&dir).unwrap();
            assert!(sources.len() > 1 && sources.iter().all(|path| written.contains(path)));
        }
    }
}

#[test]
fn a_rust_project_carries_the_sdk_with_the_same_dependencies() {
    let dir = tempdir().unwrap();
    create(dir.path(), Language::Rust, Kind::Sharing).unwrap();
    let dependencies = |folder: &Path| {
        let manifest = fs::read_to_string(folder.join("Cargo.toml")).unwrap();
        let lines = manifest.lines().skip_while(|line| *line != "[dependencies]").skip(1);
        let names = lines.map_while(|line| Some(line.split_once(['.', ' '])?.0.to_owned()));
        names.collect::<Vec<_>>()
    };
    let repository = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    for (copy, original) in [("generated/sdk", "policies/sdk"), ("generated/units", "units")] {
        let copy = dir.path().join(copy);
        assert!(copy.join("src/lib.rs").is_file());
        assert_eq!(dependencies(&copy), dependencies(&repository.join(original)));
    }
}

#[test]
fn a_folder_with_anything_in_it_is_left_alone() {
    let dir = tempdir().unwrap();
    let notes = dir.path().join(".notes");
    fs::write(&notes, "mine").unwrap();

    let error = create(dir.path(), Language::Go, Kind::Trust).unwrap_err();
    assert!(matches!(error, Error::NotEmpty(_)), "{error}");
    assert!(create(&notes, Language::Go, Kind::Trust).is_err());
    assert_eq!(fs::read_dir(dir.path()).unwrap().count(), 1);
    assert_eq!(fs::read_to_string(notes).unwrap(), "mine");
}

#[test]
fn sources_are_only_what_the_author_wrote() {
    let dir = tempdir().unwrap();
    create(dir.path(), Language::Python, Kind::Sharing).unwrap();
    for name in ["rules/night.py", "tests/a.py", ".venv/b.py", "generated/c.py", "policy.wasm"] {
        let path = dir.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, "").unwrap();
    }
    let expected = ["config.schema.json", "heddle-policy.json", "policy.py", "rules/night.py"];
    assert_eq!(sources(dir.path()).unwrap(), expected.map(|name| dir.path().join(name)));
}

#[test]
fn a_bad_folder_is_named_with_its_fault() {
    let dir = tempdir().unwrap();
    let assert_refused = |expected: &str| {
        let error = build(dir.path()).unwrap_err();
        assert!(error.to_string().contains(expected) && !error.is_compile_failure(), "{error}");
    };
    assert_eq!(Language::of(dir.path()), None);
    assert_refused("it has no heddle-policy.json");
    for (manifest, expected) in [
        ("{", "heddle-policy.json: EOF while parsing an object at line 1"),
        ("[]", "`language` must be set"),
        (r#"{"language": "c", "kind": "lending"}"#, "unknown kind `lending`"),
        (r#"{"language": "c", "kind": "trust"}"#, "policy.c: a c project needs this file"),
        (r#"{"language": "c", "kind": "trust", "interface": "0.9"}"#, "unknown interface `0.9`"),
        (r#"{"language": "c", "kind": "trust", "interface": "0.2"}"#, "`name` must be set"),
    ] {
        fs::write(dir.path().join("heddle-policy.json"), manifest).unwrap();
        assert_refused(expected);
    }
}

#[test]
fn a_bad_schema_is_named_with_its_fault() {
    let dir = tempdir().unwrap();
    create(dir.path(), Language::Go, Kind::Sharing).unwrap();
    for (schema, expected) in [
        ("{\n,", "config.schema.json: key must be a string at line 2"),
        (r#"{"type": "array"}"#, "config.schema.json: a config is a map"),
    ] {
        fs::write(dir.path().join("config.schema.json"), schema).unwrap();
        let error = build(dir.path()).unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn a_released_manifest_may_have_other_keys() {
    let dir = tempdir().unwrap();
    let manifest = r#"{"language": "c", "kind": "trust", "biuld": {}}"#;
    fs::write(dir.path().join("heddle-policy.json"), manifest).unwrap();
    let printed = Mutex::new(String::new());
    let error = build_printing(dir.path(), &|line| printed.lock().unwrap().push_str(line));
    assert!(error.unwrap_err().to_string().contains("policy.c: a c project needs this file"));
    assert!(printed.into_inner().unwrap().contains("unknown key `biuld`"));
}
