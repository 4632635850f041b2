//! What makes a plan a fault, or one of its grants invalid.

use std::collections::BTreeSet;

use super::sharing::{Grant, InvalidGrant, Plan, View};

const MAX_STATE: usize = 64 * 1024;

/// Every borrower's attempt walks its grants, so one lender must not be able to slow them all.
const MAX_GRANTS_PER_LENDER: usize = 1024;

/// What a plan may refer to.
pub(crate) struct PlanScope<'a> {
    /// By id: the name, and whether the policy decides for it.
    pub(crate) partitions: Vec<(&'a str, bool)>,
    pub(crate) resources: usize,
    pub(crate) has_queue: &'a dyn Fn(&str) -> bool,
}

impl PlanScope<'_> {
    /// The grants to drop, in order, or else why the whole plan is a fault.
    pub(crate) fn check(&self, plan: &Plan) -> Result<Vec<InvalidGrant>, String> {
        if plan.state.len() > MAX_STATE {
            let size = plan.state.len();
            return Err(format!("its state of {size} bytes is over the limit of {MAX_STATE}"));
        }
        let mut grants_by_lender = vec![0; self.partitions.len()];
        let mut invalid = Vec::new();
        for (index, grant) in plan.grants.iter().enumerate() {
            if let Err(cause) = self.check_grant(grant) {
                invalid.push(InvalidGrant { index, cause });
                continue;
            }
            grants_by_lender[grant.lender as usize] += 1;
            if grants_by_lender[grant.lender as usize] > MAX_GRANTS_PER_LENDER {
                let cause =
                    format!("its lender is over the limit of {MAX_GRANTS_PER_LENDER} grants");
                invalid.push(InvalidGrant { index, cause });
            }
        }
        Ok(invalid)
    }

    fn check_grant(&self, grant: &Grant) -> Result<(), String> {
        if !matches!(self.partitions.get(grant.lender as usize), Some((_, true))) {
            return Err(format!("the policy does not decide for {}", self.describe(grant.lender)));
        }
        if let Some((key, _)) = grant.options.first() {
            return Err(format!("the option {key:?} is unknown"));
        }
        for &borrower in &grant.borrowers {
            if borrower == grant.lender || borrower as usize >= self.partitions.len() {
                return Err(format!("it cannot lend to {}", self.describe(borrower)));
            }
        }
        if grant.borrowers.is_empty() {
            return Err("it names no borrower".to_owned());
        }
        for (position, (id, _)) in grant.limit.iter().enumerate() {
            let is_repeated = grant.limit[..position].iter().any(|(earlier, _)| earlier == id);
            if *id as usize >= self.resources || is_repeated {
                return Err(format!(
                    "its limit names resource {id} twice, or there is no such resource"
                ));
            }
        }
        let mut weighed = BTreeSet::new();
        for &(borrower, weight) in grant.weights.iter().flatten() {
            if borrower as usize >= self.partitions.len() {
                return Err(format!("it has a weight for {}", self.describe(borrower)));
            }
            if !(1..=Grant::UNIT_WEIGHT.pow(2)).contains(&weight) || !weighed.insert(borrower) {
                let borrower = self.describe(borrower);
                return Err(format!("{borrower} needs one weight, from 0.000001 to 1000000"));
            }
        }
        if let Some(path) = grant.queues.iter().find(|path| !(self.has_queue)(path)) {
            return Err(format!("there is no queue {path:?}"));
        }
        Ok(())
    }

    fn describe(&self, id: u32) -> String {
        match self.partitions.get(id as usize) {
            Some((name, _)) => format!("`{name}`"),
            None => format!("partition {id}, which does not exist"),
        }
    }
}

impl View {
    /// Checks a plan as the scheduler would, in a cluster that has this view's queues and `queues`.
    /// Returns the grants that it would drop, or else why the whole plan is a fault.
    pub fn check(&self, plan: &Plan, queues: &[String]) -> Result<Vec<InvalidGrant>, String> {
        let has_queue = |subtree: &str| {
            let mut rests =
                self.queues.iter().chain(queues).filter_map(|it| it.strip_prefix(subtree));
            rests.any(|rest| rest.is_empty() || rest.starts_with('.'))
        };
        let partitions = self.partitions.iter().map(|it| (it.name.as_str(), it.lendable)).collect();
        PlanScope { partitions, resources: self.resources.len(), has_queue: &has_queue }.check(plan)
    }
}
