//! Within one queue a lower priority goes first. The priorities of different queues are not compared.

use std::ops::Bound;

use super::cost::{Harm, Loss};
use super::search::{Choice, Search};
use crate::bitmap::NodeSet;
use crate::effort;
use crate::ids::{AccountId, NodeId, QueueId, RunId};
use crate::ledger::{Evictable, Ledger, Run, Txn, Victim, When};
use crate::work::Needs;

/// How many queues of one choice are looked at for victims of a lower priority.
const MAX_QUEUES: usize = 4;

/// How many of a queue's runs one such look goes through.
const MAX_RUNS: usize = 256;

/// A queue with more runs than this is not gone through if the index will do.
const MANY_RUNS: usize = 4096;

/// How many nodes of the index are compared. It gives those with the youngest victims first.
const YOUNGEST_NODES: usize = 4;

/// Confines a search to the victims of one queue, up to one priority.
pub(super) struct Focus {
    pub(super) queue: QueueId,
    pub(super) priority: i32,
    /// The victims of other queues that it may take too.
    pub(super) others: Vec<RunId>,
}

impl Focus {
    /// A quick test for most of the runs that a search by priority cannot take.
    pub(super) fn spares(&self, run: &Run) -> bool {
        let needs = &run.allocation.shape.needs;
        needs.queue == self.queue && needs.priority > self.priority && !run.allocation.is_loan()
    }
}

/// One queue's runs at home, or its loans, in the partition of a search.
#[derive(Clone, Copy)]
struct Leaf {
    account: AccountId,
    on_loans: bool,
}

impl Leaf {
    fn lowest_priority(self, ledger: &Ledger) -> Option<i32> {
        let runs = ledger.accounts()[self.account].evictable(self.on_loans);
        runs.first().map(|listed| listed.priority())
    }
}

fn needs_of<'a>(ledger: &'a Ledger, victim: &Victim) -> &'a Needs {
    &ledger.run(victim.lead).allocation.shape.needs
}

impl Search<'_> {
    /// Takes the lowest priority of the task's own queue that will do.
    pub(super) fn search_by_priority(&mut self, txn: &mut Txn<'_>, tier: Option<&NodeSet>) {
        let account = txn.accounts().of_queue(self.account);
        let leaf = Leaf { account, on_loans: !self.is_at_home() };
        let needs = &self.shape().needs;
        let Some(lowest) = leaf.lowest_priority(txn).filter(|lowest| *lowest < needs.priority)
        else {
            return;
        };
        let nodes = self.begin(txn, tier);
        if nodes.is_empty() {
            return;
        }
        if self.needs_only_lower_priorities() {
            self.search_priority_index(txn, account, &nodes, lowest);
        } else if !self.search_among_many_runs(txn, account, &nodes, lowest) {
            self.focus = Some(Focus { queue: needs.queue, priority: lowest, others: Vec::new() });
            self.raise_focus(txn, leaf, &nodes, needs.priority - 1, usize::MAX);
            self.search_remaining(txn, &nodes);
        }
        self.focus = None;
    }

    /// Whether the only victims at home can be of the task's own queue, and on its node.
    pub(super) fn needs_only_lower_priorities(&self) -> bool {
        self.has_only_its_priority() && !self.shape().has_counts()
    }

    /// Whether it evicts at home, with no guarantee to claim and no limit in its way.
    fn has_only_its_priority(&self) -> bool {
        self.is_at_home() && self.widest_rights.guarantor.is_none() && self.limit_gaps.is_empty()
    }

    /// For a task with counts: asks the index about the nodes that pass them as they are. Going through
    /// the runs compares more nodes, but each member of a spread gang would pass over all the runs near
    /// the members before it. Returns whether that settles the search.
    fn search_among_many_runs(
        &mut self,
        txn: &mut Txn<'_>,
        leaf: AccountId,
        nodes: &NodeSet,
        lowest: i32,
    ) -> bool {
        if !self.has_only_its_priority() || txn.accounts()[leaf].runs.len() <= MANY_RUNS {
            return false;
        }
        let mut passing = nodes.clone();
        for nodes in txn.passing_clauses(txn.world(), self.shape(), When::Later) {
            passing.intersect_with(&nodes);
        }
        self.search_priority_index(txn, leaf, &passing, lowest);
        self.visited = NodeSet::default();
        self.best.is_some() || !self.evictions_can_change_counts(txn)
    }

    fn search_priority_index(
        &mut self,
        txn: &mut Txn<'_>,
        leaf: AccountId,
        nodes: &NodeSet,
        lowest: i32,
    ) {
        let needs = &self.shape().needs;
        let mut listed_up_to = txn.prepare_priorities(&needs.request, lowest);
        let mut batch = YOUNGEST_NODES;
        let mut reached = i32::MIN;
        while self.best.is_none() && !self.is_out_of_effort() {
            let is_untried = |priority, node| {
                txn.world().effort().spend(effort::LOOK);
                nodes.contains(node)
                    && (priority > reached || (priority == reached && !self.visited.contains(node)))
            };
            let Some((priority, found)) =
                txn.nodes_by_priority(leaf, &needs.request, needs.priority, batch, is_untried)
            else {
                let unlisted =
                    (Bound::Excluded(Evictable::last_of(listed_up_to)), Bound::Unbounded);
                let next = txn.accounts()[leaf].evictable(false).range(unlisted).next();
                let Some(next) = next.map(|it| it.priority()).filter(|it| *it < needs.priority)
                else {
                    return;
                };
                listed_up_to = txn.prepare_priorities(&needs.request, next);
                continue;
            };
            if priority > reached {
                self.visited = NodeSet::default();
                reached = priority;
            }
            self.focus = Some(Focus { queue: needs.queue, priority, others: Vec::new() });
            for node in found {
                if !self.has_seen_enough() && self.could_be_cheaper(txn, node, priority) {
                    self.consider(txn, node);
                }
            }
            batch *= 2;
        }
    }

    /// Some task of `priority` must go, so the node loses at least what its cheapest does.
    fn could_be_cheaper(&self, txn: &Txn<'_>, node: NodeId, priority: i32) -> bool {
        let Some(best) = &self.best else { return true };
        let mut runs = txn.node(node).runs.iter().map(|run| txn.run(*run));
        runs.any(|run| {
            run.allocation.shape.needs.priority == priority
                && (run.notice.is_some() || Loss::of_run(txn.world(), run) <= best.cost.worst)
        })
    }

    /// Tries the nodes of the first `runs` of a leaf, and raises the focus to the priority of each, up
    /// to `highest`, for as long as there is no choice.
    fn raise_focus(
        &mut self,
        txn: &mut Txn<'_>,
        leaf: Leaf,
        nodes: &NodeSet,
        highest: i32,
        runs: usize,
    ) {
        let mut after = Bound::Unbounded;
        for _ in 0..runs {
            let listed = txn.accounts()[leaf.account].evictable(leaf.on_loans);
            let Some(&listed) = listed.range((after, Bound::Unbounded)).next() else { return };
            txn.world().effort().spend(effort::SET);
            after = Bound::Excluded(listed);
            let focus = self.focus.as_mut().expect("the caller has set the focus");
            if focus.priority < listed.priority() {
                if self.best.is_some() || listed.priority() > highest {
                    return;
                }
                focus.priority = listed.priority();
                self.visited = NodeSet::default();
            }
            if self.has_seen_enough() {
                return;
            }
            let node = txn.run(listed.run()).allocation.node;
            if nodes.contains(node) && !self.visited.contains(node) {
                self.consider(txn, node);
            }
        }
    }

    /// `choice` loses the least work. It does not stand if it takes a queue's higher priority where the
    /// lower would do. The lower then competes, by the work lost, with the victims of other queues.
    pub(super) fn spare_higher_priorities(
        &mut self,
        txn: &mut Txn<'_>,
        tier: Option<&NodeSet>,
        mut choice: Choice,
    ) -> Choice {
        let mut settled = Vec::new();
        while self.harm != Harm::Priority
            && settled.len() < MAX_QUEUES
            && let Some((leaf, highest)) = self.leaf_with_lower_priority(txn, &choice, &settled)
        {
            let queue = txn.accounts()[leaf.account].queue;
            settled.push(queue);
            let Some((lower, priority)) =
                self.lowest_that_will_do(txn, tier, leaf, highest, &choice)
            else {
                continue;
            };
            // Nothing can stand in for the lowest priority, so all choices with it stay open.
            let is_lowest = leaf.lowest_priority(txn) == Some(priority);
            self.ceilings.push((queue, if is_lowest { priority } else { priority - 1 }));
            choice = match self.search_tier(txn, tier) {
                Some(other) if other.cost.all < lower.cost.all => other,
                _ => lower,
            };
        }
        choice
    }

    /// A queue that has runs of a lower priority than the highest that `choice` takes from it.
    fn leaf_with_lower_priority(
        &self,
        ledger: &Ledger,
        choice: &Choice,
        settled: &[QueueId],
    ) -> Option<(Leaf, i32)> {
        let mut found = None;
        for victim in choice.victims.iter().filter(|it| self.harm_of(ledger, it) == self.harm) {
            let run = ledger.run(victim.lead);
            let needs = needs_of(ledger, victim);
            let account = ledger.accounts().of_queue(run.allocation.account);
            let leaf = Leaf { account, on_loans: run.allocation.is_loan() };
            if run.notice.is_none()
                && !settled.contains(&needs.queue)
                && leaf.lowest_priority(ledger) < Some(needs.priority)
                && found.is_none_or(|(_, highest)| highest < needs.priority)
            {
                found = Some((leaf, needs.priority));
            }
        }
        found
    }

    /// The choice that takes the least of a leaf's highest priority, and nothing from other queues that
    /// `choice` does not, with that priority. `None` if that is `choice` itself.
    fn lowest_that_will_do(
        &mut self,
        txn: &mut Txn<'_>,
        tier: Option<&NodeSet>,
        leaf: Leaf,
        highest: i32,
        choice: &Choice,
    ) -> Option<(Choice, i32)> {
        let nodes = self.begin(txn, tier);
        self.focus = Some(Focus {
            queue: txn.accounts()[leaf.account].queue,
            priority: leaf.lowest_priority(txn)?,
            others: choice.victims.iter().map(|victim| victim.runs[0]).collect(),
        });
        self.raise_focus(txn, leaf, &nodes, highest, MAX_RUNS);
        let focus = self.focus.as_mut()?;
        if self.best.is_none() {
            focus.priority = highest;
        }
        let priority = focus.priority;
        self.consider(txn, choice.allocation.node);
        self.focus = None;

        let lower = self.best.take()?;
        let is_taken_anyway =
            |victim: &Victim| choice.victims.iter().any(|other| other.runs == victim.runs);
        (!lower.victims.iter().all(is_taken_anyway)).then_some((lower, priority))
    }

    /// Whether the focus and the ceilings allow a victim of the present harm.
    pub(super) fn is_within_priorities(&self, ledger: &Ledger, victim: &Victim) -> bool {
        let needs = needs_of(ledger, victim);
        let is_over = |&(queue, ceiling)| queue == needs.queue && needs.priority > ceiling;
        let is_in_focus = self.focus.as_ref().is_none_or(|focus| {
            if focus.queue == needs.queue {
                needs.priority <= focus.priority
            } else {
                focus.others.contains(&victim.runs[0])
            }
        });
        is_in_focus && !self.ceilings.iter().any(is_over)
    }

    /// Whether such a victim is among those that the search tries hardest to spare.
    pub(super) fn has_highest_priority(&self, ledger: &Ledger, victim: &Victim) -> bool {
        let needs = needs_of(ledger, victim);
        self.focus
            .as_ref()
            .is_none_or(|it| (it.queue, it.priority) == (needs.queue, needs.priority))
    }
}
