//! Constraints, compiled to bitmaps.
//!
//! What reads only attributes is one cached bitmap, patched when a node changes. A `count` has a
//! bitmap too, patched when a task starts or ends.

mod counters;
mod fixed;
mod ladder;
mod lint;
mod value;

use std::borrow::Cow;

use heddle_grammar::{Comparison, Count, Expr, Namespace};

pub(crate) use self::counters::{Counters, Jobs};
pub(crate) use self::fixed::FixedSets;
pub(crate) use self::value::check_value;
use crate::cluster::NodeSet;
use crate::ids::{CounterId, JobId, NodeId, SetId};
use crate::tally::When;
use crate::trust::{PREFIX, Trust};
use crate::work::Shape;
use crate::{Error, JobSpec, Scheduler};

/// Bitmaps that nothing uses are kept for the next job, until there are this many.
const MAX_IDLE: usize = 512;

pub(crate) enum Test {
    Fixed(SetId),
    Count(CountTest),
    Not(Box<Test>),
    All(Vec<Test>),
    Any(Vec<Test>),
}

#[derive(Clone, Copy)]
pub(crate) struct CountTest {
    pub(crate) counter: CounterId,
    /// For `not-self/`: the job's own tasks, which `counter` includes.
    less: Option<CounterId>,
    comparison: Comparison,
    bound: u32,
    /// The result while nothing is counted, for a task that asks to be beside its own tag.
    waiver: Option<bool>,
    /// For a skew: the fewest domains with which the lowest count is subtracted.
    domains: Option<u32>,
    /// Whether a rise in the count can turn the whole constraint true.
    pub(crate) wants_more: bool,
    pub(crate) wants_fewer: bool,
}

impl CountTest {
    fn accepts(&self, count: i64) -> bool {
        self.comparison.accepts(count.cmp(&self.bound.into()))
    }

    /// Whether tasks outside the candidate's domain bear on the result.
    pub(crate) fn sees_all_domains(&self) -> bool {
        self.waiver.is_some() || self.domains.is_some()
    }

    /// Whether a fall in the count can help; a fall to zero brings the waiver back.
    pub(crate) fn gains_by_a_fall(&self) -> bool {
        self.wants_fewer || self.waiver.is_some()
    }
}

impl Test {
    pub(crate) fn as_count(&self) -> Option<CountTest> {
        match self {
            Self::Count(count) => Some(*count),
            _ => None,
        }
    }
    pub(crate) fn leaves(&self) -> Vec<&Self> {
        match self {
            Self::Not(inner) => inner.leaves(),
            Self::All(parts) | Self::Any(parts) => parts.iter().flat_map(Self::leaves).collect(),
            leaf => vec![leaf],
        }
    }
}

/// The task for which an expression is compiled.
pub(crate) struct Subject<'a> {
    pub(crate) id: JobId,
    pub(crate) job: &'a JobSpec,
    pub(crate) tags: &'a [String],
}

impl Scheduler {
    /// The nodes, up or down, that satisfy `expr` for a task of a new job, in the order of adding.
    pub fn matching_nodes(&mut self, expr: &Expr) -> Result<Vec<NodeId>, Error> {
        self.check_types(expr)?;
        let (id, job) = (JobId(self.serial()), JobSpec::new("", Vec::new()));
        let test = self.compile(expr, &Subject { id, job: &job, tags: &[] }, true);
        self.prepare_counts(
            &Vec::from_iter(test.leaves().into_iter().filter_map(Test::as_count)),
            When::Now,
        );
        let passing = self.passing(&test).into_owned();
        let nodes = self.node_ids().filter(|id| passing.contains(*id)).collect();
        self.release_test(&test);
        Ok(nodes)
    }

    /// `positive` is false under an odd number of negations.
    pub(crate) fn compile(&mut self, expr: &Expr, subject: &Subject<'_>, positive: bool) -> Test {
        let has_count = expr.tests().iter().any(|test| matches!(test, Expr::Count(_)));
        let mut each =
            |parts: &[Expr]| parts.iter().map(|it| self.compile(it, subject, positive)).collect();
        match expr {
            Expr::All(parts) if has_count => Test::All(each(parts)),
            Expr::Any(parts) if has_count => Test::Any(each(parts)),
            Expr::Not(inner) if has_count => {
                Test::Not(Box::new(self.compile(inner, subject, !positive)))
            }
            Expr::Count(count) => Test::Count(self.compile_count(count, subject, positive)),
            _ => Test::Fixed(self.fixed.acquire(expr, &self.attributes)),
        }
    }

    fn compile_count(&mut self, count: &Count, subject: &Subject<'_>, positive: bool) -> CountTest {
        let own = Jobs::One(subject.id);
        let (jobs, less, includes_own_job) = match &count.namespace {
            Namespace::Own => (own, None, true),
            Namespace::Others => (Jobs::All, Some(own), false),
            Namespace::Job(name) => {
                (Jobs::Named(name.as_str().into()), None, *name == subject.job.name)
            }
            Namespace::JobsTagged(tag) => {
                (Jobs::Tagged(tag.as_str().into()), None, subject.job.tags.contains(tag))
            }
            _ => (Jobs::All, None, true),
        };
        let scope = self.attributes.intern(&count.scope);
        let among = count.skew.as_ref().map(|skew| &skew.among);
        let mut test = CountTest {
            counter: self.acquire_counter(jobs, &count.tag, scope, among),
            less: less.map(|jobs| self.acquire_counter(jobs, &count.tag, scope, None)),
            domains: count.skew.as_ref().map(|skew| skew.domains),
            comparison: count.comparison,
            bound: count.bound,
            waiver: None,
            wants_more: false,
            wants_fewer: false,
        };
        if among.is_some() {
            // A rise in the lowest domain does what a fall in the candidate's does.
            return CountTest { wants_more: true, wants_fewer: true, ..test };
        }
        let bound = i64::from(count.bound);
        let satisfies = |count: i64| test.accepts(count) == positive;
        let steps = [bound - 1, bound].into_iter().filter(|from| *from >= 0);
        let wants_more = steps.clone().any(|from| !satisfies(from) && satisfies(from + 1));
        let wants_fewer = steps.clone().any(|from| satisfies(from) && !satisfies(from + 1));
        let seeks_own_tag = includes_own_job && subject.tags.contains(&count.tag) && !satisfies(0);
        test.waiver = (seeks_own_tag && wants_more).then_some(positive);
        (test.wants_more, test.wants_fewer) = (wants_more, wants_fewer);
        test
    }

    pub(crate) fn release_test(&mut self, test: &Test) {
        for leaf in test.leaves() {
            match leaf {
                Test::Fixed(set) => self.fixed.release(*set),
                Test::Count(count) => {
                    count
                        .less
                        .into_iter()
                        .chain([count.counter])
                        .for_each(|id| self.counters.release(id, &mut self.fixed));
                }
                _ => {}
            }
        }
    }

    pub(crate) fn patch_constraints(&mut self, node: NodeId) {
        self.fixed.patch(node, &self.attributes);
        self.counters.patch(node, &self.attributes);
        self.patch_gates(node);
        self.note_kind(node);
    }

    /// Keeps bitmaps for `passing_at`, which is right without them, but slow.
    pub(crate) fn prepare_counts(&mut self, counts: &[CountTest], when: When) {
        for test in counts.iter().filter(|test| test.domains.is_none()) {
            self.counters.add_bitmap(
                test.counter,
                (test.comparison, test.bound, when),
                &self.attributes,
            );
        }
    }

    /// Follows a class with this shape that begins (1) or ceases (-1) to wait.
    pub(crate) fn count_waiting(&mut self, shape: &Shape, sign: i32) {
        let preferred = shape.prefer.iter().flat_map(Test::leaves).filter_map(Test::as_count);
        for test in shape.counts.iter().copied().chain(preferred) {
            self.counters.count_waiting(test.counter, sign);
            if sign > 0 {
                self.prepare_counts(&[test], When::Now);
            }
        }
    }

    /// The nodes that pass now.
    pub(crate) fn passing(&self, test: &Test) -> Cow<'_, NodeSet> {
        self.passing_at(test, When::Now)
    }

    pub(crate) fn passing_at(&self, test: &Test, when: When) -> Cow<'_, NodeSet> {
        let combine = |parts: &[Test], with: fn(&mut NodeSet, &NodeSet)| {
            let mut nodes = self.passing_at(&parts[0], when);
            parts[1..].iter().for_each(|part| with(nodes.to_mut(), &self.passing_at(part, when)));
            nodes
        };
        match test {
            Test::Fixed(set) => Cow::Borrowed(self.fixed.nodes(*set)),
            Test::Count(count) => self.passing_count(count, when),
            Test::Not(inner) => {
                let mut nodes = self.passing_at(inner, when);
                nodes.to_mut().toggle(self.fixed.every_node());
                nodes
            }
            Test::All(parts) => combine(parts, NodeSet::intersect_with),
            Test::Any(parts) => combine(parts, NodeSet::union_with),
        }
    }

    fn passing_count(&self, test: &CountTest, when: When) -> Cow<'_, NodeSet> {
        let counter = &self.counters[test.counter];
        if let Some(result) = test.waiver.filter(|_| counter.total.at(when) == 0) {
            let mut nodes = NodeSet::default();
            self.attributes.with_key(counter.scope).paint(&mut nodes, result);
            return Cow::Owned(nodes);
        }
        // One placement can move every domain's skew, so no bitmap is kept for it.
        if test.domains.is_some() {
            let (mut nodes, lowest) = (NodeSet::default(), self.lowest_count(test, when));
            let when_empty = test.accepts(-lowest);
            self.attributes.with_key(counter.scope).paint(&mut nodes, when_empty);
            for (domain, count) in counter.domains() {
                if test.accepts(count.at(when) - lowest) != when_empty {
                    self.attributes
                        .with_value(counter.scope, domain)
                        .paint(&mut nodes, !when_empty);
                }
            }
            return Cow::Owned(nodes);
        }
        let mut nodes = counter.bitmap((test.comparison, test.bound, when), &self.attributes);
        // One bitmap serves every job that says `not-self/`, corrected where the job itself runs.
        for (domain, own) in test.less.iter().flat_map(|own| self.counters[*own].domains()) {
            let others = counter.count(domain, when) - own.at(when);
            self.attributes
                .with_value(counter.scope, domain)
                .paint(nodes.to_mut(), test.accepts(others));
        }
        nodes
    }

    /// What a skew subtracts, and zero for a plain count.
    fn lowest_count(&self, test: &CountTest, when: When) -> i64 {
        let counter = &self.counters[test.counter];
        test.domains.map_or(0, |least| counter.lowest(least, when, &self.attributes, &self.fixed))
    }

    /// Whether some test of `trust.*` in `expr` gives different results for two trusts.
    pub(crate) fn tells_apart(&self, expr: &Expr, a: &Trust, b: &Trust) -> bool {
        expr.tests().into_iter().filter(|test| !matches!(test, Expr::Count(_))).any(|test| {
            let Some((name, key)) = test.key().and_then(|it| Some((it, it.strip_prefix(PREFIX)?)))
            else {
                return false;
            };
            let holds = |trust: &Trust| {
                trust
                    .get(key)
                    .is_some_and(|it| value::accepts(test, &it, self.attributes.declared(name)))
            };
            holds(a) != holds(b)
        })
    }

    /// Whether a node would pass now if it showed `trust`.
    pub(crate) fn would_pass(&self, test: &Test, node: NodeId, trust: &Trust) -> bool {
        match test {
            Test::Fixed(set) => self.fixed.would_hold(*set, node, &self.attributes, trust),
            Test::Count(_) => self.passes(test, node, When::Now),
            Test::Not(inner) => !self.would_pass(inner, node, trust),
            Test::All(parts) => parts.iter().all(|part| self.would_pass(part, node, trust)),
            Test::Any(parts) => parts.iter().any(|part| self.would_pass(part, node, trust)),
        }
    }

    pub(crate) fn passes(&self, test: &Test, node: NodeId, when: When) -> bool {
        match test {
            Test::Fixed(set) => self.fixed.nodes(*set).contains(node),
            Test::Count(test) => {
                let counter = &self.counters[test.counter];
                self.attributes.value(node, counter.scope).is_some_and(|domain| {
                    let own = test.less.map_or(0, |own| self.counters[own].count(domain, when));
                    let waived = test.waiver.filter(|_| counter.total.at(when) == 0);
                    let count = counter.count(domain, when) - own - self.lowest_count(test, when);
                    waived.unwrap_or_else(|| test.accepts(count))
                })
            }
            Test::Not(inner) => !self.passes(inner, node, when),
            Test::All(parts) => parts.iter().all(|part| self.passes(part, node, when)),
            Test::Any(parts) => parts.iter().any(|part| self.passes(part, node, when)),
        }
    }
}
