//! `scheduler` and `attributes`.

use std::collections::BTreeMap;

use heddle_core::{AttributeType, Guarantees, Placement, Reclaim, Settings};

use crate::value::{Result, Value};

const KEYS: &[&str] = &[
    "placement",
    "guarantees",
    "reclaim",
    "preemption",
    "grace",
    "max-grace",
    "trust-grace",
    "replan",
    "reserve-after",
    "reserve-for",
    "half-life",
    "locality",
];

pub(super) fn read(value: &Value) -> Result<Settings> {
    let (fields, mut settings) = (value.fields(KEYS)?, Settings::default());
    fields.set("placement", &mut settings.placement, |it| {
        it.choice(&[("pack", Placement::Pack), ("spread", Placement::Spread)])
    })?;
    fields.set("guarantees", &mut settings.guarantees, |it| {
        it.choice(&[("strict", Guarantees::Strict), ("yarn", Guarantees::Yarn)])
    })?;
    fields.set("reclaim", &mut settings.reclaim, reclaim)?;
    fields.set("preemption", &mut settings.preemption, Value::bool)?;
    fields.set("grace", &mut settings.grace, Value::duration)?;
    fields.set("max-grace", &mut settings.max_grace, Value::duration)?;
    fields.set("trust-grace", &mut settings.trust_grace, Value::duration)?;
    fields.set("replan", &mut settings.replan, Value::duration)?;
    fields.set("reserve-after", &mut settings.reserve_after, |after| match after.text()? {
        "never" => Ok(None),
        _ => after.duration().map(Some),
    })?;
    fields.set("reserve-for", &mut settings.reserve_for, Value::duration)?;
    settings.half_life = fields.read("half-life", Value::duration)?;
    if let Some(locality) = fields.read("locality", |it| it.fields(&["rack-after", "any-after"]))? {
        locality.set("rack-after", &mut settings.rack_after, Value::duration)?;
        locality.set("any-after", &mut settings.any_after, Value::duration)?;
    }
    Ok(settings)
}

pub(super) fn reclaim(value: &Value) -> Result<Reclaim> {
    value.choice(&[("first", Reclaim::First), ("last", Reclaim::Last)])
}

pub(super) fn attribute_types(value: &Value) -> Result<BTreeMap<String, AttributeType>> {
    let types = [
        ("bool", AttributeType::Bool),
        ("number", AttributeType::Number),
        ("version", AttributeType::Version),
        ("string", AttributeType::String),
    ];
    value.entries()?.map(|(key, kind)| Ok((key.name()?, kind.choice(&types)?))).collect()
}
