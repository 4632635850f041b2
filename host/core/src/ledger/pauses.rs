//! Pauses a reservation whose room has long gone to guests.
//!
//! Reserved room is hidden from the partition's own small tasks, yet lent to others, since a loan can
//! be reclaimed. While a long run holds the reservation up, guests would so come before the owner's work.

use std::time::Duration;

use super::Ledger;
use crate::api::Time;
use crate::change::Changes;
use crate::ids::{ClassId, NodeId, RunId};
use crate::world::World;

/// It doubles with each pause, so that the reservation outlasts any run in the end.
pub(super) const FIRST_PATIENCE: Duration = Duration::from_secs(3600);

/// How much longer a pause is than the patience before it.
const PAUSE_PER_PATIENCE: u32 = 3;

pub(crate) struct Pause {
    pub(crate) until: Time,
    /// Those that it had reserved.
    pub(crate) nodes: Vec<NodeId>,
    /// The runs at home there that have held it up. It ends early once they are all gone.
    blockers: Vec<RunId>,
}

impl Ledger {
    /// Begins or ends the pause of a class's reservation, if it is time to.
    pub(crate) fn pause_if_lent(&mut self, world: &World, class: ClassId) -> Changes {
        let now = world.now();
        let reservation = self.reserver(class);
        if let Some(pause) = &reservation.pause
            && now < pause.until
            && pause.blockers.iter().any(|run| self.is_live(*run))
        {
            return Changes::default();
        }
        if reservation.nodes.is_empty() {
            let reservation = self.reservations.of(class);
            reservation.pause = None;
            reservation.may_pause_at = now + reservation.patience;
            return Changes::default();
        }
        let nodes = &reservation.nodes;
        if now < reservation.may_pause_at || nodes.iter().all(|node| self.node(*node).loans == 0) {
            return Changes::default();
        }

        let mut blockers = Vec::from_iter(nodes.iter().flat_map(|it| self.node(*it).runs.clone()));
        blockers.retain(|run| !self.run(*run).allocation.is_loan());
        if blockers.is_empty() {
            return Changes::default();
        }
        let until = now + reservation.patience.saturating_mul(PAUSE_PER_PATIENCE);
        let pause = Pause { until, nodes: nodes.clone(), blockers };
        let reservation = self.reservations.of(class);
        reservation.pause = Some(pause);
        reservation.patience = reservation.patience.saturating_mul(2);
        self.unreserve_nodes(class)
    }
}
