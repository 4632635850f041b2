//! What one call may use, and how each limit is enforced.

use wasmtime::{Engine, ResourceLimiter, Result, Store, Trap, bail};

/// Small enough for the 2 MiB stack of a spawned thread.
pub(crate) const MAX_STACK: usize = 512 << 10;

/// Over all of an instance's tables. CPython needs about 6,000.
pub(crate) const MAX_TABLE_ELEMENTS: usize = 100_000;

/// What the host allocates for one answer. A guest's lists can alias one small buffer, so its own
/// memory limit does not bound this.
const MAX_ANSWER: usize = 8 << 20;

/// The bytes of log that are kept from one call.
const KEPT_LOG: usize = 16 << 10;

/// Logging costs a guest almost no fuel, so it needs a limit of its own.
const MAX_LOG: usize = 1 << 20;

/// What a line counts for beyond its text.
const LINE_OVERHEAD: usize = 16;

/// What one call may use.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Budget {
    /// Roughly, wasm instructions. Unlike time, it runs out at the same point on every machine.
    pub fuel: u64,
    /// Bytes, over all of the instance's memories.
    pub memory: usize,
}

impl Default for Budget {
    fn default() -> Self {
        Self { fuel: 500_000_000, memory: 128 << 20 }
    }
}

impl Budget {
    pub(crate) fn store(self, engine: &Engine) -> Store<Guest> {
        let mut store = Store::new(
            engine,
            Guest { budget: self, memory: 0, table_elements: 0, log: Vec::new(), logged: 0 },
        );
        store.limiter(|guest| guest);
        store.set_hostcall_fuel(MAX_ANSWER);
        store.set_fuel(self.fuel).expect("the engine counts fuel");
        store
    }

    pub(crate) fn describe(self, error: &wasmtime::Error) -> String {
        let cause = error.root_cause().to_string();
        match error.downcast_ref::<Trap>() {
            Some(Trap::OutOfFuel) => format!("it used up its fuel of {}", self.fuel),
            Some(Trap::StackOverflow) => {
                format!("it overflowed its stack of {} KiB", MAX_STACK >> 10)
            }
            // wasmtime has no type for this error.
            None if cause.contains("fuel allocated for hostcalls") => {
                format!("its answer is over the limit of {} MiB", MAX_ANSWER >> 20)
            }
            _ => cause,
        }
    }
}

/// The host's side of one instance.
pub(crate) struct Guest {
    budget: Budget,
    memory: usize,
    table_elements: usize,
    log: Vec<String>,
    logged: usize,
}

impl Guest {
    pub(crate) fn write_log(&mut self, mut line: String) -> Result<()> {
        let room = KEPT_LOG.saturating_sub(self.logged);
        self.logged += line.len() + LINE_OVERHEAD;
        if self.logged > MAX_LOG {
            bail!("its log is over the limit of {} MiB", MAX_LOG >> 20);
        }
        if room > 0 {
            line.truncate(line.floor_char_boundary(room));
            self.log.push(line);
        }
        Ok(())
    }

    pub(crate) fn into_log(self) -> Vec<String> {
        self.log
    }
}

/// Each refusal is an error and not a failed `grow`, so that the fault names its cause.
impl ResourceLimiter for Guest {
    fn memory_growing(&mut self, current: usize, desired: usize, _: Option<usize>) -> Result<bool> {
        self.memory = self.memory.saturating_add(desired.saturating_sub(current));
        if self.memory > self.budget.memory {
            bail!("its memory is over the limit of {} MiB", self.budget.memory >> 20);
        }
        Ok(true)
    }

    fn table_growing(&mut self, current: usize, desired: usize, _: Option<usize>) -> Result<bool> {
        self.table_elements = self.table_elements.saturating_add(desired.saturating_sub(current));
        if self.table_elements > MAX_TABLE_ELEMENTS {
            bail!("its tables are over the limit of {MAX_TABLE_ELEMENTS} elements");
        }
        Ok(true)
    }
}
