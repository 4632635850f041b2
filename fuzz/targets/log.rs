//! The input is an event log.

#![no_main]

libfuzzer_sys::fuzz_target!(|log: &[u8]| {
    for (id, value) in heddle_attest::replay(log).unwrap_or_default() {
        assert!(id.index < heddle_claims::PCRS && value.len() == id.bank.size());
    }
});
