//! Policies that are ready to be asked.

use heddle_core::sharing::{Plan, View};
use heddle_core::trust::{Admission, AdmissionRequest, AppraisalRequest, Verdict};
use wasmtime::component::InstancePre;
use wasmtime::{Engine, Result, Store};

use crate::budget::Guest;
use crate::{Budget, LoadError, v0_1};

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
#[derive(Debug)]
#[non_exhaustive]
pub struct Call<T> {
    /// The answer, or the cause of the fault.
    pub answer: Result<T, String>,
    /// The lines that the policy has logged. They are not escaped.
    pub log: Vec<String>,
}

/// What an export returns, unless it traps.
type Returned<T> = Result<Result<T, String>>;

/// What every call of one policy shares.
#[derive(Clone)]
struct Setup {
    engine: Engine,
    config: String,
    budget: Budget,
    mentions: Mentions,
}

impl Setup {
    fn new(
        engine: &Engine,
        config: &str,
        budget: Budget,
        validate: impl FnOnce(&mut Store<Guest>, &str) -> Returned<Mentions>,
    ) -> Result<Self, LoadError> {
        let (engine, config) = (engine.clone(), config.to_owned());
        let setup = Self { engine, config, budget, mentions: Mentions::default() };
        let Call { answer, log } = setup.call(|store, config| validate(store, config).map(Ok));
        let with_log = |cause: String| {
            log.last().map_or(cause.clone(), |line| format!("{cause}; it logged {line:?}"))
        };
        let mentions = answer.map_err(|cause| LoadError::Fault(with_log(cause)))?;
        Ok(Self { mentions: mentions.map_err(LoadError::Config)?, ..setup })
    }

    fn call<T>(&self, export: impl FnOnce(&mut Store<Guest>, &str) -> Returned<T>) -> Call<T> {
        let mut store = self.budget.store(&self.engine);
        let answer = match export(&mut store, &self.config) {
            Ok(answer) => answer.map_err(|words| format!("it returned the error {words:.500?}")),
            Err(error) => Err(self.budget.describe(&error)),
        };
        Call { answer, log: store.into_data().into_log() }
    }
}

fn wrong_kind(kind: &str, error: wasmtime::Error) -> LoadError {
    LoadError::Component(format!("the policy is not a {kind} policy: {error:#}"))
}

/// A sharing policy with a config that it has accepted. Whatever it does, its calls return.
#[derive(Clone)]
pub struct SharingPolicy {
    pre: v0_1::sharing::Pre,
    setup: Setup,
}

impl SharingPolicy {
    pub(crate) fn new(
        linked: InstancePre<Guest>,
        config: &str,
        budget: Budget,
    ) -> Result<Self, LoadError> {
        let pre = v0_1::sharing::Pre::new(linked).map_err(|error| wrong_kind("sharing", error))?;
        let setup = Setup::new(pre.engine(), config, budget, |store, config| {
            v0_1::sharing::validate(&pre, store, config)
        })?;
        Ok(Self { pre, setup })
    }

    /// The names in its config, which the caller should check against the cluster.
    pub fn mentions(&self) -> &Mentions {
        &self.setup.mentions
    }

    /// Asks for a plan.
    pub fn plan(&self, view: View) -> Call<Plan> {
        self.setup.call(|store, config| v0_1::sharing::plan(&self.pre, store, config, view))
    }
}

/// A trust policy with a config that it has accepted. Whatever it does, its calls return.
#[derive(Clone)]
pub struct TrustPolicy {
    pre: v0_1::trust::Pre,
    setup: Setup,
}

impl TrustPolicy {
    pub(crate) fn new(
        linked: InstancePre<Guest>,
        config: &str,
        budget: Budget,
    ) -> Result<Self, LoadError> {
        let pre = v0_1::trust::Pre::new(linked).map_err(|error| wrong_kind("trust", error))?;
        let setup = Setup::new(pre.engine(), config, budget, |store, config| {
            v0_1::trust::validate(&pre, store, config)
        })?;
        Ok(Self { pre, setup })
    }

    /// The names in its config, which the caller should check against the cluster.
    pub fn mentions(&self) -> &Mentions {
        &self.setup.mentions
    }

    /// Asks for a verdict on a node's claims.
    pub fn appraise(&self, request: &AppraisalRequest) -> Call<Verdict> {
        self.setup.call(|store, config| v0_1::trust::appraise(&self.pre, store, config, request))
    }

    /// Asks whether a class of workload may run on a class of trust.
    pub fn admit(&self, request: &AdmissionRequest) -> Call<Admission> {
        self.setup.call(|store, config| v0_1::trust::admit(&self.pre, store, config, request))
    }
}
