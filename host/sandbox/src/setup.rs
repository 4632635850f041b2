//! One call in a fresh instance, and what all the calls of one policy share.

use heddle_core::Time;
use heddle_core::policy::Budget;
use wasmtime::{Engine, Result, Store};

use crate::guest::{self, Guest, Overrun};
use crate::trace::{Mode, Tracing};
use crate::{Component, Description, LoadError, diagnosis, frames};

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
    /// Where in the author's code it has failed, the innermost function first.
    functions: Vec<String>,
}

impl<T> Call<T> {
    /// For people: the cause of the fault, with the guest's own error, and the function that has used up
    /// a budget. `None` if the call has answered.
    pub fn fault(&self) -> Option<String> {
        let cause = self.answer.as_ref().err()?;
        Some(diagnosis::explain(cause, &self.log, &self.functions))
    }

    /// A call that was never made.
    pub(crate) fn refused(cause: String) -> Self {
        Self { answer: Err(cause), log: Vec::new(), fuel: 0, memory: 0, functions: Vec::new() }
    }

    pub(crate) fn map<U>(self, wrap: fn(T) -> U) -> Call<U> {
        let Self { answer, log, fuel, memory, functions } = self;
        Call { answer: answer.map(wrap), log, fuel, memory, functions }
    }

    /// For a call that is part of loading.
    pub(crate) fn or_load_error(self) -> Result<T, LoadError> {
        self.answer.map_err(|cause| LoadError::Fault {
            cause: diagnosis::explain(&cause, &[], &self.functions),
            log: self.log,
        })
    }
}

/// What an export returns, unless it traps.
pub(crate) type Returned<T> = Result<Result<T, String>>;

/// Reports cost fuel, and the traced call should get as far as the plain one.
const FUEL_FACTOR_FOR_FUNCTIONS: u64 = 2;
const BUDGET_FACTOR_FOR_LINES: u64 = 4;

pub(crate) fn call<T>(
    component: &Component,
    budget: Budget,
    now: Time,
    export: impl Fn(&mut Store<Guest>) -> Returned<T>,
) -> Call<T> {
    let engine = component.linked.engine();
    let (mut allowance, mut mode) = (budget, Mode::Off);
    if let Tracing::ForCoverage(_) = component.tracing {
        allowance.fuel = budget.fuel.saturating_mul(BUDGET_FACTOR_FOR_LINES);
        allowance.memory = budget.memory.saturating_mul(BUDGET_FACTOR_FOR_LINES);
        mode = Mode::Lines;
    }
    let mut store = guest::store(engine, allowance, now, mode);
    let returned = export(&mut store);
    let fuel = allowance.fuel - store.get_fuel().unwrap_or(0);
    let Guest { log, memory, trace, .. } = store.into_data();

    let mut functions = Vec::new();
    let answer = match returned {
        Ok(answer) => answer.map_err(|words| format!("{} {words:.500?}", diagnosis::RETURNED)),
        Err(error) => {
            if !trace.has_asked() {
                functions = frames::authors_frames(&error);
            } else if let (Tracing::AfterOverrun, Some(overrun)) =
                (&component.tracing, guest::overrun(&error))
            {
                functions.extend(find_spender(engine, budget, now, overrun, export));
            }
            Err(guest::describe(&error, allowance, memory))
        }
    };
    if let Tracing::ForCoverage(coverage) = &component.tracing {
        coverage.add(trace.into_lines());
    }
    Call { answer, log: log.into_lines(), fuel, memory, functions }
}

/// Makes the call again for a guest that reports its functions itself, as an interpreter must.
fn find_spender<T>(
    engine: &Engine,
    mut budget: Budget,
    now: Time,
    overrun: Overrun,
    export: impl Fn(&mut Store<Guest>) -> Returned<T>,
) -> Option<String> {
    budget.fuel = budget.fuel.saturating_mul(FUEL_FACTOR_FOR_FUNCTIONS);
    let mut store = guest::store(engine, budget, now, Mode::Functions);
    let repeated = export(&mut store).err().as_ref().and_then(guest::overrun);
    let fuel_left = store.get_fuel().unwrap_or(0);
    let trace = store.into_data().trace;
    match overrun {
        Overrun::Fuel => trace.biggest_spender(fuel_left),
        Overrun::Space => trace.last_function().filter(|_| repeated == Some(Overrun::Space)),
    }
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
        export: impl Fn(&mut Store<Guest>, &str) -> Returned<T>,
    ) -> Call<T> {
        call(&self.component, self.budget, now, |store| export(store, &self.config))
    }

    /// Has the policy and its schema judge the config. The policy's own refusal comes first, since it
    /// knows its config best. But it may rely on the schema, and fault on what that does not allow.
    pub(crate) fn validate<T>(
        &self,
        validate: impl Fn(&mut Store<Guest>, &str) -> Returned<T>,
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
