//! Runs policies in wasmtime. No other crate names it.
//!
//! A component is compiled and linked once. Each call then gets a fresh instance, with nothing to
//! import but a log, and a [`Budget`].

mod budget;
mod v0_1;

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use heddle_core::sharing::{Plan, View};
use sha2::{Digest, Sha256};
use wasmtime::component::{Component, Linker};
use wasmtime::{Config, Engine, PoolingAllocationConfig, Store};

pub use crate::budget::Budget;
use crate::budget::{Guest, MAX_STACK, MAX_TABLE_ELEMENTS};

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
    compiled: HashMap<[u8; 32], v0_1::SharingPolicyPre<Guest>>,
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
        let mut policy = SharingPolicy {
            pre: self.compile(component)?,
            config: config.to_owned(),
            budget,
            mentions: Mentions::default(),
        };
        let Call { answer, log } = policy.call(|store| v0_1::validate(&policy.pre, store, config));
        let with_log = |cause: String| {
            log.last().map_or(cause.clone(), |line| format!("{cause}; it logged {line:?}"))
        };
        policy.mentions = answer
            .map_err(|cause| LoadError::Fault(with_log(cause)))?
            .map_err(LoadError::Config)?;
        Ok(policy)
    }

    fn compile(&mut self, bytes: &[u8]) -> Result<v0_1::SharingPolicyPre<Guest>, LoadError> {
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
        let pre =
            v0_1::SharingPolicyPre::new(linked).map_err(because("is not a sharing policy"))?;
        Ok(self.compiled.entry(digest).or_insert(pre).clone())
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

/// A sharing policy with a config that it has accepted.
#[derive(Clone)]
pub struct SharingPolicy {
    pre: v0_1::SharingPolicyPre<Guest>,
    config: String,
    budget: Budget,
    mentions: Mentions,
}

impl SharingPolicy {
    /// The names in its config, which the caller should check against the cluster.
    pub fn mentions(&self) -> &Mentions {
        &self.mentions
    }

    /// Asks for a plan. Whatever the policy does, this returns.
    pub fn plan(&self, view: View) -> Call<Plan> {
        let Call { answer, log } =
            self.call(|store| v0_1::plan(&self.pre, store, &self.config, view));
        let answer = answer
            .and_then(|plan| plan.map_err(|words| format!("it returned the error {words:.500?}")));
        Call { answer, log }
    }

    fn call<T>(&self, run: impl FnOnce(&mut Store<Guest>) -> wasmtime::Result<T>) -> Call<T> {
        let mut store = self.budget.store(self.pre.engine());
        let answer = run(&mut store).map_err(|error| self.budget.describe(&error));
        Call { answer, log: store.into_data().into_log() }
    }
}
