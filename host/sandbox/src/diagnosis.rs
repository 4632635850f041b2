//! Finds a guest's own error, and where it was, in what a failed call has left behind.

use wasmtime::{Trap, WasmBacktrace};

/// How many frames of a guest's stack are kept.
pub(crate) const MAX_FRAMES: usize = 32;

/// How many functions a message names.
const MAX_NAMED: usize = 3;

/// Where a call was when it ran out of its budget, the innermost function first. It is empty for other
/// faults, and for a component without names.
pub(crate) fn spenders(error: &wasmtime::Error) -> Vec<String> {
    let is_over_budget =
        matches!(error.downcast_ref(), Some(Trap::OutOfFuel | Trap::StackOverflow))
            || error.root_cause().to_string().starts_with("its memory is over");
    let Some(backtrace) = error.downcast_ref::<WasmBacktrace>().filter(|_| is_over_budget) else {
        return Vec::new();
    };
    let mut names = Vec::from_iter(backtrace.frames().iter().filter_map(|frame| frame.func_name()));
    names.dedup();
    names.into_iter().take(MAX_NAMED).map(|name| format!("{name:.200}")).collect()
}

/// A fault's cause, with the guest's own error and the functions that have spent its budget.
pub(crate) fn explain(cause: &str, log: &[String], spenders: &[String]) -> String {
    let mut words = cause.to_owned();
    for (position, function) in spenders.iter().enumerate() {
        let link = if position == 0 { ", in" } else { ", called from" };
        words += &format!("{link} `{}`", function.escape_debug());
    }
    if let Some(error) = own_error(log) {
        words += &format!("; it logged {error:.500?}");
    }
    words
}

/// Each language's runtime logs more after the error itself.
fn own_error(log: &[String]) -> Option<String> {
    let after = |position: usize| log[position + 1..].iter();
    if let Some(start) = log.iter().rposition(|line| line.starts_with("Traceback (most recent")) {
        return after(start).find(|line| !line.starts_with(' ')).cloned();
    }
    if let Some(line) =
        log.iter().find(|it| it.starts_with("panic: ") || it.starts_with("fatal error: "))
    {
        return Some(line.clone());
    }
    if let Some(start) = log.iter().position(|line| line.contains("panicked at ")) {
        return Some(format!("{} {}", log[start], after(start).next().map_or("", String::as_str)));
    }
    log.last().cloned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_error_is_found_before_what_the_runtime_adds() {
        let error_in =
            |log: &str| own_error(&Vec::from_iter(log.lines().map(String::from))).unwrap();
        let backtrace =
            "note: run with `RUST_BACKTRACE=1` environment variable to display a backtrace";
        let rust = format!("panicked at src/lib.rs:3:5:\nno such pool\n{backtrace}");
        let python = format!(
            "Traceback (most recent call last):\n  File \"policy.py\"\nKeyError: 'a'\n{rust}"
        );
        assert_eq!(error_in(&rust), "panicked at src/lib.rs:3:5: no such pool");
        assert_eq!(error_in(&python), "KeyError: 'a'");
        assert_eq!(error_in("hello\npanic: no pool\ngoroutine 1 [running]:"), "panic: no pool");
    }
}
