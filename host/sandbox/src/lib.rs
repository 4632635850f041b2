//! Runs policies in wasmtime. No other crate names it.
//!
//! A component is compiled and linked once. Each call then gets a fresh instance, with nothing to
//! import but a log, and a [`Budget`].

mod budget;
mod policy;
mod v0_1;

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use sha2::{Digest, Sha256};
use wasmtime::component::{Component, InstancePre, Linker};
use wasmtime::{Config, Engine, PoolingAllocationConfig};

pub use crate::budget::Budget;
use crate::budget::{Guest, MAX_STACK, MAX_TABLE_ELEMENTS};
pub use crate::policy::{Call, Mentions, SharingPolicy, TrustPolicy};

/// The largest component, in bytes. One in Python takes about 18 MB.
const MAX_COMPONENT: usize = 128 << 20;

/// Why a policy cannot be used.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum LoadError {
    /// wasmtime does not work on this machine.
    #[error("the sandbox cannot start: {0}")]
    Engine(String),
    /// The file cannot be read.
    #[error("the policy cannot be read: {0}")]
    Read(#[from] io::Error),
    /// There is no such built-in, or the bytes are not a component of the right kind.
    #[error("{0}")]
    Component(String),
    /// The policy's `validate` says no.
    #[error("the policy refuses its config: {0}")]
    Config(String),
    /// The policy failed while it started or validated.
    #[error("the policy faults while it checks its config: {0}")]
    Fault(String),
}

/// The component behind `builtin:NAME`.
pub fn builtin(name: &str) -> Result<&'static [u8], LoadError> {
    let known = heddle_builtins::COMPONENTS;
    known.iter().find(|(known, _)| *known == name).map(|(_, bytes)| *bytes).ok_or_else(|| {
        let names: Vec<_> = known.iter().map(|(name, _)| *name).collect();
        let hint = heddle_grammar::did_you_mean(name, names.iter().copied());
        LoadError::Component(format!(
            "there is no built-in policy `{name}`, only {}{hint}",
            names.join(", ")
        ))
    })
}

/// Reads a component, but no more of a file than a component may be long.
pub fn read_component(path: &Path) -> Result<Vec<u8>, LoadError> {
    let mut bytes = Vec::new();
    File::open(path)?.take(MAX_COMPONENT as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Compiles policies, each distinct component once.
pub struct Sandbox {
    linker: Linker<Guest>,
    compiled: HashMap<[u8; 32], InstancePre<Guest>>,
}

impl Sandbox {
    /// Starts an engine.
    pub fn new() -> Result<Self, LoadError> {
        let mut config = Config::new();
        // The same input must give the same answer on any processor.
        config
            .consume_fuel(true)
            .cranelift_nan_canonicalization(true)
            .relaxed_simd_deterministic(true);
        config.max_wasm_stack(MAX_STACK).wasm_backtrace_max_frames(None);
        // The pool halves the cost of an instance, but needs address space that `ulimit -v` can deny.
        let engine = Engine::new(config.clone().allocation_strategy(pool()))
            .or_else(|_| Engine::new(&config));
        let linker = engine.and_then(|engine| v0_1::linker(&engine));
        Ok(Self {
            linker: linker.map_err(|error| LoadError::Engine(format!("{error:#}")))?,
            compiled: HashMap::new(),
        })
    }

    /// Compiles a sharing policy and has it validate `config`, which is JSON text.
    pub fn load_sharing(
        &mut self,
        component: &[u8],
        config: &str,
        budget: Budget,
    ) -> Result<SharingPolicy, LoadError> {
        SharingPolicy::new(self.compile(component)?, config, budget)
    }

    /// The same for a trust policy.
    pub fn load_trust(
        &mut self,
        component: &[u8],
        config: &str,
        budget: Budget,
    ) -> Result<TrustPolicy, LoadError> {
        TrustPolicy::new(self.compile(component)?, config, budget)
    }

    fn compile(&mut self, bytes: &[u8]) -> Result<InstancePre<Guest>, LoadError> {
        let refuse = |cause: &str| Err(LoadError::Component(cause.to_owned()));
        match bytes {
            _ if bytes.len() > MAX_COMPONENT => {
                return refuse(&format!(
                    "the policy is over the limit of {} MiB",
                    MAX_COMPONENT >> 20
                ));
            }
            [0, b'a', b's', b'm', 1, 0, 0, 0, ..] => {
                return refuse(
                    "the policy is a core module, not a component; wrap it with `wasm-tools component new`",
                );
            }
            [0, b'a', b's', b'm', ..] => {}
            _ => return refuse("the policy is not WebAssembly"),
        }
        let digest = Sha256::digest(bytes).into();
        if let Some(pre) = self.compiled.get(&digest) {
            return Ok(pre.clone());
        }
        let because = |what: &'static str| {
            move |error| LoadError::Component(format!("the policy {what}: {error:#}"))
        };
        let component = Component::new(self.linker.engine(), bytes)
            .map_err(because("is not a valid component"))?;
        let linked = self
            .linker
            .instantiate_pre(&component)
            .map_err(because("imports what the sandbox does not offer"))?;
        Ok(self.compiled.entry(digest).or_insert(linked).clone())
    }
}

/// Room for a few calls at once, of components made of several modules.
fn pool() -> PoolingAllocationConfig {
    let mut pool = PoolingAllocationConfig::new();
    pool.total_memories(8)
        .total_tables(64)
        .max_tables_per_module(8)
        .table_elements(MAX_TABLE_ELEMENTS);
    pool.linear_memory_keep_resident(2 << 20).table_keep_resident(64 << 10);
    pool
}
