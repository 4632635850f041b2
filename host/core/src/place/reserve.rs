//! Room that is kept for a task which smaller ones keep overtaking.
//!
//! A reservation evicts nothing and books nothing: it only hides room from the tasks that it binds.
//! It never binds the holder of an older one, so reservations cannot deadlock.

use std::collections::BTreeMap;
use std::time::Duration;

use super::{Bid, Member, Unit};
use crate::cluster::{Devices, Node};
use crate::ids::{AccountId, ClassId, NodeId, ResourceId, TaskId};
use crate::pending::Sleeper;
use crate::resources::{Amounts, DEVICE, GPU};
use crate::tally::{Column, When};
use crate::work::{Seat, Shape};
use crate::{Decision, Scheduler, Time};

/// How many nodes are compared for one reserved seat.
const SAMPLE: usize = 64;

/// The least time before a reservation takes in further nodes.
const MIN_PATIENCE: Duration = Duration::from_secs(60);

pub(crate) struct Reservation {
    pub(crate) task: TaskId,
    pub(super) ticket: u64,
    /// From then on it binds even the tasks that stand before it in line.
    starves_at: Time,
    is_within_guarantee: bool,
    nodes: Vec<NodeId>,
    accounts: Vec<AccountId>,
    /// The nodes may be held up by tasks that never end, so more are added each time the wait doubles.
    widens_at: Time,
}

/// A reservation's part of one node.
pub(crate) struct Earmark {
    class: ClassId,
    /// Without GPUs, which are reserved as whole devices so that fractions cannot splinter them.
    amounts: Amounts,
    devices: Devices,
}

impl Scheduler {
    fn binds(&self, class: ClassId, shape: &Shape, bid: &Bid) -> bool {
        let class = &self.pending.classes[class];
        let Some(reservation) = class.reservation.as_ref().filter(|it| it.ticket < bid.ticket)
        else {
            return false;
        };
        let (own, other) = (&class.shape().needs, &shape.needs);
        let is_starving = reservation.starves_at <= self.now;
        if own.queue == other.queue {
            let is_behind = other.priority < own.priority || bid.job >= reservation.task.job;
            other.priority <= own.priority && (is_starving || is_behind)
        } else {
            is_starving
                && (reservation.is_within_guarantee
                    || self.guarantor(shape, &other.request).is_none())
        }
    }

    /// What `shape` must leave free on a node.
    pub(crate) fn reserved_on(&self, node: NodeId, shape: &Shape, bid: &Bid) -> (Amounts, Devices) {
        let (mut amounts, mut devices) = (Amounts::default(), Devices::new());
        for earmark in &self.nodes[node].earmarks {
            // Where a task at least as large fits, the reserver fits too, and the line decides.
            let is_no_smaller = matches!(&self.pending.classes[earmark.class].members[..],
                [(own, 1)] if shape.needs.request.covers(&own.needs.request));
            if !is_no_smaller && self.binds(earmark.class, shape, bid) {
                amounts.add_times(&earmark.amounts, 1);
                devices.extend_from_slice(&earmark.devices);
            }
        }
        (amounts, devices)
    }

    /// What `shape` must leave free under a limit.
    pub(super) fn reserved_under(
        &self,
        account: AccountId,
        resource: ResourceId,
        shape: &Shape,
        bid: &Bid,
    ) -> i64 {
        let binding = self.accounts[account]
            .earmarks
            .iter()
            .filter(|(class, _)| self.binds(*class, shape, bid));
        binding.fold(0, |sum, (_, amounts)| sum.saturating_add(amounts.get(resource)))
    }

    /// For a class that has just failed at home and fallen asleep.
    pub(super) fn reserve_if_overdue(&mut self, id: ClassId) {
        let Some(after) = self.settings.reserve_after else { return };
        let (since, cohort) = self.pending.classes[id].oldest();
        if self.now < since + after {
            return self.sleepers.sleep(Sleeper::Class(id), vec![(since + after).into()]);
        }
        let unit = self.next_unit(cohort);
        let mut bid = self.bid_for(id, &unit);
        if !self.is_still_worth_keeping(id, &unit) {
            self.unreserve(id);
        }
        let mut seats = None;
        if self.pending.classes[id].reservation.is_none() {
            seats = self.seats_if_drained(id, &unit, &mut bid);
            if seats.is_none() {
                return;
            }
            self.open_reservation(id, &unit, after);
        }
        if self.earmark_accounts(id, &unit) {
            // Nodes would stand idle for a task that its own limit keeps out.
            return self.unreserve_nodes(id);
        }
        let now = self.now;
        let reservation = self.reservation(id);
        if reservation.nodes.is_empty() || reservation.widens_at <= now {
            reservation.widens_at = now + (now - since).max(MIN_PATIENCE);
            match seats.or_else(|| self.seats_if_drained(id, &unit, &mut bid)) {
                Some(seats) => seats
                    .into_iter()
                    .for_each(|(node, drained)| self.earmark_node(id, node, &drained)),
                None => return,
            }
        }
        let alarm = self.reservation(id).widens_at.into();
        self.sleepers.sleep(Sleeper::Class(id), vec![alarm]);
    }

    fn reservation(&mut self, class: ClassId) -> &mut Reservation {
        self.pending.classes[class].reservation.as_mut().expect("the class has just reserved")
    }

    fn is_still_worth_keeping(&self, class: ClassId, unit: &Unit) -> bool {
        let Some(reservation) = &self.pending.classes[class].reservation else { return true };
        let has_use_for = |node: &NodeId| match &unit.members[..] {
            [member] => {
                member.shape.clauses.iter().all(|it| self.passes(&it.test, *node, When::Now))
            }
            _ => true,
        };
        self.is_under_limits_alone(unit)
            && (reservation.nodes.is_empty() || reservation.nodes.iter().any(has_use_for))
    }

    fn is_under_limits_alone(&self, unit: &Unit) -> bool {
        unit.by_home().iter().all(|(shape, total)| {
            let mut limits = self
                .accounts
                .chain(shape.home_account)
                .flat_map(|id| self.accounts[id].limit.iter());
            limits.all(|(resource, limit)| total.get(resource) <= limit)
        })
    }

    fn open_reservation(&mut self, id: ClassId, unit: &Unit, after: Duration) {
        let reservation = Reservation {
            task: unit.members[0].task,
            ticket: self.serial(),
            starves_at: self.pending.classes[id].served_at.max(unit.since) + after,
            is_within_guarantee: unit
                .by_home()
                .iter()
                .all(|(shape, total)| self.guarantor(shape, total).is_some()),
            nodes: Vec::new(),
            accounts: Vec::new(),
            widens_at: self.now,
        };
        self.pending.classes[id].reservation = Some(Box::new(reservation));
    }

    /// Reserves under each limit up to the first that is in the way. Returns whether one is.
    fn earmark_accounts(&mut self, id: ClassId, unit: &Unit) -> bool {
        let bid = self.bid_for(id, unit);
        let (mut wanted, mut is_blocked) = (BTreeMap::new(), false);
        for (shape, total) in unit.by_home() {
            let deficit = self
                .limit_deficits(shape, shape.home_account, &total, When::Throughout, &bid)
                .next();
            for account in self
                .accounts
                .chain(shape.home_account)
                .filter(|it| !self.accounts[*it].limit.is_empty())
            {
                wanted.insert(account, total.clone());
                if let Some(deficit) = deficit.filter(|it| it.account == account) {
                    is_blocked = true;
                    self.sleepers.sleep(
                        Sleeper::Class(id),
                        vec![deficit.watch(total.get(deficit.resource))],
                    );
                    break;
                }
            }
        }
        let before =
            std::mem::replace(&mut self.reservation(id).accounts, wanted.keys().copied().collect());
        for account in before
            .into_iter()
            .filter(|account| wanted.remove(account).is_none())
            .collect::<Vec<_>>()
        {
            self.unreserve_account(id, account);
        }
        wanted
            .into_iter()
            .for_each(|(account, total)| self.accounts.all[account].earmarks.push((id, total)));
        is_blocked
    }

    /// Where the unit would fit if nodes that it has not yet reserved were empty, as copies of
    /// those nodes with only the unit on them. `None` if it never would.
    fn seats_if_drained(
        &mut self,
        class: ClassId,
        unit: &Unit,
        bid: &mut Bid,
    ) -> Option<BTreeMap<NodeId, Node>> {
        if !self.is_under_limits_alone(unit) {
            return None;
        }
        let mut drained = BTreeMap::new();
        let find = |scheduler: &mut Self, member: &Member, bid: &mut Bid| {
            if bid.seated == 0 {
                drained.clear();
            }
            scheduler.find_to_drain(class, member, bid, &mut drained)
        };
        let seats = self.seat_unit(unit, bid, find)?;
        self.unseat(&seats, bid);
        Some(drained)
    }

    fn find_to_drain(
        &mut self,
        class: ClassId,
        member: &Member,
        bid: &Bid,
        drained: &mut BTreeMap<NodeId, Node>,
    ) -> Option<Seat> {
        let (shape, needs) = (&member.shape, &member.shape.needs);
        self.prepare_search(&needs.request);
        self.capacities.prepare(&needs.request);
        let mut sets =
            self.open_nodes(needs.home, self.locality_tiers(shape, bid.since).pop()?, bid);
        sets.extend(shape.clauses.iter().map(|clause| self.passing(&clause.test)));
        let is_open = |node: NodeId| {
            let has_room =
                |it: &Node| needs.request.iter().all(|(id, units)| it.room(id, When::Now) >= units);
            drained.get(&node).is_none_or(has_room)
                && self.nodes[node].earmarks.iter().all(|it| it.class != class)
        };
        let is_unclaimed =
            |node: NodeId| !self.earmarked_nodes.contains(node.index()) && is_open(node);
        let mut sample = self.free.best(&sets, &needs.request, 1, is_unclaimed);
        if sample.is_empty() {
            sample = self.capacities.best(&sets, &needs.request, SAMPLE, is_unclaimed);
        }
        if sample.is_empty() {
            sample = self.capacities.best(&sets, &needs.request, SAMPLE, is_open);
        }
        let node = sample
            .into_iter()
            .min_by_key(|node| self.draining_cost(*node, &needs.request, bid.since))?;
        drop(sets);

        let empty = drained
            .entry(node)
            .or_insert_with(|| Node::new(needs.home, self.nodes[node].capacity.clone()));
        let devices = empty.pick_devices(needs.request.get(GPU), When::Now, &[])?;
        empty.book(Column::Running, &needs.request, &devices, 1);
        Some(member.seat(node, needs.home, shape.home_account, Devices::new()))
    }

    /// Durations are unknown, but a task that has run for all of the wait is likely to run on. So
    /// the room that such tasks must give up counts first, and then all that is missing.
    fn draining_cost(&self, id: NodeId, request: &Amounts, since: Time) -> (u64, usize, u64) {
        let node = &self.nodes[id];
        let mut lasting = Amounts::default();
        let runs = node.runs.iter().map(|run| &self.runs[*run]);
        runs.filter(|run| !run.seat.is_loan() && run.started <= since)
            .for_each(|run| lasting.add_times(run.seat.request(), 1));
        let missing = |free: &dyn Fn(ResourceId) -> i64| {
            request.dominant_share(|id| request.get(id) - free(id))
        };
        (
            missing(&|id| node.capacity.get(id) - lasting.get(id)),
            node.earmarks.len(),
            missing(&|id| node.free(id, When::Now) + node.lent.get(id).at(When::Now)),
        )
    }

    fn earmark_node(&mut self, class: ClassId, id: NodeId, drained: &Node) {
        let node = &mut self.nodes[id];
        let used = drained.capacity.iter().map(|(id, _)| (id, drained.used.get(id).at(When::Now)));
        let mut emptiest: Vec<_> =
            node.device_room(When::Later).map(|(free, device)| (-free, device)).collect();
        emptiest.sort_unstable();
        emptiest
            .truncate(drained.device_room(When::Now).filter(|(free, _)| *free < DEVICE).count());
        let devices = emptiest.into_iter().map(|(_, device)| device).collect();
        node.earmarks.push(Earmark {
            class,
            amounts: used.filter(|(id, _)| *id != GPU).collect(),
            devices,
        });
        self.earmarked_nodes.grow_and_insert(id.index());
        let reservation = self.reservation(class);
        reservation.nodes.push(id);
        let task = reservation.task;
        self.decisions.push(Decision::Reserved { task, node: id });
    }

    /// Ends a class's reservation, if it has one. The class is woken, to reserve anew if need be.
    pub(crate) fn unreserve(&mut self, class: ClassId) {
        if self.pending.classes[class].reservation.is_some() {
            self.unreserve_nodes(class);
            for account in std::mem::take(&mut self.reservation(class).accounts) {
                self.unreserve_account(class, account);
            }
            self.pending.classes[class].reservation = None;
            self.sleepers.wake_one(Sleeper::Class(class));
        }
    }

    /// Takes every reservation off a node that has changed. Each keeps its seniority.
    pub(crate) fn unreserve_node(&mut self, node: NodeId) {
        while let Some(earmark) = self.nodes[node].earmarks.last() {
            self.unreserve_nodes(earmark.class);
        }
    }

    fn unreserve_nodes(&mut self, class: ClassId) {
        let Reservation { task, nodes, .. } = self.reservation(class);
        let (task, nodes) = (*task, std::mem::take(nodes));
        self.decisions.extend((!nodes.is_empty()).then_some(Decision::Unreserved { task }));
        for id in nodes {
            let earmarks = &mut self.nodes[id].earmarks;
            earmarks.retain(|earmark| earmark.class != class);
            self.earmarked_nodes.set(id.index(), !earmarks.is_empty());
            self.freed_nodes.push(id);
        }
    }

    fn unreserve_account(&mut self, class: ClassId, account: AccountId) {
        self.accounts.all[account].earmarks.retain(|(other, _)| *other != class);
        self.fallen_accounts.insert(account);
    }
}
