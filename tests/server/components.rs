//! The policies in `tests/server/guests`, as real components.

use wit_component::{ComponentEncoder, StringEncoding};

fn encode(source: &str, wit: &str, world: &str) -> Vec<u8> {
    let mut module = wat::parse_str(source).unwrap();
    let mut resolve = wit_parser::Resolve::default();
    let package = resolve.push_str("policy.wit", wit).unwrap();
    let world = resolve.select_world(&[package], Some(world)).unwrap();
    let encoding = StringEncoding::UTF8;
    wit_component::embed_component_metadata(&mut module, &resolve, world, encoding, false).unwrap();
    ComponentEncoder::default().validate(true).module(&module).unwrap().encode().unwrap()
}

/// A policy of WIT 0.1 whose first state is `seed`, of four letters.
pub(crate) fn old_keeper(seed: &str) -> Vec<u8> {
    let source = include_str!("guests/keeper-0.1.wat").replace("SEED", seed);
    encode(&source, heddle_wit::V0_1, "sharing-policy")
}

/// A policy of WIT 0.2 with a name of four letters and a version of three, which is its first state.
pub(crate) fn keeper(name: &str, version: &str) -> Vec<u8> {
    let source =
        include_str!("guests/keeper-0.2.wat").replace("NAME", name).replace("VER", version);
    encode(&source, heddle_wit::V0_2, "sharing-policy")
}

/// A trust policy that trusts the nodes with the label `vetted`.
pub(crate) fn vetter() -> Vec<u8> {
    encode(include_str!("guests/vetter-0.2.wat"), heddle_wit::V0_2, "trust-policy")
}
