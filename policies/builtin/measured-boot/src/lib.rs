//! `builtin:measured-boot`: a node gets the highest level among the profiles that its PCRs match.

mod digests;
mod profile;
#[cfg(test)]
mod tests;

use std::cmp::Reverse;
use std::collections::BTreeMap;

use heddle_arena as _;
use heddle_sdk::config::Duration;
use heddle_sdk::v0_2::trust::{
    Admission, Evidence, Needs, NodeTrust, Subject, TrustPolicy, TrustState, Verdict, Workload,
};
use heddle_sdk::v0_2::{Value, schema};
use serde::Deserialize;

use crate::digests::{Digests, Index};
use crate::profile::{Profile, RESETTABLE};

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
struct MeasuredBoot {
    profiles: Vec<Profile>,
    #[serde(default = "ten_minutes")]
    valid_for: Duration,
    #[serde(default)]
    revoked: BTreeMap<Index, Digests>,
    #[serde(default)]
    queues: BTreeMap<String, Levels>,
    /// Whether trusted nodes are only for queues that need trust.
    #[serde(default)]
    exclusive: bool,
}

fn ten_minutes() -> Duration {
    Duration::seconds(600.0)
}

/// The bounds for a queue's subtree.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
struct Levels {
    #[serde(default)]
    min_level: u32,
    max_level: Option<u32>,
}

impl MeasuredBoot {
    /// A node chooses what its log says, so a PCR that no log accounts for counts as revoked.
    fn revocation(&self, evidence: &Evidence) -> Option<String> {
        let mut revoked =
            self.revoked.iter().flat_map(|(index, all)| all.iter().map(move |it| (index.0, it)));
        revoked.find_map(|(index, digest)| {
            let pcr =
                evidence.pcrs.iter().find(|it| it.index == index && it.value.len() == digest.len());
            let cause = match pcr.map(|pcr| (&pcr.value, &pcr.events)) {
                None => "has revoked digests, but is not quoted in their bank".into(),
                Some((value, events))
                    if value == digest
                        || events.iter().flatten().any(|it| it.digest == *digest) =>
                {
                    format!("has the revoked digest {digest}")
                }
                Some((_, None)) => "has revoked digests, but no log accounts for it".into(),
                Some(_) => return None,
            };
            Some(format!("PCR {index} {cause}"))
        })
    }

    /// The bounds of a queue and of those above it.
    fn bounds<'a>(
        &'a self,
        workload: &'a Workload,
    ) -> impl Iterator<Item = (&'a String, &'a Levels)> {
        self.queues.iter().filter(|(queue, _)| workload.is_in(queue))
    }
}

impl TrustPolicy for MeasuredBoot {
    fn schema() -> Value {
        let levels = schema::object([
            ("min-level", schema::integer(), "The least level of its nodes."),
            ("max-level", schema::optional(schema::integer()), "The greatest."),
        ]);
        let keys = [
            (
                "profiles",
                schema::list(Profile::schema()),
                "A node gets the highest level among those that it matches.",
            ),
            ("valid-for", schema::duration(), "A verdict's lifetime. The default is 10m."),
            (
                "revoked",
                schema::map(schema::names()),
                "By PCR, digests that make a node untrusted.",
            ),
            ("queues", schema::map(levels), "Bounds on the levels for each queue's subtree."),
            (
                "exclusive",
                schema::flag(),
                "Whether trusted nodes take only queues with a `min-level`.",
            ),
        ];
        schema::requiring(&["profiles"], schema::object(keys))
    }

    fn validate(&self) -> Result<Needs, String> {
        self.profiles.iter().try_for_each(Profile::validate)?;
        if self.valid_for == Duration::default() {
            return Err("`valid-for` is 0, so no verdict would ever be in force".into());
        }
        if let Some(Index(index)) = self.revoked.keys().find(|index| RESETTABLE.contains(&index.0))
        {
            return Err(format!(
                "anyone can reset PCR `{index}`, and so clear what is revoked in it"
            ));
        }
        for queue in self.queues.keys() {
            let workload = Workload::new(queue);
            let least = self.bounds(&workload).map(|(_, it)| it.min_level).max();
            if self.bounds(&workload).any(|(_, it)| it.max_level.is_some() && it.max_level < least)
            {
                return Err(format!(
                    "the queue `{queue}` is bound by a `max-level` below a `min-level`"
                ));
            }
        }
        let mut needs = Needs::default();
        needs.mentions.queues.extend(self.queues.keys().cloned());
        Ok(needs)
    }

    fn appraise(&self, subject: &Subject) -> Verdict {
        let Some(evidence) = &subject.evidence else {
            return Verdict::untrusted("it has no evidence");
        };
        if let Some(reason) = self.revocation(evidence) {
            return Verdict::untrusted(reason);
        }
        let results = self.profiles.iter().map(|profile| (profile.misses(evidence), profile));
        match results.min_by_key(|(misses, profile)| (misses.len(), Reverse(profile.level))) {
            None => Verdict::untrusted("there are no profiles"),
            Some((misses, Profile { name, level, .. })) => match misses.first() {
                Some(miss) => {
                    Verdict::untrusted(format!("{miss}; the nearest profile is `{name}`"))
                }
                None => {
                    Verdict::new(*level, self.valid_for, format!("it matches the profile `{name}`"))
                        .with("profile", name)
                }
            },
        }
    }

    fn admit(&self, workload: &Workload, node: &NodeTrust) -> Admission {
        // An expired node may be trusted again without a reboot, so it is kept as clean as one that is.
        let is_sealed = node.level > 0 || node.state == TrustState::Expired;
        let mut needs_trust = false;
        for (queue, levels) in self.bounds(workload) {
            needs_trust |= levels.min_level > 0;
            if node.level < levels.min_level {
                return Admission::Deny(format!(
                    "the queue `{queue}` needs level {}",
                    levels.min_level
                ));
            }
            if let Some(max) =
                levels.max_level.filter(|max| node.level.max(is_sealed.into()) > *max)
            {
                return Admission::Deny(format!(
                    "the queue `{queue}` is kept off nodes above level {max}"
                ));
            }
        }
        if self.exclusive && is_sealed && !needs_trust {
            return Admission::Deny("trusted nodes are only for queues with a `min-level`".into());
        }
        Admission::Allow
    }
}

heddle_sdk::export_trust_0_2!(MeasuredBoot, name = "builtin:measured-boot");
