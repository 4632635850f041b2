//! The keys of scenario and config files.

use std::path::Path;

use crate::json_schema::{Direction, SchemaReader};
use crate::promises::{Interface, releases};
use crate::{ROOT, heddle, heddle_in};

/// The schema is derived from the types that the reader reads, so it has exactly their keys.
#[test]
fn every_released_key_is_in_the_schema() {
    let schema = heddle(&["schema"]).json();
    let mut interface = Interface::default();
    SchemaReader::new(&schema, Direction::Input).describe(&mut interface, "file", &schema);
    interface.assert_kept(Path::new(ROOT), "file-keys.txt");
}

/// The schema has neither the built-ins' keys nor the columns of CSV, so a sample uses each of them.
#[test]
fn every_released_sample_is_valid() {
    for release in releases(Path::new(ROOT)) {
        heddle_in(release.join("sample"), &["check", "scenario.yaml"]).success();
    }
}
