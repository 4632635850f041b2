//! The trait that a sharing policy implements, and its export.

use std::mem::ManuallyDrop;

use serde::de::DeserializeOwned;

use super::bindings::exports::heddle::policy::sharing::Guest;
use super::{Description, Export, Mentions, Needs, Plan, Value, View, json, log};
use crate::config;

/// A sharing policy. The type is its config, which is read afresh for each call.
pub trait SharingPolicy: DeserializeOwned {
    /// A JSON Schema of the config, which [`schema`](super::schema) helps to write. The host checks a
    /// config against it.
    fn schema() -> Value {
        json!({"type": "object"})
    }

    /// Says what the policy must see besides the partitions and their capacity. An error refuses a
    /// config that parses but makes no sense.
    fn validate(&self) -> Result<Needs, String> {
        Ok(Needs::default())
    }

    /// Says who may borrow what, from now until the next plan.
    fn plan(&self, view: &View) -> Plan;
}

impl<E: Export<Policy: SharingPolicy>> Guest for E {
    fn describe() -> Description {
        super::describe::<E>(&E::Policy::schema())
    }

    fn validate(config: String) -> Result<Needs, String> {
        crate::log_panics(log);
        config::parse::<E::Policy>(&config)?.validate()
    }

    fn plan(config: String, view: View) -> Result<Plan, String> {
        crate::log_panics(log);
        // The instance ends with the call, so freeing the view's many lists would be wasted fuel.
        let view = ManuallyDrop::new(view);
        Ok(config::parse::<E::Policy>(&config)?.plan(&view))
    }
}

/// Makes a [`SharingPolicy`](crate::v0_2::SharingPolicy) the export of this crate's component. It has the crate's
/// name and version, unless `name = "..."` follows, and after that `version = "..."`.
#[macro_export]
macro_rules! export_sharing_0_2 {
    ($policy:ident) => {
        $crate::export_sharing_0_2!($policy, name = env!("CARGO_PKG_NAME"));
    };
    ($policy:ident, name = $name:expr) => {
        $crate::export_sharing_0_2!($policy, name = $name, version = env!("CARGO_PKG_VERSION"));
    };
    ($policy:ident, name = $name:expr, version = $version:expr) => {
        #[cfg(target_family = "wasm")]
        const _: () = {
            struct Component;

            impl $crate::v0_2::Export for Component {
                type Policy = $policy;
                const NAME: &str = $name;
                const VERSION: &str = $version;
            }

            $crate::v0_2::bindings::export_sharing_world_0_2!(
                Component with_types_in $crate::v0_2::bindings
            );
        };

        // Natively nothing is exported, but the policy must not look like dead code.
        const _: fn(&$policy, &$crate::v0_2::View) -> $crate::v0_2::Plan =
            $crate::v0_2::SharingPolicy::plan;
    };
}

/// Only the partitions and their capacity.
impl Default for Needs {
    fn default() -> Self {
        Self {
            mentions: Mentions::default(),
            usage: false,
            loans: false,
            demand: false,
            data: false,
            zones: Vec::new(),
            nodes: Vec::new(),
            jobs: Vec::new(),
            options: Vec::new(),
        }
    }
}
