//! Config values, spelled as in scenario files.

use std::collections::BTreeMap;
use std::fmt;

use heddle_units::{Quantity, Share};
use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use crate::View;
use crate::v0_2::{self, Amounts};

/// Reads a config. An error names the path of the value at fault, such as `loans[0].max`.
pub fn parse<T: DeserializeOwned>(json: &str) -> Result<T, String> {
    let mut deserializer = serde_json::Deserializer::from_str(json);
    serde_path_to_error::deserialize(&mut deserializer).map_err(|error| {
        // A position in JSON that the operator never wrote would mislead.
        let message = error.to_string();
        let cause = message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause);
        cause.to_owned()
    })
}

pub(crate) fn text<E: Error>(value: Value, expected: &str) -> Result<String, E> {
    match value {
        Value::String(text) => Ok(text),
        Value::Number(number) => Ok(number.to_string()),
        other => Err(E::custom(format!("expected {expected}, found {other}"))),
    }
}

/// A duration such as `15s`, in milliseconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Millis(pub u64);

impl<'de> Deserialize<'de> for Millis {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = text(Value::deserialize(deserializer)?, "a duration")?;
        let duration = heddle_units::parse_duration(&text).map_err(D::Error::custom)?;
        Ok(Self(duration.as_millis() as u64))
    }
}

/// A duration such as `15s`. It displays in the same way, as an answer of 0.2 needs it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Duration(pub std::time::Duration);

impl Duration {
    /// So many seconds, rounded up to the millisecond. Less than none is none.
    pub fn seconds(seconds: f64) -> Self {
        // The margin keeps a float's last digit from adding a millisecond.
        Self(std::time::Duration::from_millis((seconds * 1000.0 - 0.01).ceil() as u64))
    }

    /// With their fraction.
    pub fn as_seconds(self) -> f64 {
        self.0.as_secs_f64()
    }
}

impl<'de> Deserialize<'de> for Duration {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Millis(millis) = Millis::deserialize(deserializer)?;
        Ok(Self(std::time::Duration::from_millis(millis)))
    }
}

impl fmt::Display for Duration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&heddle_units::format_duration(self.0))
    }
}

/// One name or a list of names.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Names(pub Vec<String>);

impl<'de> Deserialize<'de> for Names {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let values = match Value::deserialize(deserializer)? {
            Value::Array(values) => values,
            value => vec![value],
        };
        values.into_iter().map(|value| text(value, "a name")).collect::<Result<_, _>>().map(Self)
    }
}

/// Part of a partition: a share such as `50%`, or resources such as `{gpu: 4}`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Portion(Kind);

#[derive(Clone, Debug, PartialEq, Eq)]
enum Kind {
    Share(Share),
    Resources(BTreeMap<String, Quantity>),
}

impl Portion {
    /// The amounts that this is of `capacity`, with `otherwise` for a resource that it leaves out.
    pub fn of(&self, capacity: &[u64], view: &View, otherwise: u64) -> Vec<u64> {
        let amounts = view.resources.iter().zip(capacity).map(|(kind, capacity)| match &self.0 {
            Kind::Share(share) => share.of(*capacity),
            Kind::Resources(resources) => resources.get(&kind.name).map_or(otherwise, |quantity| {
                quantity.to_units(kind.scale).map_or(u64::MAX, i64::unsigned_abs)
            }),
        });
        amounts.collect()
    }

    /// How much this is of a resource of which there is `capacity`, in thousandths at the finest.
    /// `None` if it leaves the resource out.
    pub fn amount(&self, resource: &str, capacity: f64) -> Option<f64> {
        const PARTS: u64 = 100_000_000;
        match &self.0 {
            Kind::Share(share) => {
                let thousandths =
                    (capacity * 1000.0).round() * share.of(PARTS) as f64 / PARTS as f64;
                Some(thousandths.floor() / 1000.0)
            }
            Kind::Resources(resources) => resources.get(resource).map(|quantity| quantity.to_f64()),
        }
    }

    /// As the limit of a grant from `lender`.
    pub fn caps(&self, lender: &v0_2::Partition) -> Vec<v0_2::Cap> {
        match &self.0 {
            Kind::Share(share) => vec![v0_2::Cap::new("*", share)],
            Kind::Resources(resources) => {
                // The cluster may not know a resource that this lender lacks.
                let present = resources.iter().filter(|(name, _)| lender.capacity.of(name) > 0.0);
                present.map(|(name, quantity)| v0_2::Cap::new(name, quantity)).collect()
            }
        }
    }

    /// The resources that it names.
    pub fn resources(&self) -> Vec<String> {
        match &self.0 {
            Kind::Share(_) => Vec::new(),
            Kind::Resources(resources) => resources.keys().cloned().collect(),
        }
    }
}

impl<'de> Deserialize<'de> for Portion {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let quantity = |value| {
            let text = text(value, "a quantity")?;
            match text.parse().map_err(D::Error::custom)? {
                quantity if quantity >= Quantity::ZERO => Ok(quantity),
                _ => Err(D::Error::custom(format!("`{text}` is negative"))),
            }
        };
        let kind = match Value::deserialize(deserializer)? {
            Value::Object(map) => {
                let entries = map.into_iter().map(|(name, value)| Ok((name, quantity(value)?)));
                Kind::Resources(entries.collect::<Result<_, _>>()?)
            }
            value => {
                let text = text(value, "a share or resources")?;
                let share = if text == "0" { "0%" } else { &text };
                let hint = if share.ends_with('%') {
                    ""
                } else {
                    "; write a share such as 50%, or resources such as {gpu: 8}"
                };
                Kind::Share(
                    share.parse().map_err(|error| D::Error::custom(format!("{error}{hint}")))?,
                )
            }
        };
        Ok(Self(kind))
    }
}
