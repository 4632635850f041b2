//! `builtin:measured-boot`: a node gets the highest level among the profiles that its PCRs match.

mod digests;
mod profile;
#[cfg(test)]
mod tests;

use std::cmp::Reverse;
use std::collections::BTreeMap;

use heddle_sdk::Mentions;
use heddle_sdk::config::Millis;
use heddle_sdk::trust::{Admission, Claims, NodeTrust, TrustPolicy, Verdict, Workload};
use serde::Deserialize;

use crate::digests::{Digests, Index};
use crate::profile::Profile;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
struct MeasuredBoot {
    profiles: Vec<Profile>,
    #[serde(default = "ten_minutes")]
    valid_for: Millis,
    #[serde(default)]
    revoked: BTreeMap<Index, Digests>,
    #[serde(default)]
    queues: BTreeMap<String, Levels>,
    /// Whether trusted nodes are only for queues that need trust.
    #[serde(default)]
    exclusive: bool,
}

fn ten_minutes() -> Millis {
    Millis(600_000)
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
    fn revocation(&self, claims: &Claims) -> Option<String> {
        self.revoked.iter().filter(|(_, it)| !it.is_empty()).find_map(|(Index(index), revoked)| {
            let is_in_bank = |value: &[u8]| revoked.iter().any(|it| it.len() == value.len());
            let mut pcrs = claims
                .pcrs
                .iter()
                .filter(|it| it.index == *index && is_in_bank(&it.value))
                .peekable();
            if pcrs.peek().is_none() {
                return Some(format!(
                    "PCR {index} has revoked digests, but is not quoted in their bank"
                ));
            }
            pcrs.find_map(|pcr| {
                let events = pcr.events.iter().flatten().map(|event| &event.digest);
                match events.chain([&pcr.value]).find(|digest| revoked.contains(digest)) {
                    Some(digest) => {
                        Some(format!("PCR {index} has the revoked digest {}", hex::encode(digest)))
                    }
                    None if pcr.events.is_none() => {
                        Some(format!("PCR {index} has revoked digests, but no log accounts for it"))
                    }
                    None => None,
                }
            })
        })
    }
}

impl TrustPolicy for MeasuredBoot {
    fn validate(&self) -> Result<Mentions, String> {
        self.profiles.iter().try_for_each(Profile::validate)?;
        if self.valid_for == Millis(0) {
            return Err("`valid-for` is 0, so no verdict would ever be in force".into());
        }
        let is_empty = |it: &Levels| it.max_level.is_some_and(|max| max < it.min_level);
        if let Some((queue, _)) = self.queues.iter().find(|(_, levels)| is_empty(levels)) {
            return Err(format!("the queue `{queue}` has a `max-level` below its `min-level`"));
        }
        Ok(Mentions { queues: self.queues.keys().cloned().collect(), ..Mentions::default() })
    }

    fn appraise(&self, claims: &Claims) -> Verdict {
        if let Some(reason) = self.revocation(claims) {
            return Verdict::untrusted(reason);
        }
        let results = self.profiles.iter().map(|profile| (profile.misses(claims), profile));
        match results.min_by_key(|(misses, profile)| (misses.len(), Reverse(profile.level))) {
            None => Verdict::untrusted("there are no profiles"),
            Some((misses, Profile { name, level, .. })) => match misses.first() {
                Some(miss) => {
                    Verdict::untrusted(format!("{miss}; the nearest profile is `{name}`"))
                }
                None => Verdict::new(
                    *level,
                    self.valid_for.0,
                    format!("it matches the profile `{name}`"),
                )
                .with("profile", name),
            },
        }
    }

    fn admit(&self, workload: &Workload, node: &NodeTrust) -> Admission {
        let mut needs_trust = false;
        for (queue, levels) in self.queues.iter().filter(|(queue, _)| workload.is_in(queue)) {
            needs_trust |= levels.min_level > 0;
            if node.level < levels.min_level {
                return Admission::Deny(format!(
                    "the queue `{queue}` needs level {}",
                    levels.min_level
                ));
            }
            if let Some(max) = levels.max_level.filter(|max| node.level > *max) {
                return Admission::Deny(format!(
                    "the queue `{queue}` is kept off nodes above level {max}"
                ));
            }
        }
        if self.exclusive && node.level > 0 && !needs_trust {
            return Admission::Deny("trusted nodes are only for queues with a `min-level`".into());
        }
        Admission::Allow
    }
}

heddle_sdk::export_trust!(MeasuredBoot);
