//! Cuts lists into pages.

use serde::Deserialize;
use utoipa::IntoParams;

use crate::api::Page;
use crate::error::{Error, Result};

const DEFAULT_PAGE: usize = 100;
const MAX_PAGE: usize = 1000;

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
