// Exports the crate's `Policy`, as heddle-policy.json and config.schema.json describe it.
// `heddle policy build` rewrites this file.
#[cfg_attr(not(target_family = "wasm"), allow(dead_code))]
mod heddle_export {
    use std::hint::black_box;

    use heddle_sdk::v0_2::Value;
    use heddle_sdk::v0_2::trust::{
        Admission, Needs, NodeTrust, Subject, TrustPolicy, Verdict, Workload,
    };

    include!("description.rs");
    include!("defaults.rs");

    // `black_box` keeps the author's functions from being inlined, so a fault can name them.
    impl TrustPolicy for Described {
        fn schema() -> Value {
            schema()
        }

        fn validate(&self) -> Result<Needs, String> {
            black_box(super::Policy::validate as fn(&_) -> _)(&self.0)
        }

        fn appraise(&self, subject: &Subject) -> Verdict {
            black_box(super::Policy::appraise as fn(&_, &_) -> _)(&self.0, subject)
        }

        fn admit(&self, workload: &Workload, node: &NodeTrust) -> Admission {
            black_box(super::Policy::admit as fn(&_, &_, &_) -> _)(&self.0, workload, node)
        }
    }

    heddle_sdk::export_trust_0_2!(Described, name = NAME, version = VERSION);
}
