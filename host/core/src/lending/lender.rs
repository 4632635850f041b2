//! What is in force for one lender: the plan of its policy, and that of the ceiling.

use super::borrowers::Appeal;
use super::grants::ActiveGrant;
use crate::api::sharing::{Refusal, Slot};
use crate::ids::PartitionId;
use crate::ledger::Layer;
use crate::world::World;

/// One lender's part of one policy's last plan.
#[derive(Default)]
pub(super) struct LenderPlan {
    pub(super) grants: Vec<ActiveGrant>,
    pub(super) refusals: Vec<Refusal>,
    /// False until the first plan. Running loans are held to the last one even while it is closed.
    pub(super) has_answered: bool,
    /// False from a fault or a change of policy until the next plan.
    pub(super) is_open: bool,
}

impl LenderPlan {
    pub(super) fn release(self, world: &mut World) {
        for grant in self.grants {
            grant.release(world);
        }
    }

    /// The policy's own words on why it does not lend to `borrower`.
    pub(super) fn refusal(&self, borrower: PartitionId) -> Option<&str> {
        let addressed_to = |borrower| self.refusals.iter().find(|it| it.borrower == borrower);
        let refusal = addressed_to(Some(borrower.0)).or_else(|| addressed_to(None))?;
        Some(&refusal.reason)
    }
}

#[derive(Default)]
pub(super) struct Lender {
    pub(super) own: LenderPlan,
    /// `None` while there is no ceiling.
    pub(super) ceiling: Option<LenderPlan>,
    /// Whether some loan has no grant, and so must be matched again whatever the next plan says.
    pub(super) has_unmatched_loans: bool,
    /// Whether it lent whole nodes before a restart. This counts until its policies have answered.
    pub(super) has_lent_whole_nodes: bool,
    /// As of the last measuring.
    pub(super) appeal: Appeal,
}

impl Lender {
    pub(super) fn is_open(&self) -> bool {
        self.own.is_open && self.ceiling.as_ref().is_none_or(|ceiling| ceiling.is_open)
    }

    pub(super) fn has_all_plans(&self) -> bool {
        self.own.has_answered && self.ceiling.as_ref().is_none_or(|ceiling| ceiling.has_answered)
    }

    pub(super) fn plan(&self, layer: Layer) -> Option<&LenderPlan> {
        match layer {
            Layer::Own => Some(&self.own),
            Layer::Ceiling => self.ceiling.as_ref(),
        }
    }

    /// For a slot that has a policy.
    pub(super) fn plan_mut(&mut self, layer: Layer) -> &mut LenderPlan {
        match layer {
            Layer::Own => &mut self.own,
            Layer::Ceiling => self.ceiling.get_or_insert_default(),
        }
    }

    pub(super) fn grants(&self, layer: Layer) -> &[ActiveGrant] {
        self.plan(layer).map_or(&[], |plan| &plan.grants)
    }

    pub(super) fn all_grants(&self) -> impl Iterator<Item = &ActiveGrant> {
        self.own.grants.iter().chain(self.grants(Layer::Ceiling))
    }

    pub(super) fn lends_whole_nodes(&self) -> bool {
        (self.has_lent_whole_nodes && !self.has_all_plans())
            || self.all_grants().any(|grant| grant.terms.is_whole)
    }
}

pub(super) fn layer_of(slot: Slot) -> Layer {
    if slot == Slot::Ceiling { Layer::Ceiling } else { Layer::Own }
}
