//! Config values, spelled as in scenario files.

use std::collections::BTreeMap;

use heddle_units::{Quantity, Share};
use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use crate::View;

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
                Kind::Share(share.parse().map_err(D::Error::custom)?)
            }
        };
        Ok(Self(kind))
    }
}
