//! Trusts nodes that prove Secure Boot and listed firmware, and keeps some queues on them.

use heddle_sdk::v0_2::Mentions;
use heddle_sdk::v0_2::trust::*;

include!("../generated/export.rs");

/// The fields are the keys of `config.schema.json`.
#[derive(serde::Deserialize)]
struct Policy {
    firmware: Vec<String>,
    queues: Vec<String>,
}

impl TrustPolicy for Policy {
    fn validate(&self) -> Result<Needs, String> {
        let mentions = Mentions { queues: self.queues.clone(), ..Mentions::default() };
        Ok(Needs { mentions, ..Needs::default() })
    }

    fn appraise(&self, subject: &Subject) -> Verdict {
        let evidence = subject.evidence.as_ref().filter(|it| it.secure_boot == Some(true));
        let Some(evidence) = evidence else {
            return Verdict::untrusted("Secure Boot is not known to be on");
        };
        if !evidence.pcr("sha256", 0).is_some_and(|pcr| self.firmware.contains(&pcr.value)) {
            return Verdict::untrusted("PCR 0 shows no listed firmware");
        }
        Verdict::new(1, "10m", "Secure Boot is on and the firmware is listed")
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

#[cfg(test)]
mod tests;
