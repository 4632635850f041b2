//! Heddle's constraint language: three dialects, one syntax tree. This crate knows no cluster.
//!
//! ```
//! use heddle_grammar::{Dialect, parse};
//!
//! let native = parse("env == prod and not has(spot)", Dialect::Native).unwrap();
//! assert_eq!(parse("env=prod,!spot", Dialect::K8s).unwrap(), native);
//! assert_eq!(native.to_string(), "env == prod && !has(spot)");
//! ```

mod ast;
mod caseless;
mod error;
mod k8s;
mod native;
mod print;
mod suggest;
mod syntax;
mod version;
mod yarn;

pub use ast::{Bound, Comparison, Count, Expr, Namespace, Pattern, Skew};
pub use error::ParseError;
pub use suggest::did_you_mean;
pub use version::Version;
pub use yarn::{SpecEntry, parse_yarn_spec};

/// The longest expression, in bytes.
pub const MAX_LENGTH: usize = 256 * 1024;

/// The deepest nesting of brackets and negations.
pub const MAX_DEPTH: usize = 64;

/// A way of writing constraints.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Dialect {
    /// Heddle's own: `ssd && zone != east`.
    Native,
    /// Hadoop YARN's placement specs: `NOTIN,NODE,web`.
    Yarn,
    /// Kubernetes label selectors: `env=prod,tier notin (db)`.
    K8s,
}

/// Parses one constraint. For a YARN spec of several entries, use [`parse_yarn_spec`].
pub fn parse(text: &str, dialect: Dialect) -> Result<Expr, ParseError> {
    match dialect {
        Dialect::Native => native::parse(text, &[]),
        Dialect::K8s => k8s::parse(text),
        Dialect::Yarn => match <[SpecEntry; 1]>::try_from(parse_yarn_spec(text)?) {
            Ok([entry]) => Ok(entry.constraint),
            Err(entries) => Err(ParseError::new(
                format!("expected one constraint, found {} entries", entries.len()),
                0..text.len(),
            )),
        },
    }
}

/// Parses the native dialect, where `<` and its kin compare each of `keys` with a duration.
///
/// ```
/// use heddle_grammar::{Expr, parse_with_durations};
///
/// let Ok(Expr::Order(_, _, bound)) = parse_with_durations("age <= 90m", &["age"]) else { panic!() };
/// assert_eq!(bound.duration().unwrap().as_secs(), 5400);
/// assert!(parse_with_durations("age <= 90", &["age"]).is_err());
/// assert!(parse_with_durations("size <= 2h", &["age"]).is_err());
/// ```
pub fn parse_with_durations(text: &str, keys: &[&str]) -> Result<Expr, ParseError> {
    native::parse(text, keys)
}
