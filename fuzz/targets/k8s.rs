//! The input is a Kubernetes label selector.

#![no_main]

use heddle_fuzz::constraints;
use heddle_grammar::Dialect;

libfuzzer_sys::fuzz_target!(|text: &str| constraints::check(text, Dialect::K8s));
