//! `builtin:hierarchy`: partitions lend to their relatives in a tree of groups, nearest first.

mod family;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use heddle_arena as _;
use heddle_sdk::config::{Millis, Names};
use heddle_sdk::{
    Backlog, Grant, Load, Mentions, Partition, Patience, Plan, SharingPolicy, View, deduct,
    subtract,
};
use serde::Deserialize;

use crate::family::Family;

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
struct Hierarchy {
    groups: BTreeMap<String, Names>,
    wait_per_level: Millis,
    grace: Millis,
}

impl Default for Hierarchy {
    fn default() -> Self {
        Self { groups: BTreeMap::new(), wait_per_level: Millis(30_000), grace: Millis(15_000) }
    }
}

/// One lender's relatives at one distance.
struct Ring {
    grant: Grant,
    /// Their running loans, and the room that their waiting tasks will take.
    claim: Load,
    is_growing: bool,
}

impl Ring {
    fn grow(&mut self, backlog: &mut Backlog<'_>, mut room: Vec<u64>) -> Vec<u64> {
        for &borrower in &self.grant.borrowers {
            let taken = backlog.take(&self.grant, borrower, &room);
            deduct(&mut room, &taken.amounts);
            self.is_growing |= taken.tasks > 0;
            self.claim.add(&taken);
        }
        room
    }
}

impl SharingPolicy for Hierarchy {
    fn validate(&self) -> Result<Mentions, String> {
        let partitions = Family::new(&self.groups)?.partitions().map(str::to_owned).collect();
        Ok(Mentions { partitions, ..Mentions::default() })
    }

    fn plan(&self, view: &View) -> Plan {
        let mut plan = Plan::default();
        let mut rings = self.rings(view, &mut plan);
        let mut backlog = Backlog::new(view);
        let patience = Patience::new(view, rings.iter().map(|ring| &ring.grant));

        // Idle room anywhere comes first, since a recall loses work.
        let mut idle: Vec<_> = view.partitions.iter().map(Partition::idle).collect();
        for ring in &mut rings {
            let idle = &mut idle[ring.grant.lender as usize];
            *idle = ring.grow(&mut backlog, std::mem::take(idle));
        }

        // Then each ring may grow into the room of farther ones, whose limit is what is left.
        let mut spare: Vec<_> = view.partitions.iter().map(|it| (it.spare(), false)).collect();
        for mut ring in rings {
            let (room, nearer_is_growing) = &mut spare[ring.grant.lender as usize];
            let limit = (*nearer_is_growing && !patience.is_over()).then(|| room.clone());
            *room = ring.grow(&mut backlog, subtract(room, &ring.claim.amounts));
            *nearer_is_growing |= ring.is_growing;
            backlog.watch(&ring.grant, &mut plan);
            plan.grants.push(ring.grant.limited_to(&limit.unwrap_or_default()));
        }
        patience.save(plan.grants.iter().any(|grant| !grant.limit.is_empty()), &mut plan);
        plan
    }
}

impl Hierarchy {
    /// The rings of every lender, nearest first.
    fn rings(&self, view: &View, plan: &mut Plan) -> Vec<Ring> {
        let Ok(family) = Family::new(&self.groups) else { return Vec::new() };
        let lines: Vec<_> = view.partitions.iter().map(|it| family.ancestors(&it.name)).collect();
        let mut relatives: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for lender in view.lendable() {
            let lenders_groups = &lines[lender.id as usize];
            let reason = match lenders_groups.last() {
                Some(top) => format!("it lends only within the group `{top}`"),
                None => "it is in no group".to_owned(),
            };
            plan.refuse(lender.id, None, &reason);
            for borrower in view.others(lender) {
                let borrowers_groups = &lines[borrower.id as usize];
                let steps = |from: &[&str], to: &[&str]| from.iter().position(|it| to.contains(it));
                // The borrower's steps set its wait, but the lender's say who is nearer.
                let up = steps(borrowers_groups, lenders_groups);
                if let Some((up, down)) = up.zip(steps(lenders_groups, borrowers_groups)) {
                    relatives.entry((down, up as u64, lender.id)).or_default().push(borrower.id);
                }
            }
        }
        let rings = relatives.into_iter().map(|((_, steps, lender), borrowers)| {
            let mut claim = Load::default();
            for loan in &view.partitions[lender as usize].loans {
                if borrowers.contains(&loan.borrower) {
                    claim.grow(loan.tasks, &loan.amounts);
                }
            }
            let (wait, grace) = (self.wait_per_level.0.saturating_mul(steps), self.grace.0);
            let grant = Grant { wait, grace, ..Grant::new(lender, borrowers) };
            Ring { grant, claim, is_growing: false }
        });
        rings.collect()
    }
}

heddle_sdk::export_sharing!(Hierarchy);
