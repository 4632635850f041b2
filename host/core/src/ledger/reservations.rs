//! Room that is kept for a class of tasks which smaller ones keep overtaking.
//!
//! A reservation evicts nothing and is in no tally: it only hides room from the tasks that it binds.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use super::pauses::{FIRST_PATIENCE, Pause};
use super::{Devices, Ledger, Room, When};
use crate::amounts::{Amounts, DEVICE, GPU};
use crate::api::{Decision, Time};
use crate::bitmap::NodeSet;
use crate::change::{Change, Changes};
use crate::ids::{AccountId, ClassId, NodeId, ResourceId, Seniority, TaskId};
use crate::work::{Shape, Unit};
use crate::world::World;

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
    pub(crate) accounts: Vec<AccountId>,
    /// When it last looked for nodes.
    pub(crate) looked_at: Time,
    /// Its nodes may be held up by tasks that never end, so it looks for more each time the wait doubles.
    pub(crate) widens_at: Time,
    /// How long it keeps nodes that are on loan before it pauses.
    pub(super) patience: Duration,
    pub(crate) may_pause_at: Time,
    pub(crate) pause: Option<Pause>,
}

/// A reservation's part of one node.
pub(crate) struct ReservedRoom {
    pub(crate) class: ClassId,
    /// Without GPUs, which are reserved as whole devices so that fractions cannot splinter them.
    pub(crate) amounts: Amounts,
    pub(crate) devices: Devices,
}

impl ReservedRoom {
    fn units(&self, resource: ResourceId) -> i64 {
        if resource == GPU {
            self.devices.len() as i64 * DEVICE
        } else {
            self.amounts.get(resource)
        }
    }
}

#[derive(Default)]
pub(super) struct Reservations {
    pub(super) by_class: Vec<Option<Box<Reservation>>>,
    pub(super) unreserved_nodes: NodeSet,
    last_seniority: i64,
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

    pub(crate) fn unreserved_nodes(&self) -> &NodeSet {
        &self.reservations.unreserved_nodes
    }

    /// Whether an empty node would hold `request` beside the reservations that are older than `seniority`.
    pub(crate) fn node_has_unreserved(
        &self,
        node: NodeId,
        request: &Amounts,
        seniority: Seniority,
    ) -> bool {
        let node = self.node(node);
        let older = node.reserved.iter().filter(|room| self.seniority(room.class) < seniority);
        request.iter().all(|(resource, units)| {
            let reserved = older.clone().map(|room| room.units(resource));
            reserved.fold(units, i64::saturating_add) <= node.room.capacity().get(resource)
        })
    }

    /// The same for the room under an account's limit.
    pub(crate) fn account_has_unreserved(
        &self,
        account: AccountId,
        request: &Amounts,
        seniority: Seniority,
    ) -> bool {
        let account = &self.accounts()[account];
        let older = account.reserved.iter().filter(|(class, _)| self.seniority(*class) < seniority);
        account.limit.iter().all(|(resource, limit)| {
            let Some(units) = request.find(resource) else { return true };
            let reserved = older.clone().map(|(_, amounts)| amounts.get(resource));
            reserved.fold(units, i64::saturating_add) <= limit
        })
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
            accounts: Vec::new(),
            looked_at: world.now(),
            patience: FIRST_PATIENCE,
            may_pause_at: world.now(),
            pause: None,
            widens_at: world.now(),
        }));
    }

    /// Records that a reservation has just looked for nodes, and when it will again.
    pub(crate) fn note_look(&mut self, world: &World, class: ClassId, widens_at: Time) {
        let reservation = self.reservations.of(class);
        reservation.looked_at = world.now();
        reservation.widens_at = widens_at;
    }

    /// Reserves on a node what `wanted` uses, which is that node with only the class's tasks on it.
    pub(crate) fn reserve_node(&mut self, class: ClassId, id: NodeId, wanted: &Room) -> Changes {
        let node = &mut self.books.nodes[id];
        let device_count =
            wanted.free_by_device(When::Now).filter(|(free, _)| *free < DEVICE).count();
        let mut emptiest_first = Vec::from_iter(node.room.free_by_device(When::Later));
        emptiest_first.sort_unstable_by_key(|(free, device)| (-free, *device));
        node.reserved.push(ReservedRoom {
            class,
            amounts: wanted.running().iter().filter(|(resource, _)| *resource != GPU).collect(),
            devices: emptiest_first.iter().take(device_count).map(|(_, device)| *device).collect(),
        });
        self.reservations.unreserved_nodes.remove(id);
        let reservation = self.reservations.of(class);
        reservation.nodes.push(id);
        Decision::Reserved { task: reservation.task, node: id }.into()
    }

    /// Reserves under the limits of exactly these accounts. Where it has room already, that stays.
    pub(crate) fn reserve_accounts(
        &mut self,
        class: ClassId,
        mut wanted: BTreeMap<AccountId, Amounts>,
    ) -> Changes {
        let mut changes = Changes::default();
        let accounts = wanted.keys().copied().collect();
        for account in std::mem::replace(&mut self.reservations.of(class).accounts, accounts) {
            if wanted.remove(&account).is_none() {
                self.books.accounts.all[account].reserved.retain(|(other, _)| *other != class);
                changes.push(Change::AccountUnreserved(account));
            }
        }
        for (account, amounts) in wanted {
            self.books.accounts.all[account].reserved.push((class, amounts));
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
        let nodes = std::mem::take(&mut reservation.nodes);
        if !nodes.is_empty() {
            changes.decide(Decision::Unreserved { task: reservation.task });
        }
        for id in nodes {
            let reserved = &mut self.books.nodes[id].reserved;
            reserved.retain(|room| room.class != class);
            self.reservations.unreserved_nodes.set(id, reserved.is_empty());
            changes.push(Change::NodeUnreserved(id));
        }
        changes
    }

    /// Takes the reservations that have room on a changed node off all their nodes.
    pub(crate) fn unreserve_around(&mut self, node: NodeId) -> Changes {
        let mut changes = Changes::default();
        while let Some(room) = self.node(node).reserved.last() {
            changes.append(self.unreserve_nodes(room.class));
        }
        changes
    }

    pub(crate) fn close_reservation(&mut self, class: ClassId) -> Changes {
        let mut changes = self.unreserve_nodes(class);
        changes.append(self.reserve_accounts(class, BTreeMap::new()));
        self.reservations.by_class[class.index()] = None;
        changes
    }
}
