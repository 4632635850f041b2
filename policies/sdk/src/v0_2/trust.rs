//! Trust policies: the trait, its types, and conveniences on them.
//!
//! ```
//! use heddle_sdk::v0_2::trust::{Needs, Subject, TrustPolicy, Verdict};
//!
//! /// Trusts the nodes that the operator has labelled with one of these kernels.
//! #[derive(serde::Deserialize)]
//! struct Kernels {
//!     kernels: Vec<String>,
//! }
//!
//! impl TrustPolicy for Kernels {
//!     fn validate(&self) -> Result<Needs, String> {
//!         Ok(Needs { labels: true, ..Needs::default() })
//!     }
//!
//!     fn appraise(&self, subject: &Subject) -> Verdict {
//!         match subject.label("kernel") {
//!             Some(kernel) if self.kernels.iter().any(|it| it == kernel) => {
//!                 Verdict::new(1, "1h", "its kernel is listed")
//!             }
//!             _ => Verdict::untrusted("its kernel is not listed"),
//!         }
//!     }
//! }
//!
//! heddle_sdk::export_trust_0_2!(Kernels);
//!
//! # fn main() {
//! let policy = Kernels { kernels: vec!["6.8".into()] };
//! assert_eq!(policy.appraise(&Subject::new("a").with_label("kernel", "6.8")).level, 1);
//! # }
//! ```

use std::fmt::Display;

use serde::de::DeserializeOwned;

use self::bindings::exports::heddle::policy::trust::Guest;
pub use self::bindings::heddle::policy::appraisal::{
    Admission, Event, Evidence, Needs, NodeTrust, Pcr, Subject, TrustState, Verdict, WorkClass,
    Workload,
};
use super::{Description, Entry, Export, Mentions, Value, json, log, value_of};
use crate::config;

#[doc(hidden)]
pub mod bindings {
    wit_bindgen::generate!({
        path: "../../wit/0.2",
        // The world's name becomes that of a macro, and 0.1 has taken its own.
        inline: "package heddle:sdk;
            world trust-policy-next { include heddle:policy/trust-policy@0.2.0; }",
        world: "heddle:sdk/trust-policy-next",
        generate_all,
        with: {
            "heddle:policy/common@0.2.0": crate::v0_2::bindings::heddle::policy::common,
            "heddle:policy/host@0.2.0": crate::v0_2::bindings::heddle::policy::host,
        },
        additional_derives: [PartialEq],
        pub_export_macro: true,
        export_macro_name: "export_trust_world_0_2",
        default_bindings_module: "heddle_sdk::v0_2::trust::bindings",
    });
}

/// A trust policy. The type is its config, which is read afresh for each call.
pub trait TrustPolicy: DeserializeOwned {
    /// A JSON Schema of the config, which [`schema`](super::schema) helps to write. The host checks a
    /// config against it.
    fn schema() -> Value {
        json!({"type": "object"})
    }

    /// Says what the policy must see, and which work it keeps apart. An error refuses a config that
    /// parses but makes no sense.
    fn validate(&self) -> Result<Needs, String> {
        Ok(Needs::default())
    }

    /// Says how far a node is trusted, and for how long.
    fn appraise(&self, subject: &Subject) -> Verdict;

    /// Says whether a class of tasks may run on a class of nodes.
    fn admit(&self, _workload: &Workload, _node: &NodeTrust) -> Admission {
        Admission::Allow
    }
}

impl<E: Export<Policy: TrustPolicy>> Guest for E {
    fn describe() -> Description {
        super::describe::<E>(&E::Policy::schema())
    }

    fn validate(config: String) -> Result<Needs, String> {
        crate::log_panics(log);
        config::parse::<E::Policy>(&config)?.validate()
    }

    fn appraise(config: String, subject: Subject) -> Result<Verdict, String> {
        crate::log_panics(log);
        Ok(config::parse::<E::Policy>(&config)?.appraise(&subject))
    }

    fn admit(config: String, workload: Workload, node: NodeTrust) -> Result<Admission, String> {
        crate::log_panics(log);
        Ok(config::parse::<E::Policy>(&config)?.admit(&workload, &node))
    }
}

/// Makes a [`TrustPolicy`](crate::v0_2::trust::TrustPolicy) the export of this crate's component. It has the crate's
/// name and version, unless `name = "..."` follows, and after that `version = "..."`.
#[macro_export]
macro_rules! export_trust_0_2 {
    ($policy:ident) => {
        $crate::export_trust_0_2!($policy, name = env!("CARGO_PKG_NAME"));
    };
    ($policy:ident, name = $name:expr) => {
        $crate::export_trust_0_2!($policy, name = $name, version = env!("CARGO_PKG_VERSION"));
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

            $crate::v0_2::trust::bindings::export_trust_world_0_2!(
                Component with_types_in $crate::v0_2::trust::bindings
            );
        };

        // Natively nothing is exported, but the policy must not look like dead code.
        const _: fn(&$policy, &$crate::v0_2::trust::Subject) -> $crate::v0_2::trust::Verdict =
            $crate::v0_2::trust::TrustPolicy::appraise;
    };
}

/// Only the nodes that have evidence, and no work apart.
impl Default for Needs {
    fn default() -> Self {
        Self {
            mentions: Mentions::default(),
            labels: false,
            data: false,
            zones: Vec::new(),
            apart: Vec::new(),
            options: Vec::new(),
        }
    }
}

impl WorkClass {
    /// One class for all the tasks that pass the test `jobs`.
    pub fn new(name: &str, jobs: impl Into<String>) -> Self {
        Self { name: name.to_owned(), jobs: jobs.into(), per_user: false }
    }
}

impl Subject {
    /// For tests: a node without labels or evidence.
    pub fn new(node: &str) -> Self {
        Self {
            node: node.to_owned(),
            labels: Vec::new(),
            evidence: None,
            at: 0.0,
            clocks: Vec::new(),
            data: Vec::new(),
            facts: Vec::new(),
        }
    }

    /// For tests: the same node with one more label.
    #[must_use]
    pub fn with_label(mut self, key: &str, value: &str) -> Self {
        self.labels.push(Entry { key: key.to_owned(), value: value.to_owned() });
        self
    }

    /// What the operator has set on the node under `key`.
    pub fn label(&self, key: &str) -> Option<&str> {
        value_of(&self.labels, key)
    }

    /// One value of the operator's data.
    pub fn datum(&self, key: &str) -> Option<&str> {
        value_of(&self.data, key)
    }
}

/// It proves nothing.
impl Default for Evidence {
    fn default() -> Self {
        Self { pcrs: Vec::new(), secure_boot: None, facts: Vec::new() }
    }
}

impl Evidence {
    /// A PCR, if the quote covers it.
    pub fn pcr(&self, bank: &str, index: u8) -> Option<&Pcr> {
        self.pcrs.iter().find(|pcr| pcr.index == index && pcr.bank == bank)
    }
}

impl Verdict {
    /// A level for a `lifetime` from the evidence's time, such as `"10m"`.
    pub fn new(level: u32, lifetime: impl Display, reason: impl Into<String>) -> Self {
        Self {
            level,
            attributes: Vec::new(),
            lifetime: lifetime.to_string(),
            reason: reason.into(),
            options: Vec::new(),
        }
    }

    /// Level 0, until the next verdict.
    pub fn untrusted(reason: impl Into<String>) -> Self {
        Self::new(0, "never", reason)
    }

    /// The same verdict, which also sets `trust.KEY`.
    #[must_use]
    pub fn with(mut self, key: &str, value: impl Into<String>) -> Self {
        self.attributes.push(Entry { key: key.to_owned(), value: value.into() });
        self
    }
}

impl NodeTrust {
    /// For tests: nodes whose verdict is `level`.
    pub fn new(level: u32) -> Self {
        let state = if level == 0 { TrustState::Untrusted } else { TrustState::Trusted };
        Self { state, level, attributes: Vec::new(), facts: Vec::new() }
    }

    /// The verdict's attribute `trust.KEY`.
    pub fn attribute(&self, key: &str) -> Option<&str> {
        value_of(&self.attributes, key)
    }
}

impl Workload {
    /// For tests: tasks of `queue` at home, with no user or tags.
    pub fn new(queue: &str) -> Self {
        Self {
            queue: queue.to_owned(),
            user: None,
            tags: Vec::new(),
            job_tags: Vec::new(),
            borrowed: false,
            facts: Vec::new(),
        }
    }

    /// Whether its queue is `subtree` or lies under it.
    pub fn is_in(&self, subtree: &str) -> bool {
        crate::is_in_subtree(&self.queue, subtree)
    }
}
