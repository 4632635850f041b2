//! Projects that the released `heddle policy new` has written. They are never edited.

use std::path::Path;

use crate::{BUILD_AND_TEST, LANGUAGES, Project, ROOT};

#[test]
#[ignore = "needs the guest toolchains"]
fn projects_of_version_0_1_build_and_pass() {
    for language in LANGUAGES {
        for kind in ["sharing", "trust"] {
            let fixture = format!("{ROOT}/tests/fixtures/0.1-projects/{language}-{kind}");
            let project = Project::copy_of(Path::new(&fixture));
            project.run(BUILD_AND_TEST);
            assert!(project.run("heddle policy inspect .").contains("heddle:policy@0.1.0"));
        }
    }
}
