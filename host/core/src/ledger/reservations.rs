//! Room that is kept for a class of tasks which smaller ones keep overtaking.
//!
//! A reservation evicts nothing and is in no tally: it only hides room from the tasks that it binds.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::lapses::{Drain, Stint};
use super::{Devices, Ledger, Room, When};
use crate::amounts::{Amounts, DEVICE, GPU};
use crate::api::{Decision, Time};
use crate::bitmap::NodeSet;
use crate::change::{Change, Changes};
use crate::ids::{AccountId, ClassId, NodeId, PartitionId, Seniority, TaskId};
use crate::work::{Shape, Unit};
use crate::world::World;

/// A single task reserves no node while older ones have this many in the partition. Each reserved node
/// keeps some room idle, and costs every search that fails a look.
const MAX_DEPTH: usize = 64;

pub(crate) struct Reservation {
    /// The first task of the unit for which it was made.
    pub(crate) task: TaskId,
    pub(crate) shape: Arc<Shape>,
    pub(crate) is_for_gang: bool,
    pub(crate) seniority: Seniority,
    /// From then on it binds even the tasks that stand before it in line.
    pub(crate) starves_at: Time,
    pub(crate) is_within_guarantee: bool,
    pub(crate) nodes: Vec<NodeId>,
    pub(crate) limits: Vec<Limit>,
    /// When it last looked for nodes.
    pub(crate) looked_at: Time,
    /// Whether it has taken a further set of nodes, which would do as well as the first.
    pub(crate) has_widened: bool,
    /// It does not bind work that is sure to end by then.
    pub(crate) backfill_until: Time,
    /// Set while it has room.
    pub(super) stint: Option<Stint>,
    pub(super) lapses: u32,
    pub(super) lapsed_at: Option<Time>,
    pub(crate) lapsed_on_loans_at: Option<Time>,
}

impl Reservation {
    pub(crate) fn borrows(&self) -> bool {
        self.limits.iter().any(|limit| matches!(limit, Limit::Grants(_)))
    }
}

/// A reservation's part of one node.
pub(crate) struct ReservedRoom {
    pub(crate) class: ClassId,
    /// Without GPUs, which are reserved as whole devices so that fractions cannot splinter them.
    pub(crate) amounts: Amounts,
    pub(crate) devices: Devices,
    /// Set if the node is a lender's: the rank that the loan would have.
    pub(crate) loan_rank: Option<i32>,
    /// Whether that loan would have the node whole.
    pub(crate) is_whole: bool,
    partition: PartitionId,
    pub(super) since: Time,
    /// When the time limits of the runs in the way will have freed it.
    pub(super) free_by: Option<Time>,
}

impl ReservedRoom {
    pub(super) fn with_gpus(&self) -> Amounts {
        let mut all = self.amounts.clone();
        all.add(GPU, self.devices.len() as i64 * DEVICE);
        all.without_zeros()
    }
}

/// What a reservation asks of one node.
pub(crate) struct WantedRoom {
    /// That node with only the class's tasks on it.
    pub(crate) room: Room,
    pub(crate) loan_rank: Option<i32>,
    pub(crate) is_whole: bool,
}

/// What room can be reserved under.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Limit {
    Account(AccountId),
    /// Those of this lender's grants that the reserver could use.
    Grants(PartitionId),
}

impl Limit {
    pub(super) fn unreserved(self) -> Change {
        match self {
            Self::Account(account) => Change::AccountUnreserved(account),
            Self::Grants(lender) => Change::GrantRoom(lender),
        }
    }
}

/// A reservation's part of the room under a limit.
pub(crate) struct ReservedShare {
    pub(crate) class: ClassId,
    pub(crate) amounts: Amounts,
    pub(crate) is_loan: bool,
    /// Whether that much was not left under the limit, when the reserver last tried.
    pub(crate) is_short: bool,
}

#[derive(Default)]
pub(super) struct Reservations {
    pub(super) by_class: Vec<Option<Box<Reservation>>>,
    pub(super) unreserved_nodes: NodeSet,
    /// Each node that is reserved for a single task.
    for_single_tasks: BTreeSet<(PartitionId, Seniority, NodeId)>,
    last_seniority: i64,
    /// When any of them last lapsed.
    pub(super) last_lapse: Option<Time>,
    /// The partitions on which some loan has ended.
    pub(super) past_lenders: BTreeSet<PartitionId>,
}

impl Reservations {
    pub(super) fn of(&mut self, class: ClassId) -> &mut Reservation {
        self.by_class[class.index()].as_mut().expect("the class has a reservation")
    }
}

impl Ledger {
    pub(crate) fn reservation(&self, class: ClassId) -> Option<&Reservation> {
        self.reservations.by_class.get(class.index())?.as_deref()
    }

    /// The reservation of a class that has reserved room.
    pub(crate) fn reserver(&self, class: ClassId) -> &Reservation {
        self.reservation(class).expect("reserved room belongs to a reservation")
    }

    pub(crate) fn seniority(&self, class: ClassId) -> Seniority {
        self.reservation(class).map_or(Seniority::NONE, |reservation| reservation.seniority)
    }

    pub(crate) fn may_have_more_reservers_than(&self, count: usize) -> bool {
        self.reservations.by_class.len() > count
    }

    pub(crate) fn unreserved_nodes(&self) -> &NodeSet {
        &self.reservations.unreserved_nodes
    }

    pub(crate) fn shares_under(&self, limit: Limit) -> &[ReservedShare] {
        match limit {
            Limit::Account(account) => &self.accounts()[account].reserved,
            Limit::Grants(lender) => &self.partition(lender).reserved_loans,
        }
    }

    fn shares_mut(&mut self, limit: Limit) -> &mut Vec<ReservedShare> {
        match limit {
            Limit::Account(account) => &mut self.books.accounts.all[account].reserved,
            Limit::Grants(lender) => &mut self.books.partitions[lender].reserved_loans,
        }
    }

    /// Each limit under which a class has reserved, with its share.
    pub(crate) fn shares_of(
        &self,
        class: ClassId,
    ) -> impl Iterator<Item = (Limit, &ReservedShare)> {
        self.reserver(class).limits.iter().filter_map(move |&limit| {
            Some((limit, self.shares_under(limit).iter().find(|share| share.class == class)?))
        })
    }

    /// Each node on which a class has reserved, with its room.
    pub(crate) fn rooms_of(&self, class: ClassId) -> impl Iterator<Item = (NodeId, &ReservedRoom)> {
        self.reserver(class).nodes.iter().filter_map(move |&node| {
            Some((node, self.node(node).reserved.iter().find(|room| room.class == class)?))
        })
    }

    /// Whether a single task must wait for older ones before it reserves a node in a partition.
    pub(crate) fn is_at_full_depth(&self, partition: PartitionId, drain: Drain) -> bool {
        let oldest_first = (partition, Seniority::FIRST, NodeId(0))..;
        let last = self.reservations.for_single_tasks.range(oldest_first).nth(MAX_DEPTH - 1);
        last.is_some_and(|&(other, seniority, _)| other == partition && drain.is_behind(seniority))
    }

    /// A number that no reservation has had, and that is junior to all of them.
    pub(crate) fn new_seniority(&mut self) -> Seniority {
        self.reservations.last_seniority += 1;
        Seniority(self.reservations.last_seniority)
    }

    /// Opens a reservation that has no room yet, with the seniority of `unit`.
    pub(crate) fn open_reservation(
        &mut self,
        world: &World,
        class: ClassId,
        unit: &Unit,
        starves_at: Time,
    ) {
        debug_assert!(self.reservation(class).is_none());
        let is_within_guarantee = unit
            .by_home()
            .iter()
            .all(|(shape, total)| self.accounts().has_guaranteed_room(shape.home_account, total));
        let by_class = &mut self.reservations.by_class;
        if by_class.len() <= class.index() {
            by_class.resize_with(class.index() + 1, || None);
        }
        by_class[class.index()] = Some(Box::new(Reservation {
            task: unit.members[0].task,
            shape: unit.members[0].shape.clone(),
            is_for_gang: unit.is_gang(),
            seniority: unit.seniority,
            starves_at,
            is_within_guarantee,
            nodes: Vec::new(),
            limits: Vec::new(),
            looked_at: world.now(),
            has_widened: false,
            backfill_until: Time::ZERO,
            stint: None,
            lapses: 0,
            lapsed_at: None,
            lapsed_on_loans_at: None,
        }));
    }

    /// Gives a reservation the set of nodes that a look has found, which may be empty.
    pub(crate) fn reserve_nodes(
        &mut self,
        world: &World,
        class: ClassId,
        nodes: &BTreeMap<NodeId, WantedRoom>,
    ) -> Changes {
        let reservation = self.reservations.of(class);
        reservation.looked_at = world.now();
        reservation.has_widened |= !reservation.nodes.is_empty() && !nodes.is_empty();
        reservation.nodes.extend(nodes.keys());
        let Reservation { task, seniority, is_for_gang, .. } = *reservation;
        let mut changes = Changes::default();
        for (&node, wanted) in nodes {
            let room = self.room_to_reserve(world, class, node, wanted);
            if !is_for_gang {
                self.reservations.for_single_tasks.insert((room.partition, seniority, node));
            }
            self.books.nodes[node].reserved.push(room);
            self.reservations.unreserved_nodes.remove(node);
            changes.decide(Decision::Reserved { task, node });
        }
        changes
    }

    fn room_to_reserve(
        &self,
        world: &World,
        class: ClassId,
        id: NodeId,
        wanted: &WantedRoom,
    ) -> ReservedRoom {
        let node = self.node(id);
        let device_count =
            wanted.room.free_by_device(When::Now).filter(|(free, _)| *free < DEVICE).count();
        let is_reserved =
            |device| node.reserved.iter().any(|other| other.devices.contains(&device));
        let mut emptiest_first = Vec::from_iter(node.room.free_by_device(When::Later));
        emptiest_first.sort_by_cached_key(|&(free, device)| (is_reserved(device), -free));
        let mut room = ReservedRoom {
            class,
            amounts: wanted
                .room
                .running()
                .iter()
                .filter(|(resource, _)| *resource != GPU)
                .collect(),
            devices: emptiest_first.iter().take(device_count).map(|(_, device)| *device).collect(),
            loan_rank: wanted.loan_rank,
            is_whole: wanted.is_whole,
            partition: world.node(id).partition,
            since: world.now(),
            free_by: None,
        };
        room.free_by = self.free_by(world, id, &room.with_gpus(), room.loan_rank);
        room
    }

    /// Reserves under exactly these limits.
    pub(crate) fn reserve_shares(
        &mut self,
        class: ClassId,
        wanted: BTreeMap<Limit, ReservedShare>,
    ) -> Changes {
        let mut changes = Changes::default();
        let limits = wanted.keys().copied().collect();
        for limit in std::mem::replace(&mut self.reservations.of(class).limits, limits) {
            self.shares_mut(limit).retain(|share| share.class != class);
            if !wanted.contains_key(&limit) {
                changes.push(limit.unreserved());
            }
        }
        for (limit, share) in wanted {
            self.shares_mut(limit).push(share);
        }
        changes
    }

    /// Gives a reservation, with all its room, to another task of its class.
    pub(crate) fn pass_reservation(&mut self, class: ClassId, heir: TaskId) -> Changes {
        let reservation = self.reservations.of(class);
        let mut changes = Changes::default();
        if !reservation.nodes.is_empty() {
            changes.decide(Decision::Unreserved { task: reservation.task });
        }
        reservation.task = heir;
        for &node in &reservation.nodes {
            changes.decide(Decision::Reserved { task: heir, node });
        }
        changes
    }

    /// Takes a reservation off its nodes. It keeps its seniority.
    pub(crate) fn unreserve_nodes(&mut self, class: ClassId) -> Changes {
        let mut changes = Changes::default();
        let reservation = self.reservations.of(class);
        reservation.has_widened = false;
        let nodes = std::mem::take(&mut reservation.nodes);
        if !nodes.is_empty() {
            changes.decide(Decision::Unreserved { task: reservation.task });
        }
        let seniority = reservation.seniority;
        for id in nodes {
            let reserved = &mut self.books.nodes[id].reserved;
            for room in reserved.extract_if(.., |room| room.class == class) {
                self.reservations.for_single_tasks.remove(&(room.partition, seniority, id));
            }
            self.reservations.unreserved_nodes.set(id, reserved.is_empty());
            changes.push(Change::NodeUnreserved(id));
        }
        changes
    }

    /// Takes the reservations that have room on a changed node off all their nodes.
    pub(crate) fn unreserve_around(&mut self, node: NodeId) -> Changes {
        let mut changes = Changes::default();
        while let Some(&ReservedRoom { class, .. }) = self.node(node).reserved.last() {
            // A borrower's shares are those of its nodes, and it may rest before it looks again.
            if self.reserver(class).borrows() {
                changes.append(self.reserve_shares(class, BTreeMap::new()));
            }
            changes.append(self.unreserve_nodes(class));
            changes.push(Change::ReservationInDoubt(class));
        }
        changes
    }

    /// Takes a reservation off its nodes and from under its limits.
    pub(super) fn unreserve_all(&mut self, class: ClassId) -> Changes {
        let mut changes = self.unreserve_nodes(class);
        changes.append(self.reserve_shares(class, BTreeMap::new()));
        changes
    }

    pub(crate) fn close_reservation(&mut self, class: ClassId) -> Changes {
        let changes = self.unreserve_all(class);
        self.reservations.by_class[class.index()] = None;
        changes
    }
}
