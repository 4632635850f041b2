//! `heddle policy wit`.

use std::fs;

use serde_json::json;

use crate::{folder_with, heddle_in};

#[test]
fn it_writes_the_newest_version_or_the_one_that_is_named() {
    let folder = folder_with(&[("api/mine.wit", "mine")]);
    let read = |name| fs::read_to_string(folder.path().join(name)).unwrap();
    // The second time, the file is there already.
    for _ in 0..2 {
        heddle_in(&folder, &["policy", "wit"]).success();
        assert_eq!(read("wit/0.2/policy.wit"), heddle_wit::V0_2);
    }
    let old =
        heddle_in(&folder, &["policy", "wit", "api", "--interface", "0.1", "--format", "json"]);
    assert_eq!(old.json()["interface"], json!("0.1"));
    assert_eq!([read("api/policy.wit"), read("api/mine.wit")], [heddle_wit::V0_1, "mine"]);
    assert_eq!(heddle_in(&folder, &["policy", "wit", "--interface", "0.3"]).status, 2);
}

#[test]
fn it_replaces_another_file_only_when_forced() {
    let folder = folder_with(&[("policy.wit", "mine")]);
    let read = || fs::read_to_string(folder.path().join("policy.wit")).unwrap();
    for (target, cause) in [(".", "--force"), ("policy.wit", "cannot write")] {
        let output = heddle_in(&folder, &["policy", "wit", target]);
        assert!(output.status == 2 && output.stderr.contains(cause), "{}", output.stderr);
        assert_eq!(read(), "mine");
    }
    heddle_in(&folder, &["policy", "wit", ".", "--force"]).success();
    assert_eq!(read(), heddle_wit::V0_2);
}
