//! `heddle-attest` against software TPMs, public samples, and evidence that has been tampered with.

#[cfg(unix)]
mod boot;
#[cfg(unix)]
mod enrolment;
#[cfg(unix)]
mod launch;
#[cfg(unix)]
mod makers;
#[cfg(unix)]
mod moving;
mod mutations;
mod samples;
#[cfg(unix)]
mod schemes;
#[cfg(unix)]
#[path = "../support/swtpm.rs"]
mod swtpm;
mod tampering;

use std::fs;
use std::path::Path;

use heddle_attest::{Error, Evidence, PcrValues, PublicKey};
use heddle_claims::{Bank, Claims, PcrId};

fn read(path: impl AsRef<Path>) -> Vec<u8> {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(path);
    fs::read(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
}

fn sha256(index: u8) -> PcrId {
    PcrId { bank: Bank::Sha256, index }
}

fn read_pcrs(path: impl AsRef<Path>) -> PcrValues {
    let entry = |line: &str| {
        let [bank, index, value] = line.split('\t').collect::<Vec<_>>().try_into().unwrap();
        let id = PcrId { bank: bank.parse().unwrap(), index: index.parse().unwrap() };
        (id, hex::decode(value).unwrap())
    };
    String::from_utf8(read(path)).unwrap().lines().map(entry).collect()
}

/// Evidence, with what it is checked against.
#[derive(Clone)]
struct Sample {
    key: PublicKey,
    nonce: Vec<u8>,
    evidence: Evidence,
}

impl Sample {
    fn read(folder: &Path, nonce: &str, logs: &[&str]) -> Self {
        let mut evidence = Evidence::default();
        evidence.quote = read(folder.join("quote.msg"));
        evidence.signature = read(folder.join("quote.sig"));
        evidence.pcrs = read_pcrs(folder.join("pcrs.tsv"));
        evidence.logs = logs.iter().map(|name| read(folder.join(name))).collect();
        let key = PublicKey::parse(&read(folder.join("ak.pem"))).unwrap();
        Self { key, nonce: hex::decode(nonce).unwrap(), evidence }
    }

    fn example() -> Self {
        Self::read(Path::new("examples/evidence"), "c0ffee", &["firmware.log", "txt.log"])
    }

    fn verify(&self) -> Result<Claims, Error> {
        self.evidence.verify(&self.key, &self.nonce)
    }

    fn verify_after(&self, change: impl FnOnce(&mut Self)) -> Result<Claims, Error> {
        let mut copy = self.clone();
        change(&mut copy);
        copy.verify()
    }
}

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(result: Result<T, Error>, code: &str, words: &str) {
    let error = result.unwrap_err();
    assert!(error.code() == code && error.to_string().contains(words), "{}: {error}", error.code());
}
