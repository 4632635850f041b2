//! Finds a guest's own error in what a failed call has logged.

/// A fault's cause, with the functions in which it has happened and the guest's own error.
pub(crate) fn explain(cause: &str, log: &[String], functions: &[String]) -> String {
    let mut words = cause.to_owned();
    for (position, function) in functions.iter().enumerate() {
        let link = if position == 0 { ", in" } else { ", called from" };
        words += &format!("{link} `{}`", format!("{function:.200}").escape_debug());
    }
    // An error that the policy has returned is its own already.
    if let Some(error) = own_error(log).filter(|_| !cause.starts_with(RETURNED)) {
        words += &format!("; it logged {:?}", format!("{error:.500}"));
    }
    words
}

/// How the cause begins when a policy has answered with an error.
pub(crate) const RETURNED: &str = "it returned the error";

/// Each language's runtime logs more after the error itself. Rust comes last, since the engines for
/// Python and JavaScript are written in it and panic in their turn.
fn own_error(log: &[String]) -> Option<String> {
    let error = python_error(log).or_else(|| javascript_error(log)).or_else(|| go_error(log));
    let error = error.or_else(|| starling_monkey_error(log));
    error.or_else(|| rust_error(log)).or_else(|| log.last().cloned())
}

fn python_error(log: &[String]) -> Option<String> {
    let start = log.iter().rposition(|line| line.starts_with("Traceback (most recent"))?;
    let end = start + 1 + log[start + 1..].iter().position(|line| !line.starts_with(' '))?;
    // componentize-py mounts the project at `/0`.
    let mut places = log[start..end].iter().filter_map(|line| {
        let (file, rest) = line.strip_prefix("  File \"/0/")?.split_once("\", line ")?;
        Some(format!(", at {file}:{rest}"))
    });
    Some(format!("{}{}", log[end], places.next_back().unwrap_or_default()))
}

/// The error is the line before its stack.
fn javascript_error(log: &[String]) -> Option<String> {
    let is_frame = |line: &String| line.starts_with("    at ");
    let pair = log.windows(2).rfind(|pair| pair[0].contains("Error") && is_frame(&pair[1]))?;
    Some(format!("{}, {}", pair[0], pair[1].trim().split(" (").next()?))
}

/// jco's default engine puts a heading over the stack.
fn starling_monkey_error(log: &[String]) -> Option<String> {
    log.windows(2).rfind(|pair| pair[1] == "Stack:").map(|pair| pair[0].clone())
}

fn go_error(log: &[String]) -> Option<String> {
    let is_error = |line: &String| line.starts_with("panic: ") || line.starts_with("fatal error: ");
    let start = log.iter().position(is_error)?;
    // Such as `\tpolicy/policy.go:12 +0x3`.
    let place = log[start..].iter().find_map(|line| {
        let (_, path) = line.strip_prefix("\tpolicy")?.split_once('/')?;
        Some(format!(", at {}", path.split(" +").next()?))
    });
    Some(format!("{}{}", log[start], place.unwrap_or_default()))
}

fn rust_error(log: &[String]) -> Option<String> {
    let start = log.iter().position(|line| line.contains("panicked at "))?;
    Some(format!("{} {}", log[start], log.get(start + 1).map_or("", String::as_str)))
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
            "Traceback (most recent call last):\n  File \"/0/policy.py\", line 4, in plan\n  \
             File \"/python/json.py\", line 9, in loads\nKeyError: 'a'\n{rust}"
        );
        let javascript = format!("TypeError: no pool\n    at needs (main.js:3:1)\n{rust}");
        let go = "hello\npanic: no pool\ngoroutine 1 [running]:\n\tpolicy/policy.go:12 +0x3";
        assert_eq!(error_in(&rust), "panicked at src/lib.rs:3:5: no such pool");
        assert_eq!(error_in(&python), "KeyError: 'a', at policy.py:4, in plan");
        assert_eq!(error_in(&javascript), "TypeError: no pool, at needs");
        assert_eq!(error_in("no pool\nStack:\n  needs@policy.js:3:1\nabort"), "no pool");
        assert_eq!(error_in(go), "panic: no pool, at policy.go:12");
    }
}
