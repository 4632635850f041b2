//! wasmtime's settings. All that shape compiled code are part of the cache's key.

use std::num::NonZero;

use wasmtime::{Collector, Config, Enabled, Engine, OperatorCost, PoolingAllocationConfig, Result};

use crate::frames::MAX_FRAMES;
use crate::guest::{MAX_STACK, MAX_TABLE_ELEMENTS};

/// wasmtime doubles a full GC heap. From a power of two, the heap could never take more than half
/// of a budget such as 128 MiB, since a linear memory stands beside it. From here it takes 7/8.
const FIRST_GC_HEAP: u64 = 448 << 10;

/// A GC heap takes the place of one linear memory in the pool.
const POOLED_MEMORIES: u32 = 8;

pub(crate) fn start() -> Result<Engine> {
    let mut config = Config::new();
    // The same input must give the same answer on any processor.
    config.cranelift_nan_canonicalization(true).relaxed_simd_deterministic(true);
    config.consume_fuel(true).operator_cost(fuel_costs());
    config.max_wasm_stack(MAX_STACK).wasm_backtrace_max_frames(NonZero::new(MAX_FRAMES));
    // Nothing is freed before the call ends. A collection costs no fuel, so a guest that kept its
    // heap nearly full could have one run for each small allocation.
    config.collector(Collector::Null).gc_heap_initial_size(FIRST_GC_HEAP);
    // The pool halves the cost of an instance, but needs address space that `ulimit -v` can deny.
    Engine::new(config.clone().allocation_strategy(pool())).or_else(|_| Engine::new(&config))
}

/// Recordings hold the fuel of each call, so a cost never changes once it is released.
fn fuel_costs() -> OperatorCost {
    let mut costs = OperatorCost::new();
    // A throw leaves the guest's code, and the host searches the stack for a handler.
    costs.Throw = 250;
    costs.ThrowRef = 250;
    // This pays for that search in the frame. `handlers` bounds how long it can be.
    costs.TryTable = 10;
    costs
}

/// Room for a few calls at once, of components made of several modules.
fn pool() -> PoolingAllocationConfig {
    let mut pool = PoolingAllocationConfig::new();
    pool.total_memories(POOLED_MEMORIES).total_gc_heaps(POOLED_MEMORIES);
    pool.total_tables(64).max_tables_per_module(8).table_elements(MAX_TABLE_ELEMENTS);
    // Where the kernel can say which pages a call has written, only those are cleared.
    pool.pagemap_scan(Enabled::Auto);
    pool.linear_memory_keep_resident(2 << 20).table_keep_resident(64 << 10);
    pool
}
