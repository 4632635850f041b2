//! Who may evict whom.

use super::Shortfall;
use super::guarantees::Entitlement;
use crate::amounts::{Amounts, ResourceSet};
use crate::api::{EvictionReason, Time};
use crate::ids::{AccountId, PartitionId};
use crate::ledger::{Ledger, Run, Txn, Victim, When};
use crate::lending::{GrantId, Lending};
use crate::plan::{Wait, Waits};
use crate::work::Shape;
use crate::world::World;

/// What a task's rights rest on.
pub(super) enum Basis {
    Home(Entitlement),
    Loan {
        grant: GrantId,
        /// What its unit would add to its home's loans. It is empty for a hold, which is charged already.
        more: Amounts,
    },
}

/// A rule that protects a run from a task which could otherwise take its room.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Waiver {
    MinRuntime,
    Rank,
    Weight,
    Rebalance,
    WeightAndRebalance,
    Victory,
}

impl Waiver {
    /// A victory goes with the rank or the weight that has won it, since new ones undo it.
    fn covers(self, rule: Self) -> bool {
        match self {
            Self::Rank | Self::Weight => rule == self || rule == Self::Victory,
            Self::WeightAndRebalance => rule == Self::Rebalance || Self::Weight.covers(rule),
            Self::MinRuntime | Self::Rebalance | Self::Victory => rule == self,
        }
    }
}

/// Why a task may not evict a run.
pub(super) enum Denial {
    /// Nothing will change that while the run, the nodes and the grants stay as they are.
    NoRight,
    /// The run's queue is not above its guarantee, or the task's is.
    Guarantee,
    /// Its `min-runtime` lasts until then, or it will then have little to lose.
    Until(Time),
    /// Its borrower would be left with too little.
    Weight(Shortfall),
    /// It has beaten the task's queue for this room.
    Victory,
}

impl Denial {
    /// Adds what could lift it. The planner itself waits for a change in the guarantees.
    pub(super) fn add_to(self, waits: &mut Waits) {
        match self {
            Self::NoRight | Self::Guarantee => {}
            Self::Until(time) => waits.add(Wait::Until(time)),
            Self::Weight(shortfall) => waits.add_shortfall(shortfall),
            Self::Victory => waits.add(Wait::ProtectionToEnd),
        }
    }
}

/// A task's rights at this moment, in one partition.
#[derive(Clone, Copy)]
pub(super) struct Rights<'a> {
    pub(super) world: &'a World,
    pub(super) lending: &'a Lending,
    pub(super) shape: &'a Shape,
    pub(super) basis: &'a Basis,
    pub(super) waiver: Option<Waiver>,
    /// For a task at home whose gang needs a loan too. Two such gangs could reclaim from each other
    /// for ever, so victories bind them.
    pub(super) borrows_too: bool,
    /// What the task lacks on the node in question.
    pub(super) short: ResourceSet,
    /// The lowest of its queues that stays within its guarantee.
    pub(super) guarantor: Option<AccountId>,
}

impl<'a> Rights<'a> {
    /// The most that the task could claim on any node.
    pub(super) fn new(
        world: &'a World,
        ledger: &Ledger,
        lending: &'a Lending,
        shape: &'a Shape,
        basis: &'a Basis,
    ) -> Self {
        let guarantor = match basis {
            Basis::Home(entitlement) => entitlement.possible_guarantor(ledger, shape.request()),
            Basis::Loan { .. } => None,
        };
        let short = ResourceSet::default();
        Self { world, lending, shape, basis, waiver: None, borrows_too: false, short, guarantor }
    }

    /// Its rights on a node where it lacks `short`.
    pub(super) fn when_short_of(self, ledger: &Ledger, short: ResourceSet) -> Self {
        let Basis::Home(entitlement) = self.basis else { return self };
        Self {
            short,
            guarantor: entitlement.guarantor(ledger, self.shape.request(), short),
            ..self
        }
    }

    pub(super) fn partition(&self) -> PartitionId {
        match self.basis {
            Basis::Home(_) => self.shape.needs.home,
            Basis::Loan { grant, .. } => grant.lender,
        }
    }

    pub(super) fn by_priority(&self) -> bool {
        self.shape.needs.preempts && self.world.settings().preemption
    }

    pub(super) fn reach_beyond_loans(&self) -> bool {
        self.guarantor.is_some() || self.by_priority()
    }

    pub(super) fn waives(&self, rule: Waiver) -> bool {
        self.waiver.is_some_and(|waiver| waiver.covers(rule))
    }

    /// The right to evict a run. `when` says which tasks of the run's queues count as gone already.
    pub(super) fn against(
        &self,
        ledger: &Ledger,
        run: &Run,
        when: When,
    ) -> Result<EvictionReason, Denial> {
        let other = &run.allocation.shape.needs;
        if run.allocation.partition != self.partition() {
            return Err(Denial::NoRight);
        }
        let reason = match self.basis {
            _ if !other.is_preemptible => return Err(Denial::NoRight),
            Basis::Home(_) if run.allocation.is_loan() && !self.borrows_too => {
                return Ok(EvictionReason::Reclaim);
            }
            Basis::Home(_) if run.allocation.is_loan() => EvictionReason::Reclaim,
            Basis::Home(_) => self.against_home_work(ledger, run, when)?,
            Basis::Loan { grant, more } => self.against_loan(ledger, run, *grant, more, when)?,
        };
        if matches!(reason, EvictionReason::Guarantee | EvictionReason::Priority)
            && !self.waives(Waiver::MinRuntime)
        {
            let safe_until = run.started + self.world.queues()[other.queue].min_runtime();
            if self.world.now() < safe_until {
                return Err(Denial::Until(safe_until));
            }
        }
        if ledger.has_beaten(run.id, self.shape) && !self.waives(Waiver::Victory) {
            return Err(Denial::Victory);
        }
        Ok(reason)
    }

    fn against_home_work(
        &self,
        ledger: &Ledger,
        run: &Run,
        when: When,
    ) -> Result<EvictionReason, Denial> {
        if self.outranks_in_queue(run) {
            Ok(EvictionReason::Priority)
        } else if self.is_above_guarantees(ledger, run, when) {
            Ok(EvictionReason::Guarantee)
        } else {
            Err(Denial::Guarantee)
        }
    }

    pub(super) fn outranks_in_queue(&self, run: &Run) -> bool {
        let own = &self.shape.needs;
        let other = &run.allocation.shape.needs;
        self.by_priority() && own.queue == other.queue && other.priority < own.priority
    }

    /// Succeeds if a victim can be taken now, with those that are booked as leaving gone.
    pub(super) fn allow(&self, ledger: &Ledger, victim: &Victim) -> Result<(), Denial> {
        self.against(ledger, ledger.run(victim.lead), When::Settled).map(drop)
    }

    /// Sorts victims that are booked as leaving so that the task has the right to each just before it
    /// is taken. Returns false if no order does that.
    pub(super) fn order_legally(&self, txn: &mut Txn<'_>, mut victims: &mut [Victim]) -> bool {
        // This works backwards: it puts back a victim that can be the last, then looks among the rest.
        let mut txn = txn.nested();
        while !victims.iter().all(|victim| self.allow(&txn, victim).is_ok()) {
            let Some(last) =
                victims.iter().rposition(|victim| self.put_back_if_allowed(&mut txn, victim))
            else {
                return false;
            };
            victims[last..].rotate_left(1);
            let left = victims.len() - 1;
            victims = &mut victims[..left];
        }
        true
    }

    fn put_back_if_allowed(&self, txn: &mut Txn<'_>, victim: &Victim) -> bool {
        let mut txn = txn.nested();
        txn.keep_running(&victim.runs);
        let is_allowed = self.allow(&txn, victim).is_ok();
        if is_allowed {
            txn.keep();
        }
        is_allowed
    }
}
