//! Components that were built against each released WIT. They are never rebuilt, and must always load.

use crate::heddle;

#[test]
fn policies_of_version_0_1_load_and_answer() {
    for kind in ["sharing", "trust"] {
        let output =
            heddle(&["policy", "test", &format!("tests/fixtures/0.1/{kind}"), "--filter", ".yaml"]);
        assert!(output.status == 0, "{}{}", output.stdout, output.stderr);
    }
}
