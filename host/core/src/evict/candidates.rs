//! The runs whose eviction could help one task: on the node, under its limits, and in its counts.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use super::Victim;
use super::plan::{ENOUGH_CHOICES, Harm, Search};
use crate::ids::{AccountId, NodeId, RunId};
use crate::tally::When;
use crate::{EvictionReason, Scheduler};

impl Scheduler {
    /// Returns false if no eviction can bring the task under its limits.
    pub(super) fn gather_limit_users(&mut self, search: &mut Search<'_>) -> bool {
        let (shape, claim) = (&*search.member.shape, search.claim);
        if claim.guarantor.is_some() {
            self.update_excess();
        }
        let home = &self.partitions[shape.needs.home];
        for deficit in &search.deficits {
            let is_under =
                |account: AccountId| self.accounts.chain(account).any(|id| id == deficit.account);
            let has_loans =
                self.accounts[deficit.account].borrowed.get(deficit.resource).at(When::Settled) > 0;
            let loans = home.loans.iter().rev().copied().take_while(|_| has_loans);
            let own_leaf = self.accounts.of_queue(shape.home_account);
            let outranked = self.accounts[own_leaf]
                .runs
                .iter()
                .take_while(|(it, _)| claim.by_priority && *it < shape.needs.priority);
            let leaves = self
                .leaves_above_guarantee(shape, claim, None)
                .map(|it| it.leaf)
                .filter(|leaf| is_under(*leaf));
            let at_home = leaves
                .flat_map(|leaf| &self.accounts[leaf].runs)
                .chain(outranked)
                .map(|(_, run)| run.0);

            let units_of = |run: &RunId| {
                let seat = &self.runs[*run].seat;
                if is_under(seat.account) { seat.request().get(deficit.resource) } else { 0 }
            };
            let (mut missing, mut found, mut gangs) = (deficit.units, 0, BTreeSet::new());
            for id in loans.chain(at_home) {
                // Whichever of a gang's tasks can be taken frees what all of them use.
                let seat = &self.runs[id].seat;
                let gang = seat.shape.needs.is_in_gang.then_some(seat.task.job);
                if gang.map_or_else(|| units_of(&id) == 0, |job| gangs.contains(&job)) {
                    continue;
                }
                let Some(victim) = self.as_victim(shape, claim, id, search.bid) else { continue };
                gangs.extend(gang);
                let units: i64 = victim.runs.iter().map(units_of).sum();
                if units > 0 {
                    search.limit_users.push(id);
                    (missing, found) = (missing - units, found + 1);
                    if missing <= 0 && found >= ENOUGH_CHOICES {
                        break;
                    }
                }
            }
            if missing > 0 {
                return false;
            }
        }
        true
    }

    /// All that could be evicted to seat the task on `node`, the least harmful first.
    pub(super) fn candidates(&self, search: &mut Search<'_>, node: NodeId) -> Vec<Victim> {
        let shape = &*search.member.shape;
        let mut leads = [&self.nodes[node].runs[..], &search.limit_users].concat();
        if shape.has_counts() && !self.will_pass(shape, node) {
            for count in shape.counts.iter().filter(|count| count.gains_by_a_fall()) {
                let scope = self.counters[count.counter].scope;
                let Some(domain) = self.attributes.value(node, scope) else { continue };
                leads.extend(
                    search
                        .unwelcome
                        .entry((count.counter, domain))
                        .or_insert_with(|| {
                            let runs = self
                                .attributes
                                .with_value(scope, domain)
                                .nodes()
                                .flat_map(|it| &self.nodes[it].runs);
                            runs.copied()
                                .filter(|run| {
                                    self.counters_of(&self.runs[*run].seat).contains(&count.counter)
                                })
                                .collect()
                        })
                        .iter(),
                );
            }
        }
        leads.retain(|run| search.harm != Harm::Loans || self.runs[*run].seat.is_loan());
        leads.sort_unstable();
        leads.dedup();
        let harm = |victim: &Victim| match victim.reason {
            EvictionReason::Reclaim => (Harm::Loans, 0),
            EvictionReason::Guarantee => {
                (Harm::Guarantee, self.runs[victim.lead].seat.shape.needs.priority)
            }
            _ => (Harm::Priority(self.runs[victim.lead].seat.shape.needs.priority), 0),
        };
        let victims = leads
            .into_iter()
            .filter_map(|lead| self.as_victim(shape, search.claim, lead, search.bid));
        let mut victims: Vec<_> = victims.filter(|victim| harm(victim).0 <= search.harm).collect();
        victims.sort_by_key(|victim| (harm(victim), Reverse(victim.lead)));
        // Each task of a gang on the node stands for the same victim.
        let mut seen = BTreeSet::new();
        victims.retain(|victim| seen.insert(victim.runs[0]));
        victims
    }
}
