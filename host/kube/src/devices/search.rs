//! Finds distinct devices for the requests of one pod.
//!
//! It tries each value of each attribute on which requests must agree. What is left is a bipartite
//! matching, so requests whose candidates overlap cost no more than others.

use crate::object::{Attribute, Device};

/// How many combinations of values are tried.
const MAX_TRIES: usize = 1000;

/// One device that is wanted.
#[derive(Clone)]
pub(super) struct Slot {
    pub(super) request: usize,
    /// Positions among the devices, the preferred first.
    pub(super) candidates: Vec<usize>,
}

/// An attribute, and the requests whose devices must have one value of it.
pub(super) type Agreement = (String, Vec<usize>);

/// The position of a device for each slot.
pub(super) fn assign(
    devices: &[&Device],
    slots: &[Slot],
    agreements: &[Agreement],
) -> Option<Vec<usize>> {
    Search { devices, tries: 0 }.agree(slots, agreements)
}

struct Search<'a> {
    devices: &'a [&'a Device],
    tries: usize,
}

impl Search<'_> {
    fn agree(&mut self, slots: &[Slot], agreements: &[Agreement]) -> Option<Vec<usize>> {
        self.tries += 1;
        let matched = match_slots(slots, self.devices.len())?;
        let Some(((name, requests), rest)) = agreements.split_first() else { return Some(matched) };
        let Some(first) = slots.iter().find(|slot| requests.contains(&slot.request)) else {
            return self.agree(slots, rest);
        };
        let devices = self.devices;
        let mut tried = Vec::<&Attribute>::new();
        for value in first.candidates.iter().filter_map(|at| devices[*at].attribute(name)) {
            if tried.contains(&value) || self.tries >= MAX_TRIES {
                continue;
            }
            tried.push(value);
            let mut narrowed = slots.to_vec();
            for slot in narrowed.iter_mut().filter(|slot| requests.contains(&slot.request)) {
                slot.candidates.retain(|at| devices[*at].attribute(name) == Some(value));
            }
            if let Some(matched) = self.agree(&narrowed, rest) {
                return Some(matched);
            }
        }
        None
    }
}

fn match_slots(slots: &[Slot], device_count: usize) -> Option<Vec<usize>> {
    let mut takers = vec![None; device_count];
    for slot in 0..slots.len() {
        if !place(slot, slots, &mut takers, &mut vec![false; device_count]) {
            return None;
        }
    }
    let mut matched = vec![0; slots.len()];
    for (device, taker) in takers.into_iter().enumerate() {
        if let Some(slot) = taker {
            matched[slot] = device;
        }
    }
    Some(matched)
}

/// Gives a slot a device, if need be one whose taker can move to another.
fn place(slot: usize, slots: &[Slot], takers: &mut [Option<usize>], visited: &mut [bool]) -> bool {
    let candidates = &slots[slot].candidates;
    if let Some(&device) = candidates.iter().find(|device| takers[**device].is_none()) {
        takers[device] = Some(slot);
        return true;
    }
    for &device in candidates {
        if !std::mem::replace(&mut visited[device], true)
            && takers[device].is_some_and(|taker| place(taker, slots, takers, visited))
        {
            takers[device] = Some(slot);
            return true;
        }
    }
    false
}

#[cfg(test)]
mod tests {
    use super::{Agreement, Slot, assign};
    use crate::object::{Attribute, Device, DeviceId};

    fn is_sound(
        devices: &[&Device],
        slots: &[Slot],
        agreements: &[Agreement],
        chosen: &[usize],
    ) -> bool {
        let are_distinct =
            chosen.iter().enumerate().all(|(at, device)| !chosen[..at].contains(device));
        let agrees = |(name, requests): &Agreement| {
            let bound =
                slots.iter().zip(chosen).filter(|(slot, _)| requests.contains(&slot.request));
            let values = Vec::from_iter(bound.map(|(_, device)| devices[*device].attribute(name)));
            values.iter().all(|value| value.is_some() && *value == values[0])
        };
        are_distinct
            && slots.iter().zip(chosen).all(|(slot, device)| slot.candidates.contains(device))
            && agreements.iter().all(agrees)
    }

    #[test]
    fn it_finds_devices_exactly_where_brute_force_does() {
        let mut found = 0;
        for seed in 0..2000 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let devices = Vec::from_iter((0..5).map(|_| {
                Device {
                    id: DeviceId { driver: "d".into(), pool: "p".into(), device: "x".into() },
                    attributes: ["a", "b"]
                        .into_iter()
                        .filter_map(|name| {
                            Some((
                                name.into(),
                                Attribute::Int(rng.i64(0..7).checked_ilog2()?.into()),
                            ))
                        })
                        .collect(),
                    capacity: Vec::new(),
                }
            }));
            let devices = Vec::from_iter(&devices);
            let slots = Vec::from_iter((0..rng.usize(1..5)).map(|request| Slot {
                request,
                candidates: (0..5).filter(|_| rng.u8(..3) > 0).collect(),
            }));
            let agreements =
                ["d/a", "d/b"].map(|name| (name.into(), (0..4).filter(|_| rng.bool()).collect()));
            let exists = (0..5_usize.pow(slots.len() as u32)).any(|number| {
                let chosen =
                    Vec::from_iter((0..slots.len()).map(|at| number / 5_usize.pow(at as u32) % 5));
                is_sound(&devices, &slots, &agreements, &chosen)
            });
            let chosen = assign(&devices, &slots, &agreements);
            assert_eq!(chosen.is_some(), exists, "seed {seed}");
            assert!(
                chosen.is_none_or(|it| is_sound(&devices, &slots, &agreements, &it)),
                "seed {seed}"
            );
            found += usize::from(exists);
        }
        assert!((500..1900).contains(&found), "{found}");
    }
}
