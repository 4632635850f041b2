//! The trait that a sharing policy implements, and conveniences on its types.

use std::mem::ManuallyDrop;

use serde::de::DeserializeOwned;

use crate::bindings::exports::heddle::policy::sharing::Guest;
use crate::{
    Cap, Grant, Mentions, Partition, PartitionId, Plan, QueueId, Refusal, View, config, deduct,
    subtract,
};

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
        crate::log_panics(crate::log);
        SharingPolicy::validate(&config::parse::<P>(&config)?)
    }

    fn plan(config: String, view: View) -> Result<Plan, String> {
        crate::log_panics(crate::log);
        // The instance ends with the call, so freeing the view's many lists would be wasted fuel.
        let view = ManuallyDrop::new(view);
        Ok(SharingPolicy::plan(&config::parse::<P>(&config)?, &view))
    }
}

/// Makes a [`SharingPolicy`] the export of this crate's component.
#[macro_export]
macro_rules! export_sharing {
    ($policy:ident) => {
        #[cfg(target_family = "wasm")]
        $crate::bindings::export_sharing_world!($policy with_types_in $crate::bindings);

        // Natively nothing is exported, but the policy must not look like dead code.
        const _: fn(&$policy, &$crate::View) -> $crate::Plan = $crate::SharingPolicy::plan;
    };
}

impl View {
    /// The partition with this name.
    pub fn partition(&self, name: &str) -> Option<&Partition> {
        self.partitions.iter().find(|partition| partition.name == name)
    }

    /// The partitions that this policy may lend.
    pub fn lendable(&self) -> impl Iterator<Item = &Partition> {
        self.partitions.iter().filter(|partition| partition.lendable)
    }

    /// Every partition but one.
    pub fn others(&self, one: &Partition) -> impl Iterator<Item = &Partition> {
        self.partitions.iter().filter(|other| other.id != one.id)
    }

    /// Whether a grant for `subtrees` can cover `queue`. A hidden queue might be any.
    pub fn covers(&self, subtrees: &[String], queue: Option<QueueId>) -> bool {
        let Some(queue) = queue.filter(|_| !subtrees.is_empty()) else { return true };
        subtrees.iter().any(|subtree| crate::is_in_subtree(&self.queues[queue as usize], subtree))
    }
}

impl Partition {
    /// The room that its own work leaves, whether lent or not.
    pub fn spare(&self) -> Vec<u64> {
        subtract(&self.capacity, &self.used)
    }

    /// The room that nothing uses.
    pub fn idle(&self) -> Vec<u64> {
        let mut idle = self.spare();
        self.loans.iter().for_each(|loan| deduct(&mut idle, &loan.amounts));
        idle
    }
}

impl Grant {
    /// A grant to every queue of `borrowers`, with no limit, wait or grace.
    pub fn new(lender: PartitionId, borrowers: impl IntoIterator<Item = PartitionId>) -> Self {
        Self {
            lender,
            borrowers: borrowers.into_iter().collect(),
            queues: Vec::new(),
            limit: Vec::new(),
            wait: 0,
            grace: 0,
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

#[expect(clippy::derivable_impls, reason = "the type is generated")]
impl Default for Plan {
    fn default() -> Self {
        Self { grants: vec![], refusals: vec![], ask_again: None, state: vec![], options: vec![] }
    }
}

#[expect(clippy::derivable_impls, reason = "the type is generated")]
impl Default for Mentions {
    fn default() -> Self {
        Self { partitions: vec![], queues: vec![], resources: vec![] }
    }
}
