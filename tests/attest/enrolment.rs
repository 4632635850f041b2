//! Who can enrol as whom, and which quotes count.

use std::time::{Duration, SystemTime};

use heddle_attest::{EkKind, Roots, Tpm, Verifier};

use crate::swtpm::{Swtpm, verifier_for};
use crate::{assert_refused, sha256};

#[test]
#[ignore = "needs swtpm and tpm2-tools"]
fn an_endorsement_key_needs_a_root_or_a_listing() {
    let (ours, other) = (Swtpm::start(), Swtpm::start());
    let (mut verifier, now) = (verifier_for(&[&ours]), SystemTime::now());
    assert_refused(other.enrol("b", &mut verifier), "endorsement", "does not chain to a root");

    let mut identity = other.identity();
    identity.certificate = ours.identity().certificate;
    assert_refused(verifier.begin_enrolment("b", &identity, now), "endorsement", "for another key");
    identity.certificate = None;
    assert_refused(verifier.begin_enrolment("b", &identity, now), "endorsement", "no certificate");

    // The command that the manual gives for a fingerprint.
    let digest = other.run("tpm2_createek -G rsa -c ek.ctx -f der -u ek.der && sha256sum ek.der");
    verifier.list("b", digest[..64].parse().unwrap()).unwrap();
    assert_refused(ours.enrol("b", &mut verifier), "conflict", "listed with another TPM");
    assert_refused(other.enrol("c", &mut verifier), "conflict", "listed as the node \"b\"");
    other.enrol("b", &mut verifier).unwrap();

    // A new motherboard.
    verifier.forget("b");
    verifier.list("b", ours.identity().fingerprint().unwrap()).unwrap();
    assert_refused(other.enrol("b", &mut verifier), "conflict", "listed with another TPM");
    ours.enrol("b", &mut verifier).unwrap();
}

#[test]
#[ignore = "needs swtpm and tpm2-tools"]
fn a_p256_endorsement_key_enrols_by_its_listing() {
    let (swtpm, mut verifier, now) =
        (Swtpm::start(), Verifier::new(Roots::default()), SystemTime::now());
    let digest = swtpm.run("tpm2_createek -G ecc -c ek.ctx -f der -u ek.der && sha256sum ek.der");
    verifier.list("a", digest[..64].parse().unwrap()).unwrap();
    let mut tpm = swtpm.open();
    let credential =
        verifier.begin_enrolment("a", &tpm.identity(EkKind::P256).unwrap(), now).unwrap();
    verifier.finish_enrolment("a", &tpm.activate(EkKind::P256, &credential).unwrap(), now).unwrap();
}

#[test]
#[ignore = "needs swtpm and tpm2-tools"]
fn one_tpm_is_one_node() {
    let (a, b) = (Swtpm::start(), Swtpm::start());
    let (mut verifier, now) = (verifier_for(&[&a, &b]), SystemTime::now());
    let twin = verifier.begin_enrolment("twin", &a.identity(), now).unwrap();
    a.enrol("a", &mut verifier).unwrap();
    let secret = a.open().activate(EkKind::Rsa2048, &twin).unwrap();
    assert_refused(
        verifier.finish_enrolment("twin", &secret, now),
        "conflict",
        "enrolled as the node \"a\"",
    );
    assert_refused(a.enrol("twin", &mut verifier), "conflict", "enrolled as the node \"a\"");
    assert_refused(b.enrol("a", &mut verifier), "conflict", "enrolled with another TPM");

    a.enrol("a", &mut verifier).unwrap();
    verifier.forget("a");
    assert_refused(verifier.challenge("a", now), "not-enrolled", "");
    b.enrol("a", &mut verifier).unwrap();
}

#[test]
#[ignore = "needs swtpm and tpm2-tools"]
fn a_credential_opens_once_in_time_and_only_where_both_keys_are() {
    let (a, b) = (Swtpm::start(), Swtpm::start());
    let (mut verifier, now) = (verifier_for(&[&a, &b]), SystemTime::now());
    let mut mixed = b.identity();
    mixed.ak = a.identity().ak;
    let credential = verifier.begin_enrolment("b", &mixed, now).unwrap();
    for swtpm in [&a, &b] {
        assert_refused(
            swtpm.open().activate(EkKind::Rsa2048, &credential),
            "tpm",
            "ActivateCredential",
        );
    }
    assert_refused(verifier.finish_enrolment("b", &[0; 32], now), "activation", "");

    let secret = |verifier: &mut Verifier| {
        let credential = verifier.begin_enrolment("a", &a.identity(), now).unwrap();
        a.open().activate(EkKind::Rsa2048, &credential).unwrap()
    };
    let [late, misnamed, good] = [(); 3].map(|()| secret(&mut verifier));
    assert_refused(
        verifier.finish_enrolment("a", &late, now + Duration::from_secs(300)),
        "activation",
        "",
    );
    assert_refused(verifier.finish_enrolment("b", &misnamed, now), "activation", "");
    verifier.finish_enrolment("a", &good, now).unwrap();
    assert_refused(verifier.finish_enrolment("a", &good, now), "activation", "");
}

#[test]
#[ignore = "needs swtpm and tpm2-tools"]
fn a_key_that_could_sign_a_forged_quote_cannot_enrol() {
    let swtpm = Swtpm::start();
    let (mut verifier, mut identity) = (verifier_for(&[&swtpm]), swtpm.identity());
    for (scheme, attributes, words) in [
        ("ecdsa-sha256", "fixedtpm|fixedparent|sensitivedataorigin", "`restricted`"),
        ("ecdsa-sha256", "sensitivedataorigin|restricted", "`fixedTPM`"),
        ("ecdsa-sha1", "fixedtpm|fixedparent|sensitivedataorigin|restricted", "uses SHA-1"),
    ] {
        swtpm.run(&format!("tpm2_createprimary -G ecc256:{scheme}:null -a '{attributes}|userwithauth|sign' -c k.ctx"));
        swtpm.run("tpm2_readpublic -c k.ctx -o k.pub");
        identity.ak = swtpm.read("k.pub").split_off(2);
        assert_refused(
            verifier.begin_enrolment("a", &identity, SystemTime::now()),
            "malformed",
            words,
        );
    }
}

#[test]
#[ignore = "needs swtpm and tpm2-tools"]
fn a_replayed_late_or_partial_quote_is_refused() {
    let swtpm = Swtpm::start();
    let (mut verifier, now) = (verifier_for(&[&swtpm]), SystemTime::now());
    swtpm.enrol("a", &mut verifier).unwrap();
    let [kept_back, good, late] =
        [(); 3].map(|()| swtpm.quote(&verifier.challenge("a", now).unwrap()));
    assert_eq!(verifier.verify("a", &good, now + Duration::from_secs(59)).unwrap().at, now);
    assert_refused(verifier.verify("a", &good, now), "nonce", "has been used");
    assert_refused(verifier.verify("a", &kept_back, now), "nonce", "");
    assert_refused(verifier.verify("a", &late, now + Duration::from_secs(60)), "nonce", "");

    let mut challenge = verifier.challenge("a", now).unwrap();
    challenge.pcrs.remove(&sha256(17));
    assert_refused(verifier.verify("a", &swtpm.quote(&challenge), now), "selection", "");
}

#[test]
#[ignore = "needs swtpm and tpm2-tools"]
fn a_node_cannot_relay_anothers_quote() {
    let (good, bad) = (Swtpm::start(), Swtpm::start());
    let (mut verifier, now) = (verifier_for(&[&good, &bad]), SystemTime::now());
    good.enrol("good", &mut verifier).unwrap();
    bad.enrol("bad", &mut verifier).unwrap();
    let challenge = verifier.challenge("bad", now).unwrap();
    let relayed = good.quote(&challenge);
    assert_refused(verifier.verify("bad", &relayed, now), "signature", "");
    assert_refused(verifier.verify("good", &relayed, now), "nonce", "");
    verifier.verify("bad", &bad.quote(&challenge), now).unwrap();
}

#[test]
fn a_path_that_is_no_tpm_is_never_written_to() {
    let file = tempfile::NamedTempFile::new().unwrap();
    assert_refused(Tpm::open(file.path()).map(drop), "tpm", "neither a device nor a socket");
}
