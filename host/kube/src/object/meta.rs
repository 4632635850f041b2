//! The parts that all objects have.

use std::collections::BTreeMap;

use heddle_core::Time;
use k8s_openapi::jiff::Timestamp;
use serde::{Deserialize, Deserializer};

use super::Key;

/// An object as the API server sends it.
#[derive(Deserialize)]
#[serde(bound = "Spec: Deserialize<'de> + Default, Status: Deserialize<'de> + Default")]
pub(super) struct Sent<Spec, Status = Nothing> {
    pub(super) metadata: Meta,
    #[serde(default, deserialize_with = "or_default")]
    pub(super) spec: Spec,
    #[serde(default, deserialize_with = "or_default")]
    pub(super) status: Status,
}

/// A map of which nothing is read.
#[derive(Default, Deserialize)]
pub(super) struct Nothing {}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Meta {
    pub(super) name: String,
    pub(super) namespace: Option<String>,
    #[serde(default)]
    pub(super) uid: String,
    #[serde(default)]
    pub(super) generation: i64,
    #[serde(default, deserialize_with = "or_default")]
    pub(super) labels: BTreeMap<String, String>,
    #[serde(default, deserialize_with = "or_default")]
    pub(super) annotations: BTreeMap<String, String>,
    owner_references: Option<Vec<Owner>>,
    creation_timestamp: Option<Stamp>,
    deletion_timestamp: Option<Stamp>,
}

#[derive(Clone, PartialEq, Eq, Deserialize)]
pub(crate) struct Owner {
    pub(crate) kind: String,
    #[serde(default)]
    pub(crate) name: String,
    #[serde(default)]
    pub(crate) uid: String,
    controller: Option<bool>,
}

/// Kubernetes takes times that no clock here can hold, such as the last second of the year 9999.
#[derive(Deserialize)]
pub(super) struct Stamp(String);

impl Stamp {
    pub(super) fn time(&self) -> Option<Time> {
        parse_time(&self.0)
    }
}

pub(super) fn parse_time(text: &str) -> Option<Time> {
    Some(Time::from_millis(text.parse::<Timestamp>().ok()?.as_millisecond().try_into().ok()?))
}

impl Meta {
    pub(super) fn key(&self, is_namespaced: bool) -> Key {
        if is_namespaced {
            format!("{}/{}", self.namespace.as_deref().unwrap_or("default"), self.name).into()
        } else {
            self.name.as_str().into()
        }
    }

    pub(super) fn created(&self) -> Time {
        self.creation_timestamp.as_ref().and_then(Stamp::time).unwrap_or_default()
    }

    pub(super) fn is_terminating(&self) -> bool {
        self.deletion_timestamp.is_some()
    }

    pub(super) fn controller(&self) -> Option<&Owner> {
        self.owner_references.iter().flatten().find(|owner| owner.controller == Some(true))
    }
}

/// Go writes an empty list or map as `null`.
pub(super) fn or_default<'de, T: Deserialize<'de> + Default, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<T, D::Error> {
    Ok(Option::deserialize(deserializer)?.unwrap_or_default())
}
