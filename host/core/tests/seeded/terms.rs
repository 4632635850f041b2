//! The tests that seeds give to grants and classes of work, and what each of them means.

use std::time::Duration;

use fastrand::Rng;
use heddle_core::sharing::{Grant, Interests, Plan};
use heddle_core::trust::WorkClass;
use heddle_grammar::{Dialect, parse};

use crate::generate::{chance, pick};
use crate::model::{Allocation, Model};
use crate::plain::{self, Attributes, Tenant};

const NODE_TESTS: [&str; 5] =
    ["ssd", "!ssd", "rack != r0", "rack == r1 || ssd", "trust.level < 2 && has(rack)"];

const DATA_TESTS: [&str; 3] = ["price < 5", "!(price < 5)", "has(price)"];

type Meaning = fn(&Allocation) -> bool;

const JOB_TESTS: [(&str, Meaning); 8] = [
    ("user == u1", |it| it.job.user.as_deref() == Some("u1")),
    ("tag.hot", |it| !it.job.tags.is_empty()),
    ("!tag.hot", |it| it.job.tags.is_empty()),
    ("tag.w || priority >= 2", |it| it.spec().name == "w" || it.job.priority >= 2),
    ("queue == org", |it| it.job.queue.starts_with("org.")),
    ("!gang", |it| !it.job.gang),
    ("time-limit <= 1m", |it| it.job.time_limit.is_some_and(|it| it <= Duration::from_secs(60))),
    ("true", |_| true),
];

/// Wrong as a test of anything.
const BAD_TESTS: [&str; 2] = ["ssd &&", "count(all/w, node) == 0"];

/// Draws all that only the seeds from `FIRST_TERMS_SEED` on have.
pub(crate) struct TermsGenerator {
    pub(crate) rng: Rng,
    /// How often a grant has each kind of test, and how often it is of whole nodes.
    tests: u32,
    whole_nodes: u32,
    pub(crate) has_ceilings: bool,
    classes: u32,
}

impl TermsGenerator {
    pub(crate) fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed.rotate_left(8) ^ 3);
        Self {
            tests: pick(&mut rng, &[0, 15, 40]),
            whole_nodes: pick(&mut rng, &[0, 30, 100]),
            has_ceilings: rng.bool(),
            classes: pick(&mut rng, &[0, 80]),
            rng,
        }
    }

    pub(crate) fn add_terms(&mut self, plan: &mut Plan) {
        for (index, grant) in plan.grants.iter_mut().enumerate() {
            grant.name = format!("g{index}");
            grant.nodes = self.test(&NODE_TESTS);
            grant.jobs = self.test(&JOB_TESTS.map(|(text, _)| text));
            grant.when = self.test(&DATA_TESTS);
            grant.whole_nodes = chance(&mut self.rng, self.whole_nodes);
            grant.spares_lower_ranks = chance(&mut self.rng, 20);
        }
    }

    fn test(&mut self, good: &[&'static str]) -> Option<String> {
        let choices = if chance(&mut self.rng, 3) { &BAD_TESTS } else { good };
        chance(&mut self.rng, self.tests).then(|| pick(&mut self.rng, choices).into())
    }

    pub(crate) fn interests(&mut self) -> Interests {
        let (mut interests, rng) = (Interests::default(), &mut self.rng);
        [interests.usage, interests.loans, interests.demand, interests.data] =
            [(); 4].map(|()| chance(rng, 70));
        interests.nodes.extend(rng.bool().then(|| pick(rng, &NODE_TESTS).into()));
        interests.jobs.extend(rng.bool().then(|| pick(rng, &JOB_TESTS).0.into()));
        interests
    }

    pub(crate) fn classes(&mut self) -> Vec<WorkClass> {
        let mut classes = Vec::new();
        for name in ["x", "y", "x"] {
            if chance(&mut self.rng, self.classes) {
                let mut class = WorkClass::new(name, pick(&mut self.rng, &JOB_TESTS).0);
                class.per_user = chance(&mut self.rng, 30);
                classes.push(class);
            }
        }
        classes
    }
}

pub(crate) fn has_a_bad_test(grant: &Grant) -> bool {
    let mut tests = [&grant.nodes, &grant.jobs, &grant.when].into_iter().flatten();
    tests.any(|test| BAD_TESTS.contains(&test.as_str()))
}

pub(crate) fn job_passes(test: &str, allocation: &Allocation) -> bool {
    let (_, meaning) = JOB_TESTS.iter().find(|(text, _)| *text == test).unwrap();
    meaning(allocation)
}

/// For a test of nodes or of the data.
pub(crate) fn attributes_pass(test: &str, attributes: &Attributes) -> bool {
    let task = heddle_core::TaskSpec::new("w", 1);
    let job = heddle_core::JobSpec::new("j", Vec::new());
    let tenant = Tenant { job: &job, task: &task, node: attributes };
    plain::holds(&parse(test, Dialect::Native).unwrap(), tenant, Default::default())
}

impl Model {
    pub(crate) fn holds_now(&self, grant: &Grant) -> bool {
        grant.when.as_ref().is_none_or(|test| attributes_pass(test, &self.data))
    }

    pub(crate) fn passes_tests(&self, grant: &Grant, loan: &Allocation) -> bool {
        let node = &self.nodes[loan.node].attributes;
        self.holds_now(grant)
            && grant.nodes.as_ref().is_none_or(|test| attributes_pass(test, node))
            && grant.jobs.as_ref().is_none_or(|test| job_passes(test, loan))
    }
}
