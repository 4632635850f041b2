//! The input is tried as a signature, and as a quote that the attestation key has signed.

#![no_main]

use std::sync::LazyLock;

use heddle_attest::{Evidence, PublicKey};
use p256::ecdsa::signature::Signer;
use p256::ecdsa::{Signature, SigningKey};
use p256::pkcs8::EncodePublicKey;

static SIGNER: LazyLock<SigningKey> = LazyLock::new(|| SigningKey::from_slice(&[7; 32]).unwrap());

static KEY: LazyLock<PublicKey> = LazyLock::new(|| {
    PublicKey::parse(SIGNER.verifying_key().to_public_key_der().unwrap().as_bytes()).unwrap()
});

static EXAMPLE: LazyLock<Evidence> = LazyLock::new(|| {
    let mut evidence = Evidence::default();
    evidence.quote = include_bytes!("../../examples/evidence/quote.msg").into();
    evidence.logs.push(include_bytes!("../../examples/evidence/firmware.log").into());
    for line in include_str!("../../examples/evidence/pcrs.tsv").lines() {
        let [bank, index, value] = Vec::from_iter(line.split('\t')).try_into().unwrap();
        let id =
            heddle_claims::PcrId { bank: bank.parse().unwrap(), index: index.parse().unwrap() };
        evidence.pcrs.insert(id, heddle_claims::parse_hex(value).unwrap());
    }
    evidence
});

const NONCE: [u8; 3] = [0xC0, 0xFF, 0xEE];

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let mut evidence = EXAMPLE.clone();
    evidence.signature = input.into();
    assert!(evidence.verify(&KEY, &NONCE).is_err());

    // Signing is slow, so only what parses as a quote is signed. An empty signature fails after that.
    (evidence.quote, evidence.signature) = (input.into(), Vec::new());
    if evidence.verify(&KEY, &NONCE).unwrap_err().to_string().starts_with("the signature") {
        let (r, s) = Signer::<Signature>::sign(&*SIGNER, input).split_bytes();
        evidence.signature = [&[0, 0x18, 0, 0x0B, 0, 32], &r[..], &[0, 32], &s[..]].concat();
        let claims = evidence.verify(&KEY, &NONCE).unwrap_or_default();
        assert!(claims.pcrs.iter().all(|(id, pcr)| evidence.pcrs[id] == pcr.value));
    }
});
