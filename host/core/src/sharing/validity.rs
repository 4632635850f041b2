//! What makes a plan a fault, or one of its grants invalid.

use super::{Grant, InvalidGrant, Plan, View};

const MAX_STATE: usize = 64 * 1024;

/// Every borrower's attempt walks its grants, so one lender must not be able to slow them all.
const MAX_GRANTS_PER_LENDER: usize = 1024;

/// What a plan may refer to.
pub(super) struct Scope<'a> {
    /// By id: the name, and whether the policy decides for it.
    pub(super) partitions: Vec<(&'a str, bool)>,
    pub(super) resources: usize,
    pub(super) has_queue: &'a dyn Fn(&str) -> bool,
}

impl Scope<'_> {
    /// The grants to drop, in order, or else why the whole plan is a fault.
    pub(super) fn check(&self, plan: &Plan) -> Result<Vec<InvalidGrant>, String> {
        if plan.state.len() > MAX_STATE {
            let size = plan.state.len();
            return Err(format!("its state of {size} bytes is over the limit of {MAX_STATE}"));
        }
        let mut counts = vec![0; self.partitions.len()];
        let invalid = plan.grants.iter().enumerate().filter_map(|(index, grant)| {
            let cause = self.check_grant(grant).err().or_else(|| {
                counts[grant.lender as usize] += 1;
                (counts[grant.lender as usize] > MAX_GRANTS_PER_LENDER).then(|| {
                    format!("its lender is over the limit of {MAX_GRANTS_PER_LENDER} grants")
                })
            });
            Some(InvalidGrant { index, cause: cause? })
        });
        Ok(invalid.collect())
    }

    fn check_grant(&self, grant: &Grant) -> Result<(), String> {
        let is_no_borrower =
            |id: &&u32| **id == grant.lender || **id as usize >= self.partitions.len();
        let is_no_resource = |(at, (id, _)): &(usize, &(u32, u64))| {
            *id as usize >= self.resources
                || grant.limit[..*at].iter().any(|(other, _)| other == id)
        };
        if !matches!(self.partitions.get(grant.lender as usize), Some((_, true))) {
            Err(format!("the policy does not decide for {}", self.describe(grant.lender)))
        } else if let Some((key, _)) = grant.options.first() {
            Err(format!("the option {key:?} is unknown"))
        } else if let Some(id) = grant.borrowers.iter().find(is_no_borrower) {
            Err(format!("it cannot lend to {}", self.describe(*id)))
        } else if grant.borrowers.is_empty() {
            Err("it names no borrower".to_owned())
        } else if let Some((_, (id, _))) = grant.limit.iter().enumerate().find(is_no_resource) {
            Err(format!("its limit names resource {id} twice, or there is no such resource"))
        } else if let Some(path) = grant.queues.iter().find(|path| !(self.has_queue)(path)) {
            Err(format!("there is no queue {path:?}"))
        } else {
            Ok(())
        }
    }

    fn describe(&self, id: u32) -> String {
        let known = self.partitions.get(id as usize);
        known.map_or_else(
            || format!("partition {id}, which does not exist"),
            |(name, _)| format!("`{name}`"),
        )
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
        Scope { partitions, resources: self.resources.len(), has_queue: &has_queue }.check(plan)
    }
}
