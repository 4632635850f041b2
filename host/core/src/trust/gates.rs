//! The answers of `admit`, kept as bitmaps.
//!
//! Every shape has a *gate* among its clauses: the nodes on which its workload is admitted. So trust
//! binds whatever a constraint binds, which is placements, loans, plans and reservations alike.

use super::admissions::Case;
use super::{TrustKeeper, Workload};
use crate::ids::{NodeId, PartitionId, SelectionId, WorkloadId};
use crate::work::Needs;
use crate::world::World;

/// Workloads without tasks keep their answers for the next job, until there are this many.
const MAX_IDLE: usize = 512;

#[derive(Clone, Copy)]
pub(super) struct Gate {
    /// The home decides on which nodes a task is a loan.
    home: PartitionId,
    pub(super) nodes: SelectionId,
}

impl TrustKeeper {
    /// For a new shape: its workload, and the gate for its home.
    pub(crate) fn acquire_gate(
        &mut self,
        world: &mut World,
        needs: &Needs,
    ) -> (WorkloadId, SelectionId) {
        let id = self.admissions.intern(Workload {
            queue: world.queues()[needs.queue].path.clone(),
            user: if needs.user.is_empty() { None } else { Some(needs.user.clone()) },
            tags: needs.tags.clone(),
            job_tags: needs.job_tags.clone(),
        });
        let known = &mut self.admissions.workloads[id];
        if known.users == 0 {
            self.admissions.idle -= 1;
            if self.has_policy {
                self.admissions.new_workloads.insert(id);
            }
        }
        known.users += 1;
        if let Some(gate) = known.gates.iter().find(|gate| gate.home == needs.home) {
            return (id, gate.nodes);
        }
        let gate = Gate { home: needs.home, nodes: world.selections_mut().add_gate() };
        known.gates.push(gate);
        if self.has_policy {
            world.selections_mut().close_gate(gate.nodes);
            let known = &self.admissions.workloads[id];
            for &case in known.answers.keys().filter(|case| known.is_allowed(**case)) {
                self.open_gate(world, id, gate, case);
            }
        }
        (id, gate.nodes)
    }

    pub(crate) fn release_gate(&mut self, world: &mut World, id: WorkloadId) {
        let admissions = &mut self.admissions;
        let workloads = &mut admissions.workloads;
        workloads[id].users -= 1;
        if workloads[id].users == 0 {
            admissions.idle += 1;
        }
        if admissions.idle <= MAX_IDLE.max(workloads.len() / 2) {
            return;
        }
        admissions.ids.retain(|_, id| workloads[*id].users > 0);
        admissions.new_workloads.retain(|id| workloads[*id].users > 0);
        for (_, known) in workloads.iter().filter(|(_, known)| known.users == 0) {
            for gate in &known.gates {
                world.selections_mut().remove_gate(gate.nodes);
            }
        }
        workloads.retain(|_, known| known.users > 0);
        admissions.idle = 0;
    }

    /// For a node that is new, or has changed its trust or its partition.
    pub(crate) fn patch_gates(&self, world: &mut World, node: NodeId) {
        if !self.has_policy {
            return;
        }
        for (id, known) in &self.admissions.workloads {
            for &gate in &known.gates {
                self.set_gate(world, WorkloadId::at(id), gate, node);
            }
        }
    }

    /// For the nodes of a case that has been allowed.
    pub(super) fn open_gate(&self, world: &mut World, id: WorkloadId, gate: Gate, case: Case) {
        for node in self.classes[case.class].nodes.nodes() {
            if (world.node(node).partition != gate.home) == case.is_loan {
                self.set_gate(world, id, gate, node);
            }
        }
    }

    fn set_gate(&self, world: &mut World, id: WorkloadId, gate: Gate, node: NodeId) {
        let is_loan = world.node(node).partition != gate.home;
        let is_open = self.barring_class(id, node, is_loan).is_none();
        world.selections_mut().set_gate(gate.nodes, node, is_open);
    }
}
