//! Looks for what a job that has ended, or a filter, has failed to release.

use rustc_hash::{FxHashMap, FxHashSet};

use super::Shapes;
use crate::ids::SelectionId;
use crate::ledger::Ledger;
use crate::work::Condition;
use crate::world::World;

impl Shapes {
    /// `others` are the selections that other parts keep.
    pub(crate) fn audit(
        &self,
        world: &World,
        ledger: &Ledger,
        others: impl Iterator<Item = SelectionId>,
    ) -> Result<(), String> {
        let mut users = FxHashMap::default();
        for id in ledger.job_ids() {
            for group in &ledger.job(id).groups {
                *users.entry(group.shape.id).or_insert(0) += 1;
            }
        }
        if users != self.all.values().map(|shared| (shared.shape.id, shared.users)).collect() {
            return Err("the shapes' users are not the live jobs' groups".to_owned());
        }

        let mut counters = FxHashSet::default();
        let mut selections = FxHashSet::from_iter(others.chain(ledger.counted_selections()));
        for shape in self.iter() {
            for leaf in shape.own_conditions().chain(&shape.prefer).flat_map(Condition::leaves) {
                selections.extend(leaf.as_selection());
                if let Condition::Count(count) = leaf {
                    counters.insert(count.counter);
                    counters.extend(count.own_counter);
                }
            }
        }
        let tables = [
            ("counters", ledger.counters_in_use(), counters.len()),
            ("selections", world.selections().count_in_use(), selections.len()),
        ];
        for (table, in_use, read) in tables {
            if in_use != read {
                return Err(format!("{in_use} {table} have a user, but {read} are read"));
            }
        }
        Ok(())
    }
}
