//! What holds for a constraint in any dialect.

use heddle_grammar::{Dialect, Expr, ParseError, parse};

/// The text either parses and survives the printer, or has an error that points into it.
pub fn check(text: &str, dialect: Dialect) {
    match parse(text, dialect) {
        Ok(expr) => check_round_trip(&expr),
        Err(error) => check_error(text, &error),
    }
}

/// The printer writes the native dialect, which must read back as the same tree.
pub fn check_round_trip(expr: &Expr) {
    let printed = expr.to_string();
    assert_eq!(parse(&printed, Dialect::Native).as_ref(), Ok(expr), "printed as {printed}");
}

pub fn check_error(text: &str, error: &ParseError) {
    assert!(text.get(error.span()).is_some(), "{error:?} points outside the text");
}
