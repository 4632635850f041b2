//! Says why a component does not compile, which may be a feature of wasm that is off.

use wasmparser::{Validator, WasmFeatures};
use wasmtime::Engine;

/// The features that toolchains are known to use unasked, each with its name and a remedy.
const COMMON: [(WasmFeatures, &str, &str); 3] = [
    (
        WasmFeatures::LEGACY_EXCEPTIONS,
        "legacy exceptions",
        "have its compiler write the standard ones, or convert its module with \
         `wasm-opt --translate-to-exnref`",
    ),
    (WasmFeatures::THREADS, "threads", "build it for a target without atomics and shared memory"),
    (WasmFeatures::CM_ASYNC, "async components", "build it with synchronous bindings"),
];

/// What follows "the policy" in a message.
pub(crate) fn explain_refusal(engine: &Engine, bytes: &[u8], error: &wasmtime::Error) -> String {
    let Some(missing) = missing_feature(engine, bytes) else {
        return format!("is not a valid component; build it again: {error:#}");
    };
    let (name, remedy) = match COMMON.iter().find(|(feature, ..)| missing.contains(*feature)) {
        Some((_, name, remedy)) => ((*name).to_owned(), *remedy),
        None => (name_of(missing), "turn that off in its compiler"),
    };
    format!("uses a feature of WebAssembly that Heddle leaves off, {name}; {remedy}")
}

/// wasmtime's own error has only the text of the validator's.
fn missing_feature(engine: &Engine, bytes: &[u8]) -> Option<WasmFeatures> {
    let mut validator = Validator::new_with_features(engine.get_wasm_features());
    validator.validate_all(bytes).err()?.missing_wasm_feature()
}

/// Such as `stack switching`.
fn name_of(features: WasmFeatures) -> String {
    let names = Vec::from_iter(features.iter_names().map(|(name, _)| name));
    names.join(" or ").replace("CM_", "component ").replace('_', " ").to_lowercase()
}
