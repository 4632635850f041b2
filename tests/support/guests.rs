//! The policies in `tests/guests`, as real components.

use std::fs;

use wit_component::{ComponentEncoder, StringEncoding};

/// A guest's frame and its world.
fn kind(name: &str) -> (&'static str, &'static str) {
    if name.starts_with("trust-") {
        ("trust-frame", "trust-policy")
    } else {
        ("frame", "sharing-policy")
    }
}

pub(crate) fn source(name: &str) -> String {
    let read = |name: &str| {
        fs::read_to_string(format!("{}/tests/guests/{name}.wat", env!("CARGO_MANIFEST_DIR")))
            .unwrap()
    };
    match read(name) {
        whole if whole.contains("(module") => whole,
        part => format!("{}{part})", read(kind(name).0)),
    }
}

/// A core module that carries WIT 0.1, as wit-bindgen leaves it.
pub(crate) fn module_with_wit(source: &str, world: &str) -> Vec<u8> {
    let (mut module, mut resolve) =
        (wat::parse_str(source).unwrap(), wit_parser::Resolve::default());
    let package = resolve.push_str("policy.wit", heddle_wit::V0_1).unwrap();
    let world = resolve.select_world(&[package], Some(world)).unwrap();
    wit_component::embed_component_metadata(
        &mut module,
        &resolve,
        world,
        StringEncoding::UTF8,
        false,
    )
    .unwrap();
    module
}

pub(crate) fn encode(source: &str, world: &str) -> Vec<u8> {
    let module = module_with_wit(source, world);
    ComponentEncoder::default().validate(true).module(&module).unwrap().encode().unwrap()
}

pub(crate) fn component(name: &str) -> Vec<u8> {
    encode(&source(name), kind(name).1)
}

/// A sharing guest for a server, whose clock no test can set. It misbehaves once the cluster has a
/// fourth resource, and until then its state grows by a byte with each call.
pub(crate) fn live_component(name: &str) -> Vec<u8> {
    let trigger = "(i32.store (i32.const 108) (i32.add (local.get 10) (i32.const 1))) (if (i32.gt_u (local.get 4) (i32.const 3))";
    encode(
        &source(name).replace("(if (i64.ge_u (local.get $now) (i64.const 10000))", trigger),
        kind(name).1,
    )
}
