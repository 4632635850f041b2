//! How many pods a gang needs, by Heddle's own labels or by a PodGroup.

use std::collections::BTreeMap;

use heddle_server::embed::Hindrance;

use super::{Lowering, invalid};
use crate::names::{self, GANG_SIZE, JOB, MIN_COUNT, WITHIN};
use crate::object::{Kind, Pod, PodGroup};

/// The most pods in a gang.
const MAX_GANG: u32 = 10_000;

/// What one pod says of its gang.
#[derive(Clone, Copy)]
pub(crate) struct GangTerms<'a> {
    /// How many pods must exist before it starts.
    pub(crate) size: usize,
    /// How many of the pod's own role it cannot do without. `None` is all.
    pub(crate) min_count: Option<usize>,
    /// For a PodGroup, which needs any `size` of its pods and these among them.
    pub(crate) min_by_role: Option<&'a BTreeMap<String, u32>>,
}

impl<'a> Lowering<'a> {
    /// `None` for a pod that is in no gang.
    pub(crate) fn gang_terms(&self, pod: &Pod) -> Result<Option<GangTerms<'a>>, Hindrance> {
        let size = number(GANG_SIZE, pod.labels.get(GANG_SIZE))?;
        let min_count = number(MIN_COUNT, pod.term(MIN_COUNT))?;
        let Some(size) = size.or(min_count) else {
            let terms = self.pod_group_terms(pod)?;
            if terms.is_none() && pod.term(WITHIN).is_some() && pod.gang_marks().is_none() {
                return Err(invalid(format!(
                    "{WITHIN} is for a gang, and needs the label {GANG_SIZE} too"
                )));
            }
            return Ok(terms);
        };
        if pod.job_label().is_none() {
            let key = if pod.labels.get(GANG_SIZE).is_some() { GANG_SIZE } else { MIN_COUNT };
            return Err(invalid(format!("the label {key} needs the label {JOB} too")));
        }
        if min_count.is_some_and(|least| least > size) {
            return Err(invalid(format!("{MIN_COUNT} is more than {GANG_SIZE}")));
        }
        Ok(Some(GangTerms { size, min_count, min_by_role: None }))
    }

    fn pod_group_terms(&self, pod: &Pod) -> Result<Option<GangTerms<'a>>, Hindrance> {
        let Some(group) = self.pod_group(pod)?.filter(|group| group.min_member > 1) else {
            return Ok(None);
        };
        if group.min_member > MAX_GANG {
            return Err(invalid(format!(
                "its PodGroup's `minMember` is over the limit of {MAX_GANG}"
            )));
        }
        let size = group.min_member as usize;
        Ok(Some(GangTerms { size, min_count: None, min_by_role: Some(&group.min_by_role) }))
    }

    /// `None` if it names none, or only ones of kinds that cannot be listed.
    fn pod_group(&self, pod: &Pod) -> Result<Option<&'a PodGroup>, Hindrance> {
        let mut missing = None;
        for (kind, name) in pod.gang_marks().iter().flat_map(|marks| &marks.groups) {
            let key = format!("{}/{name}", pod.namespace());
            match self.mirror.pod_groups.get(kind).and_then(|groups| groups.get(&*key)) {
                Some(group) => return Ok(Some(group)),
                None if self.mirror.unlisted.contains_key(kind) => {}
                None => missing = missing.or(Some((kind, name))),
            }
        }
        missing.map_or(Ok(None), |(kind, name): (&Kind, _)| {
            let message = format!("its PodGroup `{name}` does not exist among {}", kind.resource());
            Err(Hindrance { code: "gang", message })
        })
    }

    /// What a pod asks of a gang that it will not get, if anything.
    pub(crate) fn ignored_gang_marks(&self, pod: &Pod) -> Option<String> {
        let marks = pod.gang_marks()?;
        if pod.labels.get(GANG_SIZE).or(pod.term(MIN_COUNT)).is_some() {
            return None;
        }
        if let Some(group) = self.pod_group(pod).ok()? {
            let has_queue = pod.labels.get(names::QUEUE).is_some();
            let keys = group.ignored.iter().filter(|key| !(**key == "queue" && has_queue));
            let keys = Vec::from_iter(keys.map(|key| format!("`{key}`"))).join(", ");
            return (!keys.is_empty()).then(|| {
                format!("Heddle ignores its PodGroup's {keys}; see {} and {WITHIN}", names::QUEUE)
            });
        }
        let cause = match marks.groups.first() {
            Some((kind, _)) => self.mirror.unlisted.get(kind)?.clone(),
            None => format!("Heddle does not read `{}`", marks.unread?),
        };
        Some(format!(
            "It is placed by itself, not in a gang: {cause}. The labels {JOB} and {GANG_SIZE} make a gang."
        ))
    }
}

fn number(key: &str, text: Option<&str>) -> Result<Option<usize>, Hindrance> {
    let Some(text) = text else { return Ok(None) };
    match text.parse() {
        Ok(number @ 1..=MAX_GANG) => Ok(Some(number as usize)),
        _ => {
            Err(invalid(format!("the label {key} is `{text}`, not a number from 1 to {MAX_GANG}")))
        }
    }
}

/// The node labels of a pod's `heddle/within`, the narrowest first.
pub(crate) fn within_keys(pod: &Pod) -> impl Iterator<Item = &str> {
    let keys = pod.term(WITHIN).into_iter().flat_map(|text| text.split(','));
    keys.map(str::trim).filter(|key| !key.is_empty())
}
