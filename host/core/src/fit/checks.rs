//! The one ordered list of what a task's place must satisfy.

use super::held_counts::{start_would_break_a_hold, will_pass_clause};
use super::{
    Destination, Obstacle, Obstacles, Probe, Start, limit_deficits, plan_would_break_a_hold,
    reserved_under_grant,
};
use crate::ids::NodeId;
use crate::ledger::{Allocation, Devices, Ledger, Txn, When};
use crate::lending::{GrantId, Lending, LoanRefusal};
use crate::world::{Status, World};

/// Each adds to the list what it finds in the way.
pub(super) enum Check {
    /// Its answer is the same for all nodes of a partition.
    Partition(fn(&Probe<'_>, &mut Txn<'_>, &mut Obstacles)),
    /// Whether the node is right for the task, however full it is.
    Node(fn(&Probe<'_>, &World, &Ledger, NodeId, &mut Obstacles)),
    /// Whether the node has room. Each of these relies on those before it having passed.
    Room(fn(&Probe<'_>, &mut Txn<'_>, NodeId, &mut Obstacles)),
}

pub(super) const CHECKS: [Check; 11] = [
    Check::Partition(loan_terms),
    Check::Partition(limits),
    Check::Partition(others_guarantees),
    Check::Node(status),
    Check::Node(clauses),
    Check::Node(lent_nodes),
    Check::Node(locality),
    Check::Room(resources),
    Check::Room(strangers),
    Check::Room(reservations),
    Check::Room(held_counts),
];

fn loan_terms(probe: &Probe<'_>, txn: &mut Txn<'_>, found: &mut Obstacles) {
    let Destination::Loan { lending, lender, grant } = probe.destination else { return };
    let shape = probe.shape();
    if !shape.needs.may_borrow {
        found.push(Obstacle::NoBorrow);
    }
    found.push(match grant {
        Some(grant) => {
            let since = probe.contender.since;
            match lending.check_grant(txn.world(), txn, grant, shape, since, probe.start.when()) {
                Ok(()) if is_reserved_under(probe, txn, lending, grant) => Obstacle::GrantReserved,
                Ok(()) => return,
                Err(refusal) => Obstacle::Loan(refusal),
            }
        }
        None if lending.is_open(lender) => Obstacle::NoGrant,
        None => Obstacle::Loan(LoanRefusal::Closed),
    });
    // The task's own terms would be in the way of a better grant too.
    if !shape.borrowing.accepts(txn.world().partition_name(lender)) {
        found.push(Obstacle::Loan(LoanRefusal::LenderNotAccepted));
    }
}

/// Whether the task would fit under a grant's limit only but for reservations.
fn is_reserved_under(probe: &Probe<'_>, txn: &Txn<'_>, lending: &Lending, grant: GrantId) -> bool {
    let shape = probe.shape();
    let reserved = reserved_under_grant(txn.world(), txn, lending, grant, shape, probe.contender);
    !reserved.is_empty()
        && lending.left_under_limits(txn, grant).any(|(_, resource, left)| {
            shape
                .request()
                .find(resource)
                .is_some_and(|units| units + reserved.get(resource) > left)
        })
}

fn limits(probe: &Probe<'_>, txn: &mut Txn<'_>, found: &mut Obstacles) {
    let shape = probe.shape();
    let account = txn.account_in(probe.partition(), shape);
    let when = probe.start.when();
    for deficit in
        limit_deficits(txn.world(), txn, shape, account, shape.request(), when, probe.contender)
    {
        found.push(if deficit.is_all_reserved {
            Obstacle::LimitReserved(deficit.account, deficit.resource)
        } else {
            Obstacle::Limit(deficit.account, deficit.resource)
        });
    }
}

fn others_guarantees(probe: &Probe<'_>, txn: &mut Txn<'_>, found: &mut Obstacles) {
    let shape = probe.shape();
    if matches!(probe.destination, Destination::Home)
        && let Some(resource) = txn.guaranteed_to_others(txn.world(), shape, shape.request())
    {
        found.push(Obstacle::GuaranteedToOthers(resource));
    }
}

fn status(probe: &Probe<'_>, world: &World, _: &Ledger, node: NodeId, found: &mut Obstacles) {
    let node = world.node(node);
    let would_overstay =
        |deadline| !probe.shape().needs.ends_by(probe.start.latest(world), deadline);
    match node.status {
        Status::Up if node.deadline.is_some_and(would_overstay) => found.push(Obstacle::Deadline),
        Status::Up => {}
        Status::Draining => found.push(Obstacle::Draining),
        Status::Down => found.push(Obstacle::Down),
    }
}

/// The task's `require`, `avoid` and hard locality, and the trust policy's gate.
fn clauses(probe: &Probe<'_>, world: &World, ledger: &Ledger, node: NodeId, found: &mut Obstacles) {
    for (index, clause) in probe.shape().clauses.iter().enumerate() {
        let condition = &clause.condition;
        let passes = match probe.start {
            Start::Now => ledger.passes(world, condition, node, When::Now),
            Start::AfterEvictions(_) => will_pass_clause(world, ledger, condition, node),
            Start::Held => condition
                .as_selection()
                .is_none_or(|id| world.selections().nodes(id).contains(node)),
        };
        if !passes {
            found.push(Obstacle::Clause(index));
        }
    }
}

fn lent_nodes(probe: &Probe<'_>, world: &World, _: &Ledger, node: NodeId, found: &mut Obstacles) {
    if let Some((lending, grant)) = probe.grant()
        && let Some((part, clause)) = lending.clause_against(world, grant, node)
    {
        found.push(Obstacle::NodeNotLent(part, clause));
    }
}

fn locality(probe: &Probe<'_>, _: &World, _: &Ledger, node: NodeId, found: &mut Obstacles) {
    if probe.tiers.widest().is_some_and(|nodes| !nodes.contains(node)) {
        found.push(Obstacle::NotYetRelaxed);
    }
}

fn resources(probe: &Probe<'_>, txn: &mut Txn<'_>, node: NodeId, found: &mut Obstacles) {
    let room = txn.room(node);
    for (resource, units) in probe.shape().request().iter() {
        if room.holds(resource, units, probe.start.when()) {
            continue;
        }
        found.push(if room.capacity().get(resource) < units {
            Obstacle::TooSmall(resource)
        } else if room.largest_fit(resource, When::Now) >= units {
            Obstacle::Held
        } else {
            Obstacle::Short(resource)
        });
    }
}

fn strangers(probe: &Probe<'_>, txn: &mut Txn<'_>, node: NodeId, found: &mut Obstacles) {
    let tenant = probe.tenant();
    let when = probe.start.when();
    if txn.count_strangers(txn.world(), node, tenant, when) == 0 {
        return;
    }
    let mut strangers = txn.strangers(txn.world(), node, tenant, when);
    let has_other_class = strangers.any(|(other, _)| tenant.is_of_another_class(other));
    found.push(if has_other_class { Obstacle::OtherClass } else { Obstacle::OtherTenant });
}

fn reservations(probe: &Probe<'_>, txn: &mut Txn<'_>, node: NodeId, found: &mut Obstacles) {
    if !txn.node(node).reserved.is_empty() && probe.devices_on(txn.world(), txn, node).is_none() {
        found.push(Obstacle::Reserved);
    }
}

fn held_counts(probe: &Probe<'_>, txn: &mut Txn<'_>, node: NodeId, found: &mut Obstacles) {
    if !txn.some_hold_has_counts() {
        return;
    }
    // A count sees only a task's tags and its node.
    let allocation = Allocation::at_home(probe.member, node, Devices::new());
    let breaks_a_hold = match probe.start {
        Start::Now => start_would_break_a_hold(txn, &allocation),
        Start::AfterEvictions(victims) => plan_would_break_a_hold(txn, &[allocation], victims),
        Start::Held => unreachable!("a hold has its room, so only `suits` is asked about it"),
    };
    if breaks_a_hold {
        found.push(Obstacle::BreaksHold);
    }
}
