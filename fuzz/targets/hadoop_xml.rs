//! The input is a `capacity-scheduler.xml` or a `fair-scheduler.xml`.
//!
//! Few changes to XML leave it sound, so an input that has no `<` is taken as lines of `KEY=VALUE`
//! and put into XML here. A key that begins with a dot is one of the CapacityScheduler's.

#![no_main]

use heddle_fuzz::imports;

fn to_xml(lines: &str) -> String {
    let mut xml = String::from("<configuration>");
    for (key, value) in lines.lines().filter_map(|line| line.split_once('=')) {
        let prefix = if key.starts_with('.') { "yarn.scheduler.capacity" } else { "" };
        xml += &format!("<property><name>{prefix}{key}</name><value>{value}</value></property>\n");
    }
    xml + "</configuration>"
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    heddle_yarn::declared_encoding(input);
    let text = String::from_utf8_lossy(input);
    let xml = if text.contains('<') { text.into_owned() } else { to_xml(&text) };
    imports::check(heddle_yarn::capacity_scheduler(&[("input.xml", &xml)]));
    imports::check(heddle_yarn::fair_scheduler(&[("input.xml", &xml)]));
});
