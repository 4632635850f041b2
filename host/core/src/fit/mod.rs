//! Whether a task may go on a node. Placing, evicting, reserving and explaining all ask here.
//!
//! `checks.rs` has the one ordered list of checks. A planner finds candidates in the indexes, which
//! know only some of the checks, and then puts each candidate to a [`Probe`].

mod checks;
mod gang_counts;
mod held_counts;
mod limits;
mod locality;
mod obstacle;
mod reserved;

use std::borrow::Cow;

use smallvec::SmallVec;

use self::checks::{CHECKS, Check};
pub(crate) use self::gang_counts::{Timing, has_company, order_to_start, pass_in_turn};
pub(crate) use self::held_counts::{hold_will_pass, plan_would_break_a_hold, will_pass};
pub(crate) use self::limits::{is_over_fixed_limit, is_under_limits_alone, limit_deficits};
pub(crate) use self::locality::{Tiers, next_widening};
pub(crate) use self::obstacle::Obstacle;
use self::reserved::Reserved;
pub(crate) use self::reserved::{binding_rooms, reserved_on, reserved_under_grant};
use crate::amounts::GPU;
use crate::api::Time;
use crate::bitmap::NodeSet;
use crate::ids::{JobId, NodeId, PartitionId, Seniority};
use crate::ledger::{Allocation, Devices, Ledger, Tenant, Txn, Victim, When};
use crate::lending::{GrantId, Lending};
use crate::work::{Member, Shape, Unit};
use crate::world::World;

type Obstacles = SmallVec<[Obstacle; 4]>;

/// What bears on a unit's place besides its shapes: how long it has waited, and who it is.
#[derive(Clone, Copy)]
pub(crate) struct Contender {
    pub(crate) since: Time,
    pub(crate) job: JobId,
    /// Only older reservations than its own bind it.
    pub(crate) seniority: Seniority,
}

impl Contender {
    pub(crate) fn of(unit: &Unit) -> Self {
        Self { since: unit.since, job: unit.job(), seniority: unit.seniority }
    }
}

/// Where the task would run.
#[derive(Clone, Copy)]
pub(crate) enum Destination<'a> {
    Home,
    /// `grant` is `None` if the lender has none that names the task's home.
    Loan {
        lending: &'a Lending,
        lender: PartitionId,
        grant: Option<GrantId>,
    },
}

impl<'a> Destination<'a> {
    pub(crate) fn under(lending: &'a Lending, grant: GrantId) -> Self {
        Self::Loan { lending, lender: grant.lender, grant: Some(grant) }
    }
}

/// When the task would start.
#[derive(Clone, Copy)]
pub(crate) enum Start<'a> {
    Now,
    /// When these victims, which are booked as leaving, and all others have left.
    AfterEvictions(&'a [Victim]),
    /// The task has room held. This is only for [`Probe::suits`], and leaves out the task's counts,
    /// which see the task itself.
    Held,
}

impl Start<'_> {
    fn latest(self, world: &World) -> Time {
        let settings = world.settings();
        match self {
            Self::Now | Self::Held => world.now(),
            Self::AfterEvictions(_) => world.now() + settings.grace.max(settings.max_grace),
        }
    }

    /// What the task must fit beside.
    fn when(self) -> When {
        match self {
            Self::Now => When::Throughout,
            Self::AfterEvictions(_) | Self::Held => When::Later,
        }
    }
}

/// One task's question to the checks.
#[derive(Clone, Copy)]
pub(crate) struct Probe<'a> {
    pub(crate) member: &'a Member,
    pub(crate) contender: Contender,
    pub(crate) tiers: &'a Tiers,
    pub(crate) destination: Destination<'a>,
    pub(crate) start: Start<'a>,
    /// If set, the only GPU that it may have a fraction of.
    pub(crate) device: Option<u16>,
}

impl<'a> Probe<'a> {
    /// For a task that would start now, at home.
    pub(crate) fn new(member: &'a Member, contender: Contender, tiers: &'a Tiers) -> Self {
        Self {
            member,
            contender,
            tiers,
            destination: Destination::Home,
            start: Start::Now,
            device: None,
        }
    }

    pub(crate) fn shape(&self) -> &'a Shape {
        &self.member.shape
    }

    pub(crate) fn partition(&self) -> PartitionId {
        match self.destination {
            Destination::Home => self.shape().needs.home,
            Destination::Loan { lender, .. } => lender,
        }
    }

    fn grant(&self) -> Option<(&'a Lending, GrantId)> {
        let Destination::Loan { lending, grant, .. } = self.destination else { return None };
        Some((lending, grant?))
    }

    pub(crate) fn tenant(&self) -> Tenant<'a> {
        Tenant::new(self.shape(), self.grant().is_some_and(|(lending, id)| lending.is_whole(id)))
    }

    /// A node that its grant lends is in each of these.
    pub(crate) fn lent_nodes<'w>(
        &self,
        world: &'w World,
    ) -> impl Iterator<Item = Cow<'w, NodeSet>> {
        let sets = self.grant().into_iter().flat_map(|(lending, id)| lending.lent_nodes(world, id));
        sets.map(Cow::Borrowed)
    }

    /// The task at the place that the probe has found for it.
    pub(crate) fn allocation(
        &self,
        txn: &mut Txn<'_>,
        node: NodeId,
        devices: Devices,
    ) -> Allocation {
        let at_home = Allocation::at_home(self.member, node, devices);
        let Destination::Loan { lending, lender, grant } = self.destination else { return at_home };
        Allocation {
            partition: lender,
            account: txn.account_in(lender, self.shape()),
            loan: grant.map(|grant| lending.loan_under(grant)),
            ..at_home
        }
    }

    /// The first obstacle that keeps the task off every node of the partition.
    pub(crate) fn check_partition(&self, txn: &mut Txn<'_>) -> Result<(), Obstacle> {
        let mut found = Obstacles::new();
        for check in CHECKS {
            if let Check::Partition(check) = check {
                check(self, txn, &mut found);
            }
            if let Some(&obstacle) = found.first() {
                return Err(obstacle);
            }
        }
        Ok(())
    }

    /// The first obstacle on one node.
    pub(crate) fn check_node(&self, txn: &mut Txn<'_>, node: NodeId) -> Result<(), Obstacle> {
        let mut found = Obstacles::new();
        for check in CHECKS {
            match check {
                Check::Partition(_) => {}
                Check::Node(check) => check(self, txn.world(), txn, node, &mut found),
                Check::Room(check) => check(self, txn, node, &mut found),
            }
            if let Some(&obstacle) = found.first() {
                return Err(obstacle);
            }
        }
        Ok(())
    }

    /// Whether a node would take the task if it had room.
    pub(crate) fn suits(&self, world: &World, ledger: &Ledger, node: NodeId) -> bool {
        let mut found = Obstacles::new();
        for check in CHECKS {
            if let Check::Node(check) = check {
                check(self, world, ledger, node, &mut found);
            }
        }
        found.is_empty()
    }

    /// For each of `nodes`, all that keeps the task off it, and not only the first thing.
    pub(crate) fn all_obstacles(&self, txn: &mut Txn<'_>, nodes: &[NodeId]) -> Vec<Vec<Obstacle>> {
        let mut in_partition = Obstacles::new();
        for check in CHECKS {
            if let Check::Partition(check) = check {
                check(self, txn, &mut in_partition);
            }
        }
        let mut by_node = Vec::with_capacity(nodes.len());
        for &node in nodes {
            let mut found = in_partition.clone();
            let mut lack_of_room = Obstacles::new();
            for check in CHECKS {
                match check {
                    Check::Node(check) => check(self, txn.world(), txn, node, &mut found),
                    Check::Room(check) if lack_of_room.is_empty() => {
                        check(self, txn, node, &mut lack_of_room)
                    }
                    Check::Room(_) | Check::Partition(_) => {}
                }
            }
            found.append(&mut lack_of_room);
            by_node.push(found.into_vec());
        }
        by_node
    }

    /// The devices that the task would get, if the node has room for it beside its reservations.
    pub(crate) fn devices_on(
        &self,
        world: &World,
        ledger: &Ledger,
        node: NodeId,
    ) -> Option<Devices> {
        let request = self.shape().request();
        let room = ledger.room(node);
        let when = self.start.when();
        // This runs for every candidate node, and few of them have a reservation to add up.
        if self.device.is_none() && ledger.node(node).reserved.is_empty() {
            let has_room =
                request.iter().all(|(resource, units)| room.free(resource, when) >= units);
            return if has_room { room.pick_devices(request.get(GPU), when, &[]) } else { None };
        }
        let mut reserved = self.reserved_on(world, ledger, node);
        for (resource, units) in request.iter() {
            if room.free(resource, when) - reserved.amounts.get(resource) < units {
                return None;
            }
        }
        if let Some(only) = self.device {
            reserved.devices.extend(room.other_devices(only));
        }
        room.pick_devices(request.get(GPU), when, &reserved.devices)
    }

    /// What reservations hide from the task on a node.
    #[inline]
    pub(crate) fn reserved_on(&self, world: &World, ledger: &Ledger, node: NodeId) -> Reserved {
        if ledger.node(node).reserved.is_empty() {
            return Reserved::default();
        }
        reserved_on(
            world,
            ledger,
            node,
            self.shape(),
            self.contender,
            self.loan_rank(),
            self.tenant(),
        )
    }

    /// `None` at home.
    pub(crate) fn loan_rank(&self) -> Option<i32> {
        let Destination::Loan { lending, grant, .. } = self.destination else { return None };
        Some(grant.map_or(i32::MIN, |grant| lending.precedence(grant).rank))
    }
}
