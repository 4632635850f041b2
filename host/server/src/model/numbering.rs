//! Ids that stay the same, for the policies of WIT 0.1.
//!
//! Such a policy knows a partition or a resource by its position in the view, and may keep that
//! number in its state. A scheduler numbers them anew whenever it is built, so each view is
//! renumbered before the call and each plan after it.

use heddle_core::sharing::{Grant, PartitionView, Plan, View};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

/// As many as a cluster can have at once. Only a full list gives the id of an absent name away.
const MAX_PARTITIONS: usize = 4096;
const MAX_RESOURCES: usize = 256;

/// The names that one slot's policies have been shown. A name's id is its position.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Numbering {
    partitions: Vec<String>,
    resources: Vec<String>,
}

/// For each id in a policy's view, the scheduler's id, or `None` if the cluster no longer has the name.
pub(crate) struct Translation {
    partitions: Vec<Option<u32>>,
    resources: Vec<Option<u32>>,
}

fn partition_names(view: &View) -> Vec<&str> {
    view.partitions.iter().map(|partition| partition.name.as_str()).collect()
}

fn resource_names(view: &View) -> Vec<&str> {
    view.resources.iter().map(|(name, _)| name.as_str()).collect()
}

fn unnumbered<'a>(numbered: &[String], present: &[&'a str]) -> Vec<&'a str> {
    let numbered = FxHashSet::from_iter(numbered.iter().map(String::as_str));
    present.iter().copied().filter(|name| !numbered.contains(name)).collect()
}

fn number_new_names(numbered: &mut Vec<String>, present: &[&str], limit: usize) {
    let is_present = FxHashSet::from_iter(present.iter().copied());
    for name in unnumbered(numbered, present) {
        if numbered.len() >= limit
            && let Some(absent) = numbered.iter().rposition(|it| !is_present.contains(it.as_str()))
        {
            numbered[absent] = name.to_owned();
        } else {
            numbered.push(name.to_owned());
        }
    }
}

/// Where each of `numbered` is in `present`.
fn positions(numbered: &[String], present: &[&str]) -> Vec<Option<u32>> {
    let position_of = FxHashMap::from_iter(present.iter().copied().zip(0..));
    numbered.iter().map(|name| position_of.get(name.as_str()).copied()).collect()
}

impl Numbering {
    /// The ids that a view has.
    pub(crate) fn of(view: &View) -> Self {
        let mut numbering = Self::default();
        numbering.extend(view);
        numbering
    }

    /// Whether every name in the view has an id.
    pub(crate) fn covers(&self, view: &View) -> bool {
        unnumbered(&self.partitions, &partition_names(view)).is_empty()
            && unnumbered(&self.resources, &resource_names(view)).is_empty()
    }

    /// Gives ids to the view's new names, in the view's order.
    pub(crate) fn extend(&mut self, view: &View) {
        number_new_names(&mut self.partitions, &partition_names(view), MAX_PARTITIONS);
        number_new_names(&mut self.resources, &resource_names(view), MAX_RESOURCES);
    }

    /// Leads from these ids to those of `view`.
    pub(crate) fn translation_to(&self, view: &View) -> Translation {
        Translation {
            partitions: positions(&self.partitions, &partition_names(view)),
            resources: positions(&self.resources, &resource_names(view)),
        }
    }

    /// Gives these ids to a view that it [covers](Self::covers). A partition that is gone stays in the
    /// view, empty and not lendable.
    pub(crate) fn renumber(&self, view: &mut View) -> Translation {
        let translation = self.translation_to(view);
        let mut stable_ids = vec![0; view.partitions.len()];
        for (stable_id, present_id) in (0..).zip(&translation.partitions) {
            if let Some(present_id) = present_id {
                stable_ids[*present_id as usize] = stable_id;
            }
        }
        let mut present = std::mem::take(&mut view.partitions);
        for (name, present_id) in self.partitions.iter().zip(&translation.partitions) {
            let mut partition = match present_id {
                Some(id) => std::mem::take(&mut present[*id as usize]),
                None => absent_partition(name),
            };
            renumber_partition(&mut partition, &stable_ids, &translation.resources);
            view.partitions.push(partition);
        }
        let present = std::mem::take(&mut view.resources);
        for (name, present_id) in self.resources.iter().zip(&translation.resources) {
            view.resources.push(match present_id {
                Some(id) => present[*id as usize].clone(),
                None => (name.clone(), heddle_core::scale_of(name)),
            });
        }
        translation
    }
}

fn absent_partition(name: &str) -> PartitionView {
    let mut partition = PartitionView::default();
    partition.name = name.to_owned();
    partition.exclusive = true;
    partition
}

fn renumber_partition(
    partition: &mut PartitionView,
    stable_ids: &[u32],
    present_resources: &[Option<u32>],
) {
    let reorder = |amounts: &mut Vec<u64>| {
        let amount = |id: &Option<u32>| id.and_then(|id| amounts.get(id as usize).copied());
        *amounts = present_resources.iter().map(|id| amount(id).unwrap_or(0)).collect();
    };
    reorder(&mut partition.capacity);
    reorder(&mut partition.used);
    for (_, amounts) in &mut partition.usage {
        reorder(amounts);
    }
    for loan in &mut partition.loans {
        reorder(&mut loan.amounts);
        loan.borrower = stable_ids[loan.borrower as usize];
    }
    partition.loans.sort_by_key(|loan| loan.borrower);
    for demand in &mut partition.demand {
        reorder(&mut demand.amounts);
        for lender in &mut demand.lenders {
            *lender = stable_ids[*lender as usize];
        }
        demand.lenders.sort_unstable();
    }
}

/// An id that the view did not have stays out of range, so that the scheduler reports the mistake.
fn translate(ids: &[Option<u32>], id: u32) -> Option<u32> {
    ids.get(id as usize).copied().unwrap_or(Some(id))
}

fn translate_keys(ids: &[Option<u32>], entries: &[(u32, u64)]) -> Vec<(u32, u64)> {
    entries.iter().filter_map(|&(id, value)| Some((translate(ids, id)?, value))).collect()
}

impl Translation {
    /// Gives a plan the scheduler's ids, and drops what it says about names that are gone.
    pub(crate) fn apply(&self, plan: &mut Plan) {
        plan.grants.retain_mut(|grant| self.apply_to_grant(grant));
        plan.refusals.retain_mut(|refusal| {
            let Some(lender) = translate(&self.partitions, refusal.lender) else { return false };
            refusal.lender = lender;
            let Some(borrower) = refusal.borrower else { return true };
            refusal.borrower = translate(&self.partitions, borrower);
            refusal.borrower.is_some()
        });
    }

    /// Returns whether anything is left of the grant.
    fn apply_to_grant(&self, grant: &mut Grant) -> bool {
        let Some(lender) = translate(&self.partitions, grant.lender) else { return false };
        let had_borrowers = !grant.borrowers.is_empty();
        grant.lender = lender;
        grant.borrowers =
            grant.borrowers.iter().filter_map(|id| translate(&self.partitions, *id)).collect();
        grant.limit = translate_keys(&self.resources, &grant.limit);
        if let Some(weights) = &mut grant.weights {
            *weights = translate_keys(&self.partitions, weights);
        }
        !(had_borrowers && grant.borrowers.is_empty())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_list_gives_away_the_newest_id_that_is_not_in_use() {
        let mut numbered = Vec::new();
        number_new_names(&mut numbered, &["a", "b", "c"], 4);
        number_new_names(&mut numbered, &["d", "a"], 4);
        assert_eq!(numbered, ["a", "b", "c", "d"]);
        number_new_names(&mut numbered, &["e", "d", "a"], 4);
        assert_eq!(numbered, ["a", "b", "e", "d"]);
    }
}
