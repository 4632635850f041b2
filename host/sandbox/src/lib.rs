//! Runs policies in wasmtime. No other crate names it.
//!
//! A component is compiled and linked once. Each call then gets a fresh instance, with nothing to
//! import but a log and a WASI that leads nowhere, and a [`Budget`](heddle_core::policy::Budget).

mod cache;
mod component;
mod description;
mod diagnosis;
mod engine;
mod features;
mod formats;
mod frames;
mod guest;
mod handlers;
mod log;
mod policy;
mod setup;
mod trace;
mod v0_1;
mod v0_2;
mod wasi;
mod zones;

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use sha2::{Digest, Sha256};
use wasmtime::Engine;

use crate::cache::Cache;
pub use crate::component::{Component, Facts};
pub use crate::description::Description;
pub use crate::policy::{Policy, SharingPolicy, TrustPolicy};
pub use crate::setup::{Call, Mentions};
pub use crate::trace::Coverage;
use crate::trace::Tracing;

/// The largest component, in bytes. One in Python takes about 18 MB.
pub const MAX_COMPONENT: usize = 128 << 20;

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
    #[error("the policy faults while it checks its config: {}", diagnosis::explain(.cause, .log, &[]))]
    #[non_exhaustive]
    Fault {
        /// The fault.
        cause: String,
        /// What it had logged.
        log: Vec<String>,
    },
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

/// What may follow `builtin:`.
pub fn builtin_names() -> impl Iterator<Item = &'static str> {
    heddle_builtins::COMPONENTS.iter().map(|(name, _)| *name)
}

/// Reads a component, but no more of a file than a component may be long.
pub fn read_component(path: &Path) -> Result<Vec<u8>, LoadError> {
    let mut bytes = Vec::new();
    File::open(path)?.take(MAX_COMPONENT as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Compiles policies, each distinct component once.
pub struct Sandbox {
    engine: Engine,
    cache: Option<Cache>,
    compiled: HashMap<String, Component>,
    on_compile: fn(usize) -> Box<dyn FnOnce()>,
}

impl Sandbox {
    /// Starts an engine.
    pub fn new() -> Result<Self, LoadError> {
        let engine = engine::start().map_err(|error| LoadError::Engine(format!("{error:#}")))?;
        Ok(Self { engine, cache: None, compiled: HashMap::new(), on_compile: |_| Box::new(|| ()) })
    }

    /// Keeps compiled code in `folder`, which is made if need be. Code from there runs unchecked, so
    /// it fails unless the folder is this user's and nobody else can write to it.
    pub fn use_cache(&mut self, folder: impl Into<PathBuf>) -> io::Result<()> {
        self.cache = Some(Cache::open(folder.into(), &self.engine)?);
        Ok(())
    }

    /// Has `begin` called before each compilation, which the cache has not spared, with the component's size
    /// in bytes. What it returns is called at the end.
    pub fn on_compile(&mut self, begin: fn(usize) -> Box<dyn FnOnce()>) {
        self.on_compile = begin;
    }

    /// Measures which lines the calls of `component` reach, from now on. `reporter` runs in its place, with
    /// a larger budget: it is the same component, or a build of the same sources that reports lines.
    ///
    /// Returns that stand-in, which [`compile`](Self::compile) now also gives for the bytes of `component`.
    pub fn measure_coverage(
        &mut self,
        component: &Component,
        reporter: &Component,
    ) -> (Component, Coverage) {
        let coverage = Coverage::default();
        let stand_in = Component {
            linked: reporter.linked.clone(),
            facts: Arc::clone(&component.facts),
            tracing: Tracing::ForCoverage(coverage.clone()),
        };
        let digest = component.facts.digest.trim_start_matches("sha256:");
        self.compiled.insert(digest.to_owned(), stand_in.clone());
        (stand_in, coverage)
    }

    /// Compiles a component, or takes it from the cache, and checks what it imports and exports.
    pub fn compile(&mut self, bytes: &[u8]) -> Result<Component, LoadError> {
        let refuse = |cause| LoadError::Component(format!("the policy {cause}"));
        check_header(bytes).map_err(refuse)?;
        let digest = hex::encode(Sha256::digest(bytes));
        if let Some(component) = self.compiled.get(&digest) {
            return Ok(component.clone());
        }
        let cached = self.cache.as_ref().and_then(|cache| cache.load(&digest));
        let is_cached = cached.is_some();
        let code = cached.map_or_else(|| self.compile_afresh(bytes), Ok).map_err(refuse)?;
        let component = Component::new(&code, &digest, bytes.len(), is_cached)?;
        if let Some(cache) = self.cache.as_ref().filter(|_| !is_cached)
            && let Err(error) = cache.store(&digest, &code)
        {
            tracing::warn!("the compiled policy cannot be cached: {error}");
        }
        Ok(self.compiled.entry(digest).or_insert(component).clone())
    }

    fn compile_afresh(&self, bytes: &[u8]) -> Result<wasmtime::component::Component, String> {
        handlers::check(bytes)?;
        let end = (self.on_compile)(bytes.len());
        let code = wasmtime::component::Component::new(&self.engine, bytes);
        end();
        code.map_err(|error| features::explain_refusal(&self.engine, bytes, &error))
    }
}

fn check_header(bytes: &[u8]) -> Result<(), String> {
    match bytes {
        _ if bytes.len() > MAX_COMPONENT => Err(format!(
            "is over the limit of {} MiB; build it for release, without debug information",
            MAX_COMPONENT >> 20
        )),
        [0, b'a', b's', b'm', 1, 0, 0, 0, ..] => {
            Err("is a core module, not a component; build it with \
             `heddle policy build`, or wrap it with `wasm-tools component new`"
                .into())
        }
        [0, b'a', b's', b'm', ..] => Ok(()),
        _ => {
            Err("is not WebAssembly; name the `policy.wasm` that `heddle policy build` makes"
                .into())
        }
    }
}
