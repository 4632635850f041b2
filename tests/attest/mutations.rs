//! Seeded random damage. It must never panic, and never prove more than the original did.
//!
//! `identity/` holds a software TPM's public keys, and the certificates that its set-up made.

use std::time::{Duration, SystemTime};

use fastrand::Rng;
use heddle_attest::{Identity, Roots, Verifier};

use crate::{Sample, assert_refused, read};

fn mutate(bytes: &mut Vec<u8>, rng: &mut Rng) {
    let original = bytes.clone();
    while *bytes == original {
        let at = rng.usize(..bytes.len());
        let end = bytes.len().min(at + rng.usize(1..60));
        match rng.u8(0..6) {
            0 => bytes.truncate(at),
            1 => drop(bytes.drain(at..end)),
            2 => bytes.extend_from_within(at..end),
            3 => bytes[at..end.min(at + 4)].fill([0, 0xFF][rng.usize(..2)]),
            4 => bytes.insert(at, rng.u8(..)),
            _ => bytes[at] ^= 1 << rng.u8(0..8),
        }
    }
}

#[test]
fn a_damaged_quote_or_signature_is_refused() {
    let sample = Sample::example();
    for seed in 0..2000 {
        let result = sample.verify_after(|Sample { evidence, .. }| {
            let part = if seed % 2 == 0 { &mut evidence.quote } else { &mut evidence.signature };
            mutate(part, &mut Rng::with_seed(seed));
        });
        assert!(result.is_err(), "seed {seed}");
    }
}

#[test]
fn a_damaged_log_proves_nothing_new() {
    let sample = Sample::example();
    let (truth, mut accepted) = (sample.verify().unwrap(), 0);
    for seed in 0..2000 {
        let damage = |it: &mut Sample| {
            mutate(&mut it.evidence.logs[seed as usize % 2], &mut Rng::with_seed(seed))
        };
        let Ok(claims) = sample.verify_after(damage) else { continue };
        accepted += 1;
        assert_ne!(claims.secure_boot, Some(false), "seed {seed}");
        for ((id, pcr), (_, real)) in claims.pcrs.iter().zip(&truth.pcrs) {
            let (Some(events), Some(real)) = (&pcr.events, &real.events) else { continue };
            assert_eq!(events.len(), real.len(), "seed {seed}, {id}");
            for (event, real) in events.iter().zip(real) {
                let is_real = event.digest == real.digest
                    && (event.data.is_none() || event.data == real.data);
                assert!(is_real, "seed {seed}, {id}");
            }
        }
    }
    // Types and unhashed data are not attested, so some damage must get this far.
    assert!((1..1000).contains(&accepted), "{accepted}");
}

#[test]
fn a_damaged_certificate_is_refused_and_a_damaged_key_is_not_another() {
    let part = |name| read(format!("tests/attest/identity/{name}"));
    let (mut roots, mut identity) = (Roots::default(), Identity::default());
    roots.add_roots(&part("root.pem")).unwrap();
    roots.add_intermediates(&part("issuer.pem")).unwrap();
    (identity.ek, identity.ak, identity.certificate) =
        (part("ek.tpmt"), part("ak.tpmt"), Some(part("ek.der")));
    let (mut verifier, in_2030) =
        (Verifier::new(roots), SystemTime::UNIX_EPOCH + Duration::from_secs(1_900_000_000));
    verifier.begin_enrolment("a", &identity, in_2030).unwrap();
    assert_refused(
        verifier.begin_enrolment("a", &identity, SystemTime::UNIX_EPOCH),
        "endorsement",
        "NotValidYet",
    );

    for seed in 0..1500 {
        let mut copy = identity.clone();
        let Identity { ek, ak, certificate: Some(certificate), .. } = &mut copy else {
            unreachable!()
        };
        mutate([ek, ak, certificate][seed as usize % 3], &mut Rng::with_seed(seed));
        if verifier.begin_enrolment("a", &copy, in_2030).is_ok() {
            assert!(copy.certificate.as_ref().unwrap().starts_with(&part("ek.der")), "seed {seed}");
            assert_eq!(copy.fingerprint().unwrap(), identity.fingerprint().unwrap(), "seed {seed}");
        }
    }
}
