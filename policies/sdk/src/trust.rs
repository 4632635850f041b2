//! Trust policies: the trait, its types, and conveniences on them.
//!
//! ```
//! use heddle_sdk::trust::{Admission, Claims, NodeTrust, TrustPolicy, Verdict, Workload};
//!
//! /// Loans run only on nodes with Secure Boot.
//! #[derive(serde::Deserialize)]
//! struct CarefulLoans {}
//!
//! impl TrustPolicy for CarefulLoans {
//!     fn appraise(&self, claims: &Claims) -> Verdict {
//!         match claims.secure_boot {
//!             Some(true) => Verdict::new(1, 600_000, "Secure Boot is on"),
//!             _ => Verdict::untrusted("Secure Boot is not known to be on"),
//!         }
//!     }
//!
//!     fn admit(&self, workload: &Workload, node: &NodeTrust) -> Admission {
//!         if workload.borrowed && node.level == 0 {
//!             return Admission::Deny("a loan needs Secure Boot".into());
//!         }
//!         Admission::Allow
//!     }
//! }
//!
//! heddle_sdk::export_trust!(CarefulLoans);
//!
//! # fn main() {
//! let verdict = CarefulLoans {}.appraise(&Claims::new("a"));
//! assert_eq!(verdict.level, 0);
//! # }
//! ```

use serde::de::DeserializeOwned;

use self::bindings::exports::heddle::policy::trust::Guest;
pub use self::bindings::heddle::policy::appraisal::{
    Admission, Claims, Event, NodeTrust, Pcr, TrustState, Verdict, Workload,
};
use crate::{Entry, Mentions, config};

#[doc(hidden)]
pub mod bindings {
    wit_bindgen::generate!({
        path: "../../wit/0.1",
        world: "trust-policy",
        with: {
            "heddle:policy/common@0.1.0": crate::bindings::heddle::policy::common,
            "heddle:policy/host@0.1.0": crate::bindings::heddle::policy::host,
        },
        additional_derives: [PartialEq, Eq],
        pub_export_macro: true,
        export_macro_name: "export_trust_world",
        default_bindings_module: "heddle_sdk::trust::bindings",
    });
}

/// A trust policy. The type is its config, which is read afresh for each call.
pub trait TrustPolicy: DeserializeOwned {
    /// Refuses a config that parses but makes no sense, and lists the names that it uses.
    fn validate(&self) -> Result<Mentions, String> {
        Ok(Mentions::default())
    }

    /// Says how far a node is trusted, and for how long.
    fn appraise(&self, claims: &Claims) -> Verdict;

    /// Says whether a class of tasks may run on a class of nodes.
    fn admit(&self, _workload: &Workload, _node: &NodeTrust) -> Admission {
        Admission::Allow
    }
}

impl<P: TrustPolicy> Guest for P {
    fn validate(config: String) -> Result<Mentions, String> {
        crate::log_panics(crate::log);
        TrustPolicy::validate(&config::parse::<P>(&config)?)
    }

    fn appraise(config: String, claims: Claims) -> Result<Verdict, String> {
        crate::log_panics(crate::log);
        Ok(TrustPolicy::appraise(&config::parse::<P>(&config)?, &claims))
    }

    fn admit(config: String, workload: Workload, node: NodeTrust) -> Result<Admission, String> {
        crate::log_panics(crate::log);
        Ok(TrustPolicy::admit(&config::parse::<P>(&config)?, &workload, &node))
    }
}

/// Makes a [`TrustPolicy`] the export of this crate's component.
#[macro_export]
macro_rules! export_trust {
    ($policy:ident) => {
        #[cfg(target_family = "wasm")]
        $crate::trust::bindings::export_trust_world!($policy with_types_in $crate::trust::bindings);

        // Natively nothing is exported, but the policy must not look like dead code.
        const _: fn(&$policy, &$crate::trust::Claims) -> $crate::trust::Verdict =
            $crate::trust::TrustPolicy::appraise;
    };
}

impl Claims {
    /// For tests: a node that has proved nothing.
    pub fn new(node: &str) -> Self {
        let (attributes, pcrs, facts) = Default::default();
        Self { node: node.to_owned(), attributes, at: 0, pcrs, secure_boot: None, facts }
    }

    /// A PCR, if the quote covers it.
    pub fn pcr(&self, bank: &str, index: u8) -> Option<&Pcr> {
        self.pcrs.iter().find(|pcr| pcr.index == index && pcr.bank == bank)
    }

    /// What the operator has set under `key`.
    pub fn attribute(&self, key: &str) -> Option<&str> {
        value_of(&self.attributes, key)
    }
}

impl Verdict {
    /// A level for `lifetime` milliseconds from the evidence's time.
    pub fn new(level: u32, lifetime: u64, reason: impl Into<String>) -> Self {
        Self { level, attributes: Vec::new(), lifetime, reason: reason.into(), options: Vec::new() }
    }

    /// Level 0, until the next verdict.
    pub fn untrusted(reason: impl Into<String>) -> Self {
        Self::new(0, u64::MAX, reason)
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
        let (tags, job_tags, facts) = Default::default();
        Self { queue: queue.to_owned(), user: None, tags, job_tags, borrowed: false, facts }
    }

    /// Whether its queue is `subtree` or lies under it.
    pub fn is_in(&self, subtree: &str) -> bool {
        crate::is_in_subtree(&self.queue, subtree)
    }
}

fn value_of<'a>(entries: &'a [Entry], key: &str) -> Option<&'a str> {
    entries.iter().find(|entry| entry.key == key).map(|entry| entry.value.as_str())
}
