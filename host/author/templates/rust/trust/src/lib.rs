//! Trusts nodes that prove Secure Boot and listed firmware, and keeps some queues on them.

use heddle_sdk::Mentions;
use heddle_sdk::trust::{Admission, Claims, NodeTrust, TrustPolicy, Verdict, Workload};
use serde::{Deserialize, Deserializer, de::Error};

const LIFETIME_MILLIS: u64 = 10 * 60 * 1000;

/// The fields are the config.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Policy {
    #[serde(deserialize_with = "firmware")]
    firmware: Vec<String>,
    #[serde(deserialize_with = "queues")]
    queues: Vec<String>,
}

impl TrustPolicy for Policy {
    fn validate(&self) -> Result<Mentions, String> {
        if !self.firmware.iter().all(|digest| is_sha256(digest)) {
            return Err("each of `firmware` must be 64 lower-case hex digits".into());
        }
        Ok(Mentions { queues: self.queues.clone(), ..Mentions::default() })
    }

    fn appraise(&self, claims: &Claims) -> Verdict {
        if claims.secure_boot != Some(true) {
            return Verdict::untrusted("Secure Boot is not known to be on");
        }
        if !claims.pcr("sha256", 0).is_some_and(|pcr| self.firmware.contains(&hex(&pcr.value))) {
            return Verdict::untrusted("PCR 0 shows no listed firmware");
        }
        Verdict::new(1, LIFETIME_MILLIS, "Secure Boot is on and the firmware is listed")
    }

    fn admit(&self, workload: &Workload, node: &NodeTrust) -> Admission {
        match self.queues.iter().find(|subtree| workload.is_in(subtree)) {
            Some(subtree) if node.level == 0 => {
                Admission::Deny(format!("{subtree} needs a trusted node"))
            }
            _ => Admission::Allow,
        }
    }
}

heddle_sdk::export_trust!(Policy);

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

fn is_sha256(text: &str) -> bool {
    text.len() == 64 && text.bytes().all(|digit| matches!(digit, b'0'..=b'9' | b'a'..=b'f'))
}

fn firmware<'de, D: Deserializer<'de>>(value: D) -> Result<Vec<String>, D::Error> {
    strings(value, "firmware")
}

fn queues<'de, D: Deserializer<'de>>(value: D) -> Result<Vec<String>, D::Error> {
    strings(value, "queues")
}

/// Heddle shows an error at the key that it quotes in backticks.
fn strings<'de, D: Deserializer<'de>>(value: D, key: &str) -> Result<Vec<String>, D::Error> {
    Vec::deserialize(value).map_err(|_| Error::custom(format!("`{key}` must be a list of strings")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_listed_subtree_needs_a_trusted_node() {
        let policy = Policy { queues: vec!["finance".into()], ..Policy::default() };
        let payroll = Workload::new("finance.payroll");
        assert_eq!(policy.admit(&payroll, &NodeTrust::new(1)), Admission::Allow);
        assert_ne!(policy.admit(&payroll, &NodeTrust::new(0)), Admission::Allow);
    }
}
