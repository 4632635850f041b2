//! Says when a rule that protects running work is all that keeps a unit waiting.

use heddle_units::{Quantity, format_duration};

use super::{EFFORT_PER_SEARCH, Explainer, Reason, Remedy, TaskReport};
use crate::api::EvictionReason;
use crate::api::sharing::{Grant, Rebalance};
use crate::ledger::{Allocation, Ledger, Run, Txn};
use crate::lending::{GrantId, Lending};
use crate::plan::{Evictor, Proposal, Waiver};
use crate::work::Unit;
use crate::world::World;

/// The rules to set aside in turn, each with whether the unit would then borrow.
const TRIALS: [(Waiver, bool); 8] = [
    (Waiver::MinRuntime, false),
    (Waiver::Victory, false),
    (Waiver::MinRuntime, true),
    (Waiver::Victory, true),
    (Waiver::Rebalance, true),
    (Waiver::Weight, true),
    (Waiver::WeightAndRebalance, true),
    (Waiver::Rank, true),
];

impl Explainer<'_> {
    /// Plans for the unit without each rule in turn, and reports the first that then lets it start.
    pub(super) fn report_protection(
        &self,
        txn: &mut Txn<'_>,
        unit: &Unit,
        report: &mut TaskReport,
    ) {
        let world = txn.world();
        let start = world.effort().read();
        for (rule, borrows) in TRIALS {
            if world.effort().since(start) > EFFORT_PER_SEARCH {
                return;
            }
            if !self.could_be_in_the_way(txn, unit, rule, borrows) {
                continue;
            }
            let evictor = Evictor { waiver: Some(rule), ..Evictor::new(self.free_room) };
            let planned =
                if borrows { evictor.on_loan(txn, unit) } else { evictor.at_home(txn, unit) };
            let Ok(proposal) = planned else { continue };
            let protection = Protection { world, ledger: txn, lending: self.free_room.lending };
            let Some((reason, words, change)) = protection.describe(rule, &proposal) else {
                continue;
            };
            report.reason = reason;
            report.summary = format!("{words}; {}", report.summary);
            let example = world.node_name(proposal.allocations[0].node).to_owned();
            report.remedies.insert(0, Remedy { reason, change, nodes: 1, example });
            return;
        }
    }

    /// False if a trial without the rule could find nothing. A trial costs as much as the unit's turn.
    fn could_be_in_the_way(&self, txn: &Txn<'_>, unit: &Unit, rule: Waiver, borrows: bool) -> bool {
        let world = txn.world();
        let mut homes = unit.groups().map(|group| group[0].shape.needs.home);
        if borrows && homes.all(|home| self.free_room.lending.grants_to(home).is_empty()) {
            return false;
        }
        match rule {
            Waiver::MinRuntime => {
                world.queues().ids().any(|queue| !world.queues()[queue].min_runtime().is_zero())
            }
            // For a plain task, the trial costs less than a look at every run.
            Waiver::Victory if unit.is_gang() || unit.members[0].shape.has_counts() => {
                txn.has_any_victory(world)
            }
            _ => true,
        }
    }
}

struct Protection<'a> {
    world: &'a World,
    ledger: &'a Ledger,
    lending: &'a Lending,
}

/// The reason, the same in words, and the remedy.
type Finding = (Reason, String, String);

impl Protection<'_> {
    /// `None` if the rule protects no victim of the proposal.
    fn describe(&self, rule: Waiver, proposal: &Proposal) -> Option<Finding> {
        let mut victims = Vec::from_iter(proposal.victims.iter());
        // Of several under `min-runtime`, the youngest says how long the wait is.
        victims.sort_by_key(|victim| std::cmp::Reverse(self.ledger.run(victim.lead).started));
        victims.into_iter().find_map(|victim| {
            let run = self.ledger.run(victim.lead);
            let mut places = proposal.allocations.iter();
            let own = places.find(|own| own.partition == run.allocation.partition)?;
            let is_recall = victim.reason == EvictionReason::Recall;
            match rule {
                _ if victim.reason == EvictionReason::Reclaim => None,
                Waiver::MinRuntime if !is_recall => self.min_runtime(run),
                Waiver::Victory => self.victory(own, run),
                Waiver::Rank if is_recall => self.rank(own, run),
                Waiver::Weight if is_recall => self.weight(own, run),
                Waiver::Rebalance if is_recall => self.rebalance(own, run),
                Waiver::WeightAndRebalance if is_recall => {
                    let (reason, words, change) = self.weight(own, run)?;
                    Some((reason, words, format!("{change}, and rebalance further")))
                }
                _ => None,
            }
        })
    }

    /// Such as "`train` on n1".
    fn name(&self, run: &Run) -> String {
        let job = &self.ledger.job(run.allocation.task.job).name;
        format!("`{job}` on {}", self.world.node_name(run.allocation.node))
    }

    fn min_runtime(&self, run: &Run) -> Option<Finding> {
        let least = self.world.queues()[run.allocation.shape.needs.queue].min_runtime();
        let until = Some(run.started + least).filter(|until| *until > self.world.now())?;
        let words = format!(
            "{} has a `min-runtime` of {}, which protects it until {until}",
            self.name(run),
            format_duration(least)
        );
        Some((Reason::MinRuntime, words, format!("wait until {until}")))
    }

    fn victory(&self, own: &Allocation, run: &Run) -> Option<Finding> {
        let name = self.name(run);
        let words = format!("{name} has won its room from this queue, which may not take it back");
        let finding = (Reason::Contested, words, format!("wait for {name} to end"));
        self.ledger.has_beaten(run.id, &own.shape).then_some(finding)
    }

    fn rank(&self, own: &Allocation, run: &Run) -> Option<Finding> {
        let own_rank = self.lending.precedence(GrantId::of(own)?).rank;
        let rank = Some(self.lending.rank_of(&run.allocation)).filter(|rank| *rank > own_rank)?;
        let words =
            format!("the loan of {} has rank {rank}, above this task's {own_rank}", self.name(run));
        Some((Reason::Rank, words, format!("have the policy give it a rank above {rank}")))
    }

    fn weight(&self, own: &Allocation, run: &Run) -> Option<Finding> {
        let with_weight = |loan: &Allocation| {
            let home = loan.shape.needs.home;
            let weight = self.lending.precedence(GrantId::of(loan)?).weight_of(home);
            let weight = Quantity::from_unsigned_units(weight, Grant::UNIT_WEIGHT as u32);
            Some(format!("`{}` (weight {weight})", self.world.partition_name(home)))
        };
        self.has_same_rank(own, run)?;
        let words = format!(
            "displacing {} would leave {} with less, for its weight, than {}",
            self.name(run),
            with_weight(&run.allocation)?,
            with_weight(own)?
        );
        let home = self.world.partition_name(own.shape.needs.home);
        Some((Reason::Weight, words, format!("have the policy give `{home}` a higher weight")))
    }

    fn rebalance(&self, own: &Allocation, run: &Run) -> Option<Finding> {
        self.has_same_rank(own, run)?;
        let why = match self.lending.precedence(GrantId::of(own)?).rebalance {
            Rebalance::Never => "the grant's `rebalance` is `never`".to_owned(),
            Rebalance::UpTo(most) => {
                let grace = run.allocation.loan?.grace;
                (run.unsaved_at(self.world.now() + grace) > most).then_some(())?;
                let most = format_duration(most);
                format!("it would lose more than the grant's `rebalance` of {most}")
            }
            Rebalance::Always => return None,
        };
        let words = format!("by weight it could displace {}, but {why}", self.name(run));
        Some((Reason::Rebalance, words, "have the policy rebalance further".to_owned()))
    }

    fn has_same_rank(&self, own: &Allocation, run: &Run) -> Option<()> {
        let own_rank = self.lending.precedence(GrantId::of(own)?).rank;
        (self.lending.rank_of(&run.allocation) == own_rank).then_some(())
    }
}
