//! Each key's values by their spelling, so that a pattern such as `^gpu-` tests only those that start so.

use rustc_hash::FxHashMap;

use super::Attributes;
use crate::ids::{KeyId, ValueId};

#[derive(Default)]
pub(super) struct SortedTexts {
    by_key: FxHashMap<KeyId, Vec<ValueId>>,
}

impl SortedTexts {
    pub(super) fn starting_with(
        &mut self,
        key: KeyId,
        prefix: &str,
        attributes: &Attributes,
    ) -> &[ValueId] {
        let text = |value: &ValueId| attributes.value_text(key, *value);
        let values = self.by_key.entry(key).or_default();
        // A key only ever gains values.
        if values.len() < attributes.value_count(key) {
            values.extend((values.len()..attributes.value_count(key)).map(ValueId::at));
            values.sort_by_key(text);
        }
        let from_prefix = &values[values.partition_point(|value| text(value) < prefix)..];
        &from_prefix[..from_prefix.partition_point(|value| text(value).starts_with(prefix))]
    }
}
