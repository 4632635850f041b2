//! Who uses each claim, and what Heddle promises to the claims of a pod that it has placed.

use std::collections::BTreeSet;

use heddle_server::embed::Hindrance;

use super::Mirror;
use crate::devices::Cost;
use crate::object::{DeviceId, Key, Pod, VolumeWish, selects_node};
use crate::storage::Choice;

impl Mirror {
    /// Where it is bound, or where Heddle has placed it. The latter is known only for a pod with claims.
    pub(crate) fn node_of<'a>(&'a self, pod: &'a Pod) -> Option<&'a str> {
        pod.node.as_deref().or_else(|| Some(self.seats.get(&pod.key)?))
    }

    /// The live pods on nodes that use a claim on devices.
    pub(super) fn seated_users(&self, claim: &str) -> impl Iterator<Item = &Pod> {
        self.users(claim).filter(|pod| self.node_of(pod).is_some())
    }

    /// The one of a claim's pods against which its devices count.
    pub(crate) fn holder(&self, claim: &str) -> Option<&Pod> {
        self.seated_users(claim).min_by_key(|pod| (pod.created, &pod.key))
    }

    /// The live pods that use a claim on devices.
    pub(crate) fn users(&self, claim: &str) -> impl Iterator<Item = &Pod> {
        self.by_device_claim.get(claim).map(|key| &*self.pods[key]).filter(|pod| pod.is_live())
    }

    /// Whether all that it is reserved for are pods that have ended, so that Kubernetes is about to free it.
    pub(crate) fn is_releasing(&self, key: &str) -> bool {
        let Some(claim) = self.devices.claims.get(key) else { return false };
        let namespace = crate::object::split(key).0;
        let have_ended = claim.reserved_for.iter().all(|consumer| {
            let pod = self.pods.get(format!("{namespace}/{}", consumer.name).as_str());
            consumer.resource == "pods"
                && !pod.is_some_and(|it| it.uid == consumer.uid && it.is_live())
        });
        // That of a pod's own claim may be cleared before its allocation is.
        (!claim.reserved_for.is_empty() || claim.is_terminating)
            && have_ended
            && self.seated_users(key).next().is_none()
    }

    /// The claims that have a device or are promised it, and are not about to give it up.
    pub(super) fn claims_with(&self, device: &DeviceId) -> impl Iterator<Item = &Key> {
        let staying = self.devices.claims_on(device).filter(|claim| !self.is_releasing(claim));
        staying.chain(self.devices.promises_of(device))
    }

    /// Whether it is free, or counts against exactly one pod whose end would free it.
    pub(super) fn is_counted_exactly(&self, device: &DeviceId) -> bool {
        self.claims_with(device).all(|claim| {
            self.seated_users(claim).count() == 1
                && self.devices.claims[claim].reserved_for.len() <= 1
        })
    }

    pub(super) fn cost_of(&self, device: &DeviceId) -> Cost {
        let is_allocated = self.devices.claims_on(device).next().is_some();
        let mut cost = if is_allocated { Cost::Releasing } else { Cost::Free };
        for claim in self.claims_with(device) {
            let users = Vec::from_iter(self.seated_users(claim));
            // An eviction makes room only on its own node.
            if users.is_empty() || self.devices.node_of(device).is_none() {
                return Cost::Barred;
            }
            cost = users.into_iter().map(cost_of_evicting).fold(cost, Cost::max);
        }
        cost
    }

    /// Those of a pod's claims for which no volume has been chosen, the smallest first.
    pub(super) fn open_volume_claims<'a>(&self, pod: &'a Pod) -> Vec<(VolumeWish, &'a Key)> {
        let mut open = Vec::new();
        for name in &pod.volume_claims {
            if let Some(claim) = self.storage.claims.get(&name.key)
                && self.storage.late_class(claim).is_some()
                && self.storage.choice(&name.key).is_none()
            {
                open.push((claim.wish.clone(), &name.key));
            }
        }
        open.sort();
        open
    }

    /// Those of a pod's claims for which no devices have been chosen.
    pub(crate) fn open_device_claims<'a>(&self, pod: &'a Pod) -> Vec<&'a Key> {
        let keys = pod.device_claims.iter().map(|name| &name.key);
        let known = keys.filter(|key| self.devices.claims.contains_key(*key));
        known.filter(|key| self.devices.allocation(key).is_none()).collect()
    }

    /// Chooses volumes and devices for a pod that has been placed, and keeps other pods from them.
    /// It fails if pods that were placed together with this one have taken too much. Otherwise it
    /// returns whether it has chosen anything.
    pub(crate) fn promise(&mut self, key: &Key, node: &Key) -> Result<bool, Hindrance> {
        let taken = |code| Hindrance {
            code,
            message: format!("other pods have taken the {code}s of {node}"),
        };
        let (pod, labels) = (&self.pods[key], &self.nodes[node].labels);
        for name in &pod.volume_claims {
            let is_elsewhere = match self.storage.choice(&name.key) {
                Some(Choice::Node(own)) => {
                    own != *node && !self.storage.claims[&name.key].names_volume
                }
                Some(Choice::Volume(own)) => self.storage.volumes[&own]
                    .affinity
                    .iter()
                    .any(|it| !selects_node(it, node, labels)),
                None => false,
            };
            if is_elsewhere {
                return Err(taken("volume"));
            }
        }
        let allocations =
            pod.device_claims.iter().filter_map(|it| self.devices.allocation(&it.key));
        if allocations.flat_map(|it| &it.nodes).any(|it| !selects_node(it, node, labels)) {
            return Err(taken("device"));
        }

        let (wishes, volume_claims): (Vec<_>, Vec<_>) =
            self.open_volume_claims(pod).into_iter().unzip();
        let choices = self.storage.choose(&wishes, node, labels).ok_or_else(|| taken("volume"))?;
        let device_claims = self.open_device_claims(pod);
        let need = self.devices.need_of(&device_claims).map_err(|_| taken("device"))?;
        let offer = self.devices.offer(&need, node, labels).ok_or_else(|| taken("device"))?;
        let chosen = offer
            .cheapest(|it| self.cost_of(it), Cost::Releasing)
            .ok_or_else(|| taken("device"))?;
        let promises = self.devices.promises_from(&device_claims, &offer, &chosen);

        let has_chosen = !(choices.is_empty() && promises.is_empty());
        for (claim, choice) in volume_claims.into_iter().zip(choices) {
            self.storage.promise(claim, choice);
        }
        for (claim, promise) in device_claims.into_iter().zip(promises) {
            self.devices.promise(claim, promise);
        }
        self.set_seat(key, Some(node));
        Ok(has_chosen)
    }

    /// The pods that use a claim of either kind with this key, if it has a promise.
    pub(crate) fn promisees(&self, claim: &str) -> impl Iterator<Item = &Key> {
        let of_volume = self.storage.promised(claim).map(|_| self.by_volume_claim.get(claim));
        let of_devices = self.devices.promised(claim).map(|_| self.by_device_claim.get(claim));
        of_volume.into_iter().flatten().chain(of_devices.into_iter().flatten())
    }

    /// Of the claims of either kind with this key.
    pub(crate) fn withdraw_promise(&mut self, claim: &Key) {
        self.storage.withdraw(claim);
        if self.devices.promised(claim).is_some() {
            self.devices.withdraw(claim);
        }
    }

    /// Whether something must be done for a pod's claims before it can be bound.
    pub(crate) fn is_unprepared(&self, key: &Key) -> bool {
        let pod = &self.pods[key];
        let is_bound =
            |key| self.storage.claims.get(key).is_some_and(|claim| claim.volume.is_some());
        !(pod.device_claims.is_empty() && pod.volume_claims.iter().all(|name| is_bound(&name.key)))
    }

    /// A seat lasts until the pod is bound, is gone, or waits again.
    pub(crate) fn set_seat(&mut self, key: &Key, node: Option<&Key>) {
        let old = match node {
            Some(node) => self.seats.insert(key.clone(), node.clone()),
            None => self.seats.remove(key),
        };
        if old.as_ref() == node {
            return;
        }
        for (node, is_present) in crate::index::out_and_in(old.as_ref(), node) {
            self.by_seat.set(node.clone(), key, is_present);
        }
        for name in self.pods.get(key).iter().flat_map(|pod| &pod.device_claims) {
            self.devices.touch_claim(&name.key);
        }
        self.stale.pods.insert(key.clone());
    }

    /// Whether a pod that Heddle has placed and not yet bound uses a claim of either kind with this key.
    pub(crate) fn is_awaited(&self, claim: &str) -> bool {
        let mut users = self.by_volume_claim.get(claim).chain(self.by_device_claim.get(claim));
        users.any(|pod| self.seats.contains_key(pod))
    }

    /// The volumes that are attached to a node for no pod of it, by their drivers.
    pub(crate) fn leftover_attachments(&self, node: &str) -> Vec<&str> {
        let mut attachments = self.storage.attachments_on(node).peekable();
        if attachments.peek().is_none() {
            return Vec::new();
        }
        let pods = self.pods_on(node).filter(|pod| pod.is_live());
        let claims = pods.flat_map(|pod| &pod.volume_claims);
        let used = BTreeSet::from_iter(
            claims.filter_map(|name| self.storage.claims.get(&name.key)?.volume.as_ref()),
        );
        let leftover =
            attachments.filter(|it| it.volume.as_ref().is_some_and(|it| !used.contains(it)));
        leftover.map(|attachment| &*attachment.driver).collect()
    }
}

fn cost_of_evicting(pod: &Pod) -> Cost {
    let Some(own) = &pod.own else { return Cost::Barred };
    match own.placement.as_ref().map(|placement| &placement.seat) {
        Some(seat) if seat.eviction.is_some() => Cost::Leaving,
        Some(seat) if seat.grace.is_some() => Cost::Loan,
        _ => Cost::Home(own.priority),
    }
}
