//! The pods that a gang cannot do without.

use std::collections::BTreeMap;

/// So many pods in all, and so many of some roles among them.
#[derive(Clone, Default)]
pub(super) struct Quorum {
    total: usize,
    by_role: BTreeMap<String, usize>,
}

impl Quorum {
    pub(super) fn new(total: usize, by_role: BTreeMap<String, usize>) -> Self {
        Self { total: total.max(by_role.values().sum()), by_role }
    }

    pub(super) fn total(&self) -> usize {
        self.total
    }

    /// What is still lacking once pods of these roles are there.
    pub(super) fn less<'a>(&self, roles: impl IntoIterator<Item = &'a str>) -> Self {
        let Self { mut total, mut by_role } = self.clone();
        for role in roles {
            total = total.saturating_sub(1);
            if let Some(least) = by_role.get_mut(role) {
                *least = least.saturating_sub(1);
            }
        }
        Self::new(total, by_role)
    }

    /// For pods of these roles, whether each is among the first that go toward it.
    pub(super) fn pick(&self, roles: &[&str]) -> Vec<bool> {
        let mut by_role = self.by_role.clone();
        let mut of_any_role = self.total - by_role.values().sum::<usize>();
        let take_one = |left: &mut usize| std::mem::replace(left, left.saturating_sub(1)) > 0;
        let picks = roles
            .iter()
            .map(|role| by_role.get_mut(*role).is_some_and(take_one) || take_one(&mut of_any_role));
        picks.collect()
    }
}
