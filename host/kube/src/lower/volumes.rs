//! What a pod's volumes ask of its node.

use std::collections::BTreeMap;

use heddle_grammar::Expr;
use heddle_server::embed::Hindrance;
use heddle_units::Quantity;

use super::Lowering;
use super::neighbours::beside;
use crate::names::CLUSTER;
use crate::object::{Claim, Pod, Volume};

/// The labels by which older volumes say where they are: each in its present form and its first.
const ZONES: [[&str; 2]; 2] = [
    ["topology.kubernetes.io/zone", "failure-domain.beta.kubernetes.io/zone"],
    ["topology.kubernetes.io/region", "failure-domain.beta.kubernetes.io/region"],
];
/// What a node can attach of a driver that gives it no limit.
const UNLIMITED: u32 = 1_000_000;

fn attachable(driver: &str) -> String {
    format!("attachable-volumes-csi-{driver}")
}

fn claim_tag(pod: &Pod, claim: &str) -> String {
    crate::names::tag(format!("claim {}/{claim}", pod.namespace()))
}

impl Lowering<'_> {
    fn claim(&self, pod: &Pod, name: &str) -> Option<&Claim> {
        self.mirror.claims.get(format!("{}/{name}", pod.namespace()).as_str())
    }

    pub(super) fn volume_tags(&self, pod: &Pod) -> impl Iterator<Item = String> {
        let names = pod.claims.iter().map(|(name, _)| name);
        names
            .filter(|it| self.claim(pod, it).is_some_and(|it| it.is_for_one_pod))
            .map(|it| claim_tag(pod, it))
    }

    pub(super) fn attach_limits(&self, node: &str) -> impl Iterator<Item = (String, Quantity)> {
        let own = self.mirror.attach_limits.get(node);
        let limit = move |driver| own.and_then(|it| it.get(driver)).copied().unwrap_or(UNLIMITED);
        self.mirror.vocabulary.drivers.iter().map(move |it| (attachable(it), limit(it).into()))
    }

    /// A volume that several pods of a node share is counted for each.
    pub(super) fn attachments(&self, pod: &Pod) -> impl Iterator<Item = (String, Quantity)> {
        let mut volumes = Vec::from_iter(
            pod.claims.iter().filter_map(|(it, _)| self.claim(pod, it)?.volume.as_deref()),
        );
        volumes.sort_unstable();
        volumes.dedup();
        let drivers =
            volumes.into_iter().filter_map(|it| self.mirror.volumes.get(it)?.driver.as_ref());
        let mut counts = BTreeMap::<_, u32>::new();
        drivers
            .filter(|it| self.mirror.vocabulary.drivers.contains(*it))
            .for_each(|it| *counts.entry(it).or_default() += 1);
        counts.into_iter().map(|(driver, count)| (attachable(driver), count.into()))
    }

    pub(super) fn volume_clauses(&self, pod: &Pod) -> Result<Vec<Expr>, Hindrance> {
        let mut clauses = Vec::new();
        for (name, is_ephemeral) in &pod.claims {
            let refuse = |cause: &str| Hindrance {
                code: "volume",
                message: format!("the volume claim `{name}` {cause}"),
            };
            let claim = self.claim(pod, name).ok_or_else(|| refuse("does not exist"))?;
            if claim.is_terminating {
                return Err(refuse("is being deleted"));
            }
            if *is_ephemeral && claim.owner.as_ref() != Some(&pod.uid) {
                return Err(refuse("was not made for this pod"));
            }
            let unbound = || {
                refuse(
                    "is not bound, and Heddle does not bind claims that wait for their first consumer",
                )
            };
            let volume = self.mirror.volumes.get(claim.volume.as_deref().ok_or_else(unbound)?);
            let volume =
                volume.ok_or_else(|| refuse("is bound to a volume that does not exist"))?;
            clauses.extend(
                volume.affinity.iter().map(|it| self.selector(it)).chain(self.zones(volume)),
            );
            clauses.extend(
                claim.is_for_one_pod.then(|| !beside(claim_tag(pod, name), CLUSTER.into())),
            );
        }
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
