//! Puts the way round each obstacle into words.

use heddle_units::format_duration;

use super::wording::Wording;
use super::{Reason, Remedy};
use crate::amounts::{Amounts, DEVICE, GPU};
use crate::fit::Obstacle;
use crate::ids::{NodeId, ResourceId};
use crate::ledger::{Cap, When};
use crate::world::ROOT;

const FREE: &str = "free";

impl Wording<'_> {
    /// For `nodes` on which `obstacle` is the only one. A limit must make room for all that is `unplaced`.
    pub(super) fn remedy(
        &self,
        obstacle: Obstacle,
        mut nodes: Vec<NodeId>,
        unplaced: &Amounts,
    ) -> Remedy {
        let (reason, detail) = self.describe(obstacle, &nodes, false);
        let change = match obstacle {
            Obstacle::Down => "bring a node back up".into(),
            Obstacle::Draining => "end a node's drain".into(),
            Obstacle::Deadline => self.end_in_time(&mut nodes),
            Obstacle::Clause(index) if self.shape.clauses[index].reads_trust => {
                format!("have a node attest so that `{detail}` holds")
            }
            Obstacle::Clause(_) if reason == Reason::Constraint => {
                format!("drop `{detail}` from `require`")
            }
            Obstacle::Clause(_) if reason == Reason::Avoid => "drop `avoid`".into(),
            Obstacle::Clause(_) => "drop `locality`, or let it relax".into(),
            Obstacle::NodeNotLent(grant, _) => self.lend_the_node(grant),
            Obstacle::OtherClass => "wait for a node without work of another class".into(),
            Obstacle::OtherTenant => "wait for a node without other partitions' work".into(),
            Obstacle::NotYetRelaxed => "drop `locality`, or wait for it to relax".into(),
            Obstacle::OtherDomain => "drop `within`, or add a wider key to it".into(),
            Obstacle::Trust(_) if reason == Reason::Trust => {
                "give a node the trust that the policy asks of this work".into()
            }
            Obstacle::Trust(_) => "load a trust policy that answers for this work".into(),
            Obstacle::TooSmall(resource) | Obstacle::Short(resource) => {
                self.make_it_fit(obstacle, resource, &mut nodes)
            }
            Obstacle::Held | Obstacle::BreaksHold => "wait for the evictions under way".into(),
            Obstacle::Reserved | Obstacle::LimitReserved(..) | Obstacle::GrantReserved => {
                format!("cancel {}, or let that start", self.reservers(obstacle, &nodes))
            }
            Obstacle::Limit(account, resource) => {
                let used = self.ledger.accounts()[account].used(resource).at(When::Throughout);
                let needed =
                    self.world.resources().describe(resource, used + unplaced.get(resource));
                let partition = self.world.partition_name(self.partition);
                format!("raise the limit of {} in `{partition}` to {needed}", self.holder(account))
            }
            Obstacle::GuaranteedToOthers(_) => "let the task be preemptible".into(),
            Obstacle::Capped(Cap::Masters(ROOT, _)) => "raise `scheduler.master-limit`".into(),
            Obstacle::Capped(Cap::Masters(queue, _)) => {
                format!("raise `master-limit` of the queue `{}`", self.world.queues()[queue].path)
            }
            Obstacle::Capped(Cap::Jobs(queue)) => format!(
                "raise `max-running-jobs` of the queue `{}`",
                self.world.queues()[queue].path
            ),
            Obstacle::NoBorrow => "let the task borrow".into(),
            Obstacle::NoGrant => self.get_a_grant(),
            Obstacle::Loan(refusal) => self.get_a_loan(refusal),
        };
        Remedy {
            reason,
            change,
            nodes: nodes.len(),
            example: self.world.node_name(nodes[0]).to_owned(),
        }
    }

    /// Whether the remedy is to free room, which would go to whoever is first in line.
    pub(super) fn frees_room(remedy: &Remedy) -> bool {
        remedy.change.starts_with(FREE)
    }

    /// The longest limit is for those of `nodes` that close last, so only those are kept.
    fn end_in_time(&self, nodes: &mut Vec<NodeId>) -> String {
        let deadline = |node: &NodeId| self.world.node(*node).deadline.unwrap_or_default();
        let last = nodes.iter().map(deadline).max().unwrap_or_default();
        nodes.retain(|node| deadline(node) == last);
        format!("set a `time-limit` of less than {}", format_duration(last - self.world.now()))
    }

    /// The smallest change is for the roomiest of `nodes`, so only those are kept.
    fn make_it_fit(
        &self,
        obstacle: Obstacle,
        resource: ResourceId,
        nodes: &mut Vec<NodeId>,
    ) -> String {
        let names = self.world.resources();
        let room = |node: &NodeId| {
            let reserved = self.probe.reserved_on(self.world, self.ledger, *node);
            let room = self.ledger.room(*node);
            let unreserved = match resource {
                GPU => room.capacity().get(GPU) - DEVICE * reserved.devices.len() as i64,
                _ => room.free(resource, When::Throughout) - reserved.amounts.get(resource),
            };
            room.largest_fit(resource, When::Throughout).min(unreserved).max(0)
        };
        let most = nodes.iter().map(room).max().unwrap_or(0);
        nodes.retain(|node| room(node) == most);
        if most > 0 {
            format!("request at most {}", names.describe(resource, most))
        } else if let Obstacle::Short(_) = obstacle {
            format!("{FREE} {} on a node", self.requested(resource))
        } else {
            format!("request no {}", self.shape.needs.resource_name(self.world, resource))
        }
    }
}
