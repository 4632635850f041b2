//! One call in a fresh instance, and what all the calls of one policy share.

use heddle_core::Time;
use heddle_core::policy::Budget;
use wasmtime::{Result, Store};

use crate::guest::{self, Guest};
use crate::{Component, Description, LoadError, diagnosis};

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
    /// The functions in which it has run out of its budget.
    spenders: Vec<String>,
}

impl<T> Call<T> {
    /// For people: the cause of the fault, with the guest's own error, and the function that has used up
    /// a budget. `None` if the call has answered.
    pub fn fault(&self) -> Option<String> {
        let cause = self.answer.as_ref().err()?;
        Some(diagnosis::explain(cause, &self.log, &self.spenders))
    }

    /// A call that was never made.
    pub(crate) fn refused(cause: String) -> Self {
        Self { answer: Err(cause), log: Vec::new(), fuel: 0, memory: 0, spenders: Vec::new() }
    }

    pub(crate) fn map<U>(self, wrap: fn(T) -> U) -> Call<U> {
        let Self { answer, log, fuel, memory, spenders } = self;
        Call { answer: answer.map(wrap), log, fuel, memory, spenders }
    }

    /// For a call that is part of loading.
    pub(crate) fn or_load_error(self) -> Result<T, LoadError> {
        self.answer.map_err(|cause| LoadError::Fault {
            cause: diagnosis::explain(&cause, &[], &self.spenders),
            log: self.log,
        })
    }
}

/// What an export returns, unless it traps.
pub(crate) type Returned<T> = Result<Result<T, String>>;

pub(crate) fn call<T>(
    component: &Component,
    budget: Budget,
    now: Time,
    export: impl FnOnce(&mut Store<Guest>) -> Returned<T>,
) -> Call<T> {
    let mut store = guest::store(component.linked.engine(), budget, now);
    let mut spenders = Vec::new();
    let answer = match export(&mut store) {
        Ok(answer) => answer.map_err(|words| format!("it returned the error {words:.500?}")),
        Err(error) => {
            spenders = diagnosis::spenders(&error);
            Err(guest::describe(&error, budget))
        }
    };
    let fuel = budget.fuel - store.get_fuel().unwrap_or(0);
    let Guest { log, memory, .. } = store.into_data();
    Call { answer, log: log.into_lines(), fuel, memory, spenders }
}

/// What every call of one policy shares.
#[derive(Clone)]
pub(crate) struct Setup {
    pub(crate) component: Component,
    pub(crate) description: Option<Description>,
    pub(crate) config: String,
    pub(crate) budget: Budget,
}

impl Setup {
    pub(crate) fn call<T>(
        &self,
        now: Time,
        export: impl FnOnce(&mut Store<Guest>, &str) -> Returned<T>,
    ) -> Call<T> {
        call(&self.component, self.budget, now, |store| export(store, &self.config))
    }

    /// Has the policy and its schema judge the config. The policy's own refusal comes first, since it
    /// knows its config best. But it may rely on the schema, and fault on what that does not allow.
    pub(crate) fn validate<T>(
        &self,
        validate: impl FnOnce(&mut Store<Guest>, &str) -> Returned<T>,
    ) -> Result<T, LoadError> {
        let outcome = self.call(Time::ZERO, |store, config| validate(store, config).map(Ok));
        if let Ok(Err(words)) = outcome.answer {
            return Err(LoadError::Config(words));
        }
        if let Some(description) = &self.description {
            let malformed = |cause| {
                LoadError::Component(format!("the policy describes itself wrongly: {cause}"))
            };
            description
                .schema()
                .map_err(malformed)?
                .check(&self.config)
                .map_err(LoadError::Config)?;
        }
        outcome.or_load_error()?.map_err(LoadError::Config)
    }
}
