//! Puts one task to every check on every node, and sums the obstacles up by partition.

use std::collections::BTreeMap;

use super::wording::{Wording, summary};
use super::{PartitionReport, Reason, Remedy, Step, TaskReport};
use crate::amounts::{Amounts, CPU};
use crate::bitmap::NodeSet;
use crate::effort;
use crate::fit::{Contender, Destination, Obstacle, Probe, Tiers};
use crate::ids::{NodeId, PartitionId};
use crate::ledger::{Cap, Txn, When};
use crate::lending::{Lending, LoanRefusal};
use crate::trust::TrustKeeper;
use crate::work::{Member, Origin};

/// The most remedies that one report lists.
const MAX_REMEDIES: usize = 5;

pub(super) struct Survey<'a> {
    pub(super) lending: &'a Lending,
    pub(super) trust: &'a TrustKeeper,
    pub(super) member: &'a Member,
    pub(super) contender: Contender,
    pub(super) cap: Option<Cap>,
    /// What the task requests, with the rest of its gang that has no place yet.
    pub(super) unplaced: &'a Amounts,
    /// The nodes to which its gang's `within` keeps it.
    pub(super) domain: Option<&'a NodeSet>,
}

/// A node, and all its obstacles in the order of reporting.
type Finding = (NodeId, Vec<Obstacle>);

impl Survey<'_> {
    /// Looks at every node, or at `only` one.
    pub(super) fn report(
        &self,
        txn: &mut Txn<'_>,
        only: Option<NodeId>,
        count: usize,
    ) -> TaskReport {
        let world = txn.world();
        let Member { task, shape } = self.member;
        let home = shape.needs.home;
        let name = &txn.job(task.job).groups[task.group as usize].name;
        let no_nodes = format!("its home `{}` has no nodes", world.partition_name(home));
        let mut report =
            TaskReport::plain(name, count, self.contender.since, Reason::NoNodes, no_nodes);

        let mut home_first = BTreeMap::<(bool, PartitionId), Vec<NodeId>>::new();
        let nodes = match only {
            Some(node) => Vec::from_iter(world.has_node(node).then_some(node)),
            None => Vec::from_iter(world.node_ids()),
        };
        world.effort().spend(effort::NODE * nodes.len());
        for node in nodes {
            let partition = world.node(node).partition;
            home_first.entry((partition != home, partition)).or_default().push(node);
        }
        let tiers = Tiers::new(world, shape, self.contender.since);
        let mut is_hopeless_at_home = false;
        for ((is_loan, partition), nodes) in home_first {
            let at_home = Probe::new(self.member, self.contender, &tiers);
            let groups = if is_loan {
                self.best_loans(txn, partition, &nodes)
            } else {
                vec![(Destination::Home, nodes.clone())]
            };
            let mut findings = Vec::new();
            for (destination, nodes) in &groups {
                findings.append(&mut self.findings(
                    txn,
                    &Probe { destination: *destination, ..at_home },
                    nodes,
                ));
            }
            let probe = Probe { destination: groups[0].0, ..at_home };
            let wording = Wording {
                world,
                ledger: txn,
                lending: self.lending,
                trust: self.trust,
                shape,
                partition,
                probe: &probe,
            };
            let steps = steps(&wording, &findings);
            if partition == home || only.is_some() {
                // The check that rules out the last nodes is the nearest miss.
                let last = steps.iter().find(|step| step.left == 0);
                report.reason = last.map_or(Reason::Fits, |step| step.reason);
                report.summary =
                    last.map_or_else(|| "nothing is in its way here".to_owned(), summary);
                is_hopeless_at_home =
                    only.is_none() && !findings.iter().any(could_clear_by_waiting);
            } else if is_hopeless_at_home
                && findings.iter().any(could_clear_by_waiting)
                && let Some(last) = steps.iter().find(|step| step.left == 0)
            {
                // What it really waits for is this lender.
                is_hopeless_at_home = false;
                let lender = world.partition_name(partition);
                report.reason = last.reason;
                report.summary =
                    format!("in `{lender}` {}; at home {}", summary(last), report.summary);
            }
            self.add_remedies(&wording, &findings, &mut report.remedies);
            report.partitions.push(PartitionReport {
                partition: world.partition_name(partition).to_owned(),
                is_home: partition == home,
                nodes: nodes.len(),
                steps,
            });
        }
        if report.reason == Reason::NoNodes {
            add_nearest_lender(&mut report);
        }
        report.remedies.truncate(MAX_REMEDIES);
        report
    }

    fn findings(&self, txn: &mut Txn<'_>, probe: &Probe<'_>, nodes: &[NodeId]) -> Vec<Finding> {
        let shape = &self.member.shape;
        let is_loan = probe.loan_rank().is_some();
        let mut findings =
            Vec::from_iter(nodes.iter().copied().zip(probe.all_obstacles(txn, nodes)));

        // Obstacles that would read the same become one, as do classes of trust with the same answer.
        let mut class_by_answer = BTreeMap::new();
        for (node, obstacles) in &mut findings {
            for obstacle in &mut *obstacles {
                match *obstacle {
                    Obstacle::BreaksHold => *obstacle = Obstacle::Held,
                    Obstacle::LimitReserved(account, _) => {
                        *obstacle = Obstacle::LimitReserved(account, CPU)
                    }
                    Obstacle::Clause(index) if shape.clauses[index].origin == Origin::Gate => {
                        let class = self
                            .trust
                            .barring_class(shape.workload, *node, is_loan)
                            .expect("a gate is shut for some class");
                        let answer = self.trust.admission(shape.workload, class, is_loan);
                        *obstacle =
                            Obstacle::Trust(*class_by_answer.entry(answer).or_insert(class));
                    }
                    _ => {}
                }
            }
            if self.domain.is_some_and(|domain| !domain.contains(*node)) {
                obstacles.push(Obstacle::OtherDomain);
            }
            obstacles.extend(self.cap.map(Obstacle::Capped));
            obstacles.sort_unstable();
            obstacles.dedup();
        }
        findings
    }

    /// A lender's nodes, each under a grant of it that the task can use, or else under the nearest miss.
    /// The best grant comes first, and none is without nodes.
    fn best_loans(
        &self,
        txn: &Txn<'_>,
        lender: PartitionId,
        nodes: &[NodeId],
    ) -> Vec<(Destination<'_>, Vec<NodeId>)> {
        let lending = self.lending;
        let world = txn.world();
        let shape = &self.member.shape;
        let mut grants = lending.grants_to(shape.needs.home).to_vec();
        grants.retain(|grant| grant.lender == lender);
        grants.sort_by_cached_key(|grant| {
            let since = self.contender.since;
            let refusal =
                lending.check_grant(world, txn, *grant, shape, since, When::Throughout).err();
            (refusal.is_none(), refusal)
        });
        grants.reverse();

        let mut by_grant = BTreeMap::<usize, Vec<NodeId>>::new();
        for &node in nodes {
            let best = grants.iter().position(|grant| lending.lends(world, *grant, node));
            by_grant.entry(best.unwrap_or(0)).or_default().push(node);
        }
        let under = |position: usize| Destination::Loan {
            lending,
            lender,
            grant: grants.get(position).copied(),
        };
        by_grant.into_iter().map(|(position, nodes)| (under(position), nodes)).collect()
    }

    /// One for each obstacle that is the only one on some nodes.
    fn add_remedies(
        &self,
        wording: &Wording<'_>,
        findings: &[Finding],
        remedies: &mut Vec<Remedy>,
    ) {
        let mut by_obstacle = BTreeMap::<Obstacle, Vec<NodeId>>::new();
        for (node, obstacles) in findings {
            if let [only] = obstacles[..] {
                by_obstacle.entry(only).or_default().push(*node);
            }
        }
        for (obstacle, nodes) in by_obstacle {
            let remedy = wording.remedy(obstacle, nodes, self.unplaced);
            match remedies.iter_mut().find(|other| other.change == remedy.change) {
                Some(same) => same.nodes += remedy.nodes,
                None => remedies.push(remedy),
            }
        }
    }
}

/// False if the node is too small or of the wrong kind, or is not lent to the task.
fn could_clear_by_waiting((_, obstacles): &Finding) -> bool {
    !obstacles.iter().any(|obstacle| {
        matches!(
            obstacle,
            Obstacle::Clause(_)
                | Obstacle::NodeNotLent(..)
                | Obstacle::Trust(_)
                | Obstacle::TooSmall(_)
                | Obstacle::NoBorrow
                | Obstacle::NoGrant
                | Obstacle::Loan(
                    LoanRefusal::Closed
                        | LoanRefusal::OtherQueues(_)
                        | LoanRefusal::OtherJobs(..)
                        | LoanRefusal::LenderNotAccepted
                        | LoanRefusal::GraceTooShort(_)
                )
        )
    })
}

/// Charges each node to the first check that it fails. Every clause is listed, even one that stops none.
fn steps(wording: &Wording<'_>, findings: &[Finding]) -> Vec<Step> {
    let mut stopped_by = BTreeMap::new();
    for index in 0..wording.shape.own_conditions().count() {
        stopped_by.insert(Obstacle::Clause(index), Vec::new());
    }
    let mut short_nodes = Vec::new();
    for (node, obstacles) in findings {
        let Some(&first) = obstacles.first() else { continue };
        stopped_by.entry(first).or_default().push(*node);
        if let Obstacle::Short(_) = first {
            short_nodes.push(wording.ledger.room(*node));
        }
    }
    let is_fragmented = wording.shape.request().iter().all(|(resource, units)| {
        short_nodes.iter().map(|room| room.free(resource, When::Throughout).max(0)).sum::<i64>()
            >= units
    });

    let mut left = findings.len();
    let mut steps = Vec::new();
    for (obstacle, nodes) in stopped_by {
        if left == 0 {
            break;
        }
        left -= nodes.len();
        let (reason, detail) = wording.describe(obstacle, &nodes, is_fragmented);
        steps.push(Step { reason, detail, left, verdicts: wording.verdicts(obstacle, &nodes) });
    }
    steps
}

/// For a task whose home has no nodes. A partition that does lend to it tells more than one that does not.
fn add_nearest_lender(report: &mut TaskReport) {
    let last_steps = report
        .partitions
        .iter()
        .filter_map(|lender| Some((&lender.partition, lender.steps.last()?)));
    if let Some((lender, step)) = last_steps.min_by_key(|(_, step)| step.reason == Reason::NotLent)
    {
        report.summary += &format!(", and in `{lender}` {}", summary(step));
    }
}
