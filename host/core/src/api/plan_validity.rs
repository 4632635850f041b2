//! What makes a plan a fault, or one of its grants invalid.

use std::collections::BTreeSet;
use std::sync::Arc;

use heddle_grammar::Expr;

use super::policy::TestOf;
use super::sharing::{Grant, InvalidGrant, Plan, View};
use super::{Expressions, one_line};

const MAX_STATE: usize = 64 * 1024;

/// Every borrower's attempt walks its grants, so one lender must not be able to slow them all.
const MAX_GRANTS_PER_LENDER: usize = 1024;

/// Of a grant's name, in bytes.
const MAX_NAME: usize = 128;

/// A grant's expressions, parsed.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct GrantTests {
    pub(crate) nodes: Option<Arc<Expr>>,
    pub(crate) jobs: Option<Arc<Expr>>,
    pub(crate) when: Option<Arc<Expr>>,
}

pub(crate) struct ValidGrant<'a> {
    pub(crate) grant: &'a Grant,
    pub(crate) tests: GrantTests,
}

/// What a plan may refer to.
pub(crate) struct PlanScope<'a> {
    /// By id: the name, and whether the policy decides for it.
    pub(crate) partitions: Vec<(&'a str, bool)>,
    pub(crate) resources: usize,
    pub(crate) has_queue: &'a dyn Fn(&str) -> bool,
    /// Refuses a test of nodes that goes against an attribute's declared type.
    pub(crate) check_types: &'a dyn Fn(&Expr) -> Result<(), String>,
}

impl PlanScope<'_> {
    /// The grants that stand and those to drop, each in order, or else why the whole plan is a fault.
    pub(crate) fn check<'p>(
        &self,
        plan: &'p Plan,
    ) -> Result<(Vec<ValidGrant<'p>>, Vec<InvalidGrant>), String> {
        if plan.state.len() > MAX_STATE {
            let size = plan.state.len();
            return Err(format!("its state of {size} bytes is over the limit of {MAX_STATE}"));
        }
        let mut expressions = Expressions::default();
        let mut grants_by_lender = vec![0; self.partitions.len()];
        let mut valid = Vec::new();
        let mut invalid = Vec::new();
        for (index, grant) in plan.grants.iter().enumerate() {
            let checked =
                self.check_grant(grant).and_then(|()| self.parse_tests(grant, &mut expressions));
            let cause = match checked {
                Ok(_) if grants_by_lender[grant.lender as usize] == MAX_GRANTS_PER_LENDER => {
                    format!("its lender is over the limit of {MAX_GRANTS_PER_LENDER} grants")
                }
                Ok(tests) => {
                    grants_by_lender[grant.lender as usize] += 1;
                    valid.push(ValidGrant { grant, tests });
                    continue;
                }
                Err(cause) => cause,
            };
            let cause = match grant.name.as_str() {
                "" => cause,
                name => format!("`{:.MAX_NAME$}`: {cause}", one_line(name)),
            };
            invalid.push(InvalidGrant { index, cause });
        }
        Ok((valid, invalid))
    }

    fn parse_tests<'p>(
        &self,
        grant: &'p Grant,
        expressions: &mut Expressions<'p>,
    ) -> Result<GrantTests, String> {
        let mut parse = |key: &str, of: TestOf, text: &'p Option<String>| {
            let Some(text) = text else { return Ok(None) };
            let parsed = expressions.parse(of, text);
            parsed.map(Some).map_err(|cause| format!("its `{key}` is wrong: {cause}"))
        };
        let tests = GrantTests {
            nodes: parse("nodes", TestOf::Nodes, &grant.nodes)?,
            jobs: parse("jobs", TestOf::Jobs, &grant.jobs)?,
            when: parse("when", TestOf::Data, &grant.when)?,
        };
        if let Some(nodes) = &tests.nodes {
            (self.check_types)(nodes).map_err(|cause| format!("its `nodes` is wrong: {cause}"))?;
        }
        Ok(tests)
    }

    fn check_grant(&self, grant: &Grant) -> Result<(), String> {
        if let Some(flaw) = &grant.flaw {
            return Err(one_line(flaw));
        }
        if grant.name.len() > MAX_NAME {
            return Err(format!("its name is over the limit of {MAX_NAME} bytes"));
        }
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
        let scope = PlanScope {
            partitions,
            resources: self.resources.len(),
            has_queue: &has_queue,
            check_types: &|_| Ok(()),
        };
        let (_, invalid) = scope.check(plan)?;
        Ok(invalid)
    }
}
