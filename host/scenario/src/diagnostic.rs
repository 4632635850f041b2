//! Errors and warnings that name their place.

use std::fmt;
use std::ops::Range;

/// A message that quotes a huge value is cut to this many characters at each end.
const KEPT_ENDS: usize = 400;

/// Text that cannot steer a terminal or break a line: its control characters are spelled out.
pub fn printable(text: &str) -> String {
    let escape =
        |c: char| if c.is_control() { c.escape_default().to_string() } else { c.to_string() };
    text.chars().map(escape).collect()
}

/// A fault in the input, and its place.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Diagnostic {
    /// The cause, on one line and without control characters.
    pub message: String,
    /// The place, if there is one.
    pub excerpt: Option<Box<Excerpt>>,
}

/// One line of a file.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Excerpt {
    /// The file.
    pub path: String,
    /// Its number, from 1.
    pub line: usize,
    /// Its text.
    pub text: String,
    /// The bytes of `text` that are at fault.
    pub span: Range<usize>,
}

impl Diagnostic {
    /// A fault with no place in a file.
    pub fn new(message: impl fmt::Display) -> Self {
        let mut chars: Vec<_> = message.to_string().chars().collect();
        if chars.len() > 3 * KEPT_ENDS {
            chars.splice(KEPT_ENDS..chars.len() - KEPT_ENDS, ['…']);
        }
        Self { message: printable(&String::from_iter(chars)), excerpt: None }
    }

    /// The same fault, placed in the bytes `span` of `text`, whose first line is line `line` of `path`.
    #[must_use]
    pub fn within(self, path: &str, line: usize, text: &str, span: Range<usize>) -> Self {
        let start = text[..span.start].rfind('\n').map_or(0, |at| at + 1);
        let own = text[start..].lines().next().unwrap_or_default();
        let excerpt = Excerpt {
            path: path.to_owned(),
            line: line + text[..start].matches('\n').count(),
            span: (span.start - start).min(own.len())..(span.end - start).min(own.len()),
            text: own.to_owned(),
        };
        Self { excerpt: Some(Box::new(excerpt)), ..self }
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(Excerpt { path, line, text, span }) = self.excerpt.as_deref() {
            write!(f, "{path}:{line}:{}: ", text[..span.start].chars().count() + 1)?;
        }
        f.write_str(&self.message)
    }
}

impl std::error::Error for Diagnostic {}
