//! The input is a constraint in Heddle's own dialect.

#![no_main]

use heddle_fuzz::constraints;
use heddle_grammar::{Dialect, parse_with_durations};

libfuzzer_sys::fuzz_target!(|text: &str| {
    constraints::check(text, Dialect::Native);
    if text.contains("age") {
        match parse_with_durations(text, &["age"]) {
            Ok(expr) => assert_eq!(parse_with_durations(&expr.to_string(), &["age"]), Ok(expr)),
            Err(error) => constraints::check_error(text, &error),
        }
    }
});
