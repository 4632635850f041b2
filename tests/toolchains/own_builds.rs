//! The projects under `examples/languages`, which name their own build commands.

use std::path::Path;

use crate::{BUILD_AND_TEST, LINT, Project, ROOT};

fn checked_example(name: &str) -> Project {
    let project = Project::copy_of(&Path::new(ROOT).join("examples/languages").join(name));
    project.run(&format!("{BUILD_AND_TEST} && {LINT}"));
    // Nothing that the build or the linters have written counts as a source.
    assert!(!heddle_author::is_stale(&project.folder()).unwrap());
    project
}

/// The next command must build again, and the component must then say the same as the files.
fn check_description_follows_the_files(project: &Project) {
    project.run("sed -i.old 's/0.1.0/0.2.0/' heddle-policy.json && rm *.old config.schema.json");
    let facts = project.run("heddle policy inspect .");
    assert!(facts.contains("version    0.2.0") && !facts.contains(r#""properties""#), "{facts}");
}

#[test]
#[ignore = "needs the guest toolchains"]
fn zig() {
    check_description_follows_the_files(&checked_example("zig"));
}

#[test]
#[ignore = "needs the guest toolchains"]
fn cpp() {
    check_description_follows_the_files(&checked_example("cpp"));
}

#[test]
#[ignore = "needs the guest toolchains"]
fn javascript() {
    checked_example("javascript");
}
