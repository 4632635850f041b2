//! Policies for version 0.2 of the interface. This is a sharing policy; [`trust`] has the other kind.
//!
//! ```
//! use heddle_sdk::config::Duration;
//! use heddle_sdk::v0_2::testing::Cluster;
//! use heddle_sdk::v0_2::{Grant, Plan, SharingPolicy, View};
//!
//! /// Every partition with the hint lends its older GPUs to every other.
//! #[derive(serde::Deserialize)]
//! #[serde(deny_unknown_fields)]
//! struct OlderGpus {
//!     grace: Duration,
//! }
//!
//! impl SharingPolicy for OlderGpus {
//!     fn plan(&self, view: &View) -> Plan {
//!         let mut plan = Plan::default();
//!         for lender in view.lendable().filter(|lender| !lender.exclusive) {
//!             plan.grants.push(Grant {
//!                 nodes: Some("gpu.model != H100".into()),
//!                 grace: self.grace.to_string(),
//!                 ..Grant::new(&lender.name)
//!             });
//!         }
//!         plan
//!     }
//! }
//!
//! heddle_sdk::export_sharing_0_2!(OlderGpus);
//!
//! # fn main() {
//! let mut cluster = Cluster::new(&[("lab", 8), ("ads", 8)]).exclusive("ads");
//! let plan = cluster.plan::<OlderGpus>(r#"{"grace": "1m"}"#).unwrap();
//! assert_eq!(cluster.describe(&plan), ["lab -> ads, nodes gpu.model != H100"]);
//! # }
//! ```

mod plan;
pub mod schema;
mod sharing;
pub mod testing;
pub mod trust;
mod view;

pub use serde_json::{Value, json};

pub use self::bindings::heddle::policy::cluster::{
    Amount, Demand, GrantUse, Loan, Needs, NodeGroup, Partition, Usage, View,
};
use self::bindings::heddle::policy::common::Description;
pub use self::bindings::heddle::policy::common::{Clock, Entry, Mentions, Weekday};
pub use self::bindings::heddle::policy::lending::{
    Cap, Grant, GrantOrder, PartitionSet, Plan, Refusal, Weight,
};
pub use self::plan::Rebalance;
pub use self::sharing::SharingPolicy;
pub use self::view::Amounts;

#[doc(hidden)]
pub mod bindings {
    wit_bindgen::generate!({
        path: "../../wit/0.2",
        // The world's name becomes that of a macro, and 0.1 has taken its own.
        inline: "package heddle:sdk;
            world sharing-policy-next { include heddle:policy/sharing-policy@0.2.0; }",
        world: "heddle:sdk/sharing-policy-next",
        generate_all,
        additional_derives: [PartialEq],
        pub_export_macro: true,
        export_macro_name: "export_sharing_world_0_2",
        default_bindings_module: "heddle_sdk::v0_2::bindings",
    });
}

/// Writes a line to the scheduler's log; in a native test, to standard error.
pub fn log(message: &str) {
    if cfg!(target_family = "wasm") {
        bindings::heddle::policy::host::log(message);
    } else {
        eprintln!("{message}");
    }
}

/// What the export macros know of a policy's crate.
#[doc(hidden)]
pub trait Export {
    type Policy;
    const NAME: &str;
    const VERSION: &str;
}

fn describe<E: Export>(config_schema: &Value) -> Description {
    Description {
        name: E::NAME.to_owned(),
        version: E::VERSION.to_owned(),
        config_schema: config_schema.to_string(),
    }
}

fn value_of<'a>(entries: &'a [Entry], key: &str) -> Option<&'a str> {
    entries.iter().find(|entry| entry.key == key).map(|entry| entry.value.as_str())
}

#[expect(clippy::derivable_impls, reason = "the type is generated")]
impl Default for Mentions {
    fn default() -> Self {
        Self { partitions: Vec::new(), queues: Vec::new(), resources: Vec::new() }
    }
}
