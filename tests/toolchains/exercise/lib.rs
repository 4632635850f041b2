//! Misbehaves as its config says. The SDK has its own tests.

use std::hint::black_box;

use heddle_sdk::v0_2::{Plan, SharingPolicy, View};

include!("../generated/export.rs");

#[derive(serde::Deserialize)]
struct Policy {
    r#do: String,
}

impl SharingPolicy for Policy {
    fn plan(&self, view: &View) -> Plan {
        match self.r#do.as_str() {
            "crash" => crash(view),
            "spin" => spin(),
            "hoard" => hoard(),
            _ => {}
        }
        Plan::default()
    }
}

fn crash(view: &View) {
    view.datum("absent").expect("no such datum");
}

#[inline(never)]
fn spin() {
    while black_box(true) {}
}

#[inline(never)]
fn hoard() {
    while black_box(true) {
        black_box(Vec::<u8>::with_capacity(8 << 20).leak());
    }
}
