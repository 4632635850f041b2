//! Components that were built against each released WIT. They are never rebuilt, and must always load.

use crate::heddle;

#[test]
fn policies_of_every_version_load_and_answer() {
    for version in ["0.1", "0.2"] {
        for kind in ["sharing", "trust"] {
            let fixture = format!("tests/fixtures/{version}/{kind}");
            let output = heddle(&["policy", "test", &fixture, "--filter", ".yaml"]);
            assert!(output.status == 0, "{fixture}: {}{}", output.stdout, output.stderr);
        }
    }
}
