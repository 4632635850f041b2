//! What a test makes of one attribute value.

use std::borrow::Cow;
use std::cmp::Ordering;

use heddle_grammar::{Bound, Expr, Version};
use heddle_units::Quantity;

use crate::api::{AttributeType, Error};

/// YAML and spreadsheets also write `True` and `TRUE`.
pub(super) fn as_bool(text: &str) -> Option<bool> {
    if text.eq_ignore_ascii_case("true") {
        Some(true)
    } else if text.eq_ignore_ascii_case("false") {
        Some(false)
    } else {
        None
    }
}

pub(super) fn is_a(value_type: AttributeType, text: &str) -> bool {
    match value_type {
        AttributeType::Bool => as_bool(text).is_some(),
        AttributeType::Number => text.parse::<Quantity>().is_ok(),
        AttributeType::Version => Version::parse(text).is_some(),
        AttributeType::String => true,
    }
}

pub(super) fn noun(value_type: AttributeType) -> &'static str {
    match value_type {
        AttributeType::Bool => "a boolean",
        AttributeType::Number => "a number",
        AttributeType::Version => "a version",
        AttributeType::String => "a string",
    }
}

pub(super) fn check_value(
    key: &str,
    text: &str,
    declared: Option<AttributeType>,
) -> Result<(), Error> {
    match declared.filter(|value_type| !is_a(*value_type, text)) {
        Some(value_type) => {
            let cause = format!("`{key}` is declared {}, which `{text}` is not", noun(value_type));
            Err(Error::invalid(key, cause))
        }
        None => Ok(()),
    }
}

/// The type as which `<` and its kin compare: the declared one, or else the literal's.
pub(super) fn order_type(bound: &Bound, declared: Option<AttributeType>) -> AttributeType {
    declared.unwrap_or(match bound.number() {
        Some(_) => AttributeType::Number,
        None => AttributeType::Version,
    })
}

pub(super) fn compare(text: &str, bound: &Bound, value_type: AttributeType) -> Option<Ordering> {
    match value_type {
        AttributeType::Number => Some(text.parse::<Quantity>().ok()?.cmp(&bound.number()?)),
        AttributeType::Version => Some(Version::parse(text)?.cmp(bound.version()?)),
        AttributeType::Bool | AttributeType::String => None,
    }
}

/// Whether nothing but the same text can equal `literal`.
pub(super) fn has_one_spelling(literal: &str, declared: Option<AttributeType>) -> bool {
    declared.map_or(as_bool(literal).is_none(), |value_type| value_type == AttributeType::String)
}

fn equals(text: &str, literal: &str, declared: Option<AttributeType>) -> bool {
    match declared {
        _ if has_one_spelling(literal, declared) => text == literal,
        Some(AttributeType::Number) => text.parse::<Quantity>().ok() == literal.parse().ok(),
        Some(AttributeType::Version) => Version::parse(text) == Version::parse(literal),
        _ => as_bool(text) == as_bool(literal),
    }
}

/// Whether a test of one attribute accepts a node on which that has the value `text`.
pub(super) fn accepts(test: &Expr, text: &str, declared: Option<AttributeType>) -> bool {
    match test {
        Expr::Has(_) => true,
        Expr::Flag(_) => as_bool(text) == Some(true),
        Expr::OneOf(_, literals) => literals.iter().any(|literal| equals(text, literal, declared)),
        Expr::Order(_, comparison, bound) => compare(text, bound, order_type(bound, declared))
            .is_some_and(|it| comparison.accepts(it)),
        Expr::Matches(_, pattern) => pattern.is_match(text),
        _ => false,
    }
}

/// Evaluates an expression, given the result of each of its tests.
pub(crate) fn evaluate(expr: &Expr, passes: &impl Fn(&Expr) -> bool) -> bool {
    match expr {
        Expr::Constant(value) => *value,
        Expr::Not(inner) => !evaluate(inner, passes),
        Expr::All(parts) => parts.iter().all(|part| evaluate(part, passes)),
        Expr::Any(parts) => parts.iter().any(|part| evaluate(part, passes)),
        test => passes(test),
    }
}

/// Evaluates an expression on the values that `read` gives.
pub(super) fn holds<'a>(
    expr: &Expr,
    declared: &impl Fn(&str) -> Option<AttributeType>,
    read: &impl Fn(&str) -> Option<Cow<'a, str>>,
) -> bool {
    evaluate(expr, &|test| {
        let Some(key) = test.key() else { return false };
        read(key).is_some_and(|text| accepts(test, &text, declared(key)))
    })
}
