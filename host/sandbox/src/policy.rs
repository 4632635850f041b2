//! Policies that are ready to be asked. Whatever one does, its calls return.

use std::sync::Arc;

use heddle_core::Time;
use heddle_core::policy::{Answer, Budget, Kind, Question};
use heddle_core::sharing::{self, Installation, Plan, View};
use heddle_core::trust::{self, Admission, Candidate, Subject, Verdict};

use crate::setup::{self, Setup};
use crate::trace::Tracing;
use crate::v0_2::Needs;
use crate::{Call, Component, Description, Facts, LoadError, Mentions, v0_1, v0_2};

fn unusable(error: wasmtime::Error) -> LoadError {
    LoadError::Component(format!("the policy's exports do not match the WIT: {error:#}"))
}

pub(crate) fn describe(
    component: &Component,
    budget: Budget,
) -> Result<Option<Description>, LoadError> {
    if !component.is_of_0_2() {
        return Ok(None);
    }
    let call = setup::call(component, budget, Time::ZERO, |store| {
        let linked = component.linked.clone();
        let description = match component.facts().kind {
            Kind::Sharing => v0_2::sharing::describe(&v0_2::sharing::Pre::new(linked)?, store),
            Kind::Trust => v0_2::trust::describe(&v0_2::trust::Pre::new(linked)?, store),
        };
        description.map(Ok)
    });
    call.or_load_error().map(Some)
}

fn set_up(component: &Component, config: &str, budget: Budget) -> Result<Setup, LoadError> {
    let description = describe(component, budget)?;
    Ok(Setup { component: component.clone(), description, config: config.to_owned(), budget })
}

/// A policy of 0.1 has no say in what it sees.
fn needs_of_0_1<I: Default>(mentions: Mentions) -> Needs<I> {
    Needs { mentions, interests: I::default(), zones: Vec::new() }
}

/// A sharing policy's exports, in the version that it was built against.
#[derive(Clone)]
enum SharingPre {
    V0_1(v0_1::sharing::Pre),
    V0_2(v0_2::sharing::Pre),
}

/// A sharing policy with a config that it has accepted.
#[derive(Clone)]
pub struct SharingPolicy {
    pre: SharingPre,
    setup: Setup,
    needs: Arc<Needs<sharing::Interests>>,
}

impl SharingPolicy {
    pub(crate) fn new(
        component: &Component,
        config: &str,
        budget: Budget,
    ) -> Result<Self, LoadError> {
        let linked = component.linked.clone();
        let pre = if component.is_of_0_2() {
            SharingPre::V0_2(v0_2::sharing::Pre::new(linked).map_err(unusable)?)
        } else {
            SharingPre::V0_1(v0_1::sharing::Pre::new(linked).map_err(unusable)?)
        };
        let setup = set_up(component, config, budget)?;
        let needs = setup.validate(|store, config| match &pre {
            SharingPre::V0_1(pre) => {
                Ok(v0_1::sharing::validate(pre, store, config)?.map(needs_of_0_1))
            }
            SharingPre::V0_2(pre) => v0_2::sharing::validate(pre, store, config),
        })?;
        Ok(Self { pre, setup, needs: Arc::new(needs) })
    }

    /// What it must see.
    pub fn interests(&self) -> &sharing::Interests {
        &self.needs.interests
    }

    /// For [`Scheduler::install_sharing`](heddle_core::Scheduler::install_sharing), in the place of a
    /// policy that has left some state. It takes that over from the same component, whatever the config,
    /// and from another of the same name.
    pub fn installation(&self, predecessor: Option<(&Self, &[u8])>) -> Installation {
        let mut installation = Installation::default();
        installation.interests = self.interests().clone();
        let Some((old, state)) = predecessor.filter(|(_, state)| !state.is_empty()) else {
            return installation;
        };
        if old.setup.component.facts().digest == self.setup.component.facts().digest {
            installation.state = state.to_vec();
        } else if let (Some(old), Some(new)) = (&old.setup.description, &self.setup.description)
            && old.name == new.name
        {
            installation.state = state.to_vec();
            installation.state_from = Some(old.version.clone());
        }
        installation
    }

    /// Asks for a plan.
    pub fn plan(&self, view: &View) -> Call<Plan> {
        self.setup.call(view.now, |store, config| match &self.pre {
            SharingPre::V0_1(pre) => v0_1::sharing::plan(pre, store, config, view),
            SharingPre::V0_2(pre) => v0_2::sharing::plan(pre, store, config, &self.needs, view),
        })
    }
}

/// The same for a trust policy.
#[derive(Clone)]
enum TrustPre {
    V0_1(v0_1::trust::Pre),
    V0_2(v0_2::trust::Pre),
}

/// A trust policy with a config that it has accepted.
#[derive(Clone)]
pub struct TrustPolicy {
    pre: TrustPre,
    setup: Setup,
    needs: Arc<Needs<trust::Interests>>,
}

impl TrustPolicy {
    pub(crate) fn new(
        component: &Component,
        config: &str,
        budget: Budget,
    ) -> Result<Self, LoadError> {
        let linked = component.linked.clone();
        let pre = if component.is_of_0_2() {
            TrustPre::V0_2(v0_2::trust::Pre::new(linked).map_err(unusable)?)
        } else {
            TrustPre::V0_1(v0_1::trust::Pre::new(linked).map_err(unusable)?)
        };
        let setup = set_up(component, config, budget)?;
        let needs = setup.validate(|store, config| match &pre {
            TrustPre::V0_1(pre) => Ok(v0_1::trust::validate(pre, store, config)?.map(needs_of_0_1)),
            TrustPre::V0_2(pre) => v0_2::trust::validate(pre, store, config),
        })?;
        Ok(Self { pre, setup, needs: Arc::new(needs) })
    }

    /// What it must see and keeps apart, for
    /// [`Scheduler::install_trust`](heddle_core::Scheduler::install_trust).
    pub fn interests(&self) -> &trust::Interests {
        &self.needs.interests
    }

    /// Asks for a verdict on a node.
    pub fn appraise(&self, subject: &Subject) -> Call<Verdict> {
        self.setup.call(subject.at, |store, config| match &self.pre {
            TrustPre::V0_1(pre) => v0_1::trust::appraise(pre, store, config, subject),
            TrustPre::V0_2(pre) => v0_2::trust::appraise(pre, store, config, &self.needs, subject),
        })
    }

    /// Asks whether a class of workload may run on a class of trust. The answer is kept for good, so
    /// the guest's clock shows time 0.
    pub fn admit(&self, candidate: &Candidate) -> Call<Admission> {
        self.setup.call(Time::ZERO, |store, config| match &self.pre {
            TrustPre::V0_1(pre) => v0_1::trust::admit(pre, store, config, candidate),
            TrustPre::V0_2(pre) => v0_2::trust::admit(pre, store, config, candidate),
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

    /// The same policy for a caller that expects many faults. An overrun then costs one budget, but in
    /// Python or TypeScript [`Call::fault`] names no function.
    #[must_use]
    pub fn untraced(&self) -> Self {
        let mut policy = self.clone();
        let (Self::Sharing(SharingPolicy { setup, .. }) | Self::Trust(TrustPolicy { setup, .. })) =
            &mut policy;
        setup.component.tracing = Tracing::Never;
        policy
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
        match self {
            Self::Sharing(policy) => &policy.needs.mentions,
            Self::Trust(policy) => &policy.needs.mentions,
        }
    }

    /// What it says of itself. A policy of WIT 0.1 says nothing.
    pub fn description(&self) -> Option<&Description> {
        self.setup().description.as_ref()
    }

    /// The time zones whose clocks it sees.
    pub fn zones(&self) -> impl Iterator<Item = &str> {
        let zones = match self {
            Self::Sharing(policy) => &policy.needs.zones,
            Self::Trust(policy) => &policy.needs.zones,
        };
        zones.iter().map(|zone| zone.name())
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
                Call::refused(cause)
            }
        }
    }
}
