//! Places all the members of a unit or none, whatever way each member's place is found.
//!
//! Totals rule out what is hopeless. Greedy passes then place most gangs, and an exact search the rest.
//! Packing a gang is NP-hard, so both have a budget, which is counted in steps and effort.

mod budget;
mod census;
mod domains;
mod exact;
mod greedy;
mod limits;
mod loads;
mod supply;

use self::budget::Budget;
pub(crate) use self::census::Census;
pub(crate) use self::domains::domains_to_join;
pub(super) use self::domains::keeps_to_one_domain;
use self::domains::{best_first, gathered_groups};
pub(crate) use self::greedy::Pass;
pub(super) use self::greedy::one_pass;
use self::supply::Supply;
pub(crate) use self::supply::{Depth, Source};
use super::{Attempt, Proposal, Waits};
use crate::bitmap::NodeSet;
use crate::effort;
use crate::ids::{CounterId, KeyId};
use crate::ledger::{Ledger, Txn};
use crate::work::{Member, Shape, Unit};

/// One way to come by room.
pub(super) trait Finder {
    /// Proposes a place for one member. It sees the members before it as running, and their victims as
    /// leaving.
    fn find(
        &mut self,
        txn: &mut Txn<'_>,
        member: &Member,
        attempt: &mut Attempt,
    ) -> Option<Proposal>;

    /// Everywhere that `find` could place a task. `waits` gets what could add to that.
    fn sources(&self, txn: &Txn<'_>, shape: &Shape, waits: &mut Waits) -> Vec<Source>;
}

pub(super) fn place_unit(
    txn: &mut Txn<'_>,
    unit: &Unit,
    attempt: &mut Attempt,
    finder: &mut impl Finder,
) -> Option<Proposal> {
    if let Some(member) = unit.lone_member() {
        return finder.find(txn, member, attempt);
    }
    txn.world().effort().spend(effort::SET * unit.members.len());
    let supply = Supply::new(txn, unit, finder, &mut attempt.waits);
    if !limits::leave_room(txn, unit, &supply, &mut attempt.waits) {
        return None;
    }
    let budget = if attempt.is_hopeless { Budget::of_one_pass(unit) } else { Budget::new(unit) };
    let mut search = Search { unit, supply, attempt, finder, budget };
    let placed = search.run(txn);
    search.attempt.waits.steps += search.budget.steps_taken();
    placed
}

/// The nodes to which some groups of a gang are confined.
#[derive(Clone, Copy, Default)]
struct Arena<'a> {
    nodes: Option<&'a NodeSet>,
    /// `None` is all groups.
    groups: Option<&'a [u32]>,
}

impl<'a> Arena<'a> {
    fn nodes_for(self, member: &Member) -> Option<&'a NodeSet> {
        self.nodes.filter(|_| self.groups.is_none_or(|groups| groups.contains(&member.task.group)))
    }
}

/// The search for one gang's places.
struct Search<'a, F> {
    unit: &'a Unit,
    supply: Supply,
    attempt: &'a mut Attempt,
    finder: &'a mut F,
    budget: Budget,
}

impl<F: Finder> Search<'_, F> {
    fn run(&mut self, txn: &mut Txn<'_>) -> Option<Proposal> {
        let keys = &self.unit.members[0].shape.needs.within;
        if let Some(domains) = domains_to_join(txn.world(), txn, self.unit) {
            return domains.iter().find_map(|nodes| self.place_in(txn, nodes));
        }
        if !keys.is_empty() {
            return keys.iter().find_map(|key| self.place_within(txn, *key));
        }
        self.count(txn, None, None)?;
        let Some((key, groups)) = gathered_groups(txn, self.unit) else {
            return self
                .greedily(txn, Arena::default())
                .or_else(|| self.exactly(txn, Arena::default()));
        };

        // The greedy passes choose among the domains as they do among nodes, by the tasks' preferences.
        let census = self.count(txn, Some(key), Some(&groups))?;
        let domains = Vec::from_iter(census.sufficient_domains());
        let nodes = domains::nodes_of(txn.world(), key, &domains);
        let groups = Some(&groups[..]);
        self.greedily(txn, Arena { nodes: Some(&nodes), groups }).or_else(|| {
            domains.iter().find_map(|domain| {
                let nodes = domains::nodes_of(txn.world(), key, &[*domain]);
                self.exactly(txn, Arena { nodes: Some(&nodes), groups })
            })
        })
    }

    fn place_within(&mut self, txn: &mut Txn<'_>, key: KeyId) -> Option<Proposal> {
        if !self.budget.allows_a_pass() {
            return None;
        }
        let census = self.count(txn, Some(key), None)?;
        for domain in best_first(txn, self.unit, &census) {
            let nodes = domains::nodes_of(txn.world(), key, &[domain]);
            if let Some(proposal) = self.place_in(txn, &nodes) {
                return Some(proposal);
            }
            if !self.budget.allows_a_pass() {
                break;
            }
        }
        None
    }

    fn place_in(&mut self, txn: &mut Txn<'_>, nodes: &NodeSet) -> Option<Proposal> {
        let arena = Arena { nodes: Some(nodes), groups: None };
        self.greedily(txn, arena).or_else(|| self.exactly(txn, arena))
    }

    /// Counts the room for some groups in each domain of `key`. If none has enough, the unit waits
    /// until one has.
    fn count(
        &mut self,
        txn: &mut Txn<'_>,
        key: Option<KeyId>,
        groups: Option<&[u32]>,
    ) -> Option<Census> {
        let mut census = Census::take(
            txn,
            self.supply.kinds(self.unit, txn, groups),
            key,
            self.attempt.contender,
        );
        if census.has_enough() {
            return Some(census);
        }
        census.keep_only_what_is_short();
        self.attempt.waits.add_shortage(census);
        None
    }
}

fn is_counted_by(ledger: &Ledger, member: &Member, counter: CounterId) -> bool {
    ledger.counters_of(member.task, &member.shape).contains(&counter)
}
