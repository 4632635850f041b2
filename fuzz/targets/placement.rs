//! The input is a YARN placement spec.

#![no_main]

use heddle_fuzz::constraints;

libfuzzer_sys::fuzz_target!(|text: &str| {
    match heddle_grammar::parse_yarn_spec(text) {
        Ok(entries) => {
            for entry in entries {
                constraints::check_round_trip(&entry.constraint);
            }
        }
        Err(error) => constraints::check_error(text, &error),
    }
});
