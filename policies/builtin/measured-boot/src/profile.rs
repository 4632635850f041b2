//! One known-good way to boot.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use heddle_sdk::v0_2::trust::Evidence;
use heddle_sdk::v0_2::{Value, json, schema};
use serde::Deserialize;

use crate::digests::{Bank, Digests, Index};

/// Any program can reset these, and then extend them to any value that it knows the events of.
pub(crate) const RESETTABLE: [u8; 2] = [16, 23];

/// These are all ones until a measured launch, such as Intel TXT's, sets them to zero.
const LAUNCH: RangeInclusive<u8> = 17..=22;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub(crate) struct Profile {
    pub(crate) name: String,
    pub(crate) level: u32,
    #[serde(default)]
    bank: Bank,
    #[serde(default)]
    pcrs: BTreeMap<Index, Digests>,
    #[serde(default)]
    secure_boot: bool,
}

fn is_all(value: &str, filler: char) -> bool {
    value.chars().all(|digit| digit == filler)
}

/// Whether nothing has been measured. PCR 0 starts with the locality in its last byte.
fn is_blank(value: &str) -> bool {
    matches!(value.trim_start_matches('0'), "" | "1" | "2" | "3" | "4")
}

impl Profile {
    pub(crate) fn schema() -> Value {
        let keys = [
            ("name", json!({"type": "string"}), "It appears on a node as `trust.profile`."),
            ("level", schema::integer(), "From 1."),
            ("bank", json!({"enum": Bank::NAMES}), "The default is sha256."),
            ("pcrs", schema::map(schema::names()), "For each index, one allowed value or a list."),
            ("secure-boot", schema::flag(), "Whether the log must prove that Secure Boot was on."),
        ];
        schema::requiring(&["name", "level"], schema::object(keys))
    }

    pub(crate) fn validate(&self) -> Result<(), String> {
        let refuse = |cause: &str| Err(format!("the profile `{}` {cause}", self.name));
        if self.name.is_empty() || self.name.len() > 256 || self.name.contains(char::is_control) {
            return Err("a profile's `name` must be one line of 1 to 256 bytes".into());
        }
        if self.level == 0 {
            return refuse("has level 0, which is no trust");
        }
        for (Index(index), digests) in &self.pcrs {
            if digests.is_empty() {
                return refuse(&format!("allows no value of PCR {index}"));
            }
            if digests.iter().any(|digest| digest.len() != self.bank.digits()) {
                let (bank, digits) = (self.bank.name(), self.bank.digits());
                return refuse(&format!(
                    "has a value for PCR {index} that is not {digits} hex digits, as its `bank` {bank} needs"
                ));
            }
            if LAUNCH.contains(index) && digests.iter().any(|digest| is_all(digest, 'f')) {
                return refuse(&format!(
                    "allows all ones in PCR {index}, which means no measured launch"
                ));
            }
        }
        let mut lasting =
            self.pcrs.iter().filter(|(Index(it), _)| !RESETTABLE.contains(it)).peekable();
        if self.pcrs.is_empty() {
            refuse("has no PCRs, so it would trust every node")
        } else if lasting.peek().is_none() {
            refuse("has only PCRs that anyone can reset (16 and 23), so it would trust every node")
        } else if lasting.all(|(_, digests)| digests.iter().any(|digest| is_blank(digest))) {
            refuse("allows zero in each PCR, so it would trust a node that measured nothing")
        } else {
            Ok(())
        }
    }

    /// Each way in which the evidence falls short of it.
    pub(crate) fn misses(&self, evidence: &Evidence) -> Vec<String> {
        let bank = self.bank.name();
        let pcrs = self.pcrs.iter().filter_map(|(Index(index), allowed)| {
            match evidence.pcr(bank, *index) {
                Some(pcr) if allowed.contains(&pcr.value) => None,
                Some(pcr) if LAUNCH.contains(index) && is_all(&pcr.value, 'f') => {
                    Some(format!("it has had no measured launch (PCR {index} is all ones)"))
                }
                Some(pcr) => Some(format!("PCR {index} has the unlisted value {}", pcr.value)),
                None => Some(format!("PCR {index} is not quoted in the bank {bank}")),
            }
        });
        let secure_boot = match evidence.secure_boot {
            Some(false) if self.secure_boot => Some("Secure Boot is off"),
            None if self.secure_boot => Some("no log proves that Secure Boot is on"),
            _ => None,
        };
        pcrs.chain(secure_boot.map(String::from)).collect()
    }
}
