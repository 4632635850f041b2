//! The host's side of one instance, and how each limit on it is enforced.

use heddle_core::Time;
use heddle_core::policy::Budget;
use wasmtime::{
    Engine, ResourceLimiter, Result, Store, StoreContextMut, ThrownException, Trap, ensure,
};

use crate::log::Log;
use crate::trace::{Mode, Trace};
use crate::wasi::World;

/// Small enough for the 2 MiB stack of a spawned thread.
pub(crate) const MAX_STACK: usize = 512 << 10;

/// Over all of an instance's tables. CPython needs about 6,000.
pub(crate) const MAX_TABLE_ELEMENTS: usize = 100_000;

/// What the host copies for one answer. A guest's lists can alias one small buffer, so its own
/// memory limit does not bound this. `shared_lists` has a limit on what it adds to the copy.
const MAX_ANSWER: usize = 8 << 20;

/// wasmtime's own limit on a struct or an array.
const MAX_OBJECT_MIB: u32 = 64;

const OVER_MEMORY: &str = "its memory is over the limit";

/// What a call into the host costs, apart from its size.
pub(crate) const CALL_FUEL: u64 = 1000;

pub(crate) struct Guest {
    max_memory: u64,
    pub(crate) memory: u64,
    table_elements: usize,
    pub(crate) log: Log,
    pub(crate) world: World,
    pub(crate) trace: Trace,
}

pub(crate) fn store(engine: &Engine, budget: Budget, now: Time, mode: Mode) -> Store<Guest> {
    let (log, world, trace) = (Log::default(), World::at(now), Trace::new(mode));
    let guest =
        Guest { max_memory: budget.memory, memory: 0, table_elements: 0, log, world, trace };
    let mut store = Store::new(engine, guest);
    store.limiter(|guest| guest);
    store.set_hostcall_fuel(MAX_ANSWER);
    store.set_fuel(budget.fuel).expect("the engine counts fuel");
    store
}

/// Takes the fuel for a call into the host, and returns what is left.
pub(crate) fn charge(store: &mut StoreContextMut<'_, Guest>, extra: u64) -> Result<u64> {
    let left = store.get_fuel()?.checked_sub(extra.saturating_add(CALL_FUEL));
    store.set_fuel(left.unwrap_or(0))?;
    left.ok_or_else(|| Trap::OutOfFuel.into())
}

/// Which part of its budget a failed call has overrun.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Overrun {
    Fuel,
    /// Its memory or its stack.
    Space,
}

pub(crate) fn overrun(error: &wasmtime::Error) -> Option<Overrun> {
    match error.downcast_ref() {
        Some(Trap::OutOfFuel) => Some(Overrun::Fuel),
        Some(Trap::StackOverflow | Trap::AllocationTooLarge) => Some(Overrun::Space),
        _ => error.root_cause().to_string().starts_with(OVER_MEMORY).then_some(Overrun::Space),
    }
}

/// An exception that leaves an inner component for another becomes a trap there.
pub(crate) fn is_uncaught(error: &wasmtime::Error) -> bool {
    error.is::<ThrownException>() || error.downcast_ref() == Some(&Trap::UncaughtException)
}

/// `memory` is what the guest has asked for.
pub(crate) fn describe(error: &wasmtime::Error, budget: Budget, memory: u64) -> String {
    let cause = error.root_cause().to_string();
    match error.downcast_ref::<Trap>() {
        Some(Trap::OutOfFuel) => format!("it used up its fuel of {}", budget.fuel),
        Some(Trap::StackOverflow) => format!("it overflowed its stack of {} KiB", MAX_STACK >> 10),
        // Where the GC heap may not grow, wasmtime drops the limiter's error for this trap.
        Some(Trap::AllocationTooLarge) if memory > budget.memory => {
            format!("{}, which counts garbage too", over_memory(budget.memory))
        }
        Some(Trap::AllocationTooLarge) => {
            format!("it made an object that is over the limit of {MAX_OBJECT_MIB} MiB")
        }
        _ if is_uncaught(error) => "it threw an exception that nothing caught".to_owned(),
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

fn over_memory(limit: u64) -> String {
    format!("{OVER_MEMORY} of {} MiB", limit as f64 / f64::from(1 << 20))
}

/// Each refusal is an error and not a failed `grow`, so that the fault names its cause. wasmtime asks
/// about the GC heap as about a linear memory, so they share one budget.
impl ResourceLimiter for Guest {
    fn memory_growing(&mut self, current: usize, desired: usize, _: Option<usize>) -> Result<bool> {
        self.memory = self.memory.saturating_add(desired.saturating_sub(current) as u64);
        ensure!(self.memory <= self.max_memory, "{}", over_memory(self.max_memory));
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
