//! What a pod's volumes ask of its node.

use std::collections::BTreeMap;

use heddle_core::Resources;
use heddle_grammar::Expr;
use heddle_server::embed::Hindrance;
use heddle_units::Quantity;

use super::Lowering;
use super::neighbours::beside;
use crate::names::CLUSTER;
use crate::object::{Claim, ClaimName, Kind, Pod, Volume, split};
use crate::storage::Choice;

/// The labels by which older volumes say where they are: each in its present form and its first.
const ZONES: [[&str; 2]; 2] = [
    ["topology.kubernetes.io/zone", "failure-domain.beta.kubernetes.io/zone"],
    ["topology.kubernetes.io/region", "failure-domain.beta.kubernetes.io/region"],
];
/// What a node can attach of a driver that gives it no limit.
const UNLIMITED: u32 = 1_000_000;

const CODE: &str = "volume";

fn attachable(driver: &str) -> String {
    format!("attachable-volumes-csi-{driver}")
}

fn claim_tag(claim: &str) -> String {
    crate::names::tag(format!("claim {claim}"))
}

impl Lowering<'_> {
    fn claims<'a>(&'a self, pod: &'a Pod) -> impl Iterator<Item = (&'a ClaimName, &'a Claim)> {
        let names = pod.volume_claims.iter();
        names.filter_map(|name| Some((name, &**self.mirror.storage.claims.get(&name.key)?)))
    }

    pub(super) fn volume_tags<'a>(&'a self, pod: &'a Pod) -> impl Iterator<Item = String> {
        self.claims(pod)
            .filter(|(_, claim)| claim.is_for_one_pod())
            .map(|(name, _)| claim_tag(&name.key))
    }

    pub(super) fn attach_limits(&self, node: &str) -> impl Iterator<Item = (String, Quantity)> {
        let own = self.mirror.storage.attach_limits.get(node);
        let limit = move |driver| own.and_then(|it| it.get(driver)).copied().unwrap_or(UNLIMITED);
        self.mirror.vocabulary.drivers.iter().map(move |it| (attachable(it), limit(it).into()))
    }

    /// A volume that several pods of a node share is counted for each.
    pub(super) fn attachments(&self, pod: &Pod) -> Resources {
        let storage = &self.mirror.storage;
        self.slots(self.claims(pod).filter_map(|(_, claim)| match &claim.volume {
            Some(volume) => storage.volumes.get(&**volume)?.driver.as_deref(),
            None => Some(&*storage.classes.get(&*claim.wish.class)?.provisioner),
        }))
    }

    /// What one volume of each of these drivers takes of a node's attach limits.
    pub(crate) fn slots<'a>(&self, drivers: impl IntoIterator<Item = &'a str>) -> Resources {
        let mut counts = BTreeMap::<_, u32>::new();
        for driver in drivers.into_iter().filter(|it| self.mirror.vocabulary.drivers.contains(*it))
        {
            *counts.entry(driver).or_default() += 1;
        }
        counts.into_iter().map(|(driver, count)| (attachable(driver), count.into())).collect()
    }

    pub(super) fn volume_clauses(&self, pod: &Pod) -> Result<Vec<Expr>, Hindrance> {
        let mut clauses = Vec::new();
        for name in &pod.volume_claims {
            clauses.extend(self.claim_clauses(pod, name)?);
        }
        if let Some(need) = self.mirror.volume_need(pod) {
            let survey = self.survey(&need, CODE)?;
            if survey.offers.is_empty() {
                let message =
                    "no node has a free volume for its claims, or the capacity to make one";
                return Err(Hindrance { code: "too-large", message: message.into() });
            }
            clauses.extend(self.offer_clauses(survey));
        }
        Ok(clauses)
    }

    fn claim_clauses(&self, pod: &Pod, name: &ClaimName) -> Result<Vec<Expr>, Hindrance> {
        let storage = &self.mirror.storage;
        let refuse = |cause: &str| Hindrance {
            code: CODE,
            message: format!("the volume claim `{}` {cause}", split(&name.key).1),
        };
        let claim = storage.claims.get(&name.key).ok_or_else(|| refuse("does not exist"))?;
        if claim.is_terminating {
            return Err(refuse("is being deleted"));
        }
        if name.is_generated && claim.owner.as_ref() != Some(&pod.uid) {
            return Err(refuse("was not made for this pod"));
        }
        let alone = claim.is_for_one_pod().then(|| !beside(claim_tag(&name.key), CLUSTER.into()));
        let mut clauses = Vec::from_iter(alone);
        if let Some(volume) = &claim.volume {
            let volume = storage.volumes.get(&**volume);
            let volume =
                volume.ok_or_else(|| refuse("is bound to a volume that does not exist"))?;
            clauses.extend(
                volume.affinity.iter().map(|it| self.selector(it)).chain(self.zones(volume)),
            );
            return Ok(clauses);
        }
        self.check_listed(&[Kind::StorageClass, Kind::CsiDriver, Kind::StorageCapacity])?;
        let class = storage.late_class(claim);
        let class = class
            .ok_or_else(|| refuse("is not bound, and does not wait for its first consumer"))?;
        clauses.extend(match storage.choice(&name.key) {
            Some(Choice::Node(node)) => Some(Expr::OneOf("node".into(), vec![node.to_string()])),
            Some(Choice::Volume(name)) => {
                storage.volumes[&name].affinity.as_ref().map(|it| self.selector(it))
            }
            None if storage.goes_by_class_alone(&claim.wish.class) => {
                class.topologies().map(|it| self.selector(&it))
            }
            None => None,
        });
        Ok(clauses)
    }

    /// A node that has none of the labels is in a cluster of one zone, and passes.
    fn zones(&self, volume: &Volume) -> Option<Expr> {
        let has = |key: &str| Expr::Has(key.into());
        let tests = ZONES.into_iter().flat_map(|[new, old]| [(new, new), (old, new)]).filter_map(
            |(key, new)| {
                let values = Vec::from_iter(volume.labels.get(key)?.split("__").map(String::from));
                let renamed =
                    (key != new).then(|| Expr::all([!has(key), self.one_of(new, &values)]));
                (!values.contains(&String::new()))
                    .then(|| Expr::any([self.one_of(key, &values)].into_iter().chain(renamed)))
            },
        );
        let tests = Some(Vec::from_iter(tests)).filter(|it| !it.is_empty())?;
        Some(Expr::any([
            !Expr::any(ZONES.as_flattened().iter().map(|it| has(it))),
            Expr::all(tests),
        ]))
    }
}
