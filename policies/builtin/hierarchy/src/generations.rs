//! Finds a lender's relatives by their groups, without a visit to every other partition.

use std::collections::BTreeMap;
use std::fmt;

use heddle_sdk::v0_2::{Grant, Partition, Plan};

/// The steps up to the nearest group that holds both partitions. The lender's say who is nearer, and
/// the borrower's set its wait.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Distance {
    from_lender: usize,
    pub(crate) from_borrower: usize,
}

impl fmt::Display for Distance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} up, {} down", self.from_lender, self.from_borrower)
    }
}

/// The partitions that are equally many steps below one group.
struct Generation {
    /// Its name in the plan.
    set: String,
    size: usize,
}

/// By group, and then by the steps from a partition's own group up to that one.
pub(crate) struct Generations<'a>(BTreeMap<&'a str, BTreeMap<usize, Generation>>);

impl<'a> Generations<'a> {
    /// Defines each as a set in `plan`. `ancestors` has the groups of each partition, from its own
    /// outwards.
    pub(crate) fn define(
        partitions: &[Partition],
        ancestors: &[Vec<&'a str>],
        plan: &mut Plan,
    ) -> Self {
        let mut members = BTreeMap::<_, Vec<String>>::new();
        for (groups, partition) in ancestors.iter().zip(partitions) {
            for (steps, &group) in groups.iter().enumerate() {
                members.entry((group, steps)).or_default().push(partition.name.clone());
            }
        }
        let mut by_group = BTreeMap::<_, BTreeMap<_, _>>::new();
        for ((group, steps), members) in members {
            let generation = Generation { size: members.len(), set: plan.define_set(members) };
            by_group.entry(group).or_default().insert(steps, generation);
        }
        Self(by_group)
    }

    /// A grant for each distance at which `lender` has relatives, the nearest first. `ancestors` has
    /// the lender's groups, from its own outwards.
    pub(crate) fn grants_to_relatives(
        &self,
        lender: &str,
        ancestors: &[&str],
    ) -> Vec<(Distance, Grant)> {
        let mut grants = Vec::new();
        for (from_lender, group) in ancestors.iter().enumerate() {
            for (&from_borrower, generation) in &self.0[group] {
                let distance = Distance { from_lender, from_borrower };
                let mut grant =
                    Grant { borrowers: vec![generation.set.clone()], ..Grant::new(lender) };
                let mut borrowers = generation.size;
                if let Some(nearer) = self.nearer_part(ancestors, distance) {
                    grant.excluded.push(nearer.set.clone());
                    borrowers -= nearer.size;
                } else if from_lender == 0 && from_borrower == 0 {
                    // The lender is of this generation itself.
                    borrowers -= 1;
                }
                if borrowers > 0 {
                    grants.push((distance, grant));
                }
            }
        }
        grants
    }

    /// Those of a generation that are also in the lender's group one step down, and so are nearer.
    fn nearer_part(&self, ancestors: &[&str], distance: Distance) -> Option<&Generation> {
        let subgroup = ancestors[distance.from_lender.checked_sub(1)?];
        self.0[subgroup].get(&distance.from_borrower.checked_sub(1)?)
    }
}
