//! Write a Heddle policy in Rust. A policy is a plain function of its config and a view, so it can
//! be unit-tested natively.
//!
//! New policies use [`v0_2`]. The other items are for version 0.1 of the interface, apart from
//! [`config`], which serves both. This is a sharing policy of 0.1; [`trust`] has the other kind.
//!
//! ```
//! use heddle_sdk::{Grant, Plan, SharingPolicy, View, config::Millis};
//!
//! /// Every partition with the hint lends to every other.
//! #[derive(serde::Deserialize)]
//! #[serde(deny_unknown_fields)]
//! struct LendAll {
//!     grace: Millis,
//! }
//!
//! impl SharingPolicy for LendAll {
//!     fn plan(&self, view: &View) -> Plan {
//!         let lenders = view.lendable().filter(|lender| !lender.exclusive);
//!         let grants = lenders.map(|lender| Grant {
//!             grace: self.grace.0,
//!             ..Grant::new(lender.id, view.others(lender).map(|other| other.id))
//!         });
//!         Plan { grants: grants.collect(), ..Plan::default() }
//!     }
//! }
//!
//! heddle_sdk::export_sharing!(LendAll);
//! # fn main() {}
//! ```

mod backlog;
pub mod config;
mod load;
mod patience;
mod sharing;
pub mod testing;
pub mod trust;
pub mod v0_2;

#[doc(hidden)]
pub mod bindings {
    wit_bindgen::generate!({
        path: "../../wit/0.1",
        world: "sharing-policy",
        additional_derives: [PartialEq, Eq],
        pub_export_macro: true,
        export_macro_name: "export_sharing_world",
        default_bindings_module: "heddle_sdk::bindings",
    });
}

pub use backlog::Backlog;
pub use bindings::heddle::policy::common::{Entry, Mentions};
pub use bindings::heddle::policy::lending::{
    Cap, Demand, Grant, Loan, Partition, PartitionId, Plan, QueueId, Refusal, ResourceKind, Usage,
    View,
};
pub use load::{Load, deduct, subtract};
pub use patience::Patience;
pub use sharing::SharingPolicy;

/// Writes a line to the scheduler's log; in a native test, to standard error.
pub fn log(message: &str) {
    if cfg!(target_family = "wasm") {
        bindings::heddle::policy::host::log(message);
    } else {
        eprintln!("{message}");
    }
}

fn is_in_subtree(queue: &str, subtree: &str) -> bool {
    queue.strip_prefix(subtree).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}

/// Without this, a panic reaches the operator as a bare trap.
fn log_panics(log: fn(&str)) {
    if cfg!(target_family = "wasm") {
        std::panic::set_hook(Box::new(move |panic| log(&panic.to_string())));
    }
}
