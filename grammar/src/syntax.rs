//! What the dialects share: limits, and pest's failures put into words.

use pest::error::{Error, ErrorVariant, InputLocation};
use pest::iterators::{Pair, Pairs};
use pest::{Parser, RuleType};

use crate::{Bound, Comparison, Expr, MAX_DEPTH, MAX_LENGTH, ParseError};

/// A dialect's generated parser, and the words for its rules.
pub(crate) trait Syntax<R: RuleType>: Parser<R> {
    const START: R;
    /// The characters that open and close quoted text.
    const QUOTES: &str = "";

    /// What the reader should write where `rule` was expected.
    fn describe(rule: R) -> &'static str;

    /// Advice on a common mistake that starts with `found`.
    fn hint(_found: &str) -> Option<&'static str> {
        None
    }

    fn read(text: &str) -> Result<Pairs<'_, R>, ParseError> {
        if text.len() > MAX_LENGTH {
            let message = format!("the expression is over the limit of {MAX_LENGTH} bytes");
            return Err(ParseError::new(message, 0..0));
        }
        check_brackets(text, Self::QUOTES)?;
        Self::parse(Self::START, text).map_err(|error| explain::<R, Self>(text, &error))
    }
}

/// Runs before pest, which recurses once for each bracket.
fn check_brackets(text: &str, quotes: &str) -> Result<(), ParseError> {
    // The printer brackets a negated test, and a test may have brackets of its own.
    let deepest = MAX_DEPTH + 1;
    let mut depth = 0_usize;
    let mut chars = text.char_indices();
    while let Some((at, c)) = chars.next() {
        match c {
            '(' if depth == deepest => return Err(too_deep(at..at + 1)),
            '(' => depth += 1,
            ')' => depth = depth.saturating_sub(1),
            quote if quotes.contains(quote) => loop {
                match chars.next() {
                    Some((_, '\\')) => drop(chars.next()),
                    Some((_, c)) if c == quote => break,
                    Some(_) => {}
                    None => return Err(ParseError::new("this quote is never closed", at..at + 1)),
                }
            },
            _ => {}
        }
    }
    Ok(())
}

pub(crate) fn too_deep(span: std::ops::Range<usize>) -> ParseError {
    ParseError::new(format!("the expression nests deeper than the limit of {MAX_DEPTH}"), span)
}

pub(crate) fn check_depth(expr: Expr, text: &str) -> Result<Expr, ParseError> {
    if expr.depth() > MAX_DEPTH { Err(too_deep(0..text.len())) } else { Ok(expr) }
}

fn explain<R: RuleType, S: Syntax<R> + ?Sized>(text: &str, error: &Error<R>) -> ParseError {
    let (InputLocation::Pos(start) | InputLocation::Span((start, _))) = error.location;
    let found = first_token(&text[start..]);
    let mut expected: Vec<&str> = Vec::new();
    if let ErrorVariant::ParsingError { positives, .. } = &error.variant {
        for words in positives.iter().rev().map(|rule| S::describe(*rule)) {
            if !words.is_empty() && !expected.contains(&words) {
                expected.insert(0, words);
            }
        }
    }
    // "... or the end" reads better than "the end or ...".
    expected.sort_by_key(|words| *words == "the end");
    let expected = match expected.split_last() {
        Some((last, [])) => (*last).to_owned(),
        Some((last, others)) => format!("{} or {last}", others.join(", ")),
        None => "something else".to_owned(),
    };
    let mut message = match found {
        "" => format!("expected {expected}, found the end"),
        _ => format!("expected {expected}, found `{}`", found.escape_debug()),
    };
    if let Some(hint) = S::hint(found) {
        message = format!("{message}; {hint}");
    }
    ParseError::new(message, start..start + found.len())
}

fn first_token(text: &str) -> &str {
    let word = text.char_indices().take(40).take_while(|(_, c)| c.is_alphanumeric()).last();
    let last = word.or_else(|| text.char_indices().next());
    last.map_or("", |(at, c)| &text[..at + c.len_utf8()])
}

/// The next child, where the grammar says that there is one.
pub(crate) fn next<'a, R: RuleType>(pairs: &mut impl Iterator<Item = Pair<'a, R>>) -> Pair<'a, R> {
    pairs.next().expect("the grammar requires this part")
}

pub(crate) fn comparison(symbol: &str) -> Comparison {
    let known = Comparison::SYMBOLS.iter().find(|(_, known)| *known == symbol);
    known.expect("the grammar allows only these symbols").0
}

pub(crate) fn bound(text: &str, span: pest::Span<'_>) -> Result<Bound, ParseError> {
    Bound::new(text).ok_or_else(|| {
        ParseError::at(format!("expected a number or a version, found `{text}`"), span)
    })
}

pub(crate) fn whole_number<R: RuleType>(pair: &Pair<'_, R>, max: u32) -> Result<u32, ParseError> {
    let text = pair.as_str();
    text.parse().ok().filter(|number| *number <= max).ok_or_else(|| {
        ParseError::at(
            format!("expected a whole number up to {max}, found `{text}`"),
            pair.as_span(),
        )
    })
}
