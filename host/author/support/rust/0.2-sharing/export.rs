// Exports the crate's `Policy`, as heddle-policy.json and config.schema.json describe it.
// `heddle policy build` rewrites this file.
#[cfg_attr(not(target_family = "wasm"), allow(dead_code))]
mod heddle_export {
    use std::hint::black_box;

    use heddle_sdk::v0_2::{Needs, Plan, SharingPolicy, Value, View};

    include!("description.rs");
    include!("defaults.rs");

    // `black_box` keeps the author's functions from being inlined, so a fault can name them.
    impl SharingPolicy for Described {
        fn schema() -> Value {
            schema()
        }

        fn validate(&self) -> Result<Needs, String> {
            black_box(super::Policy::validate as fn(&_) -> _)(&self.0)
        }

        fn plan(&self, view: &View) -> Plan {
            black_box(super::Policy::plan as fn(&_, &_) -> _)(&self.0, view)
        }
    }

    heddle_sdk::export_sharing_0_2!(Described, name = NAME, version = VERSION);
}
