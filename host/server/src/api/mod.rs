//! What the API answers. The comments here are the OpenAPI document's. Times are in seconds since
//! the Unix epoch, and quantities are spelled as in a scenario.

mod cluster;
mod jobs;
mod policies;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

pub(crate) use self::cluster::*;
pub(crate) use self::jobs::*;
pub(crate) use self::policies::*;
use crate::error::{Error, Result};

const DEFAULT_PAGE: usize = 100;
const MAX_PAGE: usize = 1000;

pub(crate) type Quantities = BTreeMap<String, String>;

/// Part of a list.
#[derive(Serialize, ToSchema)]
pub(crate) struct Page<T> {
    pub(crate) items: Vec<T>,
    /// The `after` of the next page. It is null on the last; a short page need not be the last.
    pub(crate) next: Option<String>,
}

#[derive(Clone, Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub(crate) struct Paging {
    /// The `next` of the page before.
    pub(crate) after: Option<String>,
    /// The most items, from 1 to 1000. The default is 100.
    pub(crate) limit: Option<usize>,
}

impl Paging {
    pub(crate) fn limit(&self) -> Result<usize> {
        let limit =
            Some(self.limit.unwrap_or(DEFAULT_PAGE)).filter(|it| (1..=MAX_PAGE).contains(it));
        limit.ok_or_else(|| Error::invalid(format!("`limit` is from 1 to {MAX_PAGE}")))
    }

    pub(crate) fn after(&self) -> &str {
        self.after.as_deref().unwrap_or_default()
    }

    /// Takes a page from items that follow `after`, in the order of their keys.
    pub(crate) fn take<K: ToString, T>(
        &self,
        items: impl IntoIterator<Item = (K, T)>,
    ) -> Result<Page<T>> {
        let limit = self.limit()?;
        let mut items = Vec::from_iter(items.into_iter().take(limit + 1));
        let next = (items.len() > limit).then(|| items[limit - 1].0.to_string());
        items.truncate(limit);
        Ok(Page { items: items.into_iter().map(|(_, item)| item).collect(), next })
    }

    /// Takes a page from a whole list.
    pub(crate) fn select<T>(
        &self,
        mut items: Vec<T>,
        key: impl Fn(&T) -> String,
    ) -> Result<Page<T>> {
        items.sort_by_cached_key(&key);
        let keyed = items.into_iter().map(|item| (key(&item), item));
        self.take(keyed.filter(|(key, _)| key.as_str() > self.after()))
    }
}

/// A line of the event stream.
#[derive(Clone, Default, Serialize, Deserialize, ToSchema)]
pub(crate) struct Event {
    /// Rises by one with each event.
    pub(crate) id: i64,
    pub(crate) at: f64,
    /// Such as `placed`, `evicting` or `finished`.
    pub(crate) event: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) job: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) user: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) task: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) index: Option<u32>,
    /// The id of the run's `placed` event.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) run: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) node: Option<String>,
    /// The node's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) partition: Option<String>,
    /// The partition that the task belongs to, or that all of the job's tasks do.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) home: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) borrowed: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) devices: Option<Devices>,
    /// The slot of the policy that it is about.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) policy: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) state: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) level: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) reason: Option<String>,
    /// The job for which room is made.
    #[serde(skip_serializing_if = "Option::is_none", rename = "for")]
    pub(crate) beneficiary: Option<String>,
    /// When a grace ends.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) due: Option<f64>,
}

impl Event {
    pub(crate) fn new(event: &str) -> Self {
        Self { event: event.into(), ..Self::default() }
    }

    pub(crate) fn on_node(event: &str, node: &str) -> Self {
        Self { node: Some(node.into()), ..Self::new(event) }
    }

    pub(crate) fn because(self, reason: impl ToString) -> Self {
        Self { reason: Some(reason.to_string()), ..self }
    }
}

/// One change by an operator, an owner or the server itself.
#[derive(Serialize, Deserialize, ToSchema)]
pub(crate) struct AuditEntry {
    pub(crate) at: f64,
    /// A token's name, `(file)` or `(server)`.
    pub(crate) by: String,
    pub(crate) action: String,
    pub(crate) subject: String,
    pub(crate) detail: String,
}
