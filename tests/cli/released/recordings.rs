//! Components of WIT 0.1, the released built-ins among them. Each `calls.jsonl` is the released binary's.

use crate::{ROOT, heddle_in};

const FIXTURES: [&str; 6] = [
    "sharing",
    "trust",
    "built-in/hierarchy",
    "built-in/measured-boot",
    "built-in/tenants",
    "built-in/yarn",
];

fn folder(fixture: &str) -> String {
    format!("{ROOT}/tests/fixtures/0.1/{fixture}")
}

#[test]
fn released_components_meet_their_scenarios() {
    for fixture in FIXTURES {
        let arguments = ["simulate", "scenario.yaml", "--format", "json"];
        let summary = heddle_in(folder(fixture), &arguments).json();
        assert!(summary["expectations"].as_u64() > Some(0), "{fixture}");
        assert_eq!(summary["policies"]["faults"], 0, "{fixture}");
    }
}

#[test]
fn released_recordings_replay_exactly() {
    for fixture in FIXTURES {
        let arguments = ["policy", "replay", "calls.jsonl", "policy.wasm", "--format", "json"];
        let replay = heddle_in(folder(fixture), &arguments).json();
        assert!(replay["is_exact"] == true && replay["differing"] == 0, "{fixture}: {replay}");
    }
}
