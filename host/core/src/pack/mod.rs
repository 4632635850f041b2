//! How `pack` chooses among the nodes that fit, by what it has learnt from the tasks submitted so far.

mod scarcity;
mod stranding;

use self::scarcity::Scarcity;
use self::stranding::GpuMix;
use crate::cluster::NodeSets;
use crate::ids::NodeId;
use crate::resources::{Amounts, GPU};
use crate::work::Shape;
use crate::{Placement, Scheduler};

/// How many nodes of each kind, the fullest that differ, are compared for the GPUs that they would strand.
const CHOICES: usize = 8;

/// Beyond this many tasks, or four for each node, all that has been seen counts for half.
const MEMORY: u64 = 1 << 14;

#[derive(Default)]
pub(crate) struct Packing {
    scarcity: Scarcity,
    gpus: GpuMix,
    seen: u64,
    /// Since the last lesson.
    new_tasks: u64,
    changed_nodes: usize,
}

impl Scheduler {
    pub(crate) fn note_demand(&mut self, shape: &Shape, count: u32) {
        if self.settings.placement == Placement::Pack {
            self.packing.scarcity.note(shape, count, &mut self.fixed);
            self.packing.gpus.note(&shape.needs.request, count);
            self.packing.new_tasks += u64::from(count);
        }
    }

    /// Follows a change of a node's attributes, partition or capacity.
    pub(crate) fn note_kind(&mut self, id: NodeId) {
        self.packing.changed_nodes += 1;
        let node = &self.nodes[id];
        let has_gpus = node.capacity.get(GPU) > 0;
        let kind = self.packing.scarcity.kind_of(id, node.partition, has_gpus, &self.fixed);
        self.free.kinds.set(id, kind);
    }

    /// A lesson visits every node, so it waits until an eighth of what it rests on is new.
    pub(crate) fn learn_to_pack(&mut self) {
        let Packing { scarcity, gpus, seen, new_tasks, changed_nodes } = &mut self.packing;
        if *new_tasks <= *seen / 8 && (*seen == 0 || *changed_nodes <= self.nodes.len() / 8) {
            return;
        }
        (*seen, *new_tasks, *changed_nodes) = (*seen + *new_tasks, 0, 0);
        gpus.learn();
        let kinds =
            scarcity.learn(&self.partitions, &self.capacities, &mut self.fixed, gpus.is_known());
        (0..).map(NodeId).zip(kinds).for_each(|(node, kind)| self.free.kinds.set(node, kind));
        while *seen > MEMORY.max(4 * self.nodes.len() as u64) {
            *seen /= 2;
            scarcity.fade();
            gpus.fade();
        }
    }

    /// The best node in all of `sets` that has room and no reservation, and is accepted.
    pub(crate) fn best_unreserved(
        &self,
        sets: &NodeSets<'_>,
        request: &Amounts,
        accept: impl Fn(NodeId) -> bool + Copy,
    ) -> Option<NodeId> {
        let among = |kind, count| {
            self.free.fullest(kind, &[&self.unreserved_nodes], sets, request, count, accept)
        };
        let kinds = |with_gpus| scarcity::kinds(with_gpus).filter(|it| self.free.kinds.has(*it));
        if self.settings.placement == Placement::Spread {
            return self.free.best(&[&self.unreserved_nodes], sets, request, accept);
        }
        let wants_gpus = request.get(GPU) > 0;
        let plain = kinds(false).find_map(|kind| among(kind, 1).pop());
        let stranded = |node: &NodeId| self.packing.gpus.stranded_by(request, &self.nodes[*node]);
        let mut choices = kinds(true).map(|kind| among(kind, CHOICES)).filter(|it| !it.is_empty());
        // A task that takes no GPU spends none of a scarce kind, unless it strands some.
        plain.or_else(|| match wants_gpus {
            true => choices.next()?.into_iter().min_by_key(stranded),
            false => choices.flatten().min_by_key(stranded),
        })
    }
}
