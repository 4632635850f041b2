//! Room that is kept for a task which smaller ones keep overtaking.
//!
//! A reservation evicts nothing and books nothing: it only hides room from the tasks that it binds.
//! It never binds the holder of an older one, so reservations cannot deadlock. What older ones
//! have taken cannot be reserved again, so a long backlog queues for its turn.

use std::collections::BTreeMap;
use std::time::Duration;

use super::{Bid, Unit};
use crate::cluster::{Devices, Node};
use crate::ids::{AccountId, ClassId, NodeId, ResourceId, TaskId};
use crate::pending::{Sleeper, Topic, Watch};
use crate::resources::{Amounts, DEVICE, GPU};
use crate::tally::When;
use crate::work::Shape;
use crate::{Decision, Scheduler, Time};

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
    looked_at: Time,
    /// The nodes may be held up by tasks that never end, so it looks for more each time the wait doubles.
    widens_at: Time,
}

/// Where room can be reserved.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Spot {
    Node(NodeId),
    Account(AccountId),
}

/// How a reserver stands with the limits of its queues.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Limits {
    Clear,
    InTheWay,
    /// Older reservations leave too little under one.
    Taken,
}

/// A reservation's part of one node.
pub(crate) struct Earmark {
    pub(super) class: ClassId,
    /// Without GPUs, which are reserved as whole devices so that fractions cannot splinter them.
    amounts: Amounts,
    devices: Devices,
}

/// What a node's reservations keep from every class that is neither their senior nor of higher priority.
pub(crate) struct Bar {
    pub(crate) left: Amounts,
    pub(crate) youngest_ticket: u64,
    pub(crate) lowest_priority: i32,
}

impl Scheduler {
    /// Only reservations with a lower ticket can bind the class. A task within its guarantee may pass
    /// them all; if it may evict too, it is woken by other means.
    pub(crate) fn seniority(&self, class: ClassId) -> u64 {
        let class = &self.pending.classes[class];
        let mut accounts = self.accounts.chain(class.shape().home_account);
        if !self.settings.preemption && accounts.any(|id| !self.accounts[id].guarantee.is_empty()) {
            return 0;
        }
        class.reservation.as_ref().map_or(u64::MAX, |it| it.ticket)
    }

    /// It counts the reservations that starve and still do not fit, on a node with nothing to reclaim.
    pub(crate) fn reserved_from_most(&self, id: NodeId) -> Option<Bar> {
        let node = Some(&self.nodes[id]).filter(|it| !it.earmarks.is_empty() && it.loans == 0)?;
        let left = node.capacity.iter().map(|(id, _)| (id, node.free(id, When::Later))).collect();
        let (mut bar, mut barred) =
            (Bar { left, youngest_ticket: 0, lowest_priority: i32::MAX }, Devices::new());
        for earmark in &node.earmarks {
            let class = &self.pending.classes[earmark.class];
            let (reservation, needs) = (class.reservation.as_ref()?, &class.shape().needs);
            let fits = needs.request.iter().all(|(id, units)| units <= node.room(id, When::Later));
            if reservation.starves_at <= self.now && !fits {
                bar.left.add_times(&earmark.amounts, -1);
                barred.extend_from_slice(&earmark.devices);
                bar.youngest_ticket = bar.youngest_ticket.max(reservation.ticket);
                bar.lowest_priority = bar.lowest_priority.min(needs.priority);
            }
        }
        let kept = node.device_room(When::Later).filter(|(_, device)| barred.contains(device));
        bar.left.add(GPU, -kept.map(|(free, _)| free).sum::<i64>());
        Some(bar)
    }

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
        if !self.is_still_worth_keeping(id, &unit) {
            self.unreserve(id);
        }
        if self.pending.classes[id].reservation.is_none() {
            // With ticket 0 no other reservation is in the way, so this asks if it could ever run.
            if self.seats_if_drained(id, &unit, 0, since).is_none() {
                return;
            }
            self.open_reservation(id, &unit, after);
        }
        let (now, ticket) = (self.now, self.reservation(id).ticket);
        let must_queue = match self.earmark_accounts(id, &unit) {
            Limits::Clear => {
                let reservation = self.reservation(id);
                if reservation.nodes.is_empty() || reservation.widens_at <= now {
                    self.reserve_nodes(id, &unit);
                }
                self.reservation(id).nodes.is_empty()
            }
            // Nodes would stand idle for a task that its own limit keeps out.
            limits => {
                self.unreserve_nodes(id);
                limits == Limits::Taken
            }
        };
        let alarm =
            Some(self.reservation(id).widens_at).filter(|time| *time > now).map(Watch::from);
        let turn = must_queue.then_some(Watch { topic: Topic::Reservable, level: ticket as i64 });
        self.sleepers.sleep(Sleeper::Class(id), alarm.into_iter().chain(turn).collect());
    }

    /// Reserves a first set of nodes, or a further one. A further one must have had all the tasks
    /// in the way replaced since the last look, or one hopeless task would idle every node.
    fn reserve_nodes(&mut self, id: ClassId, unit: &Unit) {
        let now = self.now;
        let reservation = self.reservation(id);
        let (ticket, is_first) = (reservation.ticket, reservation.nodes.is_empty());
        let looked_at = std::mem::replace(&mut reservation.looked_at, now);
        let lasting_since = if is_first { unit.since } else { looked_at };
        reservation.widens_at = now;
        let Some(seats) = self.seats_if_drained(id, unit, ticket, lasting_since) else { return };
        self.reservation(id).widens_at = now + (now - unit.since).max(MIN_PATIENCE);
        if is_first
            || seats
                .iter()
                .all(|(node, own)| self.lasting_deficit(*node, &own.running(), lasting_since) == 0)
        {
            seats.into_iter().for_each(|(node, drained)| self.earmark_node(id, node, &drained));
        }
    }

    /// Wakes the next class, by seniority, that could reserve what another has given up.
    pub(crate) fn offer_unreserved_room(&mut self) {
        while let Some((spot, offered_up_to)) = self.unreserved.pop_first() {
            let could_use = |(ticket, sleeper): &(i64, Sleeper)| {
                let Sleeper::Class(class) = sleeper else { return false };
                self.pending.classes[*class].members.iter().any(|(shape, _)| match spot {
                    Spot::Node(node) => {
                        self.nodes[node].partition == shape.needs.home
                            && shape.fixed_tests().all(|test| self.passes(test, node, When::Now))
                            && self.node_has_unreserved(node, &shape.needs.request, *ticket as u64)
                    }
                    Spot::Account(account) => {
                        self.accounts.chain(shape.home_account).any(|id| id == account)
                            && self.account_has_unreserved(
                                account,
                                &shape.needs.request,
                                *ticket as u64,
                            )
                    }
                })
            };
            let next = self.sleepers.above(Topic::Reservable, offered_up_to).find(could_use);
            if let Some((ticket, sleeper)) = next {
                self.unreserved.insert(spot, ticket);
                return self.sleepers.wake_one(sleeper);
            }
        }
    }

    fn is_senior(&self, class: ClassId, ticket: u64) -> bool {
        self.pending.classes[class].reservation.as_ref().is_some_and(|it| it.ticket < ticket)
    }

    /// Whether an empty node would hold `request` beside the reservations that are older than `ticket`.
    pub(super) fn node_has_unreserved(&self, node: NodeId, request: &Amounts, ticket: u64) -> bool {
        let seniors =
            self.nodes[node].earmarks.iter().filter(|it| self.is_senior(it.class, ticket));
        request.iter().all(|(id, units)| {
            let own = |it: &Earmark| {
                if id == GPU { it.devices.len() as i64 * DEVICE } else { it.amounts.get(id) }
            };
            seniors.clone().map(own).fold(units, i64::saturating_add)
                <= self.nodes[node].capacity.get(id)
        })
    }

    fn account_has_unreserved(&self, account: AccountId, request: &Amounts, ticket: u64) -> bool {
        let seniors = self.accounts[account]
            .earmarks
            .iter()
            .filter(|(class, _)| self.is_senior(*class, ticket));
        self.accounts[account].limit.iter().all(|(id, limit)| {
            request.find(id).is_none_or(|units| {
                seniors.clone().map(|(_, it)| it.get(id)).fold(units, i64::saturating_add) <= limit
            })
        })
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

    pub(super) fn is_under_limits_alone(&self, unit: &Unit) -> bool {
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
            looked_at: self.now,
            widens_at: self.now,
        };
        self.pending.classes[id].reservation = Some(Box::new(reservation));
    }

    /// Reserves under each limit up to the first that is in the way.
    fn earmark_accounts(&mut self, id: ClassId, unit: &Unit) -> Limits {
        let bid = self.bid_for(id, unit);
        let (mut wanted, mut limits) = (BTreeMap::new(), Limits::Clear);
        for (shape, total) in unit.by_home() {
            let deficit = self
                .limit_deficits(shape, shape.home_account, &total, When::Throughout, &bid)
                .next();
            if let Some(deficit) = deficit {
                limits = limits.max(Limits::InTheWay);
                self.sleepers
                    .sleep(Sleeper::Class(id), vec![deficit.watch(total.get(deficit.resource))]);
            }
            for account in self
                .accounts
                .chain(shape.home_account)
                .filter(|it| !self.accounts[*it].limit.is_empty())
            {
                if self.account_has_unreserved(account, &total, bid.ticket) {
                    wanted.insert(account, total.clone());
                } else {
                    limits = Limits::Taken;
                }
                if deficit.is_some_and(|it| it.account == account) {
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
        limits
    }

    fn earmark_node(&mut self, class: ClassId, id: NodeId, drained: &Node) {
        let node = &mut self.nodes[id];
        let used = drained.running();
        let mut emptiest: Vec<_> =
            node.device_room(When::Later).map(|(free, device)| (-free, device)).collect();
        emptiest.sort_unstable();
        emptiest
            .truncate(drained.device_room(When::Now).filter(|(free, _)| *free < DEVICE).count());
        let devices = emptiest.into_iter().map(|(_, device)| device).collect();
        node.earmarks.push(Earmark {
            class,
            amounts: used.iter().filter(|(id, _)| *id != GPU).collect(),
            devices,
        });
        self.unreserved_nodes.remove(id);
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
            self.unreserved_nodes.set(id, earmarks.is_empty());
            self.freed_nodes.push(id);
            self.unreserved.insert(Spot::Node(id), 0);
        }
    }

    fn unreserve_account(&mut self, class: ClassId, account: AccountId) {
        self.accounts.all[account].earmarks.retain(|(other, _)| *other != class);
        self.fallen_accounts.insert(account);
        self.unreserved.insert(Spot::Account(account), 0);
    }
}
