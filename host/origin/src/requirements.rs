//! What the operator asks of a component: a digest, and signatures.

use std::path::PathBuf;

use heddle_scenario::{Diagnostic, Policy, SignedBy};

use crate::keys::Key;
use crate::provenance::Finding;
use crate::{Error, Provenance, Signer};

/// The default lets any component in.
#[derive(Clone, Default, PartialEq)]
pub struct Requirements {
    pin: Option<String>,
    /// From each list, one key must have signed.
    key_lists: Vec<Vec<Key>>,
}

impl Requirements {
    /// Those of a policy in a scenario. This reads the keys.
    pub fn of(policy: &Policy) -> Result<Self, Diagnostic> {
        Ok(Self { pin: policy.digest.clone(), ..Self::signed_by(&policy.signed_by)? })
    }

    /// A signature by one key of each list.
    pub fn signed_by(lists: &[SignedBy]) -> Result<Self, Diagnostic> {
        let mut key_lists = Vec::new();
        for list in lists {
            let mut keys = Vec::new();
            for (index, path) in list.files.iter().enumerate() {
                keys.extend(Key::read(path).map_err(|cause| list.blame(index, cause))?);
            }
            key_lists.push(keys);
        }
        Ok(Self { pin: None, key_lists })
    }

    /// A signature by one of the keys in `files`, if there are any.
    pub fn one_of(files: &[PathBuf]) -> Result<Self, Diagnostic> {
        let mut keys = Vec::new();
        for path in files {
            keys.extend(Key::read(path).map_err(Diagnostic::new)?);
        }
        let key_lists = if keys.is_empty() { Vec::new() } else { vec![keys] };
        Ok(Self { pin: None, key_lists })
    }

    /// The same signatures, for a component of any digest.
    #[must_use]
    pub fn without_pin(&self) -> Self {
        Self { pin: None, key_lists: self.key_lists.clone() }
    }

    /// Every key that it names.
    pub fn keys(&self) -> impl Iterator<Item = &Signer> {
        self.key_lists.iter().flatten().map(|key| &key.signer)
    }

    /// Returns the required keys that have signed the component with this `digest`. A built-in has
    /// no `provenance`, and needs no signature.
    pub fn check(
        &self,
        digest: &str,
        provenance: Option<&Provenance>,
    ) -> Result<Vec<Signer>, Error> {
        if let Some(pin) = self.pin.as_ref().filter(|pin| *pin != digest) {
            return Err(Error::Pinned { digest: digest.to_owned(), pin: pin.clone() });
        }
        let mut signers = Vec::new();
        let Some(provenance) = provenance else { return Ok(signers) };
        for keys in &self.key_lists {
            for signer in signers_among(keys, digest, provenance)? {
                if !signers.contains(&signer) {
                    signers.push(signer);
                }
            }
        }
        Ok(signers)
    }
}

/// Fails unless there is one.
fn signers_among(
    keys: &[Key],
    digest: &str,
    provenance: &Provenance,
) -> Result<Vec<Signer>, Error> {
    let mut signers = Vec::new();
    let mut near_miss = None;
    for key in keys {
        match provenance.finding(key, digest) {
            Finding::Signed => signers.push(key.signer.clone()),
            Finding::SignedOther(other) => near_miss = Some((&key.signer.key, other)),
            Finding::Nothing => {}
        }
    }
    if !signers.is_empty() {
        return Ok(signers);
    }
    let mut names = Vec::from_iter(keys.iter().map(|key| key.signer.key.as_str()));
    names.dedup();
    let names = names.join(" or ");
    Err(Error::Signature(match near_miss {
        Some((key, other)) => format!("the signature by {key} is for another artifact, {other}"),
        None if provenance.signatures() > 0 => {
            format!(
                "no signature of it is by {names}; another key has signed, or other bytes were signed"
            )
        }
        None if provenance.manifest_digest().is_some() => {
            format!("it has no signature, and needs one by {names}; sign it with `cosign sign`")
        }
        None => format!(
            "it has no signature, and needs one by {names}; put the bundle of `cosign sign-blob` \
             beside it, as FILE.sigstore.json"
        ),
    }))
}
