//! Puts obstacles, and the ways round them, into words.

use heddle_units::format_duration;

use super::obstacles::Obstacle;
use super::{Reason, Remedy, Step};
use crate::Scheduler;
use crate::error::one_line;
use crate::ids::{AccountId, NodeId, PartitionId, ResourceId};
use crate::place::Member;
use crate::resources::Amounts;
use crate::sharing::LoanRefusal;
use crate::tally::When;
use crate::work::{Origin, Shape};

/// The step that ruled out the last nodes, as a sentence.
pub(super) fn summary(step: &Step) -> String {
    let check = match step.reason {
        Reason::Constraint => format!("no node is left after `{}`", step.detail),
        _ => step.detail.clone(),
    };
    match step.verdicts.first() {
        Some(it) => format!("{check}; {} is {}: {}", it.example, it.trust, it.reason),
        None => check,
    }
}

impl Scheduler {
    fn amount(&self, resource: ResourceId, units: i64) -> String {
        format!("{} {}", self.kinds.quantity(resource, units), self.kinds.name(resource))
    }

    fn holder(&self, account: AccountId) -> String {
        let account = &self.accounts[account];
        let queue = &self.queues[account.queue].path;
        match account.user.as_deref() {
            Some("") => format!("the unnamed user of the queue `{queue}`"),
            Some(user) => format!("the user `{user}` of the queue `{queue}`"),
            None => format!("the queue `{queue}`"),
        }
    }

    fn clause(shape: &Shape, at: usize) -> (Reason, String) {
        match (shape.clauses[at].origin, &shape.needs.require) {
            (Origin::Require(index), Some(require)) => {
                (Reason::Constraint, require.clauses()[index].to_string())
            }
            (Origin::Avoid, _) => {
                (Reason::Avoid, format!("it avoids {}", shape.needs.avoid.to_expr()))
            }
            _ => (
                Reason::Locality,
                format!("it is pinned to {}", shape.needs.locality.places.to_expr()),
            ),
        }
    }

    pub(super) fn describe(
        &self,
        member: &Member,
        partition: PartitionId,
        obstacle: Obstacle,
        is_fragmented: bool,
    ) -> (Reason, String) {
        let shape = &member.shape;
        let wanted = |resource| self.amount(resource, shape.needs.request.get(resource));
        match obstacle {
            Obstacle::Down => (Reason::NodeDown, "the node is down".into()),
            Obstacle::Draining => (Reason::NodeDraining, "the node is draining".into()),
            Obstacle::Clause(at) => Self::clause(shape, at),
            Obstacle::Trust(class) => self.describe_admission(shape, partition, class),
            Obstacle::NotYetRelaxed => (
                Reason::Locality,
                format!(
                    "it still waits for a place near {}",
                    shape.needs.locality.places.to_expr()
                ),
            ),
            Obstacle::TooSmall(id) => {
                (Reason::TooLarge, format!("{} is more than the node has", wanted(id)))
            }
            Obstacle::Short(id) if is_fragmented => (
                Reason::Fragmented,
                format!("no node has {} free, though together they do", wanted(id)),
            ),
            Obstacle::Short(id) => (Reason::Capacity, format!("less than {} is free", wanted(id))),
            Obstacle::Held => {
                (Reason::Held, "the room is held for a task that waits for evictions".into())
            }
            Obstacle::Reserved => {
                (Reason::Reserved, "the room is reserved for a task that has waited long".into())
            }
            Obstacle::LimitReserved(account) => {
                let holder = self.holder(account);
                (
                    Reason::Reserved,
                    format!(
                        "the room under the limit of {holder} is reserved for a task that has waited long"
                    ),
                )
            }
            Obstacle::Limit(id, resource) => {
                let account = &self.accounts[id];
                let used =
                    self.kinds.quantity(resource, account.used(resource).at(When::Throughout));
                let limit = self.amount(resource, account.limit.get(resource));
                let reason =
                    if account.user.is_some() { Reason::UserLimit } else { Reason::QueueLimit };
                (
                    reason,
                    format!(
                        "{} uses {used} of its limit of {limit}, and the task needs {}",
                        self.holder(id),
                        wanted(resource)
                    ),
                )
            }
            Obstacle::JobLimit(queue) => {
                let queue = &self.queues[queue];
                (
                    Reason::JobLimit,
                    format!(
                        "the queue `{}` is at its `max-running-jobs` of {}",
                        queue.path, queue.running_jobs
                    ),
                )
            }
            Obstacle::NoBorrow if shape.needs.is_preemptible => {
                (Reason::NoBorrow, "the task has `borrow: false`".into())
            }
            Obstacle::NoBorrow => {
                (Reason::NoBorrow, "work that is not preemptible never borrows".into())
            }
            Obstacle::NoGrant => {
                match self.partitions[partition].lender.refusal(shape.needs.home) {
                    Some(words) => (
                        Reason::NotLent,
                        format!("the policy does not lend it: {}", one_line(words)),
                    ),
                    None => (
                        Reason::NotLent,
                        format!(
                            "the policy does not lend it to `{}`",
                            self.partition_name(shape.needs.home)
                        ),
                    ),
                }
            }
            Obstacle::Loan(refusal) => self.describe_refusal(shape, partition, refusal),
        }
    }

    fn describe_refusal(
        &self,
        shape: &Shape,
        lender: PartitionId,
        refusal: LoanRefusal,
    ) -> (Reason, String) {
        match refusal {
            LoanRefusal::Closed => match self.policies.fault(lender) {
                Some(cause) => {
                    (Reason::PolicyFault, format!("its policy has failed: {}", one_line(cause)))
                }
                None => (Reason::PolicyFault, "no policy has answered for it yet".into()),
            },
            LoanRefusal::OtherQueues => {
                (Reason::NotLent, "the policy lends it to other queues only".into())
            }
            LoanRefusal::LenderNotAccepted => {
                (Reason::BorrowFrom, "it is not in the task's `borrow-from`".into())
            }
            LoanRefusal::GraceTooShort(grace) => {
                let (grace, least) =
                    (format_duration(grace), format_duration(shape.borrowing.min_grace));
                (
                    Reason::MinGrace,
                    format!(
                        "the grant's grace of {grace} is below the task's `min-grace` of {least}"
                    ),
                )
            }
            LoanRefusal::NotBefore(time) => {
                (Reason::LoanWait, format!("the grant's wait ends at {time}"))
            }
            LoanRefusal::Full(resource) => (
                Reason::GrantLimit,
                format!(
                    "the grant's limit leaves less than {}",
                    self.amount(resource, shape.needs.request.get(resource))
                ),
            ),
        }
    }

    /// For `nodes` on which `obstacle` is the only one. `unseated` is what the task requests, with
    /// the rest of its gang that has no place yet.
    pub(super) fn remedy(
        &self,
        member: &Member,
        partition: PartitionId,
        obstacle: Obstacle,
        nodes: &[NodeId],
        unseated: &Amounts,
    ) -> Remedy {
        let (shape, name) = (&member.shape, self.partition_name(partition));
        let (reason, detail) = self.describe(member, partition, obstacle, false);
        let mut nodes = nodes.to_vec();
        let change = match obstacle {
            Obstacle::Down => "bring a node back up".into(),
            Obstacle::Draining => "end a node's drain".into(),
            Obstacle::Clause(at) if shape.clauses[at].reads_trust => {
                format!("have a node attest so that `{detail}` holds")
            }
            Obstacle::Trust(_) if reason == Reason::Trust => {
                "give a node the trust that the policy asks of this work".into()
            }
            Obstacle::Trust(_) => "load a trust policy that answers for this work".into(),
            Obstacle::Clause(_) if reason == Reason::Constraint => {
                format!("drop `{detail}` from `require`")
            }
            Obstacle::Clause(_) if reason == Reason::Avoid => "drop `avoid`".into(),
            Obstacle::Clause(_) => "drop `locality`, or let it relax".into(),
            Obstacle::NotYetRelaxed => "drop `locality`, or wait for it to relax".into(),
            Obstacle::TooSmall(id) | Obstacle::Short(id) => {
                let room = |node: &NodeId| self.nodes[*node].room(id, When::Throughout);
                let most = nodes.iter().map(room).max().unwrap_or(0);
                nodes.retain(|node| room(node) == most);
                let missing = self.amount(id, shape.needs.request.get(id) - most.max(0));
                match (most > 0, obstacle) {
                    (true, _) => format!("request at most {}", self.amount(id, most)),
                    (false, Obstacle::Short(_)) => format!("free {missing} on a node"),
                    (false, _) => format!("request no {}", self.kinds.name(id)),
                }
            }
            Obstacle::Held => "wait for the evictions under way".into(),
            Obstacle::Reserved | Obstacle::LimitReserved(_) => {
                "cancel the task that has the reservation, or let it start".into()
            }
            Obstacle::Limit(account, id) => {
                let needed =
                    self.accounts[account].used(id).at(When::Throughout) + unseated.get(id);
                format!(
                    "raise the limit of {} in `{name}` to {}",
                    self.holder(account),
                    self.amount(id, needed)
                )
            }
            Obstacle::JobLimit(queue) => {
                format!("raise `max-running-jobs` of the queue `{}`", self.queues[queue].path)
            }
            Obstacle::NoBorrow => "let the task borrow".into(),
            Obstacle::NoGrant | Obstacle::Loan(LoanRefusal::OtherQueues) => {
                let (queue, home) =
                    (&self.queues[shape.needs.queue].path, self.partition_name(shape.needs.home));
                format!("have the policy lend `{name}` to the queue `{queue}` of `{home}`")
            }
            Obstacle::Loan(LoanRefusal::Closed) => {
                format!("give `{name}` a working policy that lends it")
            }
            Obstacle::Loan(LoanRefusal::LenderNotAccepted) => {
                format!("add `{name}` to `borrow-from`")
            }
            Obstacle::Loan(LoanRefusal::GraceTooShort(grace)) => {
                format!("lower `min-grace` to {}", format_duration(grace))
            }
            Obstacle::Loan(LoanRefusal::NotBefore(time)) => format!("wait until {time}"),
            Obstacle::Loan(LoanRefusal::Full(_)) => {
                format!("have the policy lend more of `{name}`")
            }
        };
        Remedy { reason, change, nodes: nodes.len(), example: self.node_name(nodes[0]).to_owned() }
    }
}
