//! One rule at one lender: how much it may lend, and who has that.

use std::collections::BTreeMap;

use heddle_sdk::{Backlog, Grant, Load, Partition, PartitionId, View, deduct, subtract};

use crate::rule::Rule;

pub(crate) struct Offer<'a> {
    pub(crate) lender: &'a Partition,
    /// To all the rule's borrowers, under the rule's limit.
    pub(crate) grant: Grant,
    /// The most that can be held under the offer, given what else runs on the lender.
    pub(crate) pool: Vec<u64>,
    /// Running loans, and the idle room that waiting tasks will take.
    pub(crate) held: BTreeMap<PartitionId, Load>,
    /// The sum of `held`.
    total: Load,
    max: Vec<u64>,
    keep: Vec<u64>,
}

impl<'a> Offer<'a> {
    pub(crate) fn new(view: &View, rule: &Rule, lender: &'a Partition) -> Option<Self> {
        let grant = rule.grant(view, lender);
        let amounts = |portion: Option<&heddle_sdk::config::Portion>, otherwise| match portion {
            Some(portion) => portion.of(&lender.capacity, view, otherwise),
            None => vec![otherwise; view.resources.len()],
        };
        let (max, keep) = (amounts(rule.max.as_ref(), u64::MAX), amounts(rule.keep.as_ref(), 0));
        let (pool, held, total) = Default::default();
        (!grant.borrowers.is_empty()).then_some(Self {
            lender,
            grant,
            pool,
            held,
            total,
            max,
            keep,
        })
    }

    fn hold(&mut self, borrower: PartitionId, load: &Load) {
        if load.tasks > 0 {
            self.held.entry(borrower).or_default().add(load);
            self.total.add(load);
        }
    }

    /// Sets the pool and the limit, given the room on the lender that no other offer has.
    fn fit_to(&mut self, room: &[u64]) {
        let lendable = subtract(room, &self.keep);
        self.pool = lendable.iter().zip(&self.max).map(|(room, max)| *room.min(max)).collect();
        // With nothing to keep, the nodes are limit enough, and the grant need not follow the owner.
        let limit = |r: usize| if self.keep[r] > 0 { self.pool[r] } else { self.max[r] };
        let limit: Vec<_> = (0..room.len()).map(limit).collect();
        self.grant = self.grant.clone().limited_to(&limit);
    }
}

/// Books the running loans to the offers as the host will, then the idle room to waiting tasks.
pub(crate) fn hand_out_idle_room(view: &View, offers: &mut [Offer<'_>], backlog: &mut Backlog<'_>) {
    // Loans that no offer covers are about to be recalled, so their room counts as free.
    let mut free: Vec<_> = view.partitions.iter().map(Partition::spare).collect();
    for lender in view.lendable() {
        let free = &mut free[lender.id as usize];
        for loan in &lender.loans {
            let mut rest = Load::new(loan.tasks, &loan.amounts);
            for offer in offers.iter_mut().filter(|offer| offer.lender.id == lender.id) {
                let Grant { borrowers, queues, .. } = &offer.grant;
                if borrowers.contains(&loan.borrower) && view.covers(queues, loan.queue) {
                    let covered = rest.take_what_fits(&subtract(&offer.max, &offer.total.amounts));
                    deduct(free, &covered.amounts);
                    offer.hold(loan.borrower, &covered);
                }
            }
        }
    }
    for offer in offers {
        let free = &mut free[offer.lender.id as usize];
        let mut room = offer.total.clone();
        room.grow(0, free);
        offer.fit_to(&room.amounts);
        for borrower in offer.grant.borrowers.clone() {
            if !view.partitions[borrower as usize].demand.is_empty() {
                let idle = subtract(&offer.pool, &offer.total.amounts);
                let taken = backlog.take(&offer.grant, borrower, &idle);
                deduct(free, &taken.amounts);
                offer.hold(borrower, &taken);
            }
        }
    }
}
