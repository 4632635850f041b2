//! What a node has proved about its boot. `heddle-attest` makes claims from evidence, the scheduler
//! stores them, and a trust policy judges them.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

/// The PCRs in one bank.
pub const PCRS: u8 = 24;

/// Verified facts about one node at one moment.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Claims {
    /// The PCRs that the quote covers.
    pub pcrs: BTreeMap<PcrId, Pcr>,
    /// Whether Secure Boot was on. `None` if the log does not prove it either way, as when it also
    /// records a firmware debugger.
    pub secure_boot: Option<bool>,
    /// How often the TPM has been reset, as at a reboot.
    pub resets: u32,
    /// How often it has restarted since, as at a resume or a measured launch.
    pub restarts: u32,
    /// The TPM's firmware version, in its maker's numbering.
    pub firmware: u64,
    /// The outside service that vouches for all this. `None` if Heddle has verified it itself.
    pub attestor: Option<String>,
}

impl Claims {
    /// Who has verified them: `tpm`, or `attestor:` and a name.
    pub fn source(&self) -> String {
        self.attestor.as_ref().map_or("tpm".into(), |name| format!("attestor:{name}"))
    }
}

/// A PCR's value, and how it came about.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Pcr {
    /// As long as its bank's digests.
    pub value: Vec<u8>,
    /// All that was measured into it, in order, with systemd's `os-separator` even if no log has
    /// that. `None` if no log accounts for the value.
    pub events: Option<Vec<Event>>,
}

impl Pcr {
    /// A value, with the events that account for it.
    pub fn new(value: Vec<u8>, events: Option<Vec<Event>>) -> Self {
        Self { value, events }
    }
}

/// One measurement. A log's word on its type is not attested, so it is left out.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Event {
    /// What the PCR was extended with.
    pub digest: Vec<u8>,
    /// The log's data for it, if that hashes to `digest`.
    pub data: Option<Vec<u8>>,
}

impl Event {
    /// A measurement, with the data that was measured if that is known.
    pub fn new(digest: Vec<u8>, data: Option<Vec<u8>>) -> Self {
        Self { digest, data }
    }
}

/// One PCR of one bank.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PcrId {
    /// The bank.
    pub bank: Bank,
    /// Below [`PCRS`].
    pub index: u8,
}

impl fmt::Display for PcrId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "PCR {} ({})", self.index, self.bank)
    }
}

/// A hash algorithm, and the set of PCRs that uses it. The weakest sorts first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Bank {
    /// SHA-1.
    Sha1,
    /// SHA-256.
    Sha256,
    /// SHA-384.
    Sha384,
    /// SHA-512.
    Sha512,
}

impl Bank {
    /// Every bank.
    pub const ALL: [Self; 4] = [Self::Sha1, Self::Sha256, Self::Sha384, Self::Sha512];

    /// Its name in files, such as `sha256`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Sha1 => "sha1",
            Self::Sha256 => "sha256",
            Self::Sha384 => "sha384",
            Self::Sha512 => "sha512",
        }
    }

    /// The bytes in one digest.
    pub fn size(self) -> usize {
        match self {
            Self::Sha1 => 20,
            Self::Sha256 => 32,
            Self::Sha384 => 48,
            Self::Sha512 => 64,
        }
    }

    /// Reads a digest of this bank as [`parse_hex`] does.
    pub fn parse_digest(self, text: &str) -> Result<Vec<u8>, String> {
        let digest = parse_hex(text)?;
        if digest.len() != self.size() {
            let (digits, found) = (self.size() * 2, digest.len() * 2);
            return Err(format!("a {self} digest has {digits} hex digits, not {found}"));
        }
        Ok(digest)
    }
}

impl fmt::Display for Bank {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl FromStr for Bank {
    type Err = String;

    /// Takes `sha256` and `SHA-256` alike.
    fn from_str(text: &str) -> Result<Self, String> {
        let name = text.replace('-', "").to_ascii_lowercase();
        Self::ALL.into_iter().find(|bank| bank.name() == name).ok_or_else(|| {
            let names = Self::ALL.map(Self::name).join(", ");
            format!(
                "unknown bank `{:.40}`; expected one of {names}",
                text.escape_debug().to_string()
            )
        })
    }
}

/// Reads hex digits of either case, after an optional `0x`.
pub fn parse_hex(text: &str) -> Result<Vec<u8>, String> {
    let digits = text.strip_prefix("0x").unwrap_or(text);
    match digits.chars().find(|c| !c.is_ascii_hexdigit()) {
        Some(c) => Err(format!("{c:?} is not a hex digit")),
        None => hex::decode(digits)
            .map_err(|_| format!("{} hex digits are not whole bytes", digits.len())),
    }
}
