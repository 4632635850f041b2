//! The inputs of a seed's disrupted variant: rebuilds, jobs that are entered again, and occupants.

use std::time::Duration;

use fastrand::Rng;

use crate::driver::Driver;
use crate::generate::{chance, pick};

/// Keeps the disruptions' random numbers apart from those of the seed's `Generator`.
const SEED_MASK: u64 = 0x5eed_d15c_0000_0000;

/// Each seed leaves some kinds out, since a rebuild hides what the others have left wrong.
pub(crate) struct Disruptions {
    pub(crate) rng: Rng,
    rebuild_percent: u32,
    reentry_percent: u32,
    occupant_percent: u32,
}

impl Disruptions {
    pub(crate) fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed ^ SEED_MASK);
        Self {
            rebuild_percent: pick(&mut rng, &[0, 3, 3, 15]),
            reentry_percent: pick(&mut rng, &[0, 10, 40]),
            occupant_percent: pick(&mut rng, &[0, 10, 40]),
            rng,
        }
    }
}

impl Driver {
    /// Now and then disrupts before the scheduler has decided on the input that it was just given.
    pub(crate) fn disrupt_within_batch(&mut self) {
        if self.is_disrupted && chance(&mut self.disruptions.rng, 25) {
            self.disrupt();
        }
    }

    /// Disrupts in a step of its own. Now and then the scheduler has stood still before that step.
    pub(crate) fn disrupt_after_batch(&mut self, checks_rest: bool) {
        if self.is_disrupted {
            let pause = pick(&mut self.disruptions.rng, &[0, 0, 0, 0, 0, 0, 1, 1, 2, 10]);
            self.step(self.model.now + Duration::from_secs(pause), Self::disrupt, checks_rest);
        }
    }

    fn disrupt(&mut self) {
        self.take_consequences();
        if chance(&mut self.disruptions.rng, self.disruptions.occupant_percent) {
            self.occupant_input();
        }
        if chance(&mut self.disruptions.rng, self.disruptions.reentry_percent) {
            self.reentry_input();
        }
        if self.disruptions.reentry_percent > 0 && self.disruptions.rng.bool() {
            self.rejoin_gang_under_notice();
        }
        if chance(&mut self.disruptions.rng, self.disruptions.rebuild_percent) {
            self.rebuild();
        }
    }
}
