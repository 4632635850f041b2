//! The runs whose eviction could help one task: on the node, under its limits, and in its counts.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::cost::{Cost, Harm, Loss};
use super::search::{ENOUGH_CHOICES, Gap, Search, Site};
use crate::api::EvictionReason;
use crate::effort;
use crate::fit::will_pass;
use crate::ids::{CounterId, NodeId, RunId, ValueId};
use crate::ledger::{Ledger, Stage, Txn, Victim, When};
use crate::plan::Wait;
use crate::world::World;

pub(super) struct Candidate {
    pub(super) victim: Victim,
    pub(super) cost: Cost,
}

impl Search<'_> {
    /// `lead` with all that would be evicted with it, if the task may evict that now.
    fn as_victim(&mut self, ledger: &Ledger, lead: RunId) -> Option<Victim> {
        let meter = self.rights.world.effort();
        meter.spend(effort::VICTIM);
        let run = ledger.run(lead);
        let job = run.allocation.task.job;
        let is_of_own_gang = job == self.probe.contender.job && ledger.job(job).is_gang;
        if run.stage != Stage::Staying || is_of_own_gang {
            return None;
        }
        let reason = match self.rights.against(ledger, run, When::Settled) {
            Ok(reason) => reason,
            Err(denial) => {
                denial.add_to(&mut self.attempt.waits);
                return None;
            }
        };
        let runs = ledger.evicted_together(lead);
        meter.spend(effort::LOOK * runs.len());
        let is_taken_or_spared =
            |id: &RunId| ledger.run(*id).is_spared || ledger.run(*id).stage != Stage::Staying;
        if runs.iter().any(is_taken_or_spared) {
            self.attempt.waits.add(Wait::ProtectionToEnd);
            return None;
        }
        Some(Victim { lead, runs, reason, short: self.rights.short })
    }

    /// Returns false if no eviction can bring the task under its limits.
    pub(super) fn gather_limit_users(&mut self, ledger: &Ledger) -> bool {
        self.limit_gaps.clone().into_iter().all(|gap| self.gather_users_of(ledger, gap))
    }

    fn gather_users_of(&mut self, ledger: &Ledger, gap: Gap) -> bool {
        let accounts = ledger.accounts();
        let rights = self.rights;
        let priority = self.shape().needs.priority;

        let (has_loans, limited) = match gap.site {
            Site::Limit(id) => (accounts[id].borrowed.get(gap.resource).at(When::Settled) > 0, id),
            Site::Grant(_) | Site::Node(_) => (true, self.account),
        };
        let loans = ledger.partition(rights.partition()).loans.iter().rev().copied();
        let rival_leaves = rights
            .rival_leaves(ledger, None)
            .filter(|excess| accounts.is_under(excess.leaf, limited));
        let of_rivals = rival_leaves.flat_map(|excess| &accounts[excess.leaf].runs);
        let may_outrank = self.is_at_home() && rights.by_priority();
        let own_runs = accounts[accounts.of_queue(self.account)].runs.iter();
        let outranked = own_runs.take_while(|listed| may_outrank && listed.priority() < priority);
        let at_home = of_rivals.chain(outranked).map(|listed| listed.run());

        let mut missing = gap.units;
        let mut found = 0;
        let mut gangs = BTreeSet::new();
        for run in loans.take_while(|_| has_loans).chain(at_home) {
            // Whichever of a gang's tasks can be taken frees what all of them use.
            let allocation = &ledger.run(run).allocation;
            let is_in_gang = allocation.shape.needs.is_in_gang;
            let could_help = if is_in_gang {
                !gangs.contains(&allocation.task.job)
            } else {
                gap.site.counts(ledger, allocation) && allocation.request().get(gap.resource) > 0
            };
            if !could_help {
                continue;
            }
            let Some(victim) = self.as_victim(ledger, run) else { continue };
            if is_in_gang {
                gangs.insert(allocation.task.job);
            }
            let units = gap.closed_by(ledger, &victim);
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

    /// All that could be evicted to place the task on `node`: the cheapest first, and then the youngest.
    pub(super) fn candidates(&mut self, txn: &Txn<'_>, node: NodeId) -> Vec<Candidate> {
        let mut leads = [&txn.node(node).runs[..], &self.limit_users].concat();
        self.add_unwelcome_runs(txn.world(), txn, node, &mut leads);
        txn.world().effort().spend(effort::LOOK * leads.len());
        if matches!(self.harm, Harm::Loans(_)) {
            leads.retain(|run| txn.run(*run).allocation.is_loan());
        }
        if let Some(focus) = self.focus.as_ref().filter(|_| self.harm == Harm::Priority) {
            leads.retain(|run| !focus.spares(txn.run(*run)));
        }
        leads.sort_unstable();
        leads.dedup();

        let mut candidates = Vec::new();
        for lead in leads {
            if self.is_out_of_effort() {
                return Vec::new();
            }
            let Some(victim) = self.as_victim(txn, lead) else { continue };
            let harm = self.harm_of(txn, &victim);
            if harm < self.harm || (harm == self.harm && self.is_within_priorities(txn, &victim)) {
                candidates.push(Candidate { cost: self.cost_of(txn, &victim), victim });
            }
        }
        let cheapest_first = |it: &Candidate| (it.cost, it.victim.reason, Reverse(it.victim.lead));
        candidates.sort_by_key(cheapest_first);
        if self.charge_for_breaking_gangs(txn, &mut candidates) {
            candidates.sort_by_key(cheapest_first);
        }
        // Each task of a gang on the node stands for the same victim.
        let mut gangs = BTreeSet::new();
        candidates.retain(|it| it.victim.runs.len() == 1 || gangs.insert(it.victim.runs[0]));
        candidates
    }

    /// An elastic gang can spare only so many tasks, and each further one costs all of its work.
    /// Returns whether any cost has changed.
    fn charge_for_breaking_gangs(&self, ledger: &Ledger, candidates: &mut [Candidate]) -> bool {
        let mut spare_by_group = BTreeMap::new();
        let mut has_charged = false;
        for Candidate { victim, cost } in candidates {
            let task = ledger.run(victim.lead).allocation.task;
            let job = ledger.job(task.job);
            if !job.is_elastic {
                continue;
            }
            let spare = spare_by_group
                .entry((task.job, task.group))
                .or_insert_with(|| ledger.spare_tasks(task, Stage::Leaving));
            match *spare {
                1.. => *spare -= 1,
                0 => {
                    let whole = Victim { runs: job.runs().collect(), ..victim.clone() };
                    *cost = self.cost_of(ledger, &whole);
                    has_charged = true;
                }
                // Other victims break the gang already.
                ..0 => {}
            }
        }
        has_charged
    }

    pub(super) fn harm_of(&self, ledger: &Ledger, victim: &Victim) -> Harm {
        let run = ledger.run(victim.lead);
        match victim.reason {
            EvictionReason::Guarantee => Harm::Guarantee,
            EvictionReason::Priority => Harm::Priority,
            // A loan that has notice is on its way out, whatever its rank.
            _ if run.notice.is_some() => Harm::Loans(i32::MIN),
            _ => Harm::Loans(self.rights.rank_with_gang(ledger, run)),
        }
    }

    pub(super) fn cost_of(&self, ledger: &Ledger, victim: &Victim) -> Cost {
        let loss = Loss::of(self.rights.world, ledger, victim);
        let is_worst =
            self.harm_of(ledger, victim) == self.harm && self.has_highest_priority(ledger, victim);
        Cost { worst: if is_worst { loss } else { Loss::default() }, all: loss, victims: 1 }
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

fn counted_runs(world: &World, ledger: &Ledger, counter: CounterId, domain: ValueId) -> Vec<RunId> {
    let mut runs = Vec::new();
    for node in world.attributes().with_value(ledger.counter(counter).scope, domain).nodes() {
        world.effort().spend(effort::SET * ledger.node(node).runs.len());
        for &run in &ledger.node(node).runs {
            let allocation = &ledger.run(run).allocation;
            if ledger.counters_of(allocation.task, &allocation.shape).contains(&counter) {
                runs.push(run);
            }
        }
    }
    runs
}
