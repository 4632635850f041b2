//! The input is tried as the body of each request that the scenario reader reads.

#![no_main]

use heddle_fuzz::confined;
use heddle_scenario::requests;

libfuzzer_sys::fuzz_target!(|body: &str| {
    confined::run(|_| {
        let errors = [
            requests::new_job(body).err(),
            requests::node("a", body).err(),
            requests::labels(body).err(),
            requests::claims(body).err(),
            requests::policy(body).err(),
            requests::policy_in_place_of(body, Ok("builtin:tenants")).err(),
        ];
        for error in errors.into_iter().flatten() {
            drop(error.to_string());
        }
    });
});
