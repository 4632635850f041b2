//! Prints the tree in the native dialect, with no more brackets and quotes than it needs.

use std::fmt::{Display, Formatter, Result, Write};

use crate::{Comparison, Count, Expr, Namespace};

const KEYWORDS: [&str; 6] = ["and", "or", "not", "in", "true", "false"];

impl Display for Expr {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        match self {
            Self::Constant(value) => value.fmt(f),
            Self::Flag(name) => key(name).fmt(f),
            Self::Has(name) => write!(f, "has({})", key(name)),
            Self::OneOf(name, values) => one_of(f, name, values, ("==", "in")),
            Self::Order(name, comparison, bound) => {
                write!(f, "{} {comparison} {}", key(name), bound.text())
            }
            Self::Matches(name, pattern) => {
                write!(f, "{} =~ {}", key(name), Word { text: pattern.text(), quote: Some('"') })
            }
            Self::Count(count) => count.fmt(f),
            Self::Not(inner) => match &**inner {
                Self::OneOf(name, values) => one_of(f, name, values, ("!=", "not in")),
                Self::Constant(_) | Self::Flag(_) | Self::Has(_) => write!(f, "!{inner}"),
                _ => write!(f, "!({inner})"),
            },
            Self::All(parts) => join(f, parts, " && ", |f, part| match part {
                Self::Any(_) => write!(f, "({part})"),
                _ => part.fmt(f),
            }),
            Self::Any(parts) => join(f, parts, " || ", |f, part| part.fmt(f)),
        }
    }
}

impl Display for Comparison {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        let symbol = Self::SYMBOLS.iter().find(|(comparison, _)| comparison == self);
        f.write_str(symbol.map_or("", |(_, symbol)| symbol))
    }
}

impl Display for Count {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        f.write_str(if self.skew.is_some() { "skew(" } else { "count(" })?;
        match &self.namespace {
            Namespace::Own => {}
            Namespace::Others => f.write_str("not-self/")?,
            Namespace::All => f.write_str("all/")?,
            Namespace::Job(name) => write!(f, "job/{}/", tag(name))?,
            Namespace::JobsTagged(name) => write!(f, "job-tag/{}/", tag(name))?,
        }
        write!(f, "{}, {}", tag(&self.tag), key(&self.scope))?;
        if let Some(skew) = &self.skew {
            if skew.domains != 1 {
                write!(f, ", domains {}", skew.domains)?;
            }
            if skew.among != Expr::Constant(true) {
                write!(f, ", where {}", skew.among)?;
            }
        }
        write!(f, ") {} {}", self.comparison, self.bound)
    }
}

fn one_of(f: &mut Formatter<'_>, name: &str, values: &[String], words: (&str, &str)) -> Result {
    if let [only] = values {
        return write!(f, "{} {} {}", key(name), words.0, value(only));
    }
    write!(f, "{} {} (", key(name), words.1)?;
    join(f, values, ", ", |f, text| value(text).fmt(f))?;
    f.write_char(')')
}

fn join<T>(
    f: &mut Formatter<'_>,
    items: &[T],
    separator: &str,
    write: impl Fn(&mut Formatter<'_>, &T) -> Result,
) -> Result {
    for (index, item) in items.iter().enumerate() {
        if index > 0 {
            f.write_str(separator)?;
        }
        write(f, item)?;
    }
    Ok(())
}

/// Text, and the quote that it needs, if any.
struct Word<'a> {
    text: &'a str,
    quote: Option<char>,
}

fn key(text: &str) -> Word<'_> {
    Word { text, quote: (!is_word(text, "_.-/") || KEYWORDS.contains(&text)).then_some('`') }
}

fn tag(text: &str) -> Word<'_> {
    Word { text, quote: (!is_word(text, "_.-")).then_some('`') }
}

fn value(text: &str) -> Word<'_> {
    Word { text, quote: (!is_word(text, "_.-/+:")).then_some('"') }
}

fn is_word(text: &str, punctuation: &str) -> bool {
    // pest's tables, which may be of another Unicode version than the standard library's.
    let starts = |c| pest::unicode::ALPHABETIC(c) || pest::unicode::NUMBER(c) || c == '_';
    text.starts_with(starts) && text.chars().all(|c| starts(c) || punctuation.contains(c))
}

impl Display for Word<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        let Some(quote) = self.quote else { return f.write_str(self.text) };
        f.write_char(quote)?;
        let mut chars = self.text.chars().peekable();
        while let Some(c) = chars.next() {
            let would_escape = chars.peek().is_none_or(|next| *next == quote || *next == '\\');
            if c == quote || (c == '\\' && would_escape) {
                f.write_char('\\')?;
            }
            f.write_char(c)?;
        }
        f.write_char(quote)
    }
}
