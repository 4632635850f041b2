//! Between a pod's placement and its binding, its claims get their volumes and devices.
//!
//! To the scheduler the pod runs by then, so its room is held. The pods that were placed together are a
//! *party*. They are bound once all are ready, and all wait again if one fails.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use heddle_core::Time;
use heddle_grammar::Expr;
use heddle_server::embed::{Books, Hindrance};

use super::promises::{TIME_FOR_GANG, TIME_FOR_WRITE};
use super::{Alarm, Driver};
use crate::api::{ClaimWrite, Target, Write};
use crate::config::settings;
use crate::mirror::Mirror;
use crate::object::{Key, Pod, selects_node, split};
use crate::storage::Choice;

/// After a failure. It doubles with each, up to the second.
const PAUSES: (Duration, Duration) = (Duration::from_millis(500), Duration::from_secs(60));

#[derive(Default)]
pub(super) struct Preparations {
    by_pod: HashMap<Key, Preparation>,
    parties: BTreeMap<u64, Party>,
    last_party: u64,
}

struct Preparation {
    party: u64,
    /// The claims for which a write has been sent.
    written: BTreeSet<(Key, &'static str)>,
    awaited: Option<Hindrance>,
}

struct Party {
    pods: Vec<Key>,
    unready: BTreeSet<Key>,
    deadline: Time,
}

/// What has gone wrong between a pod's placements and its binding.
#[derive(Default)]
pub(super) struct Setbacks {
    count: u32,
    /// The last, and until when it keeps the pod back.
    pause: Option<(Hindrance, Time)>,
    /// The node of the last, which may well fail again.
    node: Option<String>,
    /// Whether its volumes have taken too long, so that no more room is held for them.
    has_timed_out: bool,
    /// Whether it is giving up devices that are reserved for it.
    is_releasing: bool,
}

/// Where one claim of a pod that has been placed stands.
enum Step {
    Ready,
    /// With the write that it takes, if that is Heddle's to make.
    Waiting(&'static str, Option<ClaimWrite>),
    Failed(&'static str),
}

impl Setbacks {
    /// For a pod that waits.
    pub(super) fn check(&self, mirror: &Mirror, pod: &Pod, now: Time) -> Result<(), Hindrance> {
        let is_being_made = |key: &&Key| {
            mirror.storage.claims[*key].volume.is_none()
                && mirror.storage.shown_choice(key).is_some()
        };
        if self.has_timed_out
            && let Some(key) = pod.volume_claims.iter().map(|name| &name.key).find(is_being_made)
        {
            let cause =
                "has not been bound within `volume-timeout`, so no room is held until it is";
            return Err(about_volume(key, cause));
        }
        if self.is_releasing
            && let Some((key, _)) = reservations(mirror, pod).next()
        {
            return Err(about_devices(key, "is being released, since the pod has lost its place"));
        }
        match &self.pause {
            Some((hindrance, end)) if now < *end => Err(hindrance.clone()),
            _ => Ok(()),
        }
    }

    pub(super) fn preference(&self) -> Option<Arc<Expr>> {
        Some((!Expr::OneOf("node".into(), vec![self.node.clone()?])).into())
    }
}

impl Driver {
    /// Each party is the pods of one job that have just been placed.
    pub(super) fn start_all(
        &mut self,
        books: &mut Books<'_>,
        parties: impl Iterator<Item = Vec<Key>>,
    ) {
        let (mut has_promised, mut failures) = (false, Vec::new());
        for pods in parties {
            let with_claims =
                Vec::from_iter(pods.iter().filter(|key| self.mirror.is_unprepared(key)));
            if with_claims.is_empty() {
                pods.iter().for_each(|key| self.bind(key));
                continue;
            }
            let mut failure = None;
            for &key in &with_claims {
                let node = self.tracked[key].node().expect("it has been placed").into();
                match self.mirror.promise(key, &node) {
                    Ok(is_new) => has_promised |= is_new,
                    Err(hindrance) => failure = Some((key.clone(), hindrance)),
                }
                self.keep_promises(books.now(), key, TIME_FOR_GANG);
            }
            let unready = with_claims.into_iter().cloned().collect();
            match failure {
                Some(failure) => failures.push((pods, failure)),
                None => self.open_party(books, pods, unready),
            }
        }
        for (pods, (culprit, hindrance)) in failures {
            // The scheduler has yet to hear of the new promises, and will do better once it has.
            if !has_promised {
                self.pause(books, &culprit, hindrance);
            }
            pods.iter().for_each(|key| self.unseat(books, key));
        }
    }

    fn open_party(&mut self, books: &Books<'_>, pods: Vec<Key>, unready: BTreeSet<Key>) {
        let deadline = books.now() + settings(books).volume_timeout;
        self.preparations.last_party += 1;
        let party = self.preparations.last_party;
        for key in &pods {
            let preparation = Preparation { party, written: BTreeSet::new(), awaited: None };
            self.preparations.by_pod.insert(key.clone(), preparation);
            self.alarms.insert((deadline, Alarm::Pod(key.clone())));
            self.tracked
                .get_mut(key)
                .expect("it has been placed")
                .setbacks
                .iter_mut()
                .for_each(|it| it.is_releasing = false);
        }
        self.preparations.parties.insert(party, Party { pods, unready, deadline });
    }

    pub(super) fn is_preparing(&self, key: &Key) -> bool {
        self.preparations.by_pod.contains_key(key)
    }

    /// What a pod that has been placed waits for.
    pub(super) fn awaited_by(&self, key: &Key) -> Option<Hindrance> {
        let awaited = self.preparations.by_pod.get(key)?.awaited.clone();
        let message = "the claims of other pods of its gang are not ready".into();
        Some(awaited.unwrap_or(Hindrance { code: "gang", message }))
    }

    /// Takes the next steps for a pod that may have changed, or whose claims may have.
    pub(super) fn prepare(&mut self, books: &mut Books<'_>, key: &Key) {
        let Some(party) = self.preparations.by_pod.get(key).map(|it| it.party) else { return };
        let (pod, target) = (&self.mirror.pods[key], self.target(key));
        let node = self.tracked[key].node().expect("it has been placed");
        let preparation = self.preparations.by_pod.get_mut(key).expect("it has just been seen");
        preparation.awaited = None;
        let volumes = pod
            .volume_claims
            .iter()
            .map(|it| (&it.key, about_volume as About, volume_step(&self.mirror, &it.key, node)));
        let devices = pod.device_claims.iter().map(|it| {
            (&it.key, about_devices as About, device_step(&self.mirror, &it.key, pod, node))
        });
        for (claim, about, step) in
            Vec::from_iter(volumes.chain(devices)).into_iter().filter(|_| pod.node.is_none())
        {
            match step {
                Step::Ready => {}
                Step::Failed(cause) => {
                    let (hindrance, claim) = (about(claim, cause), claim.clone());
                    self.mirror.withdraw_promise(&claim);
                    return self.fail_preparation(books, key, hindrance);
                }
                Step::Waiting(cause, write) => {
                    let awaited = preparation.awaited.insert(about(claim, cause));
                    if let Some(write) = write
                        && preparation.written.insert((claim.clone(), awaited.code))
                    {
                        self.outbox.send(Write::Claim { pod: target.clone(), write });
                    }
                }
            }
        }

        let awaited = preparation.awaited.clone();
        let own = self.preparations.parties.get_mut(&party).expect("a pod's party is open");
        match awaited {
            Some(hindrance) if books.now() >= own.deadline => {
                self.setbacks(key).has_timed_out = true;
                self.fail_preparation(books, key, hindrance);
            }
            Some(_) => _ = own.unready.insert(key.clone()),
            None => {
                own.unready.remove(key);
                if own.unready.is_empty() {
                    self.close_party(books.now(), party).iter().for_each(|key| self.bind(key));
                }
            }
        }
    }

    fn close_party(&mut self, now: Time, party: u64) -> Vec<Key> {
        let Party { pods, deadline, .. } =
            self.preparations.parties.remove(&party).expect("it is open");
        for key in &pods {
            self.keep_promises(now, key, TIME_FOR_WRITE);
            self.preparations.by_pod.remove(key);
            self.alarms.remove(&(deadline, Alarm::Pod(key.clone())));
        }
        pods
    }

    /// It does nothing for a pod that is not being prepared.
    pub(super) fn fail_preparation(
        &mut self,
        books: &mut Books<'_>,
        key: &Key,
        hindrance: Hindrance,
    ) {
        if self.is_preparing(key) {
            tracing::warn!(pod = ?key, "a pod gives up its place: {}", hindrance.message);
            self.setbacks(key).node = self.tracked[key].node().map(String::from);
            self.pause(books, key, hindrance);
            self.call_off_preparation(books, key);
        }
    }

    /// Has all of a pod's party wait again.
    pub(super) fn call_off_preparation(&mut self, books: &mut Books<'_>, key: &Key) {
        if let Some(party) = self.preparations.by_pod.get(key).map(|it| it.party) {
            self.close_party(books.now(), party).iter().for_each(|key| self.unseat(books, key));
        }
    }

    fn setbacks(&mut self, key: &Key) -> &mut Setbacks {
        self.tracked
            .get_mut(key)
            .expect("only a tracked pod has any")
            .setbacks
            .get_or_insert_default()
    }

    /// Keeps a pod back for a time that grows with each failure.
    pub(super) fn pause(&mut self, books: &Books<'_>, key: &Key, hindrance: Hindrance) {
        let setbacks = self.setbacks(key);
        let end = books.now() + PAUSES.0.saturating_mul(1 << setbacks.count.min(16)).min(PAUSES.1);
        setbacks.count += 1;
        setbacks.pause = Some((hindrance, end));
        self.alarms.insert((end, Alarm::Pod(key.clone())));
    }

    /// For a pod that goes on waiting, and would keep the devices of an earlier placement idle.
    pub(super) fn release_devices(&mut self, key: &Key) {
        let claims = Vec::from_iter(reservations(&self.mirror, &self.mirror.pods[key]));
        let writes =
            Vec::from_iter(claims.into_iter().map(|(key, uid)| {
                ClaimWrite::Release(Target { key: key.clone(), uid: uid.into() })
            }));
        for write in writes {
            self.setbacks(key).is_releasing = true;
            self.mirror.stale.pods.insert(key.clone());
            self.outbox.send(Write::Claim { pod: self.target(key), write });
        }
    }
}

type About = fn(&str, &str) -> Hindrance;

fn about_volume(claim: &str, cause: &str) -> Hindrance {
    Hindrance { code: "volume", message: format!("the volume claim `{}` {cause}", split(claim).1) }
}

fn about_devices(claim: &str, cause: &str) -> Hindrance {
    Hindrance { code: "device", message: format!("the ResourceClaim `{}` {cause}", split(claim).1) }
}

/// The keys and uids of the claims that are reserved for a pod.
fn reservations<'a>(mirror: &'a Mirror, pod: &'a Pod) -> impl Iterator<Item = (&'a Key, &'a str)> {
    let claims =
        pod.device_claims.iter().filter_map(|it| mirror.devices.claims.get_key_value(&it.key));
    claims
        .filter(|(_, claim)| claim.is_reserved_for(&pod.uid))
        .map(|(key, claim)| (key, &*claim.uid))
}

fn volume_step(mirror: &Mirror, key: &Key, node: &str) -> Step {
    const UNBOUND: &str = "is being bound";
    let storage = &mirror.storage;
    let Some(claim) = storage.claims.get(key).filter(|claim| !claim.is_terminating) else {
        return Step::Failed("has been deleted");
    };
    if let Some(name) = &claim.volume {
        let labels = &mirror.nodes[node].labels;
        return match storage.volumes.get(&**name) {
            Some(it) if it.affinity.iter().all(|it| selects_node(it, node, labels)) => Step::Ready,
            Some(_) => Step::Failed("has got a volume that its node cannot reach"),
            None => Step::Waiting(UNBOUND, None),
        };
    }
    let own = Target { key: key.clone(), uid: claim.uid.clone() };
    match (storage.shown_choice(key), storage.promised(key)) {
        _ if claim.names_volume => Step::Waiting(UNBOUND, None),
        (Some(Choice::Node(other)), _) if *other != *node => {
            Step::Failed("is meant for another node")
        }
        (Some(Choice::Node(_)), _) => Step::Waiting("is having its volume made", None),
        (Some(Choice::Volume(_)), _) => Step::Waiting(UNBOUND, None),
        (None, Some(Choice::Node(node))) => {
            Step::Waiting(UNBOUND, Some(ClaimWrite::SelectNode { claim: own, node: node.clone() }))
        }
        (None, Some(Choice::Volume(name))) => {
            let volume = Target { key: name.clone(), uid: storage.volumes[name].uid.clone() };
            Step::Waiting(UNBOUND, Some(ClaimWrite::BindVolume { claim: own, volume }))
        }
        (None, None) => Step::Failed("has lost its volume, or its provisioner has given up"),
    }
}

fn device_step(mirror: &Mirror, key: &Key, pod: &Pod, node: &str) -> Step {
    let devices = &mirror.devices;
    let Some(claim) = devices.claims.get(key).filter(|claim| !claim.is_terminating) else {
        return Step::Failed("has been deleted");
    };
    let Some(allocation) = devices.allocation(key) else {
        return Step::Failed("has lost its devices");
    };
    if allocation.nodes.iter().any(|it| !selects_node(it, node, &mirror.nodes[node].labels)) {
        return Step::Failed("has got devices of another node");
    }
    // A write for an earlier placement may have landed late, so this comes before the claim's own word.
    let others =
        allocation.devices.iter().flat_map(|it| devices.claims_on(it)).filter(|it| *it != key);
    match others.map(|other| mirror.is_releasing(other)).min() {
        Some(false) => return Step::Failed("has lost a device to another claim"),
        Some(true) => {
            return Step::Waiting("waits until Kubernetes has released its devices", None);
        }
        None if claim.is_reserved_for(&pod.uid) => return Step::Ready,
        None => {}
    }
    let write = ClaimWrite::Reserve {
        claim: Target { key: key.clone(), uid: claim.uid.clone() },
        devices: allocation.devices.clone(),
        allocation: devices.promised(key).map(|promise| promise.json.clone()),
    };
    Step::Waiting("is being reserved", Some(write))
}
