//! How `pack` chooses among the nodes that fit, by what it has learnt from the tasks submitted so far.

mod scarcity;
mod stranding;

use self::scarcity::{Scarcity, bands};
use self::stranding::GpuMix;
use crate::amounts::Amounts;
use crate::api::Placement;
use crate::bitmap::NodeSets;
use crate::ids::{NodeId, ResourceId, SelectionId};
use crate::ledger::Ledger;
use crate::work::Shape;
use crate::world::World;

/// How many nodes of each band, the fullest that differ, are compared for the GPUs that they would strand.
const CHOICES: usize = 8;

/// Beyond this many tasks, or four for each node, all that has been seen counts for half.
const MAX_REMEMBERED: u64 = 1 << 14;

#[derive(Default)]
pub(crate) struct Packing {
    scarcity: Scarcity,
    /// One for each kind of GPU that has been asked for.
    gpus: Vec<GpuMix>,
    /// How many tasks the last refresh rests on.
    seen_tasks: u64,
    /// Since the last refresh.
    new_tasks: u64,
    changed_nodes: usize,
}

impl Packing {
    pub(crate) fn note_tasks(&mut self, world: &mut World, shape: &Shape, count: u32) {
        if world.settings().placement == Placement::Pack && shape.needs.absent.is_empty() {
            self.scarcity.note(world.selections_mut(), shape, count);
            if let Some(gpu) = world.resources().gpu_in(shape.request()) {
                self.mix_of(gpu).note(shape.request(), count);
            }
            self.new_tasks += u64::from(count);
        }
    }

    fn mix_of(&mut self, gpu: ResourceId) -> &mut GpuMix {
        let at = self.gpus.iter().position(|mix| mix.gpu == gpu).unwrap_or(self.gpus.len());
        if at == self.gpus.len() {
            self.gpus.push(GpuMix::new(gpu));
        }
        &mut self.gpus[at]
    }

    /// Those that it keeps, of the clauses with the most demand.
    pub(crate) fn selections(&self) -> impl Iterator<Item = SelectionId> {
        self.scarcity.selections()
    }

    /// Follows a change of a node's attributes, partition or capacity.
    pub(crate) fn note_node(&mut self, world: &World, ledger: &mut Ledger, node: NodeId) {
        self.changed_nodes += 1;
        ledger.set_band(node, self.scarcity.band_of(world, node));
    }

    /// A refresh visits every node, so it waits until an eighth of what it rests on is new.
    pub(crate) fn refresh(&mut self, world: &mut World, ledger: &mut Ledger) {
        let nodes = world.node_slots().len();
        let has_new_tasks = self.new_tasks > self.seen_tasks / 8;
        let has_new_nodes = self.seen_tasks > 0 && self.changed_nodes > nodes / 8;
        if !has_new_tasks && !has_new_nodes {
            return;
        }
        self.seen_tasks += self.new_tasks;
        self.new_tasks = 0;
        self.changed_nodes = 0;
        for mix in &mut self.gpus {
            mix.refresh(world.resources().gpus());
        }
        let bands = self.scarcity.refresh(world, !self.gpus.is_empty());
        for (node, band) in world.node_slots().zip(bands) {
            ledger.set_band(node, band);
        }
        while self.seen_tasks > MAX_REMEMBERED.max(4 * nodes as u64) {
            self.seen_tasks /= 2;
            self.scarcity.fade();
            self.gpus.iter_mut().for_each(GpuMix::fade);
        }
    }

    /// The best node in all of `sets` that has room and no reservation, and is accepted.
    pub(super) fn best_unreserved(
        &self,
        world: &World,
        ledger: &Ledger,
        sets: &NodeSets<'_>,
        request: &Amounts,
        accept: impl Fn(NodeId) -> bool + Copy,
    ) -> Option<NodeId> {
        let index = ledger.free_index();
        let unreserved = &[ledger.unreserved_nodes()];
        if world.settings().placement == Placement::Spread {
            return index.best(unreserved, sets, request, accept);
        }
        let bands = |with_gpus| bands(with_gpus).filter(|band| index.has_band(*band));
        for band in bands(false) {
            if let Some(node) = index.fullest(band, unreserved, sets, request, 1, accept).pop() {
                return Some(node);
            }
        }
        let stranded = |node: &NodeId| -> i64 {
            self.gpus.iter().map(|mix| mix.stranded_by(request, ledger.room(*node))).sum()
        };
        let mut by_band =
            bands(true).map(|band| index.fullest(band, unreserved, sets, request, CHOICES, accept));
        if world.resources().gpu_in(request).is_some() {
            by_band.find(|nodes| !nodes.is_empty())?.into_iter().min_by_key(stranded)
        } else {
            // A task that takes no GPU spends none of a scarce band, unless it strands some.
            by_band.flatten().min_by_key(stranded)
        }
    }
}
