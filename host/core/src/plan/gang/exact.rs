//! The exact search for a gang's places: node by node, it tries each load of members that the node
//! could hold, and goes back when the nodes that are left cannot hold the rest.
//!
//! Members may need others that have no place yet, so it places them without the clauses that want
//! neighbours, and checks those as soon as nothing can change their outcome.

use std::cmp::Reverse;
use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::census::candidate_nodes;
use super::loads::{Bin, Counts};
use super::supply::{Depth, Kind, size_of};
use super::{Arena, Finder, Search};
use crate::amounts::{Amounts, DEVICE, GPU};
use crate::bitmap::NodeSet;
use crate::effort::{self, Reading};
use crate::fit::{Timing, has_company, order_to_start};
use crate::ids::{KeyId, NodeId};
use crate::ledger::{Allocation, Column, Savepoint, Txn, When};
use crate::plan::Proposal;
use crate::work::Member;
use crate::world::NODE;

/// The loads of a node multiply with the groups, so a gang with more than this is placed greedily.
const MAX_GROUPS: usize = 16;

/// Beyond this many fractions of GPUs on one node, each takes the fullest device that holds it.
const MAX_FRACTIONS: usize = 64;

/// Listing so many loads, or looking at so many nodes, counts as one step.
const LOOKS_PER_STEP: usize = 8;

/// Sorting a node among the others, and summing up the room from there on.
const EFFORT_OF_A_STOP: usize = 2 * effort::NODE;

struct Group<'u> {
    members: &'u [Member],
    /// Its shape is without the clauses that want neighbours.
    kind: Kind,
}

/// One node of the search.
struct Stop {
    node: NodeId,
    bin: Bin,
    /// What it and all the later nodes could hold.
    from_here: Bin,
    is_first_of_partition: bool,
    is_last_of_domain: bool,
}

/// A node whose loads are being tried.
struct Level {
    /// The next is the last.
    loads: Vec<Counts>,
    left: Counts,
    /// What was left at the first node of the partition, which tells what its limits have been charged.
    left_at_partition: Counts,
    /// How many members had a place at the first node of the domain.
    placed_before_domain: usize,
    before: Mark,
}

/// A state of the search to go back to.
struct Mark {
    savepoint: Savepoint,
    allocations: usize,
    victims: usize,
    request: Amounts,
}

struct Exact<'s, 'a, F> {
    search: &'s mut Search<'a, F>,
    groups: Vec<Group<'a>>,
    /// The scope, wider than a node, by whose domains the nodes are sorted.
    scope: Option<KeyId>,
    timing: Timing,
    placed: Proposal,
    start: Reading,
}

impl<F: Finder> Search<'_, F> {
    pub(super) fn exactly(&mut self, txn: &mut Txn<'_>, arena: Arena<'_>) -> Option<Proposal> {
        // Like members fit greedily if they fit at all.
        if !(2..=MAX_GROUPS).contains(&self.supply.0.len()) {
            return None;
        }
        let start = txn.world().effort().read();
        if self.budget.exact_steps == 0 || self.budget.exact_effort_left(txn.world(), start) == 0 {
            return None;
        }
        let mut groups = Vec::new();
        for (members, sources) in self.unit.groups().zip(&self.supply.0) {
            let mut kind = Kind::new(txn, members, sources.clone());
            kind.shape = Arc::new(kind.shape.without_neighbours());
            groups.push(Group { members, kind });
        }
        groups.sort_by_key(|group| Reverse(size_of(txn.world(), &group.kind.shape)));
        let counts = groups.iter().flat_map(|group| &group.members[0].shape.counts);
        let mut scopes =
            counts.filter(|count| count.wants_more).map(|count| txn.counter(count.counter).scope);
        let scope = scopes.find(|scope| *scope != NODE);
        let evicts = |depth| matches!(depth, Depth::Loans | Depth::Preempt(_));
        let has_victims = self.supply.0.iter().flatten().any(|source| evicts(source.depth));
        let timing = if has_victims { Timing::AfterEvictions } else { Timing::Now };

        self.attempt.placed_request = Amounts::default();
        let placed = Proposal::default();
        let mut exact = Exact { search: self, groups, scope, timing, placed, start };
        let stops = exact.stops(txn, arena);
        let found = exact.run(&mut txn.nested(), &stops);
        self.budget.charge_exact_search(txn.world(), start);
        found
    }
}

impl<F: Finder> Exact<'_, '_, F> {
    fn spend(&mut self, steps: usize) {
        self.search.budget.exact_steps = self.search.budget.exact_steps.saturating_sub(steps);
    }

    fn can_go_on(&self, txn: &Txn<'_>) -> bool {
        let budget = &self.search.budget;
        budget.exact_steps > 0 && budget.exact_effort_left(txn.world(), self.start) > 0
    }

    /// The nodes that could hold some member: those at home first, then by domain, then the emptiest.
    fn stops(&mut self, txn: &mut Txn<'_>, arena: Arena<'_>) -> Vec<Stop> {
        let world = txn.world();
        let mut nodes = NodeSet::default();
        for group in &self.groups {
            nodes.union_with(&candidate_nodes(txn, &group.kind));
        }
        if let Arena { nodes: Some(all), groups: None } = arena {
            nodes.intersect_with(all);
        }
        // Some of the effort must be left for the search itself.
        let effort = self.search.budget.exact_effort_left(world, self.start) * 2 / 3;
        let nodes =
            nodes.iter().take(1 + effort / (effort::NODE * self.groups.len() + EFFORT_OF_A_STOP));
        let mut bins = Vec::from_iter(nodes.map(|node| (node, self.bin(txn, node, arena))));
        world.effort().spend(EFFORT_OF_A_STOP * bins.len());
        self.spend(bins.len().min(self.search.budget.exact_steps) / LOOKS_PER_STEP);
        bins.retain(|(_, bin)| bin.slots.iter().any(|slots| *slots > 0));
        let domain = |node| self.scope.and_then(|scope| world.attributes().value(node, scope));
        let partition = |node| world.node(node).partition;
        bins.sort_by_cached_key(|&(node, _)| {
            let is_home = self.groups.iter().any(|it| it.kind.shape.needs.home == partition(node));
            let free =
                world.largest().dominant_share(|id| txn.room(node).free(id, When::Throughout));
            (domain(node), !is_home, partition(node), Reverse(free))
        });

        let mut stops = Vec::<Stop>::new();
        let mut room = Amounts::default();
        let mut slots = Counts::from_elem(0, self.groups.len());
        while let Some((node, bin)) = bins.pop() {
            room.add_all(&bin.room);
            for (total, own) in slots.iter_mut().zip(&bin.slots) {
                *total += own;
            }
            stops.push(Stop {
                node,
                bin,
                from_here: Bin { room: room.clone(), slots: slots.clone() },
                is_first_of_partition: bins
                    .last()
                    .is_none_or(|(it, _)| partition(*it) != partition(node)),
                is_last_of_domain: stops
                    .last()
                    .is_none_or(|next| domain(next.node) != domain(node)),
            });
        }
        stops.reverse();
        stops
    }

    fn bin(&self, txn: &Txn<'_>, node: NodeId, arena: Arena<'_>) -> Bin {
        let mut bin = Bin { room: Amounts::default(), slots: Counts::new() };
        for Group { members, kind } in &self.groups {
            let offer = kind.offer_of(txn.world(), txn, node, self.search.attempt.contender);
            let is_open = arena.nodes_for(&members[0]).is_none_or(|nodes| nodes.contains(node));
            bin.slots.push(if is_open { offer.slots } else { 0 });
            for (resource, units) in offer.room.iter() {
                bin.room.add(resource, (units - bin.room.get(resource)).max(0));
            }
        }
        bin
    }

    /// It keeps its own stack, since a search can be thousands of nodes deep.
    fn run(&mut self, txn: &mut Txn<'_>, stops: &[Stop]) -> Option<Proposal> {
        let all = Counts::from_iter(self.groups.iter().map(|group| group.kind.count));
        let mut levels = vec![self.level(txn, stops.first()?, all.clone(), all, 0)];
        let has_independent_nodes = self.has_independent_nodes(txn);
        let mut visited = FxHashSet::default();
        while let Some(position) = levels.len().checked_sub(1)
            && self.can_go_on(txn)
        {
            txn.world().effort().spend(effort::NODE);
            self.spend(1);
            let level = &mut levels[position];
            self.go_back(txn, &level.before);
            let Some(load) = level.loads.pop() else {
                levels.pop();
                continue;
            };
            let stop = &stops[position];
            let left =
                Counts::from_iter(level.left.iter().zip(&load).map(|(left, taken)| left - taken));
            let is_complete = left.iter().all(|count| *count == 0);
            let next =
                stops.get(position + 1).filter(|next| self.could_hold(&next.from_here, &left));
            let starts_partition = next.is_some_and(|next| next.is_first_of_partition);
            let left_at_partition = if starts_partition { &left } else { &level.left_at_partition };
            let state = (position, left.clone(), left_at_partition.clone());
            if !(is_complete || next.is_some()) || visited.contains(&state) {
                continue;
            }
            if !self.place_load(txn, stop.node, &load, &level.left)
                || !self.settled_members_have_company(txn, stop, level)
            {
                continue;
            }
            if is_complete {
                match self.in_starting_order(txn) {
                    Some(proposal) => return Some(proposal),
                    None => continue,
                }
            }
            if has_independent_nodes {
                visited.insert(state.clone());
            }
            let placed_before_domain = if stop.is_last_of_domain {
                self.placed.allocations.len()
            } else {
                level.placed_before_domain
            };
            levels.push(self.level(txn, next?, left, state.2, placed_before_domain));
        }
        None
    }

    fn level(
        &mut self,
        txn: &Txn<'_>,
        stop: &Stop,
        left: Counts,
        left_at_partition: Counts,
        placed_before_domain: usize,
    ) -> Level {
        let requests = Vec::from_iter(self.groups.iter().map(|group| group.kind.shape.request()));
        let loads = stop.bin.loads(&requests, &left);
        txn.world().effort().spend(effort::SET * loads.len());
        self.spend(loads.len() / LOOKS_PER_STEP);
        Level { loads, left, left_at_partition, placed_before_domain, before: self.mark(txn) }
    }

    /// Whether it does not matter to later nodes which members the earlier ones hold.
    fn has_independent_nodes(&self, txn: &Txn<'_>) -> bool {
        let mut counts = self.groups.iter().flat_map(|group| &group.members[0].shape.counts);
        counts.all(|count| txn.counter(count.counter).scope == NODE && !count.sees_all_domains())
    }

    fn could_hold(&self, nodes: &Bin, left: &Counts) -> bool {
        let mut request = Amounts::default();
        for (group, count) in self.groups.iter().zip(left) {
            request.add_times(group.kind.shape.request(), *count);
        }
        nodes.room.covers(&request)
            && left.iter().zip(&nodes.slots).all(|(left, slots)| left <= slots)
    }

    fn mark(&self, txn: &Txn<'_>) -> Mark {
        Mark {
            savepoint: txn.savepoint(),
            allocations: self.placed.allocations.len(),
            victims: self.placed.victims.len(),
            request: self.search.attempt.placed_request.clone(),
        }
    }

    fn go_back(&mut self, txn: &mut Txn<'_>, mark: &Mark) {
        txn.roll_back(mark.savepoint);
        self.placed.allocations.truncate(mark.allocations);
        self.placed.victims.truncate(mark.victims);
        self.search.attempt.placed_request = mark.request.clone();
    }

    fn place_load(
        &mut self,
        txn: &mut Txn<'_>,
        node: NodeId,
        load: &Counts,
        left: &Counts,
    ) -> bool {
        let mut fractions = Vec::new();
        self.search.attempt.confined_to = Some(NodeSet::from_iter([node]));
        for group in 0..self.groups.len() {
            let Group { members, kind } = &self.groups[group];
            let waiting = &members[members.len() - left[group] as usize..];
            let shape = kind.shape.clone();
            for member in &waiting[..load[group] as usize] {
                let member = Member { task: member.task, shape: shape.clone() };
                if (1..DEVICE).contains(&shape.request().get(GPU)) {
                    fractions.push(member);
                } else if !self.place_member(txn, &member, None) {
                    return false;
                }
            }
        }
        self.place_fractions(txn, node, &fractions)
    }

    /// Tries each member on each device, the fullest first. Of devices that are alike, one will do.
    fn place_fractions(&mut self, txn: &mut Txn<'_>, node: NodeId, members: &[Member]) -> bool {
        let Some((member, rest)) = members.split_first() else { return true };
        if members.len() > MAX_FRACTIONS {
            return members.iter().all(|member| self.place_member(txn, member, None));
        }
        let mut devices = Vec::from_iter(txn.room(node).free_by_device(When::Throughout));
        devices.sort_unstable();
        let before = self.mark(txn);
        let mut tried = None;
        for (free, device) in devices {
            let is_like_the_last =
                tried == Some(free) && (self.timing == Timing::Now || free == DEVICE);
            if is_like_the_last || !self.place_member(txn, member, Some(device)) {
                continue;
            }
            tried = Some(free);
            if self.place_fractions(txn, node, rest) {
                return true;
            }
            self.go_back(txn, &before);
        }
        false
    }

    fn place_member(&mut self, txn: &mut Txn<'_>, member: &Member, device: Option<u16>) -> bool {
        if !self.can_go_on(txn) {
            return false;
        }
        self.spend(1);
        let Search { attempt, finder, .. } = &mut *self.search;
        attempt.placed = self.placed.allocations.len();
        attempt.device = device;
        let found = finder.find(txn, member, attempt);
        attempt.device = None;
        let Some(found) = found else { return false };
        attempt.placed_request.add_all(member.shape.request());
        self.placed.suppose(txn, found);
        true
    }

    /// The allocation with all the clauses of its task.
    fn with_all_clauses(&self, allocation: &Allocation) -> Allocation {
        let mut members = self.groups.iter().map(|group| &group.members[0]);
        let own = members.find(|member| member.task.group == allocation.task.group);
        Allocation { shape: own.expect("it is of the gang").shape.clone(), ..allocation.clone() }
    }

    /// Checks the members of the node, or of the domain if that is done too.
    fn settled_members_have_company(&self, txn: &mut Txn<'_>, stop: &Stop, level: &Level) -> bool {
        let (first, scope) = match self.scope {
            Some(scope) if stop.is_last_of_domain => (level.placed_before_domain, scope),
            _ => (level.before.allocations, NODE),
        };
        let mut settled =
            self.placed.allocations[first..].iter().map(|it| self.with_all_clauses(it));
        settled.all(|allocation| has_company(txn, &allocation, self.timing, &[NODE, scope]))
    }

    /// For a gang of which every member has a place. `None` if they cannot all pass their clauses.
    fn in_starting_order(&mut self, txn: &mut Txn<'_>) -> Option<Proposal> {
        self.spend(self.placed.allocations.len());
        let allocations =
            Vec::from_iter(self.placed.allocations.iter().map(|it| self.with_all_clauses(it)));
        let mut txn = txn.nested();
        for allocation in &allocations {
            txn.suppose_uncounted(allocation, Column::Running);
        }
        let allocations = order_to_start(&mut txn, allocations, self.timing)?.into();
        Some(Proposal { allocations, victims: self.placed.victims.clone() })
    }
}
