//! What a pod's claims on devices ask of its node. Each driver's devices are a resource.

use std::collections::BTreeMap;

use heddle_grammar::Expr;
use heddle_server::embed::Hindrance;
use heddle_units::Quantity;

use super::Lowering;
use super::neighbours::beside;
use crate::mirror::{Need, Survey};
use crate::names::{device_resource, tag};
use crate::object::{ClaimName, Key, Kind, Pod, Wishes, split};

const CODE: &str = "device";

/// The most pods for which the API server lets one claim be reserved.
const MAX_CONSUMERS: usize = 256;

impl Lowering<'_> {
    /// Those that are no single node's are left out, and so are those that count against another pod.
    pub(super) fn device_requests(&self, pod: &Pod) -> impl Iterator<Item = (String, Quantity)> {
        let mut counts = BTreeMap::<&str, usize>::new();
        for ClaimName { key, .. } in &pod.device_claims {
            let payer = self.mirror.holder(key).or_else(|| self.bringer(pod, key));
            if payer.is_none_or(|payer| payer.key == pod.key) {
                for (driver, count) in self.counted_devices(pod, key) {
                    *counts.entry(driver).or_default() += count;
                }
            }
        }
        let quantity = |count| Quantity::from_unsigned_units(count as u64, 1);
        counts.into_iter().map(move |(driver, count)| (device_resource(driver), quantity(count)))
    }

    /// What one of a pod's claims has or will get of its node's own, by drivers.
    fn counted_devices(&self, pod: &Pod, claim: &Key) -> Vec<(&str, usize)> {
        let mirror = self.mirror;
        if let Some(allocation) = mirror.devices.allocation(claim) {
            let own = allocation.devices.iter().filter(|it| mirror.devices.node_of(it).is_some());
            return own.map(|device| (&*device.driver, 1)).collect();
        }
        let need = mirror.device_need(pod).ok().flatten().filter(|_| mirror.node_of(pod).is_none());
        let survey = need.as_ref().and_then(|need| mirror.survey(need));
        let (Some(Need::Devices(need)), Some(survey)) = (&need, survey) else { return Vec::new() };
        let position = mirror.open_device_claims(pod).iter().position(|key| *key == claim);
        let requests = need.requests.iter().zip(&survey.supplies);
        requests
            .filter(|(request, supply)| Some(request.claim) == position && !supply.has_shared)
            .filter_map(|(request, supply)| {
                Some((&**supply.drivers.first()?, request.count.or(supply.least)?))
            })
            .collect()
    }

    /// Where several pods of a waiting gang share a claim, the first brings its devices, and the others follow it.
    fn bringer(&self, pod: &Pod, claim: &Key) -> Option<&Pod> {
        let is_in_gang = |pod| matches!(self.gang_terms(pod), Ok(Some(_)));
        let job = pod.job().filter(|_| self.mirror.holder(claim).is_none() && is_in_gang(pod))?;
        let mut members =
            self.mirror.users(claim).filter(|it| it.job().as_ref() == Some(&job) && is_in_gang(it));
        let first = members.next()?;
        members.next().map(|_| first)
    }

    pub(super) fn device_tags(&self, pod: &Pod) -> Vec<String> {
        let claims = pod.device_claims.iter().map(|name| &name.key);
        let brought =
            claims.filter(|key| self.bringer(pod, key).is_some_and(|it| it.key == pod.key));
        brought.map(|key| bringer_tag(key)).collect()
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
            if self.bringer(pod, &name.key).is_some_and(|it| it.key != pod.key)
                && !self.counted_devices(pod, &name.key).is_empty()
            {
                clauses.push(beside(bringer_tag(&name.key), "node".into()));
            }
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

fn bringer_tag(claim: &str) -> String {
    tag(format!("devices of {claim}"))
}

fn check_supply(survey: &Survey) -> Result<(), Hindrance> {
    if survey.is_too_slow {
        return Err(super::invalid("the selectors of its claims take too long"));
    }
    if survey.supplies.iter().any(|supply| supply.has_own && supply.has_shared) {
        let message = "one request matches both nodes' own devices, which count against limits, and \
            shared ones, which do not; add a selector for either";
        return Err(Hindrance { code: "unsupported", message: message.into() });
    }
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
