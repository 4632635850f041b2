//! The input is a scenario in YAML or JSON. It is also tried as the file of `heddle job submit`.

#![no_main]

use std::fs;

use heddle_fuzz::confined;
use heddle_scenario::{Scenario, requests};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    confined::run(|folder| {
        let path = folder.join("scenario.yaml");
        fs::write(&path, input).unwrap();
        _ = requests::jobs_in(&path).map_err(|error| error.to_string());
        if let Ok(text) = str::from_utf8(input) {
            _ = Scenario::parse(&path, text).map_err(|error| error.to_string());
        }
        // Writing over a file would wait for the disk.
        fs::remove_file(path).unwrap();
    });
});
