//! Everything that stands between a task and a node.

use crate::Scheduler;
use crate::cluster::Status;
use crate::ids::{AccountId, NodeId, PartitionId, QueueId, ResourceId, TrustId};
use crate::place::{Bid, Member, Shortage};
use crate::sharing::LoanRefusal;
use crate::tally::When;
use crate::work::{Origin, Shape};

/// In the order in which they are reported.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Obstacle {
    Down,
    Draining,
    Clause(usize),
    NotYetRelaxed,
    /// The gate, for the reason for which it is shut to this class.
    Trust(TrustId),
    TooSmall(ResourceId),
    Short(ResourceId),
    Held,
    Reserved,
    LimitReserved(AccountId),
    Limit(AccountId, ResourceId),
    JobLimit(QueueId),
    NoBorrow,
    NoGrant,
    Loan(LoanRefusal),
}

impl Scheduler {
    /// For each of `nodes`, all its obstacles, sorted.
    pub(super) fn obstacles(
        &mut self,
        member: &Member,
        partition: PartitionId,
        nodes: &[NodeId],
        needs_job_slot: bool,
        bid: &Bid,
    ) -> Vec<Vec<Obstacle>> {
        let (shape, needs) = (&*member.shape, &member.shape.needs);
        let account = self.task_account(partition, needs.queue, &needs.user);
        let limits =
            self.limit_deficits(shape, account, &needs.request, When::Throughout, bid).map(|it| {
                if it.units <= it.reserved {
                    Obstacle::LimitReserved(it.account)
                } else {
                    Obstacle::Limit(it.account, it.resource)
                }
            });
        let mut shared: Vec<_> = limits.collect();
        shared.extend(
            self.queues.full(needs.queue).filter(|_| needs_job_slot).map(Obstacle::JobLimit),
        );
        if partition != needs.home {
            shared.extend(self.loan_obstacles(shape, partition, bid));
        }
        let clauses: Vec<_> =
            shape.clauses.iter().map(|clause| self.passing(&clause.test).into_owned()).collect();
        let widest = self.locality_tiers(shape, bid.since).pop().flatten();

        let by_trust = self.trust_obstacles(shape, partition, nodes);

        let on_node = |id: NodeId| {
            let mut own = shared.clone();
            own.extend(match self.nodes[id].status {
                Status::Up => None,
                Status::Draining => Some(Obstacle::Draining),
                Status::Down => Some(Obstacle::Down),
            });
            own.extend((0..clauses.len()).filter(|at| !clauses[*at].contains(id)).map(|at| {
                match shape.clauses[at].origin {
                    Origin::Gate => by_trust[&id],
                    _ => Obstacle::Clause(at),
                }
            }));
            own.extend(
                widest.as_ref().filter(|it| !it.contains(id)).map(|_| Obstacle::NotYetRelaxed),
            );
            match self.fit(shape, id, When::Throughout, bid) {
                Ok(devices)
                    if self.would_break_a_hold(&member.seat(
                        id,
                        partition,
                        account,
                        devices.clone(),
                    )) =>
                {
                    own.push(Obstacle::Held);
                }
                Ok(_) => {}
                Err(Shortage::Reserved) => own.push(Obstacle::Reserved),
                Err(Shortage::Of(first)) => own.extend(self.shortages(shape, id, first)),
            }
            own.sort_unstable();
            own.dedup();
            own
        };
        nodes.iter().copied().map(on_node).collect()
    }

    /// `fit` stops at the first resource that is short; a remedy must know whether it is the only one.
    fn shortages(
        &self,
        shape: &Shape,
        node: NodeId,
        first: ResourceId,
    ) -> impl Iterator<Item = Obstacle> {
        let node = &self.nodes[node];
        let short =
            shape.needs.request.iter().filter(move |(id, units)| {
                *id == first || node.room(*id, When::Throughout) < *units
            });
        short.map(|(resource, units)| {
            if node.capacity.get(resource) < units {
                Obstacle::TooSmall(resource)
            } else if node.room(resource, When::Now) >= units {
                Obstacle::Held
            } else {
                Obstacle::Short(resource)
            }
        })
    }

    fn loan_obstacles(&self, shape: &Shape, lender: PartitionId, bid: &Bid) -> Vec<Obstacle> {
        let offers = self.offers_to(shape.needs.home);
        let answers = offers
            .iter()
            .filter(|it| it.lender == lender)
            .map(|it| self.loan_terms(*it, shape, bid.since).err());
        // An offer that works is `None`, which must win over every refusal.
        let nearest = answers.max_by_key(|refusal| (refusal.is_none(), *refusal));
        let mut obstacles = Vec::from_iter(match nearest {
            Some(refusal) => refusal.map(Obstacle::Loan),
            None if !self.partitions[lender].lender.is_open => {
                Some(Obstacle::Loan(LoanRefusal::Closed))
            }
            None => Some(Obstacle::NoGrant),
        });
        obstacles.extend((!shape.needs.may_borrow).then_some(Obstacle::NoBorrow));
        let is_accepted = shape.borrowing.accepts(self.partition_name(lender));
        obstacles.extend((!is_accepted).then_some(Obstacle::Loan(LoanRefusal::LenderNotAccepted)));
        obstacles
    }
}
