//! The host's side of one instance, and how each limit on it is enforced.

use heddle_core::Time;
use heddle_core::policy::Budget;
use wasmtime::{Engine, ResourceLimiter, Result, Store, Trap, ensure};

use crate::log::Log;
use crate::wasi::World;

/// Small enough for the 2 MiB stack of a spawned thread.
pub(crate) const MAX_STACK: usize = 512 << 10;

/// Over all of an instance's tables. CPython needs about 6,000.
pub(crate) const MAX_TABLE_ELEMENTS: usize = 100_000;

/// What the host copies for one answer. A guest's lists can alias one small buffer, so its own
/// memory limit does not bound this. `shared_lists` has a limit on what it adds to the copy.
const MAX_ANSWER: usize = 8 << 20;

pub(crate) struct Guest {
    max_memory: u64,
    pub(crate) memory: u64,
    table_elements: usize,
    pub(crate) log: Log,
    pub(crate) world: World,
}

pub(crate) fn store(engine: &Engine, budget: Budget, now: Time) -> Store<Guest> {
    let (log, world) = (Log::default(), World::at(now));
    let guest = Guest { max_memory: budget.memory, memory: 0, table_elements: 0, log, world };
    let mut store = Store::new(engine, guest);
    store.limiter(|guest| guest);
    store.set_hostcall_fuel(MAX_ANSWER);
    store.set_fuel(budget.fuel).expect("the engine counts fuel");
    store
}

pub(crate) fn describe(error: &wasmtime::Error, budget: Budget) -> String {
    let cause = error.root_cause().to_string();
    match error.downcast_ref::<Trap>() {
        Some(Trap::OutOfFuel) => format!("it used up its fuel of {}", budget.fuel),
        Some(Trap::StackOverflow) => format!("it overflowed its stack of {} KiB", MAX_STACK >> 10),
        // wasmtime has no types for these errors.
        None if format!("{error:#}").contains("type mismatch") => {
            format!(
                "its exports do not have the WIT's types ({error:#}); build it against the WIT again"
            )
        }
        None if cause.contains("fuel allocated for hostcalls") => {
            format!("its answer is over the limit of {} MiB", MAX_ANSWER >> 20)
        }
        _ => cause,
    }
}

/// Each refusal is an error and not a failed `grow`, so that the fault names its cause.
impl ResourceLimiter for Guest {
    fn memory_growing(&mut self, current: usize, desired: usize, _: Option<usize>) -> Result<bool> {
        self.memory = self.memory.saturating_add(desired.saturating_sub(current) as u64);
        let limit = self.max_memory as f64 / f64::from(1 << 20);
        ensure!(self.memory <= self.max_memory, "its memory is over the limit of {limit} MiB");
        Ok(true)
    }

    fn table_growing(&mut self, current: usize, desired: usize, _: Option<usize>) -> Result<bool> {
        self.table_elements = self.table_elements.saturating_add(desired.saturating_sub(current));
        ensure!(
            self.table_elements <= MAX_TABLE_ELEMENTS,
            "its tables are over the limit of {MAX_TABLE_ELEMENTS} elements"
        );
        Ok(true)
    }
}
