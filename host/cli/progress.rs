//! Shows on a terminal that slow work goes on. indicatif draws nothing anywhere else.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

const TICK: Duration = Duration::from_millis(100);

/// A line on standard error with the time so far. It is cleared when this is dropped.
pub(crate) fn spinner(message: String) -> ProgressBar {
    let style =
        ProgressStyle::with_template("{spinner} {msg}, {elapsed}").expect("a valid template");
    let spinner = ProgressBar::new_spinner().with_style(style).with_message(message);
    if !spinner.is_hidden() {
        spinner.enable_steady_tick(TICK);
    }
    spinner.with_finish(ProgressFinish::AndClear)
}
