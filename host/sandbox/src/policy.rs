//! Policies that are ready to be asked. Whatever one does, its calls return.

use heddle_core::Time;
use heddle_core::policy::{Answer, Budget, Question};
use heddle_core::sharing::{Plan, View};
use heddle_core::trust::{Admission, Candidate, Subject, Verdict};
use wasmtime::{Result, Store};

use crate::component::V0_2;
use crate::guest::{self, Guest};
use crate::{Component, Facts, LoadError, v0_1, v0_2};

/// The names that a policy's config refers to.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Mentions {
    /// Partitions.
    pub partitions: Vec<String>,
    /// Queues, by dotted path.
    pub queues: Vec<String>,
    /// Resources.
    pub resources: Vec<String>,
}

/// What one call has produced.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Call<T> {
    /// The answer, or the cause of the fault.
    pub answer: Result<T, String>,
    /// The lines that the policy has logged or printed. They are not escaped.
    pub log: Vec<String>,
    /// The fuel that it has used.
    pub fuel: u64,
    /// The bytes of memory that it has asked for.
    pub memory: u64,
}

impl<T> Call<T> {
    fn map<U>(self, wrap: fn(T) -> U) -> Call<U> {
        Call { answer: self.answer.map(wrap), log: self.log, fuel: self.fuel, memory: self.memory }
    }
}

/// What an export returns, unless it traps.
type Returned<T> = Result<Result<T, String>>;

/// What every call of one policy shares.
#[derive(Clone)]
struct Setup {
    component: Component,
    config: String,
    budget: Budget,
    mentions: Mentions,
}

impl Setup {
    fn new(
        component: &Component,
        config: &str,
        budget: Budget,
        validate: impl FnOnce(&mut Store<Guest>, &str) -> Returned<Mentions>,
    ) -> Result<Self, LoadError> {
        let (component, config) = (component.clone(), config.to_owned());
        let setup = Self { component, config, budget, mentions: Mentions::default() };
        let Call { answer, log, .. } =
            setup.call(Time::ZERO, |store, config| validate(store, config).map(Ok));
        let mentions = answer.map_err(|cause| LoadError::Fault { cause, log })?;
        Ok(Self { mentions: mentions.map_err(LoadError::Config)?, ..setup })
    }

    fn call<T>(
        &self,
        now: Time,
        export: impl FnOnce(&mut Store<Guest>, &str) -> Returned<T>,
    ) -> Call<T> {
        let mut store = guest::store(self.component.linked.engine(), self.budget, now);
        let answer = match export(&mut store, &self.config) {
            Ok(answer) => answer.map_err(|words| format!("it returned the error {words:.500?}")),
            Err(error) => Err(guest::describe(&error, self.budget)),
        };
        let fuel = self.budget.fuel - store.get_fuel().unwrap_or(0);
        let Guest { log, memory, .. } = store.into_data();
        Call { answer, log: log.into_lines(), fuel, memory }
    }
}

fn unusable(error: wasmtime::Error) -> LoadError {
    LoadError::Component(format!("the policy's exports do not match the WIT: {error:#}"))
}

/// A sharing policy's exports, in the version that it was built against.
#[derive(Clone)]
enum SharingPre {
    V0_1(v0_1::sharing::Pre),
    V0_2(v0_2::Pre),
}

/// A sharing policy with a config that it has accepted.
#[derive(Clone)]
pub struct SharingPolicy {
    pre: SharingPre,
    setup: Setup,
}

impl SharingPolicy {
    pub(crate) fn new(
        component: &Component,
        config: &str,
        budget: Budget,
    ) -> Result<Self, LoadError> {
        let linked = component.linked.clone();
        let pre = if component.facts().version.starts_with(V0_2) {
            SharingPre::V0_2(v0_2::Pre::new(linked).map_err(unusable)?)
        } else {
            SharingPre::V0_1(v0_1::sharing::Pre::new(linked).map_err(unusable)?)
        };
        let setup = Setup::new(component, config, budget, |store, config| match &pre {
            SharingPre::V0_1(pre) => v0_1::sharing::validate(pre, store, config),
            SharingPre::V0_2(pre) => v0_2::validate(pre, store, config),
        })?;
        Ok(Self { pre, setup })
    }

    /// Asks for a plan.
    pub fn plan(&self, view: &View) -> Call<Plan> {
        self.setup.call(view.now, |store, config| match &self.pre {
            SharingPre::V0_1(pre) => v0_1::sharing::plan(pre, store, config, view),
            SharingPre::V0_2(pre) => v0_2::plan(pre, store, config, view),
        })
    }
}

/// A trust policy with a config that it has accepted.
#[derive(Clone)]
pub struct TrustPolicy {
    pre: v0_1::trust::Pre,
    setup: Setup,
}

impl TrustPolicy {
    pub(crate) fn new(
        component: &Component,
        config: &str,
        budget: Budget,
    ) -> Result<Self, LoadError> {
        let pre = v0_1::trust::Pre::new(component.linked.clone()).map_err(unusable)?;
        let setup = Setup::new(component, config, budget, |store, config| {
            v0_1::trust::validate(&pre, store, config)
        })?;
        Ok(Self { pre, setup })
    }

    /// Asks for a verdict on a node's claims.
    pub fn appraise(&self, subject: &Subject) -> Call<Verdict> {
        self.setup.call(subject.at, |store, config| {
            v0_1::trust::appraise(&self.pre, store, config, subject)
        })
    }

    /// Asks whether a class of workload may run on a class of trust. The answer is kept for good, so
    /// the guest's clock shows time 0.
    pub fn admit(&self, candidate: &Candidate) -> Call<Admission> {
        self.setup.call(Time::ZERO, |store, config| {
            v0_1::trust::admit(&self.pre, store, config, candidate)
        })
    }
}

/// A policy of either kind.
///
/// This enum is closed: programs match it without a wildcard, so it never gains a variant. Another
/// kind of policy gets a new type beside it, and this one keeps working.
#[derive(Clone)]
pub enum Policy {
    /// It has `plan`.
    Sharing(SharingPolicy),
    /// It has `appraise` and `admit`.
    Trust(TrustPolicy),
}

impl Policy {
    fn setup(&self) -> &Setup {
        let (Self::Sharing(SharingPolicy { setup, .. }) | Self::Trust(TrustPolicy { setup, .. })) =
            self;
        setup
    }

    /// Its component's.
    pub fn facts(&self) -> &Facts {
        self.setup().component.facts()
    }

    /// Its config, as JSON text.
    pub fn config(&self) -> &str {
        &self.setup().config
    }

    /// What each call may use.
    pub fn budget(&self) -> Budget {
        self.setup().budget
    }

    /// The names in its config, which the caller should check against the cluster.
    pub fn mentions(&self) -> &Mentions {
        &self.setup().mentions
    }

    /// Makes the call that `question` is for. One that this kind of policy lacks is a fault.
    pub fn ask(&self, question: &Question) -> Call<Answer> {
        match (self, question) {
            (Self::Sharing(policy), Question::Plan(view)) => policy.plan(view).map(Answer::Plan),
            (Self::Trust(policy), Question::Appraise(it)) => {
                policy.appraise(it).map(Answer::Verdict)
            }
            (Self::Trust(policy), Question::Admit(it)) => policy.admit(it).map(Answer::Admission),
            _ => {
                let cause = format!("a {} policy has no `{}`", self.facts().kind, question.call());
                Call { answer: Err(cause), log: Vec::new(), fuel: 0, memory: 0 }
            }
        }
    }
}
