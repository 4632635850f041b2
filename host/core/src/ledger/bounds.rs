//! Works out an account's limit and guarantee in units, from its queue's config and the capacity.

use heddle_units::Quantity;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Accounts;
use crate::amounts::{Amounts, MAX_UNITS, MEMORY};
use crate::api::{Guarantees, Part, Portion};
use crate::ids::{AccountId, QueueId, ResourceId};
use crate::world::{ROOT, ResourceNames, THOUSANDTHS, World};

/// How the children of a queue divide its guarantee under [`Guarantees::Yarn`].
pub(super) struct Division {
    whole: Amounts,
    /// That of the queues.
    revision: u64,
    parts: FxHashMap<QueueId, Amounts>,
}

impl Accounts {
    /// The parent's bounds must be up to date.
    pub(super) fn set_bounds(&mut self, world: &World, id: AccountId) {
        let account = &self[id];
        let (Some(partition), Some(parent)) = (account.partition(), account.parent) else { return };
        let queue_id = account.queue;
        let queue = &world.queues()[queue_id];
        let name = world.partition_name(partition);
        let capacity = world.partition(partition).capacity.clone().without_zeros();

        let parents_limit = self.within_limits(parent, &capacity);
        let parents_guarantee = match self[parent].queue {
            ROOT => capacity.clone(),
            _ => self[parent].guarantee.clone(),
        };
        let is_of_user = account.user.is_some();
        let allowance =
            if is_of_user { queue.config.user_limit.as_ref() } else { Some(&queue.config.limit) };
        let limit = match allowance.and_then(|allowance| allowance.in_partition(name)) {
            Some(portion) => {
                resolve(world.resources(), portion, &parents_limit, &parents_guarantee)
            }
            None => Amounts::default(),
        };

        let can_have_guarantee = !is_of_user && queue.may_call_home(name) && !capacity.is_empty();
        let mut guarantee = Amounts::default();
        if can_have_guarantee && let Some(portion) = queue.config.guarantee.in_partition(name) {
            if world.settings().guarantees == Guarantees::Yarn {
                let division = self.division(world, parent, name, &parents_guarantee);
                for (resource, units) in
                    division.parts.get(&queue_id).into_iter().flat_map(Amounts::iter)
                {
                    let most = limit.find(resource).unwrap_or(parents_limit.get(resource));
                    guarantee.add(resource, units.min(most));
                }
            } else {
                let whole = &parents_guarantee;
                guarantee = resolve(world.resources(), portion, whole, whole);
            }
        }
        self.all[id].limit = limit;
        self.set_guarantee(id, guarantee.without_zeros());
        self.mark_changed(id);
    }

    /// Whether the config gives an account's own limit in a resource as an amount.
    pub(crate) fn limits_to_amount(
        &self,
        world: &World,
        id: AccountId,
        resource: ResourceId,
    ) -> bool {
        let account = &self[id];
        let config = &world.queues()[account.queue].config;
        let allowance =
            if account.user.is_some() { config.user_limit.as_ref() } else { Some(&config.limit) };
        let portion = allowance
            .zip(account.partition())
            .and_then(|(allowance, id)| allowance.in_partition(world.partition_name(id)));
        let part = portion.and_then(|portion| part_of(portion, world.resources().name(resource)));
        matches!(part, Some(Part::Amount(_)))
    }

    /// `amounts`, cut down to the limits of an account and of those above it.
    pub(crate) fn within_limits(&self, account: AccountId, amounts: &Amounts) -> Amounts {
        let mut allowed = Amounts::default();
        for (resource, units) in amounts.iter() {
            let limits = self.chain(account).filter_map(|above| self[above].limit.find(resource));
            allowed.add(resource, limits.fold(units, i64::min));
        }
        allowed
    }

    /// All siblings' parts are found at once, and kept until `whole` or the siblings change.
    fn division(
        &mut self,
        world: &World,
        parent: AccountId,
        partition: &str,
        whole: &Amounts,
    ) -> &Division {
        let account = &mut self.all[parent];
        let revision = world.queues().revision();
        account.division.take_if(|it| it.whole != *whole || it.revision != revision);
        let queue = account.queue;
        account.division.get_or_insert_with(|| {
            let parts = divide_guarantee(world, queue, partition, whole);
            Box::new(Division { whole: whole.clone(), revision, parts })
        })
    }
}

/// Shares are of `whole`, and multiples are of `guarantee`.
pub(super) fn resolve(
    names: &ResourceNames,
    portion: &Portion,
    whole: &Amounts,
    guarantee: &Amounts,
) -> Amounts {
    let mut amounts = Amounts::default();
    if let Portion::Times(factor) = portion {
        let factor = factor.to_units(THOUSANDTHS).unwrap_or(0);
        for (resource, units) in guarantee.iter() {
            let exact = scaled(units, factor.into(), THOUSANDTHS.into()).unsigned_abs();
            let rounded_up = exact.next_multiple_of(grain(names, resource).unsigned_abs());
            amounts.add(resource, rounded_up as i64);
        }
        return amounts;
    }
    for resource in names.ids() {
        let units = match part_of(portion, names.name(resource)) {
            Some(Part::Amount(amount)) => amount.to_units(names.scale(resource)),
            Some(Part::Share(share)) => {
                whole.find(resource).map(|all| share.of(all.unsigned_abs()) as i64)
            }
            Some(Part::Weight(_)) | None => None,
        };
        if let Some(units) = units {
            amounts.add(resource, units);
        }
    }
    amounts
}

fn part_of(portion: &Portion, resource: &str) -> Option<Part> {
    match portion {
        Portion::Share(share) => Some(Part::Share(*share)),
        Portion::Weight(weight) => Some(Part::Weight(*weight)),
        Portion::Resources(resources) => resources.get(resource).copied().map(Part::Amount),
        Portion::Parts(parts) => parts.get(resource).copied(),
        Portion::Times(_) => None,
    }
}

fn scaled(amount: i64, by: i128, over: i128) -> i64 {
    (i128::from(amount) * by / over.max(1)).min(MAX_UNITS.into()) as i64
}

/// The units in the least amount that YARN counts: a mebibyte, a core or a device.
fn grain(names: &ResourceNames, resource: ResourceId) -> i64 {
    match names.scale(resource) {
        1 => 1 << 20,
        scale => scale.into(),
    }
}

fn divide_guarantee(
    world: &World,
    parent: QueueId,
    partition: &str,
    whole: &Amounts,
) -> FxHashMap<QueueId, Amounts> {
    let names = world.resources();
    let mut portions = Vec::new();
    for &child in &world.queues()[parent].children {
        let queue = &world.queues()[child];
        if queue.may_call_home(partition)
            && !queue.is_idle()
            && let Some(portion) = queue.config.guarantee.in_partition(partition)
        {
            portions.push((child, portion));
        }
    }

    // As in YARN, a queue that gets no memory gets nothing else either, so memory goes first.
    let mut resources = Vec::from_iter(whole.iter());
    resources.sort_by_key(|(resource, _)| *resource != MEMORY);
    let mut without_memory = FxHashSet::default();
    let mut parts = FxHashMap::<QueueId, Amounts>::default();
    for (resource, units) in resources {
        let mut wishes = Vec::new();
        for (child, portion) in &portions {
            if !without_memory.contains(child)
                && let Some(part) = part_of(portion, names.name(resource))
            {
                wishes.push((*child, part));
            }
        }
        let grain = grain(names, resource);
        let in_grains =
            |amount: Quantity| amount.to_units(names.scale(resource)).unwrap_or(0) / grain;
        for (child, grains) in divide(units / grain, &wishes, in_grains) {
            parts.entry(child).or_default().add(resource, grains * grain);
            if resource == MEMORY && grains == 0 {
                without_memory.insert(child);
            }
        }
    }
    parts
}

/// Amounts come first, and shrink alike if they are too much. Shares are of what those leave, and
/// weights divide what is left after that.
fn divide(
    whole: i64,
    wishes: &[(QueueId, Part)],
    in_grains: impl Fn(Quantity) -> i64,
) -> Vec<(QueueId, i64)> {
    let mut amounts = Vec::new();
    let mut shares = Vec::new();
    let mut weights = Vec::new();
    for &(queue, part) in wishes {
        match part {
            Part::Amount(amount) => amounts.push((queue, in_grains(amount))),
            Part::Share(share) => shares.push((queue, share)),
            Part::Weight(weight) => {
                weights.extend(weight.to_units(THOUSANDTHS).map(|units| (queue, units)))
            }
        }
    }
    let sum = |all: &[(QueueId, i64)]| all.iter().map(|(_, each)| i128::from(*each)).sum::<i128>();

    let mut parts = Vec::new();
    let mut left = whole;
    // Returns what is left.
    let mut give = |queue, wanted: i64| {
        let given = wanted.min(left);
        parts.push((queue, given));
        left -= given;
        left
    };
    let all_amounts = sum(&amounts);
    let mut after_amounts = whole;
    for (queue, amount) in amounts {
        let is_too_much = all_amounts > whole.into();
        let wanted = if is_too_much { scaled(whole, amount.into(), all_amounts) } else { amount };
        after_amounts = give(queue, wanted);
    }
    let mut after_shares = after_amounts;
    for (queue, share) in shares {
        after_shares = give(queue, share.of(after_amounts.unsigned_abs()) as i64);
    }
    let all_weights = sum(&weights);
    for (queue, weight) in weights {
        // Rounded to the nearest, so that little is left over.
        give(queue, (scaled(2 * after_shares, weight.into(), all_weights) + 1) / 2);
    }
    parts
}
