//! What a [`Portion`] comes to, and how siblings divide a guarantee under [`Guarantees::Yarn`].

use heddle_units::Quantity;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::ids::{AccountId, PartitionId, QueueId, ResourceId};
use crate::resources::{Amounts, MAX_UNITS};
use crate::{Guarantees, Part, Portion, Scheduler};

/// Weights and factors count in thousandths.
const FINE: u32 = 1000;

/// A parent's guarantee, and each child's part of that.
pub(crate) type Division = (Amounts, FxHashMap<QueueId, Amounts>);

impl Portion {
    /// Why it cannot be a `guarantee`, a `limit` or a `user-limit`, whichever `key` is.
    pub(super) fn misuse(&self, key: &str, rule: Guarantees) -> Option<&'static str> {
        let parts = match self {
            Self::Parts(parts) => Vec::from_iter(parts.values().copied()),
            Self::Weight(weight) => vec![Part::Weight(*weight)],
            Self::Times(factor) if key == "user-limit" => {
                return factor
                    .to_units(FINE)
                    .is_none_or(|it| it == 0)
                    .then_some("needs a factor above 0");
            }
            Self::Times(_) => return Some("cannot be a multiple; only a `user-limit` can"),
            _ => return None,
        };
        let mut weights =
            parts.iter().filter_map(|it| if let Part::Weight(it) = it { Some(it) } else { None });
        match key {
            "guarantee" if rule == Guarantees::Strict => {
                Some("has this form only under `scheduler.guarantees: yarn`")
            }
            "guarantee" => weights
                .any(|it| !(Quantity::ZERO..=10_000.into()).contains(it))
                .then_some("needs weights from 0 to 10000"),
            _ => weights.next().map(|_| "cannot be a weight"),
        }
    }

    /// The resources that it names, with their amounts or else zero.
    pub(super) fn named(&self) -> crate::Resources {
        match self {
            Self::Resources(resources) => resources.clone(),
            Self::Parts(parts) => {
                let amount =
                    |part: &Part| if let Part::Amount(it) = part { *it } else { Quantity::ZERO };
                parts.iter().map(|(name, part)| (name.clone(), amount(part))).collect()
            }
            _ => Default::default(),
        }
    }

    fn part(&self, resource: &str) -> Option<Part> {
        match self {
            Self::Share(share) => Some(Part::Share(*share)),
            Self::Weight(weight) => Some(Part::Weight(*weight)),
            Self::Resources(resources) => resources.get(resource).copied().map(Part::Amount),
            Self::Parts(parts) => parts.get(resource).copied(),
            Self::Times(_) => None,
        }
    }
}

fn scaled(amount: i64, by: i128, over: i128) -> i64 {
    (i128::from(amount) * by / over.max(1)).min(MAX_UNITS.into()) as i64
}

impl Scheduler {
    /// Shares are of `whole`, and multiples of `guarantee`.
    pub(super) fn resolve(
        &self,
        portion: Option<&Portion>,
        whole: &Amounts,
        guarantee: &Amounts,
    ) -> Amounts {
        let Some(portion) = portion else { return Amounts::default() };
        if let Portion::Times(factor) = portion {
            let factor = factor.to_units(FINE).unwrap_or(0).into();
            return guarantee
                .iter()
                .map(|(id, units)| (id, self.whole_units(id, scaled(units, factor, FINE.into()))))
                .collect();
        }
        let each = self.kinds.ids().filter_map(|id| match portion.part(self.kinds.name(id))? {
            Part::Amount(amount) => Some((id, amount.to_units(self.kinds.scale(id))?)),
            Part::Share(share) => Some((id, share.of(whole.find(id)?.unsigned_abs()) as i64)),
            Part::Weight(_) => None,
        });
        each.collect()
    }

    /// YARN counts in mebibytes, cores and devices.
    fn grain(&self, resource: ResourceId) -> i64 {
        if self.kinds.scale(resource) == 1 { 1 << 20 } else { self.kinds.scale(resource).into() }
    }

    /// Rounded up.
    fn whole_units(&self, resource: ResourceId, units: i64) -> i64 {
        units.unsigned_abs().next_multiple_of(self.grain(resource).unsigned_abs()) as i64
    }

    /// A child's guarantee. Its siblings' are found with it, and kept until the parent's changes.
    pub(super) fn divided(
        &mut self,
        parent: AccountId,
        child: QueueId,
        partition: PartitionId,
        whole: &Amounts,
    ) -> Amounts {
        if self.accounts[parent].division.as_ref().is_none_or(|it| it.0 != *whole) {
            let name = self.partition_name(partition);
            let children = self.queues[self.accounts[parent].queue]
                .children
                .iter()
                .filter(|it| self.queues[**it].may_call_home(name));
            let portions = Vec::from_iter(children.filter_map(|it| {
                Some((*it, self.queues[*it].config.guarantee.in_partition(name)?))
            }));
            let mut parts = FxHashMap::<QueueId, Amounts>::default();
            let (memory, others): (Vec<_>, Vec<_>) =
                whole.iter().partition(|(id, _)| self.kinds.name(*id) == "memory");
            let mut without_memory = FxHashSet::default();
            for (id, units) in memory.into_iter().chain(others) {
                let name = self.kinds.name(id);
                let claims = portions.iter().filter(|(queue, _)| !without_memory.contains(queue));
                let claims = claims.filter_map(|(queue, it)| Some((*queue, it.part(name)?)));
                for (queue, grains) in
                    divide(units / self.grain(id), claims.collect(), |it| self.grains(id, it))
                {
                    parts.entry(queue).or_default().add(id, grains * self.grain(id));
                    without_memory.extend((name == "memory" && grains == 0).then_some(queue));
                }
            }
            self.accounts.all[parent].division = Some(Box::new((whole.clone(), parts)));
        }
        let parts = self.accounts[parent].division.as_ref().map(|it| &it.1);
        parts.and_then(|it| it.get(&child)).cloned().unwrap_or_default()
    }

    fn grains(&self, resource: ResourceId, amount: Quantity) -> i64 {
        amount.to_units(self.kinds.scale(resource)).unwrap_or(0) / self.grain(resource)
    }
}

/// Amounts come first, and shrink alike if they are too much. Shares are of what those leave, and
/// weights divide what is left after that.
fn divide(
    whole: i64,
    claims: Vec<(QueueId, Part)>,
    grains: impl Fn(Quantity) -> i64,
) -> Vec<(QueueId, i64)> {
    let (mut parts, mut left) = (Vec::new(), whole);
    for turn in 0..3 {
        let own = Vec::from_iter(claims.iter().filter_map(|(queue, part)| match (turn, *part) {
            (0, Part::Amount(amount)) => Some((*queue, grains(amount))),
            (1, Part::Share(share)) => Some((*queue, share.of(left.unsigned_abs()) as i64)),
            (2, Part::Weight(weight)) => Some((*queue, weight.to_units(FINE)?)),
            _ => None,
        }));
        let (sum, before) = (own.iter().map(|(_, it)| i128::from(*it)).sum::<i128>(), left);
        for (queue, claim) in own {
            let wanted = match turn {
                0 if sum > before.into() => scaled(before, claim.into(), sum),
                // To the nearest, so that the last turn leaves little over.
                2 => (scaled(2 * before, claim.into(), sum) + 1) / 2,
                _ => claim,
            };
            parts.push((queue, wanted.min(left)));
            left -= wanted.min(left);
        }
    }
    parts
}
