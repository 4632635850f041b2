use crate::{Demand, Grant, Load, PartitionId, Plan, View, subtract};

/// The view's demand, from which a policy deducts what it has found room for, so that one waiting
/// task does not cause a recall at every lender.
pub struct Backlog<'a> {
    view: &'a View,
    /// By home partition.
    unmet: Vec<Vec<(&'a Demand, Load)>>,
}

impl<'a> Backlog<'a> {
    /// All the demand in `view`.
    pub fn new(view: &'a View) -> Self {
        let entry = |demand: &'a Demand| (demand, Load::new(demand.tasks, &demand.amounts));
        let unmet = view.partitions.iter().map(|home| home.demand.iter().map(entry).collect());
        Self { view, unmet: unmet.collect() }
    }

    /// The demand of `borrower` that could use `grant` now.
    pub fn unmet(&self, grant: &Grant, borrower: PartitionId) -> Load {
        let mut total = Load::default();
        for (demand, load) in &self.unmet[borrower as usize] {
            if is_ready(self.view, grant, demand) {
                total.add(load);
            }
        }
        total
    }

    /// Deducts and returns as much of [`Self::unmet`] as fits in `room`.
    pub fn take(&mut self, grant: &Grant, borrower: PartitionId, room: &[u64]) -> Load {
        let mut taken = Load::default();
        for (demand, load) in &mut self.unmet[borrower as usize] {
            if load.tasks > 0 && is_ready(self.view, grant, demand) {
                taken.add(&load.take_what_fits(&subtract(room, &taken.amounts)));
            }
        }
        taken
    }

    /// Gives back demand for which the room has gone to someone else.
    pub fn restore(&mut self, grant: &Grant, borrower: PartitionId, load: &Load) {
        let mut entries = self.unmet[borrower as usize].iter_mut();
        if let Some((_, unmet)) = entries.find(|(demand, _)| is_ready(self.view, grant, demand)) {
            unmet.add(load);
        }
    }

    /// Asks for a new plan when more demand has waited long enough for `grant`.
    pub fn watch(&self, grant: &Grant, plan: &mut Plan) {
        for (demand, _) in grant.borrowers.iter().flat_map(|id| &self.unmet[*id as usize]) {
            let ready = demand.since.saturating_add(grant.wait);
            if ready > self.view.now && accepts(self.view, grant, demand) {
                plan.ask_again_at(ready);
            }
        }
    }
}

fn accepts(view: &View, grant: &Grant, demand: &Demand) -> bool {
    grant.grace >= demand.min_grace
        && demand.lenders.contains(&grant.lender)
        && view.covers(&grant.queues, demand.queue)
}

fn is_ready(view: &View, grant: &Grant, demand: &Demand) -> bool {
    demand.since.saturating_add(grant.wait) <= view.now && accepts(view, grant, demand)
}
