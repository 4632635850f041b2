//! Puts obstacles into words.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use heddle_grammar::Expr;
use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use super::{Reason, Step, VerdictReport};
use crate::api::one_line;
use crate::fit::{Obstacle, Probe, binding_rooms};
use crate::ids::{AccountId, JobId, NodeId, PartitionId, QueueId, ResourceId, TrustId};
use crate::ledger::{Cap, Ledger, Limit, When};
use crate::lending::Lending;
use crate::trust::{AdmissionState, Trust, TrustKeeper};
use crate::work::{Origin, Shape, is_among_the_rest};
use crate::world::{ROOT, World};

/// The most verdicts that one step lists.
const MAX_VERDICTS: usize = 3;

/// The step that ruled out the last nodes, as a sentence.
pub(super) fn summary(step: &Step) -> String {
    let check = match step.reason {
        Reason::Constraint => format!("no node is left after `{}`", step.detail),
        _ => step.detail.clone(),
    };
    match step.verdicts.first() {
        Some(verdict) => {
            format!("{check}; {} is {}: {}", verdict.example, verdict.trust, verdict.reason)
        }
        None => check,
    }
}

/// Names the first of some jobs, and counts the others.
pub(super) fn list_jobs(ledger: &Ledger, jobs: impl Iterator<Item = JobId>) -> String {
    let jobs = IndexSet::<_, FxBuildHasher>::from_iter(jobs);
    let Some(first) = jobs.first().map(|job| &ledger.job(*job).name) else {
        return "other work".into();
    };
    match jobs.len() - 1 {
        0 => format!("`{first}`"),
        1 => format!("`{first}` and 1 other job"),
        others => format!("`{first}` and {others} other jobs"),
    }
}

/// Words for the obstacles to one shape in one partition.
pub(super) struct Wording<'a> {
    pub(super) world: &'a World,
    pub(super) ledger: &'a Ledger,
    pub(super) lending: &'a Lending,
    pub(super) trust: &'a TrustKeeper,
    pub(super) shape: &'a Shape,
    pub(super) partition: PartitionId,
    pub(super) probe: &'a Probe<'a>,
}

impl Wording<'_> {
    /// For an obstacle on `nodes`. `is_fragmented` says that those which are short of room have enough
    /// together.
    pub(super) fn describe(
        &self,
        obstacle: Obstacle,
        nodes: &[NodeId],
        is_fragmented: bool,
    ) -> (Reason, String) {
        let needs = &self.shape.needs;
        match obstacle {
            Obstacle::Down => (Reason::NodeDown, "the node is down".into()),
            Obstacle::Draining => (Reason::NodeDraining, "the node is draining".into()),
            Obstacle::Deadline => (
                Reason::NodeDraining,
                "the node is draining, and takes only work whose `time-limit` ends by its deadline"
                    .into(),
            ),
            Obstacle::Clause(index) => self.clause(index),
            Obstacle::NodeNotLent(grant, clause) => {
                (Reason::NotLent, self.node_not_lent(grant, clause))
            }
            Obstacle::OtherClass => (Reason::Apart, self.other_class()),
            Obstacle::OtherTenant => (Reason::WholeNode, self.other_tenant()),
            Obstacle::NotYetRelaxed => (
                Reason::Locality,
                format!("it still waits for a place near {}", needs.locality.places.to_expr()),
            ),
            Obstacle::OtherDomain => {
                let keys = needs.within.iter().map(|key| self.world.attributes().key_name(*key));
                (
                    Reason::Within,
                    format!("its gang keeps to one {}", Vec::from_iter(keys).join(" or ")),
                )
            }
            Obstacle::Trust(class) => self.admission(class),
            Obstacle::TooSmall(resource) => (
                Reason::TooLarge,
                format!("{} is more than the node has", self.requested(resource)),
            ),
            Obstacle::Short(resource) if is_fragmented => (
                Reason::Fragmented,
                format!("no node has {} free, though together they do", self.requested(resource)),
            ),
            Obstacle::Short(resource) => {
                (Reason::Capacity, format!("less than {} is free", self.requested(resource)))
            }
            Obstacle::Held | Obstacle::BreaksHold => {
                (Reason::Held, "the room is held for a task that waits for evictions".into())
            }
            Obstacle::Reserved | Obstacle::LimitReserved(..) | Obstacle::GrantReserved => {
                let room = match obstacle {
                    Obstacle::LimitReserved(account, _) => {
                        format!("room under the limit of {}", self.holder(account))
                    }
                    Obstacle::GrantReserved => "room under the grant's limit".to_owned(),
                    _ => "room".to_owned(),
                };
                (
                    Reason::Reserved,
                    format!("the {room} is reserved for {}", self.reservers(obstacle, nodes)),
                )
            }
            Obstacle::Limit(account, resource) => self.limit(account, resource),
            Obstacle::GuaranteedToOthers(resource) => (
                Reason::GuaranteedToOthers,
                format!(
                    "with `preemptible: false` it would keep {} that is guaranteed to other queues",
                    needs.resource_name(self.world, resource)
                ),
            ),
            Obstacle::Capped(Cap::Jobs(queue)) => (Reason::JobLimit, self.job_limit(queue)),
            Obstacle::Capped(Cap::Masters(queue, resource)) => {
                (Reason::MasterLimit, self.master_limit(queue, resource))
            }
            Obstacle::NoBorrow if needs.is_preemptible => {
                (Reason::NoBorrow, "the task has `borrow: false`".into())
            }
            Obstacle::NoBorrow => {
                (Reason::NoBorrow, "work that is not preemptible never borrows".into())
            }
            Obstacle::NoGrant => (Reason::NotLent, self.no_grant()),
            Obstacle::Loan(refusal) => self.loan_refusal(refusal),
        }
    }

    /// Such as "`train` and 2 other jobs". The oldest reservation is the one that is named.
    pub(super) fn reservers(&self, obstacle: Obstacle, nodes: &[NodeId]) -> String {
        let Self { world, ledger, shape, probe, .. } = *self;
        let under = |limit| ledger.shares_under(limit).iter().map(|share| share.class).collect();
        let classes: Vec<_> = match obstacle {
            Obstacle::LimitReserved(account, _) => under(Limit::Account(account)),
            Obstacle::GrantReserved => under(Limit::Grants(self.partition)),
            _ => {
                let rooms = |node: &NodeId| {
                    binding_rooms(
                        world,
                        ledger,
                        *node,
                        shape,
                        probe.contender,
                        probe.loan_rank(),
                        probe.tenant(),
                    )
                };
                nodes.iter().flat_map(rooms).map(|room| room.class).collect()
            }
        };
        let mut reservations =
            Vec::from_iter(classes.into_iter().map(|class| ledger.reserver(class)));
        reservations.retain(|reservation| reservation.seniority < probe.contender.seniority);
        reservations.sort_by_key(|reservation| reservation.seniority);
        list_jobs(ledger, reservations.iter().map(|reservation| reservation.task.job))
    }

    /// Such as `2 gpu`.
    pub(super) fn requested(&self, resource: ResourceId) -> String {
        self.shape.needs.describe_request(self.world, resource)
    }

    pub(super) fn holder(&self, account: AccountId) -> String {
        let account = &self.ledger.accounts()[account];
        let queue = &self.world.queues()[account.queue].path;
        match account.user.as_deref() {
            Some("") => format!("the unnamed user of the queue `{queue}`"),
            Some(user) => format!("the user `{user}` of the queue `{queue}`"),
            None => format!("the queue `{queue}`"),
        }
    }

    fn clause(&self, index: usize) -> (Reason, String) {
        let needs = &self.shape.needs;
        match (self.shape.clauses[index].origin, &needs.require) {
            (Origin::Require(index), Some(require)) => {
                (Reason::Constraint, require.clauses()[index].to_string())
            }
            (Origin::RestOfRequire, Some(require)) => {
                let clauses = require.clauses().iter().enumerate();
                let rest = clauses.filter(|(index, clause)| is_among_the_rest(*index, clause));
                (Reason::Constraint, Expr::all(rest.map(|(_, clause)| clause.clone())).to_string())
            }
            (Origin::Avoid, _) => (Reason::Avoid, format!("it avoids {}", needs.avoid.to_expr())),
            _ => (Reason::Locality, format!("it is pinned to {}", needs.locality.places.to_expr())),
        }
    }

    fn admission(&self, class: TrustId) -> (Reason, String) {
        let is_loan = self.partition != self.shape.needs.home;
        match self.trust.admission(self.shape.workload, class, is_loan) {
            Some(AdmissionState::Denied(words)) => {
                (Reason::Trust, format!("the trust policy does not admit it: {words}"))
            }
            Some(AdmissionState::Failed(cause)) => {
                (Reason::PolicyFault, format!("the trust policy has failed on it: {cause}"))
            }
            _ => (Reason::PolicyFault, "the trust policy has not answered for it yet".into()),
        }
    }

    /// The other class is not named, since it may be another customer's.
    fn other_class(&self) -> String {
        let class = one_line(self.shape.needs.class.as_deref().unwrap_or_default());
        format!("the trust policy keeps its class `{class}` apart from the work on the node")
    }

    fn limit(&self, id: AccountId, resource: ResourceId) -> (Reason, String) {
        let account = &self.ledger.accounts()[id];
        let holder = self.holder(id);
        let used =
            self.world.resources().quantity(resource, account.used(resource).at(When::Throughout));
        let limit = self.world.resources().describe(resource, account.limit.get(resource));
        let needed = self.requested(resource);
        let reason = if account.user.is_some() { Reason::UserLimit } else { Reason::QueueLimit };
        (
            reason,
            format!("{holder} uses {used} of its limit of {limit}, and the task needs {needed}"),
        )
    }

    fn job_limit(&self, queue: QueueId) -> String {
        let path = &self.world.queues()[queue].path;
        format!(
            "the queue `{path}` is at its `max-running-jobs` of {}",
            self.ledger.running_jobs(queue)
        )
    }

    fn master_limit(&self, queue: QueueId, resource: ResourceId) -> String {
        let home = self.shape.needs.home;
        let holder = match queue {
            ROOT => format!("the partition `{}`", self.world.partition_name(home)),
            _ => format!("the queue `{}`", self.world.queues()[queue].path),
        };
        let describe = |units| self.world.resources().describe(resource, units);
        let used = self.ledger.used_by_masters(home, queue).map_or(0, |used| used.get(resource));
        let limit = self.ledger.master_limit(self.world, self.shape, queue).get(resource);
        format!(
            "the masters in {holder} use {} of their `master-limit` of {}, and this one needs {}",
            describe(used),
            describe(limit),
            self.requested(resource)
        )
    }

    /// The commonest verdicts among the nodes that `obstacle` stops, if it rests on trust.
    pub(super) fn verdicts(&self, obstacle: Obstacle, nodes: &[NodeId]) -> Vec<VerdictReport> {
        let rests_on_trust = match obstacle {
            Obstacle::Trust(_) => true,
            Obstacle::Clause(index) => self.shape.clauses[index].reads_trust,
            _ => false,
        };
        if !rests_on_trust {
            return Vec::new();
        }
        let mut by_verdict = BTreeMap::<(&Trust, String), Vec<NodeId>>::new();
        for &node in nodes {
            by_verdict
                .entry((self.trust.shown(node), self.trust.reason(node)))
                .or_default()
                .push(node);
        }
        let mut commonest = Vec::from_iter(by_verdict);
        commonest.sort_by_key(|(_, nodes)| (Reverse(nodes.len()), nodes[0]));
        let reports = commonest.into_iter().take(MAX_VERDICTS).map(|((trust, reason), nodes)| {
            VerdictReport {
                trust: trust.clone(),
                reason,
                nodes: nodes.len(),
                example: self.world.node_name(nodes[0]).to_owned(),
            }
        });
        reports.collect()
    }
}
