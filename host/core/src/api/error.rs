//! Why input is refused.

/// How much of a policy's own words is kept.
const MAX_WORDS: usize = 300;

/// A policy's text, cut short and kept to one line of plain characters.
pub(crate) fn one_line(words: &str) -> String {
    words.chars().take(MAX_WORDS).map(|c| if c.is_control() { ' ' } else { c }).collect()
}

/// Why the scheduler refuses some input. Nothing has changed when it does.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The input is wrong whatever the state of the cluster.
    #[error("{cause}")]
    #[non_exhaustive]
    Invalid {
        /// The name or value at fault, by which a caller can find its place in a file.
        culprit: String,
        /// What is wrong with it.
        cause: String,
    },
    /// The change must wait until some running tasks have ended.
    #[error("{0}")]
    InUse(String),
    /// The job's queue, or one above it, is stopped.
    #[error("the queue `{0}` is stopped")]
    QueueStopped(String),
    /// The job's user is not among the `users` of this queue.
    #[error("the queue `{0}` does not take jobs from this user")]
    UserNotAllowed(String),
}

impl Error {
    pub(crate) fn invalid(culprit: impl ToString, cause: String) -> Self {
        Self::Invalid { culprit: culprit.to_string(), cause }
    }

    pub(crate) fn unknown<'a>(
        noun: &str,
        name: &str,
        known: impl IntoIterator<Item = &'a str>,
    ) -> Self {
        let hint = heddle_grammar::did_you_mean(name, known);
        Self::invalid(name, format!("there is no {noun} `{name}`{hint}"))
    }
}
