//! Finds the author's functions in a guest's backtrace.

use wasmtime::WasmBacktrace;

use crate::guest::{is_uncaught, overrun};

/// How many frames of a guest's stack are kept.
pub(crate) const MAX_FRAMES: usize = 32;

/// How many functions a message names.
const MAX_NAMED: usize = 3;

/// How the names begin that Rust and Go give to the functions of a project.
const PROJECT_PREFIXES: [&str; 3] = ["policy::", "policy.", "policy/"];

/// CPython's and QuickJS's functions say nothing of the author's.
const INTERPRETER_PREFIXES: [&str; 4] = ["_Py", "Py", "JS_", "js_"];

/// What allocates and aborts for the author's code, in C's library and in Heddle's.
const C_HELPERS: [&str; 9] = [
    "sbrk",
    "dlmalloc",
    "malloc",
    "calloc",
    "realloc",
    "allocate",
    "with_room",
    "abort",
    "__assert_fail",
];

/// The author's functions that were running when a call failed, the innermost first. It is empty for a
/// component without names.
pub(crate) fn authors_frames(error: &wasmtime::Error) -> Vec<String> {
    let frames = error.downcast_ref::<WasmBacktrace>().map_or(&[][..], WasmBacktrace::frames);
    let is_top_the_cause = overrun(error).is_some() || is_uncaught(error);
    choose_frames(frames.iter().filter_map(|frame| frame.func_name()), is_top_the_cause)
}

fn choose_frames<'a>(
    symbols: impl Iterator<Item = &'a str>,
    is_top_the_cause: bool,
) -> Vec<String> {
    let readable = |symbol: &str| rust_path(symbol).unwrap_or_else(|| symbol.to_owned());
    let mut names = Vec::from_iter(symbols.map(readable));
    let has_prefix = |name: &str, prefixes: &[&str]| prefixes.iter().any(|it| name.starts_with(it));
    if names.iter().any(|name| has_prefix(name, &INTERPRETER_PREFIXES)) {
        return Vec::new();
    }
    let is_projects =
        |name: &String| has_prefix(name, &PROJECT_PREFIXES) && !name.contains("heddle_export");
    if names.iter().any(is_projects) {
        names.retain(is_projects);
    } else if let Some(entry) = names.iter().position(|name| name.starts_with("exports_")) {
        names.truncate(entry.max(1));
        // zig's C library is written in Zig, whose names have dots.
        names.retain(|name| !C_HELPERS.contains(&name.as_str()) && !name.contains('.'));
    } else if !is_top_the_cause {
        // The top of the stack is then only some runtime's way to abort.
        names.clear();
    }
    names.dedup();
    names.truncate(MAX_NAMED);
    names
}

/// Reads a symbol of Rust's default scheme: `_ZN`, parts that follow their lengths, a hash and `E`.
fn rust_path(symbol: &str) -> Option<String> {
    let (mut rest, mut parts) = (symbol.strip_prefix("_ZN")?, Vec::new());
    while !rest.starts_with('E') {
        let (length, after) = rest.split_at(rest.find(|it: char| !it.is_ascii_digit())?);
        let (part, after) = after.split_at_checked(length.parse().ok()?)?;
        rest = after;
        // `<Type as Trait>` is shortened to the type, and `{{closure}}` to its function.
        if let Some(implementation) = part.strip_prefix("_$LT$") {
            parts.push(implementation.split('$').next()?.replace("..", "::"));
        } else if !part.starts_with("_$") {
            parts.push(part.to_owned());
        }
    }
    parts.pop();
    Some(parts.join("::"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_authors_frames_are_named() {
        let chosen = |frames: &str| choose_frames(frames.split(' '), true).join(" ");
        let rust = "_ZN5alloc4grow17h63c635485f46a3c8E _ZN6policy4spin17h63c635485f46a3c8E \
                    _ZN75_$LT$policy..Policy$u20$as$u20$heddle_sdk..v0_2..sharing..SharingPolicy$GT$\
                    4plan17h798d65a31c574f7bE";
        assert_eq!(chosen(rust), "policy::spin policy::Policy::plan");
        assert_eq!(chosen("runtime.gc policy.hoard policy.Plan x"), "policy.hoard policy.Plan");
        assert_eq!(chosen("heap.alloc calloc hoard exports_sharing_plan x"), "hoard");
        assert_eq!(chosen("long_add _PyEval_EvalFrameDefault"), "");
        assert_eq!(chosen("_ZN9a _ZN9a b c d"), "_ZN9a b c");
        assert!(choose_frames(["abort", "std::process::abort"].into_iter(), false).is_empty());
    }
}
