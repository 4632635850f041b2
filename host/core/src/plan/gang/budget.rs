//! How long the search for a gang's places may go on.
//!
//! A step is one try to place one member. Steps can cost very different amounts, so each stage also has
//! a limit in effort.

use crate::effort::{MILLISECOND, Reading};
use crate::work::Unit;
use crate::world::World;

/// The steps that each of the two stages has for any gang, and for each member.
const BASE_STEPS: usize = 10_000;
const STEPS_PER_MEMBER: usize = 4;

/// After this much effort, a stage tries nothing new.
const STAGE_EFFORT: usize = 12 * MILLISECOND;

/// The exact search has this much more for each member, which is enough to place it once or twice.
const EXACT_EFFORT_PER_MEMBER: usize = 300;

/// So many greedy passes are made whatever they cost: the second puts first the group that has failed.
const SURE_PASSES: usize = 2;

/// A pass that has begun is given up only if it is far slower than any ordinary one.
const PASS_EFFORT: usize = 50 * MILLISECOND;
const PASS_EFFORT_PER_MEMBER: usize = MILLISECOND / 5;

pub(super) struct Budget {
    pub(super) greedy_steps: usize,
    pub(super) exact_steps: usize,
    /// The most that one greedy pass may spend.
    pub(super) pass_effort: usize,
    steps_at_first: usize,
    sure_passes: usize,
    greedy_effort: usize,
    exact_effort: usize,
}

impl Budget {
    pub(super) fn new(unit: &Unit) -> Self {
        let members = unit.members.len();
        let steps = BASE_STEPS + STEPS_PER_MEMBER * members;
        Self {
            greedy_steps: steps,
            exact_steps: steps,
            pass_effort: PASS_EFFORT + PASS_EFFORT_PER_MEMBER * members,
            steps_at_first: 2 * steps,
            sure_passes: SURE_PASSES,
            greedy_effort: STAGE_EFFORT,
            exact_effort: STAGE_EFFORT + EXACT_EFFORT_PER_MEMBER * members,
        }
    }

    /// For a search that is known to fail, and is made only to learn what to wait for.
    pub(super) fn of_one_pass(unit: &Unit) -> Self {
        Self { sure_passes: 1, greedy_effort: 0, exact_effort: 0, ..Self::new(unit) }
    }

    pub(super) fn steps_taken(&self) -> usize {
        self.steps_at_first - self.greedy_steps - self.exact_steps
    }

    pub(super) fn allows_a_pass(&self) -> bool {
        self.greedy_steps > 0 && (self.sure_passes > 0 || self.greedy_effort > 0)
    }

    pub(super) fn charge_pass(&mut self, world: &World, start: Reading) {
        self.sure_passes = self.sure_passes.saturating_sub(1);
        self.greedy_effort = self.greedy_effort.saturating_sub(world.effort().since(start));
    }

    /// What is left to an exact search that has begun at `start`.
    pub(super) fn exact_effort_left(&self, world: &World, start: Reading) -> usize {
        self.exact_effort.saturating_sub(world.effort().since(start))
    }

    pub(super) fn charge_exact_search(&mut self, world: &World, start: Reading) {
        self.exact_effort = self.exact_effort_left(world, start);
    }
}
