//! Sharing policies for version 0.2 of the interface, which is not yet frozen.
//!
//! The view is that of 0.1. A grant also says who comes first, and the host does the displacing.
//!
//! ```
//! use heddle_sdk::View;
//! use heddle_sdk::v0_2::{Grant, Plan, SharingPolicy};
//!
//! /// `pool` lends to all, and `urgent` displaces the others.
//! #[derive(serde::Deserialize)]
//! struct Ranked {}
//!
//! impl SharingPolicy for Ranked {
//!     fn plan(&self, view: &View) -> Plan {
//!         let mut plan = Plan::default();
//!         if let (Some(pool), Some(urgent)) = (view.partition("pool"), view.partition("urgent")) {
//!             plan.grants.push(Grant { rank: 1, ..Grant::new(pool.id, [urgent.id]) });
//!             plan.grants.push(Grant::new(pool.id, view.others(pool).map(|other| other.id)));
//!         }
//!         plan
//!     }
//! }
//!
//! heddle_sdk::export_sharing_0_2!(Ranked);
//! # fn main() {}
//! ```

use std::mem::ManuallyDrop;

use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use self::bindings::exports::heddle::policy::sharing::Guest;
pub use self::bindings::heddle::policy::lending::{
    Cap, Follows, Grant, GrantOrder, Plan, Rebalance, Refusal, Weight,
};
pub use crate::shared_lists::SetId;
use crate::{Mentions, PartitionId, View, config};

#[doc(hidden)]
pub mod bindings {
    wit_bindgen::generate!({
        path: "../../wit/0.2",
        // The world's name becomes that of a macro, and 0.1 has taken its own.
        inline: "package heddle:sdk;
            world sharing-policy-next { include heddle:policy/sharing-policy@0.2.0; }",
        world: "heddle:sdk/sharing-policy-next",
        generate_all,
        with: {
            "heddle:policy/common@0.2.0": crate::bindings::heddle::policy::common,
            "heddle:policy/cluster@0.2.0": crate::bindings::heddle::policy::lending,
        },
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

/// A sharing policy. The type is its config, which is read afresh for each call.
pub trait SharingPolicy: DeserializeOwned {
    /// Refuses a config that parses but makes no sense, and lists the names that it uses.
    fn validate(&self) -> Result<Mentions, String> {
        Ok(Mentions::default())
    }

    /// Says who may borrow what, from now until the next plan.
    fn plan(&self, view: &View) -> Plan;
}

impl<P: SharingPolicy> Guest for P {
    fn validate(config: String) -> Result<Mentions, String> {
        crate::log_panics(log);
        SharingPolicy::validate(&config::parse::<P>(&config)?)
    }

    fn plan(config: String, view: View) -> Result<Plan, String> {
        crate::log_panics(log);
        // The instance ends with the call, so freeing the view's many lists would be wasted fuel.
        let view = ManuallyDrop::new(view);
        Ok(SharingPolicy::plan(&config::parse::<P>(&config)?, &view))
    }
}

/// Makes a [`v0_2::SharingPolicy`](crate::v0_2::SharingPolicy) the export of this crate's component.
#[macro_export]
macro_rules! export_sharing_0_2 {
    ($policy:ident) => {
        #[cfg(target_family = "wasm")]
        $crate::v0_2::bindings::export_sharing_world_0_2!(
            $policy with_types_in $crate::v0_2::bindings
        );

        // Natively nothing is exported, but the policy must not look like dead code.
        const _: fn(&$policy, &$crate::View) -> $crate::v0_2::Plan =
            $crate::v0_2::SharingPolicy::plan;
    };
}

impl Grant {
    /// A grant to every queue of `borrowers`, with no limit, wait, grace, rank or weights.
    pub fn new(lender: PartitionId, borrowers: impl IntoIterator<Item = PartitionId>) -> Self {
        Self {
            lender,
            borrowers: borrowers.into_iter().collect(),
            queues: Vec::new(),
            limit: Vec::new(),
            wait: 0,
            grace: 0,
            rank: 0,
            weights: None,
            rebalance: Rebalance::Never,
            group: 0,
            options: Vec::new(),
        }
    }

    /// The same grant, capped at `amounts`. `u64::MAX` leaves a resource unlimited.
    #[must_use]
    pub fn limited_to(self, amounts: &[u64]) -> Self {
        let caps = (0..).zip(amounts).filter(|(_, amount)| **amount != u64::MAX);
        Self { limit: caps.map(|(kind, &amount)| Cap { kind, amount }).collect(), ..self }
    }
}

impl Plan {
    /// Records why `lender` does not lend to `borrower`, or with `None`, to whoever has no grant.
    pub fn refuse(&mut self, lender: PartitionId, borrower: Option<PartitionId>, reason: &str) {
        self.refusals.push(Refusal { lender, borrower, reason: reason.to_owned() });
    }

    /// Asks to be called again at `time`, unless an earlier call is already asked for.
    pub fn ask_again_at(&mut self, time: u64) {
        self.ask_again = Some(self.ask_again.map_or(time, |earlier| earlier.min(time)));
    }
}

impl Default for Plan {
    fn default() -> Self {
        Self {
            grants: Vec::new(),
            order: GrantOrder::AsListed,
            refusals: Vec::new(),
            follows: Follows::Everything,
            ask_again: None,
            state: Vec::new(),
            options: Vec::new(),
        }
    }
}

/// In a config it is `always`, `never` or a duration.
impl<'de> Deserialize<'de> for Rebalance {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let expected = "`always`, `never` or a duration such as 1h";
        let text = config::text(Value::deserialize(deserializer)?, expected)?;
        match text.as_str() {
            "always" => Ok(Self::Always),
            "never" => Ok(Self::Never),
            _ => match heddle_units::parse_duration(&text) {
                Ok(most) => Ok(Self::UpTo(most.as_millis() as u64)),
                Err(_) => Err(D::Error::custom(format!("`{text}` is not {expected}"))),
            },
        }
    }
}
