//! Frees the attribute keys and the users' accounts that jobs and filters have left behind.
//!
//! Counting the users of each would cost every job. Instead a table is swept once it has grown by a
//! good part, which pays for the look at every shape.

use rustc_hash::FxHashSet;

use crate::compile::Shapes;
use crate::ledger::Ledger;
use crate::world::World;

/// No table is swept before it has gained so many entries.
const MIN_GROWTH: usize = 1024;

/// The size of each table after its last sweep.
#[derive(Default)]
pub(super) struct Sweeper {
    keys: usize,
    accounts: usize,
}

impl Sweeper {
    /// Call it before a job or a filter is read, since it keeps only what has been compiled.
    pub(super) fn sweep(&mut self, world: &mut World, ledger: &mut Ledger, shapes: &Shapes) {
        let has_grown = |size: usize, before: usize| {
            size > before + MIN_GROWTH.max(before.max(shapes.iter().len()) / 4)
        };
        if has_grown(world.attributes().key_count(), self.keys) {
            let mut in_use = FxHashSet::from_iter(ledger.counted_scopes());
            in_use.extend(shapes.iter().flat_map(|shape| &shape.needs.within));
            world.forget_unused_keys(&in_use);
            self.keys = world.attributes().key_count();
        }
        if has_grown(ledger.accounts().user_count(), self.accounts) {
            let users = shapes.iter().map(|shape| (shape.needs.queue, shape.needs.user.as_str()));
            let users = FxHashSet::from_iter(users);
            ledger.close_idle_accounts(world, |queue, user| users.contains(&(queue, user)));
            self.accounts = ledger.accounts().user_count();
        }
    }
}
