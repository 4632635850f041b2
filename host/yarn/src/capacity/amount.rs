//! A `capacity` or a `maximum-capacity`.

use heddle_units::Quantity;
use indexmap::IndexMap;
use serde_json::Value;

use crate::configuration::{Setting, float};
use crate::{Result, resource_name};

const MAX_WEIGHT: f64 = 10_000.0;

#[derive(Clone, PartialEq)]
pub(super) enum Amount {
    Percent(f64),
    Weight(f64),
    Absolute(Quantity),
    /// By Heddle's names of the resources.
    Each(IndexMap<String, Amount>),
}

impl Amount {
    /// In legacy mode a list has absolute amounts only.
    pub(super) fn read(setting: &Setting<'_>, is_legacy: bool) -> Result<Self> {
        let text = setting.value.trim();
        let read = match text.strip_prefix('[').and_then(|it| it.strip_suffix(']')) {
            Some(list) => list
                .split(',')
                .map(|it| entry(it, is_legacy))
                .collect::<Result<_, _>>()
                .map(Self::Each),
            None => text.strip_suffix('w').map_or_else(|| percent(text), weight),
        };
        read.map_err(|cause| setting.error(cause))
    }

    pub(super) fn percent(&self) -> f64 {
        if let Self::Percent(percent) = self { *percent } else { 0.0 }
    }

    /// Those of a list.
    pub(super) fn absolutes(&self) -> impl Iterator<Item = (&str, Quantity)> {
        let all = if let Self::Each(all) = self { Some(all) } else { None };
        all.into_iter().flatten().filter_map(|(name, it)| {
            if let Self::Absolute(it) = it { Some((name.as_str(), *it)) } else { None }
        })
    }

    pub(super) fn has_weight(&self) -> bool {
        matches!(self, Self::Weight(_))
            || matches!(self, Self::Each(all) if all.values().any(Self::has_weight))
    }

    /// As a scenario writes it.
    pub(super) fn to_value(&self) -> Value {
        match self {
            Self::Percent(percent) => format!("{}%", decimal(*percent)).into(),
            Self::Weight(weight) => format!("{}w", decimal(*weight)).into(),
            Self::Absolute(amount) => amount.to_string().into(),
            Self::Each(all) => all.iter().map(|(name, it)| (name, it.to_value())).collect(),
        }
    }
}

pub(crate) fn decimal(number: f64) -> String {
    format!("{:.6}", number.abs()).trim_end_matches('0').trim_end_matches('.').into()
}

fn percent(text: &str) -> Result<Amount, String> {
    let percent = float(text)
        .ok_or_else(|| format!("`{text}` is none of 30, 3w and [memory=4Gi,vcores=4]"))?;
    (0.0..=100.0)
        .contains(&percent)
        .then_some(Amount::Percent(percent))
        .ok_or(format!("`{text}` is not a percentage from 0 to 100"))
}

fn weight(text: &str) -> Result<Amount, String> {
    let weight = float(text).filter(|it| (0.0..=MAX_WEIGHT).contains(it));
    weight.map(Amount::Weight).ok_or(format!("`{text}w` is not a weight from 0 to {MAX_WEIGHT}"))
}

fn entry(text: &str, is_legacy: bool) -> Result<(String, Amount), String> {
    let (name, value) =
        text.split_once('=').ok_or(format!("`{}` is not RESOURCE=AMOUNT", text.trim()))?;
    let (name, value) = (resource_name(name.trim()), value.replace(' ', ""));
    let amount = match (value.strip_suffix('%'), value.strip_suffix('w')) {
        (None, None) => {
            // Memory without a unit is in mebibytes.
            let unit =
                if name == "memory" && !value.ends_with(char::is_alphabetic) { "Mi" } else { "" };
            let amount = format!("{value}{unit}").parse().ok().filter(|it| *it >= Quantity::ZERO);
            amount
                .map(Amount::Absolute)
                .ok_or(format!("`{value}` is not an amount such as 4096 or 4Gi"))
        }
        _ if is_legacy => {
            Err(format!("`{value}` within a list needs legacy-queue-mode.enabled=false"))
        }
        (Some(text), _) => percent(text),
        (_, Some(text)) => weight(text),
    };
    Ok((name.into(), amount?))
}
