//! The error of every dialect.

use std::ops::Range;

/// Why some text is not a constraint, and where.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct ParseError {
    message: String,
    span: Range<usize>,
}

impl ParseError {
    pub(crate) fn new(message: impl Into<String>, span: Range<usize>) -> Self {
        Self { message: message.into(), span }
    }

    pub(crate) fn at(message: impl Into<String>, span: pest::Span<'_>) -> Self {
        Self::new(message, span.start()..span.end())
    }

    /// The bytes at fault. It is empty at the end of the text.
    pub fn span(&self) -> Range<usize> {
        self.span.clone()
    }
}
