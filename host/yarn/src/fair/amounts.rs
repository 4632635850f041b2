//! `minResources`, `maxResources` and their like.

use std::collections::BTreeMap;

use heddle_units::Quantity;

use super::element::Element;
use crate::configuration::float;
use crate::{Result, resource_name};

const FORMS: &str =
    "`4096 mb, 2 vcores`, `memory-mb=4096, vcores=2`, `50%` and `50% memory, 25% cpu`";

/// Stands for every resource.
pub(super) const EVERY: &str = "*";

/// By Heddle's names of the resources.
pub(super) enum Amounts {
    Absolute(BTreeMap<String, Quantity>),
    /// Of the cluster. One key may be [`EVERY`].
    Percent(BTreeMap<String, f64>),
}

impl Amounts {
    pub(super) fn read(element: &Element<'_>) -> Result<Self> {
        let text = element.text.trim();
        let refuse = || element.error(format!("`{text:.60}` is none of {FORMS}"));
        let pairs = pairs(text).ok_or_else(refuse)?;
        if text.contains('%') {
            let percent = |text: &str| float(text.strip_suffix('%')?).filter(|it| *it >= 0.0);
            let each = pairs
                .into_iter()
                .map(|(name, text)| Some((name, percent(text.trim())?.min(100.0))));
            return each.collect::<Option<_>>().map(Self::Percent).ok_or_else(refuse);
        }
        let mut amounts = BTreeMap::new();
        for (name, text) in pairs {
            // Hadoop drops what follows a point.
            let whole = text.trim().split('.').next().and_then(|it| it.parse::<u32>().ok());
            let unit = if name == "memory" { "Mi" } else { "" };
            let amount = whole.and_then(|whole| format!("{whole}{unit}").parse().ok());
            amounts.insert(name, amount.ok_or_else(refuse)?);
        }
        Ok(Self::Absolute(amounts))
    }
}

/// Each resource with its number, and with its sign of percent if it has one.
fn pairs(text: &str) -> Option<Vec<(String, String)>> {
    if text.contains('=') {
        let pair = |part: &str| {
            let (name, value) = part.split_once('=')?;
            Some((resource_name(name.trim()).to_owned(), value.to_owned()))
        };
        return text.split(',').map(pair).collect();
    }
    if text.ends_with('%') && !text.contains(',') {
        return Some(vec![(EVERY.into(), text.into())]);
    }
    // The older forms have each number before its word, in either order, with or without a comma.
    let text = text.to_lowercase().replace(',', " ");
    let words = if text.contains('%') {
        [("memory", "memory"), ("cpu", "cpu")]
    } else {
        [("mb", "memory"), ("vcores", "cpu")]
    };
    let pair = |(word, name): (&str, &str)| {
        let (before, _) = text.split_once(word)?;
        let number = before.rsplit(|it: char| it.is_alphabetic()).next()?;
        Some((name.to_owned(), number.replace(' ', "")))
    };
    words.into_iter().map(pair).collect()
}
