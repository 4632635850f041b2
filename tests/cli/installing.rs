//! What a user sets up once: completions, and the schema for an editor.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::{ROOT, folder_with, heddle};

#[test]
fn each_shell_gets_completions() {
    for shell in ["bash", "zsh", "fish", "elvish", "powershell"] {
        assert!(
            heddle(&["completions", shell]).success().contains("capacity-scheduler"),
            "{shell}"
        );
    }
    assert_eq!(heddle(&["completions", "dos"]).status, 2);
}

#[test]
#[cfg(target_os = "linux")]
fn bash_completes_a_command() {
    let folder = folder_with(&[("script", heddle(&["completions", "bash"]).success())]);
    let typing = "source ./script; COMP_WORDS=(heddle policy ins); COMP_CWORD=2; _heddle heddle ins policy; echo ${COMPREPLY[@]}";
    let output = Command::new("bash").args(["-c", typing]).current_dir(&folder).output().unwrap();
    assert_eq!(String::from_utf8(output.stdout).unwrap(), "inspect\n");
}

fn scenarios_in(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|it| it.unwrap().path());
    paths.filter(|it| it.extension().is_some_and(|it| it == "yaml")).collect()
}

#[test]
#[ignore = "needs check-jsonschema"]
fn the_schema_takes_every_case_and_refuses_slips() {
    let folder = folder_with(&[("schema.json", heddle(&["schema"]).success())]);
    let validate = |files: &[PathBuf]| {
        let mut command = Command::new("check-jsonschema");
        let output = command
            .args(["--schemafile", "schema.json"])
            .args(files)
            .current_dir(&folder)
            .output()
            .unwrap();
        (
            output.status.success(),
            String::from_utf8([output.stdout, output.stderr].concat()).unwrap(),
        )
    };
    let cases =
        fs::read_dir(Path::new(ROOT).join("tests/cases")).unwrap().map(|it| it.unwrap().path());
    let mut files = Vec::from_iter(
        cases.chain([Path::new(ROOT).join("examples")]).flat_map(|it| scenarios_in(&it)),
    );
    files.extend(
        ["kubernetes/cluster.yaml", "server/cluster.yaml"]
            .map(|it| Path::new(ROOT).join("examples").join(it)),
    );
    let (is_valid, complaints) = validate(&files);
    assert!(is_valid, "{complaints}");

    for (slip, place) in [
        ("nodes: [{name: a, resoruces: {}}]", "$.nodes"),
        ("nodes: [{name: a, resources: {memory: 4GB}}]", "$.nodes"),
        ("scheduler: {reclaim: never}", "$.scheduler.reclaim"),
        ("until: 30", "$.until"),
        ("jobs: [{name: a}]", "$.jobs"),
    ] {
        fs::write(folder.path().join("slip.yaml"), slip).unwrap();
        let (is_valid, complaints) = validate(&["slip.yaml".into()]);
        assert!(!is_valid && complaints.contains(place), "{slip}: {complaints}");
    }
}
