//! The input is tried as each part of a node's identity, and as the operator's key or root.

#![no_main]

use std::sync::LazyLock;
use std::time::{Duration, SystemTime};

use heddle_attest::{Identity, PublicKey, Roots, Verifier};

const EK: &[u8] = include_bytes!("../../tests/attest/identity/ek.tpmt");
const AK: &[u8] = include_bytes!("../../tests/attest/identity/ak.tpmt");
const CERTIFICATE: &[u8] = include_bytes!("../../tests/attest/identity/ek.der");

static ROOTS: LazyLock<Roots> = LazyLock::new(|| {
    let mut roots = Roots::default();
    roots.add_roots(include_bytes!("../../tests/attest/identity/issuer.pem")).unwrap();
    roots
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    _ = PublicKey::parse(input);
    _ = Roots::default().add_roots(input);

    let in_2030 = SystemTime::UNIX_EPOCH + Duration::from_secs(1_900_000_000);
    for [ek, ak, certificate] in [[input, AK, &[]], [EK, input, &[]], [EK, AK, input]] {
        let (mut verifier, mut identity) = (Verifier::new(ROOTS.clone()), Identity::default());
        (identity.ek, identity.ak, identity.certificate) =
            (ek.into(), ak.into(), Some(certificate.into()));
        if certificate.is_empty() && ek != EK {
            // A listing lets any key that parses reach the cryptography of credentials.
            _ = identity.fingerprint().map(|fingerprint| verifier.list("a", fingerprint));
        }
        let is_accepted = verifier.begin_enrolment("a", &identity, in_2030).is_ok();
        assert!(!is_accepted || ek != EK || certificate.starts_with(CERTIFICATE));
    }
});
