//! What a pod's claims on devices ask of its node. Each driver's devices are a resource.

use std::collections::BTreeMap;

use heddle_grammar::Expr;
use heddle_server::embed::Hindrance;
use heddle_units::Quantity;

use super::Lowering;
use crate::mirror::{Need, Survey};
use crate::names::device_resource;
use crate::object::{ClaimName, Kind, Pod, Wishes, split};

const CODE: &str = "device";

/// The most pods for which the API server lets one claim be reserved.
const MAX_CONSUMERS: usize = 256;

impl Lowering<'_> {
    /// Those that are no single node's are left out, and so are those that count against another pod.
    pub(super) fn device_requests(&self, pod: &Pod) -> impl Iterator<Item = (String, Quantity)> {
        let mirror = self.mirror;
        let mut counts = BTreeMap::<&str, usize>::new();
        for ClaimName { key, .. } in &pod.device_claims {
            if mirror.holder(key).is_some_and(|holder| holder.key != pod.key) {
                continue;
            }
            for device in mirror.devices.allocation(key).iter().flat_map(|it| &it.devices) {
                if mirror.devices.node_of(device).is_some() {
                    *counts.entry(&device.driver).or_default() += 1;
                }
            }
        }
        if mirror.node_of(pod).is_none()
            && let Ok(Some(need)) = mirror.device_need(pod)
            && let (Need::Devices(devices), Some(survey)) = (&need, mirror.survey(&need))
        {
            for (request, supply) in devices.requests.iter().zip(&survey.supplies) {
                if let Some(driver) = supply.drivers.first().filter(|_| !supply.has_shared) {
                    *counts.entry(driver).or_default() +=
                        request.count.or(supply.least).unwrap_or(0);
                }
            }
        }
        let quantity = |count| Quantity::from_unsigned_units(count as u64, 1);
        counts.into_iter().map(move |(driver, count)| (device_resource(driver), quantity(count)))
    }

    pub(super) fn device_clauses(
        &self,
        pod: &Pod,
        wishes: &Wishes,
    ) -> Result<Vec<Expr>, Hindrance> {
        let refuse = |message| Hindrance { code: CODE, message };
        if pod.device_claims.is_empty() && wishes.awaited_claim.is_none() {
            return Ok(Vec::new());
        }
        self.check_listed(&[Kind::DeviceClaim, Kind::DeviceClass, Kind::Slice])?;
        if let Some(entry) = &wishes.awaited_claim {
            return Err(refuse(format!(
                "the ResourceClaim for `{entry}` has yet to be made from its template"
            )));
        }
        let mut clauses = Vec::new();
        for name in &pod.device_claims {
            clauses.extend(self.claim_clause(pod, name)?);
        }
        let need = self.mirror.device_need(pod);
        if let Some(need) =
            need.map_err(|class| refuse(format!("there is no DeviceClass `{class}`")))?
        {
            let survey = self.survey(&need, CODE)?;
            check_supply(survey)?;
            clauses.extend(self.offer_clauses(survey));
        }
        Ok(clauses)
    }

    /// Where a claim that has its devices can be used.
    fn claim_clause(&self, pod: &Pod, name: &ClaimName) -> Result<Option<Expr>, Hindrance> {
        let about = |code, cause: &str| Hindrance {
            code,
            message: format!("the ResourceClaim `{}` {cause}", split(&name.key).1),
        };
        let claim = self.mirror.devices.claims.get(&name.key);
        let claim = claim.ok_or_else(|| about(CODE, "does not exist"))?;
        if claim.is_terminating {
            return Err(about(CODE, "is being deleted"));
        }
        if name.is_generated && claim.owner.as_ref() != Some(&pod.uid) {
            return Err(about(CODE, "was not made for this pod"));
        }
        if self.mirror.is_releasing(&name.key) {
            return Err(about(CODE, "has yet to be released by pods that have ended"));
        }
        if claim.reserved_for.len() >= MAX_CONSUMERS && !claim.is_reserved_for(&pod.uid) {
            return Err(about(CODE, &format!("is shared by {MAX_CONSUMERS} pods already")));
        }
        match (self.mirror.devices.allocation(&name.key), claim.unsupported) {
            (Some(allocation), _) => {
                Ok(allocation.nodes.as_ref().map(|nodes| self.selector(nodes)))
            }
            (None, Some(key)) => {
                Err(about("unsupported", &format!("has `{key}`, which Heddle does not support")))
            }
            (None, None) => Ok(None),
        }
    }
}

fn check_supply(survey: &Survey) -> Result<(), Hindrance> {
    if let Some(supply) = survey.supplies.iter().find(|it| it.drivers.len() > 1 && !it.has_shared) {
        let drivers = Vec::from_iter(supply.drivers.iter().map(|it| &**it)).join(" and ");
        return Err(Hindrance {
            code: "unsupported",
            message: format!(
                "one request matches devices of {drivers}, which count against different limits; add a selector on `device.driver`"
            ),
        });
    }
    match &survey.failure {
        _ if !survey.offers.is_empty() => Ok(()),
        Some(cause) => Err(super::invalid(format!("no device matches its claims, and a selector fails: {cause}"))),
        None => Err(Hindrance {
            code: "too-large",
            message: "no node has the devices that its claims ask for, free or with pods that Heddle may evict".into(),
        }),
    }
}
