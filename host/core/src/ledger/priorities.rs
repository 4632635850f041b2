//! For each queue that preempts: what each node would have free without its tasks up to each priority.
//!
//! With it, a search finds the lowest priority that will do without a look at any node that will not.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{Evictable, Ledger, Stage, When};
use crate::amounts::{Amounts, CPU, GPU, MEMORY};
use crate::effort;
use crate::ids::{AccountId, NodeId};
use crate::min_tree::MinTree;
use crate::world::World;

/// The room in the usual three resources, negated so that more room is lower.
type Lack = [i64; 3];

fn lack_of(room: &Amounts) -> Lack {
    [CPU, MEMORY, GPU].map(|resource| -room.get(resource))
}

/// One priority of one leaf on a node.
#[derive(Clone, Copy, PartialEq)]
struct Level {
    leaf: AccountId,
    youngest: Evictable,
    lack: Lack,
}

#[derive(Default)]
pub(super) struct PriorityIndex {
    by_leaf: FxHashMap<AccountId, MinTree<(Evictable, NodeId), 3>>,
    by_node: Vec<Vec<Level>>,
    /// More room than any search has asked for is not told apart, so most changes leave most entries alone.
    floor: Lack,
    /// Nor are the priorities listed that are higher than any search has come to.
    ceiling: Option<i32>,
}

impl PriorityIndex {
    fn set(&mut self, node: NodeId, levels: &[Level]) {
        if self.by_node.len() <= node.index() {
            self.by_node.resize_with(node.index() + 1, Vec::new);
        }
        let old_levels = &mut self.by_node[node];
        if old_levels == levels {
            return;
        }
        let is_entry =
            |one: &Level, other: &Level| (one.leaf, one.youngest) == (other.leaf, other.youngest);
        for old in old_levels.iter().filter(|old| !levels.iter().any(|new| is_entry(old, new))) {
            self.by_leaf.entry(old.leaf).or_default().remove((old.youngest, node));
        }
        for new in levels {
            let tree = self.by_leaf.entry(new.leaf).or_default();
            match old_levels.iter().find(|old| is_entry(old, new)) {
                Some(old) if old == new => {}
                Some(_) => drop(tree.update((new.youngest, node), new.lack)),
                None => tree.insert((new.youngest, node), new.lack),
            }
        }
        old_levels.clear();
        old_levels.extend_from_slice(levels);
    }
}

impl Ledger {
    /// Returns the highest priority that is listed, which is at least `up_to`.
    pub(super) fn prepare_priorities(
        &mut self,
        world: &World,
        request: &Amounts,
        up_to: i32,
    ) -> i32 {
        let ceiling = self.priorities.ceiling.map_or(up_to, |ceiling| ceiling.max(up_to));
        let mut is_all_stale = self.priorities.ceiling.replace(ceiling) != Some(ceiling);
        for (floor, needed) in self.priorities.floor.iter_mut().zip(lack_of(request)) {
            if needed < *floor {
                // This visits every node, so the floor falls by at least an eighth.
                *floor = needed.min(*floor + *floor / 8);
                is_all_stale = true;
            }
        }
        if is_all_stale {
            for node in world.node_slots() {
                self.books.stale_priorities.push(node);
            }
        }
        while let Some(node) = self.books.stale_priorities.pop() {
            let levels = self.levels_on(world, node);
            self.priorities.set(node, &levels);
        }
        ceiling
    }

    fn levels_on(&self, world: &World, id: NodeId) -> SmallVec<[Level; 16]> {
        let node = self.node(id);
        world.effort().spend(effort::NODE + effort::SET * node.runs.len());
        let mut without_loans = node.room.all_free(When::Later);
        for run in self.reclaimable(id) {
            without_loans.add_all(run.allocation.request());
        }
        let mut runs = SmallVec::<[_; 16]>::new();
        for run in node.runs.iter().map(|run| self.run(*run)) {
            let needs = &run.allocation.shape.needs;
            if Some(needs.priority) <= self.priorities.ceiling
                && run.stage == Stage::Staying
                && needs.is_preemptible
                && !run.allocation.is_loan()
                && world.queues()[needs.queue].preempts()
            {
                let leaf = self.accounts().of_queue(run.allocation.account);
                runs.push((leaf, Evictable::new(needs.priority, run.id), lack_of(&needs.request)));
            }
        }
        runs.sort_unstable_by_key(|(leaf, listed, _)| (*leaf, *listed));

        let mut levels = SmallVec::new();
        for of_leaf in runs.chunk_by(|one, other| one.0 == other.0) {
            let mut lack = lack_of(&without_loans);
            for alike in of_leaf.chunk_by(|one, other| one.1.priority() == other.1.priority()) {
                for (.., freed) in alike {
                    lack = std::array::from_fn(|at| lack[at] + freed[at]);
                }
                let (leaf, youngest, _) = alike[0];
                let lack = std::array::from_fn(|at| lack[at].max(self.priorities.floor[at]));
                levels.push(Level { leaf, youngest, lack });
            }
        }
        levels
    }

    /// The first `count` nodes that are accepted and on which `request` might fit without a leaf's tasks
    /// up to some priority, as of the last `prepare_priorities`. All are of the lowest such priority,
    /// which comes with them, and the node with the youngest task of that priority is the first.
    pub(crate) fn nodes_by_priority(
        &self,
        leaf: AccountId,
        request: &Amounts,
        below: i32,
        count: usize,
        accept: impl Fn(i32, NodeId) -> bool,
    ) -> Option<(i32, Vec<NodeId>)> {
        let needed = lack_of(request);
        let has_room = |lack: &Lack| {
            lack.iter().zip(needed).all(|(lack, needed)| needed == 0 || *lack <= needed)
        };
        let mut found: Option<(i32, Vec<NodeId>)> = None;
        self.priorities.by_leaf.get(&leaf)?.find(&has_room, &mut |(youngest, node)| {
            let priority = youngest.priority();
            if priority >= below || found.as_ref().is_some_and(|(lowest, _)| *lowest < priority) {
                return Some(());
            }
            if !accept(priority, node) {
                return None;
            }
            let (_, nodes) = found.get_or_insert_with(|| (priority, Vec::with_capacity(count)));
            nodes.push(node);
            (nodes.len() == count).then_some(())
        });
        found
    }
}
