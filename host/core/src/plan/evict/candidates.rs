//! The runs whose eviction could help one task: on the node, under its limits, and in its counts.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use super::rights::has_just_won;
use super::search::{ENOUGH_CHOICES, Harm, Search};
use crate::api::EvictionReason;
use crate::fit::{Deficit, will_pass};
use crate::ids::{CounterId, NodeId, RunId, ValueId};
use crate::ledger::{Ledger, Stage, Txn, Victim, When};
use crate::plan::Wait;
use crate::world::World;

impl Search<'_> {
    /// `lead` with all that would be evicted with it, if the task may evict that now.
    fn as_victim(&mut self, ledger: &Ledger, lead: RunId) -> Option<Victim> {
        let run = ledger.run(lead);
        if run.stage != Stage::Staying {
            return None;
        }
        let reason = self.rights.against(ledger, run, When::Settled)?;
        let runs = ledger.evicted_together(lead);
        let is_taken_or_spared =
            |id: &RunId| ledger.run(*id).is_spared || ledger.run(*id).stage != Stage::Staying;
        if has_just_won(ledger, run, reason) || runs.iter().any(is_taken_or_spared) {
            self.attempt.waits.add(Wait::ProtectionToEnd);
            return None;
        }
        Some(Victim { lead, runs, reason })
    }

    /// Returns false if no eviction can bring the task under its limits.
    pub(super) fn gather_limit_users(&mut self, txn: &Txn<'_>) -> bool {
        self.deficits
            .clone()
            .into_iter()
            .all(|deficit| self.gather_users_of(txn.world(), txn, deficit))
    }

    fn gather_users_of(&mut self, world: &World, ledger: &Ledger, deficit: Deficit) -> bool {
        let accounts = ledger.accounts();
        let shape = self.shape();
        let rights = self.rights;

        let has_loans =
            accounts[deficit.account].borrowed.get(deficit.resource).at(When::Settled) > 0;
        let loans = ledger
            .partition(shape.needs.home)
            .loans
            .iter()
            .rev()
            .copied()
            .take_while(|_| has_loans);
        let rival_leaves = rights
            .rival_leaves(world, ledger, None)
            .filter(|excess| accounts.is_under(excess.leaf, deficit.account));
        let of_rivals = rival_leaves.flat_map(|excess| &accounts[excess.leaf].runs);
        let own_runs = accounts[accounts.of_queue(shape.home_account)].runs.iter();
        let outranked = own_runs
            .take_while(|listed| rights.by_priority && listed.priority() < shape.needs.priority);
        let at_home = of_rivals.chain(outranked).map(|listed| listed.run());

        let units_of = |run: RunId| {
            let allocation = &ledger.run(run).allocation;
            if accounts.is_under(allocation.account, deficit.account) {
                allocation.request().get(deficit.resource)
            } else {
                0
            }
        };
        let mut missing = deficit.units;
        let mut found = 0;
        let mut gangs = BTreeSet::new();
        for run in loans.chain(at_home) {
            // Whichever of a gang's tasks can be taken frees what all of them use.
            let allocation = &ledger.run(run).allocation;
            let is_in_gang = allocation.shape.needs.is_in_gang;
            let could_help =
                if is_in_gang { !gangs.contains(&allocation.task.job) } else { units_of(run) > 0 };
            if !could_help {
                continue;
            }
            let Some(victim) = self.as_victim(ledger, run) else { continue };
            if is_in_gang {
                gangs.insert(allocation.task.job);
            }
            let units: i64 = victim.runs.iter().copied().map(units_of).sum();
            if units > 0 {
                self.limit_users.push(run);
                missing -= units;
                found += 1;
                if missing <= 0 && found >= ENOUGH_CHOICES {
                    break;
                }
            }
        }
        missing <= 0
    }

    /// All that could be evicted to place the task on `node`, the least harmful first.
    pub(super) fn candidates(&mut self, txn: &Txn<'_>, node: NodeId) -> Vec<Victim> {
        let mut leads = [&txn.node(node).runs[..], &self.limit_users].concat();
        self.add_unwelcome_runs(txn.world(), txn, node, &mut leads);
        if self.harm == Harm::Loans {
            leads.retain(|run| txn.run(*run).allocation.is_loan());
        }
        leads.sort_unstable();
        leads.dedup();

        let mut victims = Vec::new();
        for lead in leads {
            if let Some(victim) = self.as_victim(txn, lead)
                && harm_of(txn, &victim).0 <= self.harm
            {
                victims.push(victim);
            }
        }
        victims.sort_by_key(|victim| (harm_of(txn, victim), Reverse(victim.lead)));
        // Each task of a gang on the node stands for the same victim.
        let mut seen = BTreeSet::new();
        victims.retain(|victim| seen.insert(victim.runs[0]));
        victims
    }

    fn add_unwelcome_runs(
        &mut self,
        world: &World,
        ledger: &Ledger,
        node: NodeId,
        leads: &mut Vec<RunId>,
    ) {
        let shape = self.shape();
        if !shape.has_counts() || will_pass(world, ledger, shape, node) {
            return;
        }
        for count in shape.counts.iter().filter(|count| count.gains_by_a_fall()) {
            let counter = count.counter;
            let Some(domain) = world.attributes().value(node, ledger.counter(counter).scope) else {
                continue;
            };
            let runs = self
                .unwelcome
                .entry((counter, domain))
                .or_insert_with(|| counted_runs(world, ledger, counter, domain));
            leads.extend_from_slice(runs);
        }
    }
}

/// Of victims for a guarantee, the one with the lower priority is the less harmful.
fn harm_of(ledger: &Ledger, victim: &Victim) -> (Harm, i32) {
    let priority = ledger.run(victim.lead).allocation.shape.needs.priority;
    match victim.reason {
        EvictionReason::Reclaim => (Harm::Loans, 0),
        EvictionReason::Guarantee => (Harm::Guarantee, priority),
        _ => (Harm::Priority(priority), 0),
    }
}

fn counted_runs(world: &World, ledger: &Ledger, counter: CounterId, domain: ValueId) -> Vec<RunId> {
    let mut runs = Vec::new();
    for node in world.attributes().with_value(ledger.counter(counter).scope, domain).nodes() {
        for &run in &ledger.node(node).runs {
            let allocation = &ledger.run(run).allocation;
            if ledger.counters_of(allocation.task, &allocation.shape).contains(&counter) {
                runs.push(run);
            }
        }
    }
    runs
}
