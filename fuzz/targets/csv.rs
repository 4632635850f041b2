//! The input is tried as the CSV file of a scenario's nodes, and as that of its jobs.

#![no_main]

use std::fs;

use heddle_fuzz::confined;
use heddle_scenario::Scenario;

const SCENARIOS: [&str; 2] = [
    "nodes: rows.csv",
    "
queues: {batch: {}}
nodes: [{name: a, attributes: {zone: east}, resources: {cpu: 8, memory: 8Gi, gpu: 1, fpga: 1}}]
jobs: rows.csv",
];

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    confined::run(|folder| {
        let path = folder.join("rows.csv");
        fs::write(&path, input).unwrap();
        for text in SCENARIOS {
            _ = Scenario::parse(folder.join("scenario.yaml"), text).map_err(|it| it.to_string());
        }
        // Writing over a file would wait for the disk.
        fs::remove_file(path).unwrap();
    });
});
