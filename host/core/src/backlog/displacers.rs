//! The classes that have failed to borrow, and might yet displace other borrowers.
//!
//! Any loan that starts or ends can change who may displace whom, so a watch would wake these classes
//! all the time. Instead each keeps what it has failed by, and is tested against what has changed.

use std::collections::{BTreeMap, BTreeSet};

use super::{Backlog, Side};
use crate::bitmap::NodeStack;
use crate::change::Footprint;
use crate::ids::{ClassId, JobId, NodeId, PartitionId};
use crate::ledger::{Job, Ledger};
use crate::lending::{GrantId, Lending};
use crate::plan::{Lead, Rivalry, Shortfall, Waits, could_displace_on, least_to_borrow};
use crate::work::Shape;
use crate::world::World;

/// With more changed nodes than this, a search is cheaper than a look at each.
const MAX_NODES_TO_TEST: usize = 64;

#[derive(Default)]
struct Displacer {
    rivalries: Vec<Rivalry>,
    /// Whether changes have passed it by, while no borrower had enough to give way to it.
    has_missed_changes: bool,
}

impl Displacer {
    fn add(&mut self, world: &World, ledger: &Ledger, mut shortfall: Shortfall) {
        if let Some(at) = self.rivalries.iter().position(|it| it.contest() == shortfall.contest) {
            shortfall.gap = shortfall.gap.min(self.rivalries.swap_remove(at).gap(world, ledger));
        }
        self.rivalries.push(Rivalry::new(world, ledger, shortfall));
    }
}

#[derive(Default)]
pub(super) struct Displacers {
    all: BTreeMap<ClassId, Displacer>,
    /// Those on which room has been freed, or a loan has started, since the last test.
    changed_nodes: NodeStack,
    /// Since the last test. The rest of each may have a lower rank now, or cost its borrower less.
    shrunk_gangs: BTreeSet<JobId>,
    /// By rank: the classes that have found free room, and let borrowers of a higher rank go first.
    outranked: BTreeSet<(i32, ClassId)>,
    /// In this round, the ranks from this one up have had their turns.
    served_rank: Option<i32>,
    /// Whether the displacers have been tested in this round.
    is_tested: bool,
    /// By home: how many classes wait that may borrow.
    waiting: BTreeMap<PartitionId, usize>,
}

impl Displacers {
    pub(super) fn observe(&mut self, node: NodeId) {
        if !self.all.is_empty() {
            self.changed_nodes.push(node);
        }
    }

    pub(super) fn observe_taken(&mut self, footprint: &Footprint) {
        if footprint.loan_accounts.is_some() {
            self.observe(footprint.node);
        }
    }

    pub(super) fn observe_gang(&mut self, job: JobId) {
        if !self.all.is_empty() {
            self.shrunk_gangs.insert(job);
        }
    }

    fn take_changed_nodes(&mut self, ledger: &Ledger) -> Vec<NodeId> {
        let gangs = std::mem::take(&mut self.shrunk_gangs);
        for run in gangs.into_iter().filter_map(|job| ledger.find_job(job)).flat_map(Job::runs) {
            let allocation = &ledger.run(run).allocation;
            if allocation.is_loan() {
                self.changed_nodes.push(allocation.node);
            }
        }
        std::iter::from_fn(|| self.changed_nodes.pop()).collect()
    }

    pub(super) fn begin_round(&mut self) {
        self.served_rank = None;
        self.is_tested = false;
    }

    pub(super) fn open_class(&mut self, shape: &Shape) {
        if shape.needs.may_borrow {
            *self.waiting.entry(shape.needs.home).or_default() += 1;
        }
    }

    pub(super) fn close_class(&mut self, class: ClassId, shape: &Shape) {
        self.all.remove(&class);
        self.outranked.retain(|(_, other)| *other != class);
        if shape.needs.may_borrow {
            *self.waiting.entry(shape.needs.home).or_default() -= 1;
        }
    }
}

impl Backlog {
    /// For a class that has failed to displace, with `failures` for the arrivals that it has tried.
    pub(crate) fn await_displacement(
        &mut self,
        world: &World,
        ledger: &Ledger,
        class: ClassId,
        failures: &[Waits],
    ) {
        let mut displacer = Displacer::default();
        for shortfall in failures.iter().flat_map(|waits| &waits.shortfalls) {
            displacer.add(world, ledger, *shortfall);
        }
        self.displacers.all.insert(class, displacer);
    }

    /// Lines up the classes that the changes since the last test may have helped to displace. There is
    /// a test before a round's first borrower and whenever their line is empty, and not after each loan.
    pub(crate) fn call_displacers(
        &mut self,
        world: &World,
        ledger: &mut Ledger,
        lending: &Lending,
    ) {
        let is_tested = std::mem::replace(&mut self.displacers.is_tested, true);
        if is_tested && self.lines.first(Side::Away).is_some() {
            return;
        }
        let nodes = self.displacers.take_changed_nodes(ledger);
        if nodes.is_empty() {
            return;
        }
        let lead = Lead::now(world, ledger, lending);
        let mut all = std::mem::take(&mut self.displacers.all);
        all.retain(|&class, displacer| {
            // A class that is in line is listed again if it fails.
            if self.classes[class].in_line.is_some() {
                return false;
            }
            let mut waits = Waits::default();
            let test = Test { world, ledger, lending, lead: &lead, nodes: &nodes };
            if self.is_worth_a_try(&test, class, displacer, &mut waits) {
                self.line_up(world, ledger, class, Side::Away);
                return false;
            }
            for shortfall in std::mem::take(&mut waits.shortfalls) {
                displacer.add(world, ledger, shortfall);
            }
            if !waits.events.is_empty() {
                self.also_wait(world, ledger, class, waits);
            }
            true
        });
        self.displacers.all = all;
    }

    fn is_worth_a_try(
        &self,
        test: &Test<'_>,
        class: ClassId,
        displacer: &mut Displacer,
        waits: &mut Waits,
    ) -> bool {
        let &Test { world, ledger, lending, lead, nodes } = test;
        let class = &self.classes[class];
        let since = class.oldest().0;
        let mut has_a_chance = false;
        for shape in class.shapes().filter(|shape| shape.needs.may_borrow) {
            let more = least_to_borrow(world, ledger, shape, &class.request_at(shape.needs.home));
            if !lead.leaves_a_chance(world, ledger, lending, shape, &more) {
                continue;
            }
            has_a_chance = true;
            if displacer.has_missed_changes || nodes.len() > MAX_NODES_TO_TEST {
                return true;
            }
            for &node in nodes {
                if could_displace_on(world, ledger, lending, (shape, &more, since), node, waits) {
                    return true;
                }
            }
        }
        displacer.has_missed_changes |= !has_a_chance;
        has_a_chance && displacer.rivalries.iter().any(|rivalry| rivalry.gap(world, ledger) == 0)
    }

    /// Whether a borrower to which the lender gives a higher rank has yet to have its turn. A loan that
    /// started before that would only be displaced.
    pub(crate) fn is_outranked(
        &self,
        lending: &Lending,
        grant: GrantId,
        home: PartitionId,
    ) -> bool {
        let Displacers { served_rank, waiting, .. } = &self.displacers;
        let has_waiting = |other| other != home && waiting.get(&other).is_some_and(|it| *it > 0);
        served_rank.is_none_or(|served| lending.precedence(grant).rank < served)
            && lending.borrowers_above(grant).any(has_waiting)
    }

    /// Takes a class out of line until the ranks above `rank` have had their turns.
    pub(crate) fn yield_to_higher_ranks(
        &mut self,
        world: &World,
        ledger: &Ledger,
        class: ClassId,
        rank: i32,
    ) {
        self.leave_line(world, ledger, class);
        self.note_tried(class, Side::Away);
        self.displacers.outranked.insert((rank, class));
    }

    /// Lines up the classes of the highest rank that has yielded. Returns false if none has.
    pub(crate) fn call_next_rank(&mut self, world: &World, ledger: &Ledger) -> bool {
        let Some(&(rank, _)) = self.displacers.outranked.last() else { return false };
        self.displacers.served_rank = Some(rank);
        for (_, class) in self.displacers.outranked.split_off(&(rank, ClassId(0))) {
            self.line_up(world, ledger, class, Side::Away);
        }
        true
    }
}

/// What one call tests every class against.
struct Test<'a> {
    world: &'a World,
    ledger: &'a Ledger,
    lending: &'a Lending,
    lead: &'a Lead,
    nodes: &'a [NodeId],
}
