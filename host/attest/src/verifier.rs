//! The scheduler's side of attestation: which TPM is which node, and which nonces are open.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::{Duration, SystemTime};

use heddle_claims::{Bank, Claims, PCRS, PcrId};

use crate::hash::{hash, random};
use crate::public::{AttestationKey, EndorsementKey};
use crate::{Credential, Error, Evidence, Fingerprint, PublicKey, Roots, secure_boot_weakness};

/// The bytes in a nonce or a secret. Every TPM takes a SHA-256 digest's worth.
const SECRET_SIZE: usize = 32;

const NONCE_LIFETIME: Duration = Duration::from_secs(60);

/// A real TPM can take a minute to derive an RSA endorsement key.
const CREDENTIAL_LIFETIME: Duration = Duration::from_secs(300);

/// The most open nonces of one node, and credentials of one TPM. A further one closes the oldest.
const MAX_OPEN: usize = 4;

const MAX_OPEN_ENROLMENTS: usize = 10_000;

/// Linux's IMA can extend this whenever a file is opened.
const IMA_PCR: u8 = 10;

/// What a node presents to enrol.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Identity {
    /// The endorsement key's `TPMT_PUBLIC`.
    pub ek: Vec<u8>,
    /// Its certificate in DER, if the TPM has one.
    pub certificate: Option<Vec<u8>>,
    /// The attestation key's `TPMT_PUBLIC`.
    pub ak: Vec<u8>,
}

impl Identity {
    /// The endorsement key's, for [`Verifier::list`].
    pub fn fingerprint(&self) -> Result<Fingerprint, Error> {
        Ok(EndorsementKey::parse(&self.ek)?.key.fingerprint())
    }
}

/// What a node is to quote.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Challenge {
    /// Good for one quote from that node, within a minute.
    pub nonce: Vec<u8>,
    /// Exactly these, but that a node may leave out PCR 10 if there are others.
    pub pcrs: BTreeSet<PcrId>,
}

/// What a node quotes if IMA's PCR will not hold still. Leaving that out hides nothing, since a
/// node could as well extend it to a value that means nothing. `None` if no other quote is allowed.
pub(crate) fn without_ima(pcrs: &BTreeSet<PcrId>) -> Option<BTreeSet<PcrId>> {
    let others = BTreeSet::from_iter(pcrs.iter().copied().filter(|id| id.index != IMA_PCR));
    (!others.is_empty() && others != *pcrs).then_some(others)
}

/// Claims that an enrolled node has proved.
#[derive(Debug)]
#[non_exhaustive]
pub struct Attestation {
    /// The claims.
    pub claims: Claims,
    /// The evidence's time: when its nonce was issued, since the quote can be that old.
    pub at: SystemTime,
    /// Why some PCRs have no events, or prove no Secure Boot. The signed values stand all the same,
    /// or a node whose PCR has changed behind its log's back would keep its old verdict.
    pub log_errors: Vec<Error>,
}

struct Enrolment {
    ek: Fingerprint,
    ak: PublicKey,
    /// With the times of their issue, oldest first.
    nonces: VecDeque<(Vec<u8>, SystemTime)>,
}

/// An enrolment whose credential has been issued, and not yet answered.
struct OpenEnrolment {
    node: String,
    ek: Fingerprint,
    ak: PublicKey,
    since: SystemTime,
}

/// Enrols nodes and checks their evidence. It has no clock: each call is told the time.
pub struct Verifier {
    roots: Roots,
    pcrs: BTreeSet<PcrId>,
    listed: Pairs,
    enrolled: Pairs,
    enrolments: BTreeMap<String, Enrolment>,
    /// By the hash of their secrets, so that looking one up leaks nothing of it.
    open: BTreeMap<Vec<u8>, OpenEnrolment>,
}

impl Verifier {
    /// Trusts the TPMs that chain to `roots`, and asks for all SHA-256 PCRs.
    pub fn new(roots: Roots) -> Self {
        let pcrs = (0..PCRS).map(|index| PcrId { bank: Bank::Sha256, index });
        Self {
            roots,
            pcrs: pcrs.collect(),
            listed: Pairs::default(),
            enrolled: Pairs::default(),
            enrolments: BTreeMap::new(),
            open: BTreeMap::new(),
        }
    }

    /// Asks for other PCRs from now on.
    pub fn select(&mut self, pcrs: impl IntoIterator<Item = PcrId>) {
        self.pcrs = pcrs.into_iter().collect();
    }

    /// Vouches for an endorsement key. It then needs no certificate, and it and `node` can enrol
    /// only with each other. It replaces the node's earlier listing.
    pub fn list(&mut self, node: &str, ek: Fingerprint) -> Result<(), Error> {
        self.enrolled.check(node, &ek, "enrolled")?;
        self.listed.check_key(node, &ek, "listed")?;
        self.listed.remove(node);
        self.listed.insert(node, ek);
        Ok(())
    }

    /// Checks a node's keys, and returns a secret that only a TPM with both can read.
    pub fn begin_enrolment(
        &mut self,
        node: &str,
        identity: &Identity,
        now: SystemTime,
    ) -> Result<Credential, Error> {
        let (ek, ak) = (EndorsementKey::parse(&identity.ek)?, AttestationKey::parse(&identity.ak)?);
        let fingerprint = ek.key.fingerprint();
        self.check_pair(node, &fingerprint)?;
        if !self.listed.keys.contains_key(node) {
            let checked = match &identity.certificate {
                Some(certificate) => self.roots.check(certificate, &ek.key, now),
                None => Err("it has no certificate".into()),
            };
            checked.map_err(|cause| {
                Error::Endorsement(format!("{fingerprint} is not listed, and {cause}"))
            })?;
        }
        self.open.retain(|_, open| is_within(CREDENTIAL_LIFETIME, open.since, now));
        self.make_room_for_credential(&fingerprint);
        if self.open.len() >= MAX_OPEN_ENROLMENTS {
            return Err(Error::Busy);
        }
        let secret = random(SECRET_SIZE)?;
        let credential = Credential::new(&ek, &ak.name, &secret)?;
        let open = OpenEnrolment { node: node.to_owned(), ek: fingerprint, ak: ak.key, since: now };
        self.open.insert(hash(Bank::Sha256, &[&secret]), open);
        Ok(credential)
    }

    /// Closes the oldest credential of a TPM that has as many as it may.
    fn make_room_for_credential(&mut self, ek: &Fingerprint) {
        let own = Vec::from_iter(self.open.iter().filter(|(_, open)| open.ek == *ek));
        if own.len() >= MAX_OPEN
            && let Some((oldest, _)) = own.into_iter().min_by_key(|(_, open)| open.since)
        {
            self.open.remove(&oldest.clone());
        }
    }

    /// Enrols the node if `secret` is what its credential held.
    pub fn finish_enrolment(
        &mut self,
        node: &str,
        secret: &[u8],
        now: SystemTime,
    ) -> Result<(), Error> {
        let open = self.open.remove(&hash(Bank::Sha256, &[secret]));
        let open = open
            .filter(|open| open.node == node && is_within(CREDENTIAL_LIFETIME, open.since, now))
            .ok_or(Error::Activation)?;
        // This checks the pair again, since another enrolment may have finished in the meantime.
        self.restore(node, open.ek, open.ak)
    }

    /// An enrolled node's endorsement and attestation keys, for the caller to store.
    pub fn enrolment(&self, node: &str) -> Option<(&Fingerprint, &PublicKey)> {
        self.enrolments.get(node).map(|it| (&it.ek, &it.ak))
    }

    /// Takes up a stored [`Self::enrolment`].
    pub fn restore(&mut self, node: &str, ek: Fingerprint, ak: PublicKey) -> Result<(), Error> {
        self.check_pair(node, &ek)?;
        self.enrolled.insert(node, ek.clone());
        self.enrolments.insert(node.to_owned(), Enrolment { ek, ak, nonces: VecDeque::new() });
        Ok(())
    }

    /// Ends a node's enrolment, so that it can have another TPM and its TPM another node.
    pub fn forget(&mut self, node: &str) {
        self.enrolled.remove(node);
        self.enrolments.remove(node);
        self.open.retain(|_, open| open.node != node);
    }

    /// Issues a nonce to an enrolled node.
    pub fn challenge(&mut self, node: &str, now: SystemTime) -> Result<Challenge, Error> {
        let nonces = &mut self.enrolments.get_mut(node).ok_or(Error::NotEnrolled)?.nonces;
        let nonce = random(SECRET_SIZE)?;
        if nonces.len() == MAX_OPEN {
            nonces.pop_front();
        }
        nonces.push_back((nonce.clone(), now));
        Ok(Challenge { nonce, pcrs: self.pcrs.clone() })
    }

    /// Checks a node's answer to a challenge.
    pub fn verify(
        &mut self,
        node: &str,
        evidence: &Evidence,
        now: SystemTime,
    ) -> Result<Attestation, Error> {
        let Enrolment { ak, nonces, .. } =
            self.enrolments.get_mut(node).ok_or(Error::NotEnrolled)?;
        // The signature comes first, so that no stranger can use up a node's nonce.
        let quote = evidence.signed_quote(ak)?;
        let position = nonces.iter().position(|(nonce, _)| *nonce == quote.nonce);
        // Older nonces close too, or a good quote that was kept back could follow a bad one.
        let (_, at) = position
            .and_then(|position| nonces.drain(..=position).next_back())
            .filter(|(_, since)| is_within(NONCE_LIFETIME, *since, now))
            .ok_or(Error::StaleNonce)?;
        let quoted = BTreeSet::from_iter(quote.selection.iter().copied());
        if quoted != self.pcrs && Some(quoted) != without_ima(&self.pcrs) {
            return Err(Error::Selection);
        }
        let (claims, mut log_errors) = evidence.claims(quote)?;
        if claims.secure_boot.is_none()
            && let Some(weakness) = secure_boot_weakness(&claims)
        {
            // First, since an agent logs only that one.
            log_errors.insert(0, Error::WeakSecureBoot(weakness));
        }
        Ok(Attestation { claims, at, log_errors })
    }

    fn check_pair(&self, node: &str, ek: &Fingerprint) -> Result<(), Error> {
        self.listed.check(node, ek, "listed")?;
        self.enrolled.check(node, ek, "enrolled")
    }
}

/// False also if the clock has gone back.
fn is_within(lifetime: Duration, since: SystemTime, now: SystemTime) -> bool {
    now.duration_since(since).is_ok_and(|age| age < lifetime)
}

/// Nodes and endorsement keys, one to one.
#[derive(Default)]
struct Pairs {
    keys: BTreeMap<String, Fingerprint>,
    nodes: BTreeMap<Fingerprint, String>,
}

impl Pairs {
    fn check_key(&self, node: &str, ek: &Fingerprint, how: &str) -> Result<(), Error> {
        match self.nodes.get(ek).filter(|other| *other != node) {
            Some(other) => Err(Error::Conflict(format!("this TPM is {how} as the node {other:?}"))),
            None => Ok(()),
        }
    }

    fn check(&self, node: &str, ek: &Fingerprint, how: &str) -> Result<(), Error> {
        self.check_key(node, ek, how)?;
        match self.keys.get(node).filter(|other| *other != ek) {
            Some(other) => Err(Error::Conflict(format!(
                "the node {node:?} is {how} with another TPM, {other}"
            ))),
            None => Ok(()),
        }
    }

    fn insert(&mut self, node: &str, ek: Fingerprint) {
        self.keys.insert(node.to_owned(), ek.clone());
        self.nodes.insert(ek, node.to_owned());
    }

    fn remove(&mut self, node: &str) {
        if let Some(ek) = self.keys.remove(node) {
            self.nodes.remove(&ek);
        }
    }
}
