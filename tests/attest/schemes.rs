//! Each side against tpm2-tools and OpenSSL, which share no code with it.

use std::fs;
use std::process::Command;
use std::time::SystemTime;

use heddle_attest::{Evidence, Identity, PublicKey};
use heddle_claims::{Bank, PcrId};
use serde_json::Value;

use crate::swtpm::{Swtpm, verifier_for};

const PCRS: &str = "sha384:0,16+sha1:16,17+sha256:0,16,23";

/// Runs `heddle attest verify` on the files in the TPM's folder.
fn verify(swtpm: &Swtpm) -> Value {
    let arguments =
        "attest verify --ak ak.pem --quote q --signature s --nonce abcd --pcrs pcrs --format json";
    let mut heddle = Command::new(env!("CARGO_BIN_EXE_heddle"));
    let output = heddle.current_dir(swtpm.path("")).args(arguments.split(' ')).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}

fn sized(bytes: &[u8]) -> Vec<u8> {
    [&(bytes.len() as u16).to_be_bytes(), bytes].concat()
}

#[test]
#[ignore = "needs swtpm, tpm2-tools and openssl"]
fn quotes_verify_in_every_scheme_and_bank() {
    let swtpm = Swtpm::start();
    swtpm.run(&format!("echo x > x && tpm2_pcrevent 16 x && tpm2_pcrread {PCRS} > pcrs"));
    swtpm.run("tpm2_createek -G rsa -c ek.ctx");
    for (key, scheme) in
        [("rsa", "rsassa"), ("rsa", "rsapss"), ("ecc256", "ecdsa"), ("ecc384", "ecdsa")]
    {
        for hash in ["sha1", "sha256", "sha384"] {
            swtpm.run(&format!(
                "tpm2_createak -C ek.ctx -G {key} -g {hash} -s {scheme} -c ak.ctx -f pem -u ak.pem"
            ));
            swtpm.run(&format!(
                "tpm2_quote -c ak.ctx -l {PCRS} -q abcd -g {hash} --scheme {scheme} -m q -s s"
            ));
            assert_eq!(
                verify(&swtpm)["pcrs"].as_array().unwrap().len(),
                7,
                "{key} {scheme} {hash}"
            );
        }
    }

    // swtpm salts with a digest's length. This is what a TPM signs that salts with all that fits.
    swtpm.run("openssl genrsa -out key 2048 && openssl rsa -in key -pubout -out ak.pem");
    swtpm.run("openssl dgst -sha384 -sigopt rsa_padding_mode:pss -sigopt rsa_pss_saltlen:max -sign key -out raw q");
    fs::write(swtpm.path("s"), [vec![0, 0x16, 0, 0x0C], sized(&swtpm.read("raw"))].concat())
        .unwrap();
    assert_eq!(verify(&swtpm)["valid"], true);
}

/// Heddle has code of its own for this scheme.
#[test]
#[ignore = "needs swtpm, tpm2-tools and openssl"]
fn pss_with_sha1_takes_any_salt_and_size_and_no_damage() {
    let swtpm = Swtpm::start();
    swtpm.run("tpm2_createek -G rsa -c ek.ctx");
    swtpm.run("tpm2_createak -C ek.ctx -G rsa -g sha1 -s rsapss -c ak.ctx");
    swtpm.run("tpm2_quote -c ak.ctx -l sha1:0 -q abcd -g sha1 --scheme rsapss -m q -s s");
    let mut evidence = Evidence::default();
    evidence.quote = swtpm.read("q");
    evidence.pcrs.insert(PcrId { bank: Bank::Sha1, index: 0 }, vec![0; 20]);
    for (bits, salt) in [(2048, "digest"), (2048, "0"), (2050, "max"), (3072, "max")] {
        swtpm.run(&format!(
            "openssl genrsa -out key {bits} && openssl rsa -in key -pubout -out pub"
        ));
        let options = format!("-sigopt rsa_padding_mode:pss -sigopt rsa_pss_saltlen:{salt}");
        swtpm.run(&format!("openssl dgst -sha1 {options} -sign key -out raw q"));
        let key = PublicKey::parse(&swtpm.read("pub")).unwrap();
        evidence.signature = [vec![0, 0x16, 0, 0x04], sized(&swtpm.read("raw"))].concat();
        evidence.verify(&key, &[0xAB, 0xCD]).unwrap();

        let mut other_signature = evidence.clone();
        *other_signature.signature.last_mut().unwrap() ^= 1;
        let mut other_quote = evidence.clone();
        *other_quote.quote.last_mut().unwrap() ^= 1;
        for damaged in [other_signature, other_quote] {
            assert_eq!(damaged.verify(&key, &[0xAB, 0xCD]).unwrap_err().code(), "signature");
        }
    }
}

#[test]
#[ignore = "needs swtpm and tpm2-tools"]
fn the_tools_accept_our_quote() {
    let swtpm = Swtpm::start();
    let mut verifier = verifier_for(&[&swtpm]);
    swtpm.enrol("a", &mut verifier).unwrap();
    let challenge = verifier.challenge("a", SystemTime::now()).unwrap();
    let evidence = swtpm.quote(&challenge);
    for (name, bytes) in
        [("ak", sized(&swtpm.identity().ak)), ("q", evidence.quote), ("s", evidence.signature)]
    {
        fs::write(swtpm.path(name), bytes).unwrap();
    }
    assert_eq!(
        swtpm.run("tpm2_getcap handles-transient && tpm2_getcap handles-loaded-session"),
        ""
    );
    swtpm.run(&format!(
        "tpm2_checkquote -u ak -m q -s s -g sha256 -q {}",
        hex::encode(challenge.nonce)
    ));
}

#[test]
#[ignore = "needs swtpm and tpm2-tools"]
fn the_tools_enrol_with_a_certified_p384_key() {
    let swtpm = Swtpm::start();
    swtpm.run("tpm2_readpublic -c 0x81010016 -o ek && tpm2_nvread 0x1c00016 -o certificate");
    let attributes = "fixedtpm|fixedparent|sensitivedataorigin|userwithauth|restricted|sign";
    swtpm.run(&format!(
        "tpm2_createprimary -C e -G rsa2048:rsapss-sha256:null -a '{attributes}' -c ak.ctx"
    ));
    swtpm.run("tpm2_readpublic -c ak.ctx -o ak");
    let (mut verifier, mut identity, now) =
        (verifier_for(&[&swtpm]), Identity::default(), SystemTime::now());
    (identity.ek, identity.ak) = (swtpm.read("ek").split_off(2), swtpm.read("ak").split_off(2));
    // Padded, as a TPM's storage often leaves it.
    identity.certificate = Some([swtpm.read("certificate"), vec![0xFF; 100]].concat());

    let credential = verifier.begin_enrolment("a", &identity, now).unwrap();
    let file = [
        vec![0xBA, 0xDC, 0xC0, 0xDE, 0, 0, 0, 1],
        sized(&credential.blob),
        sized(&credential.seed),
    ];
    fs::write(swtpm.path("credential"), file.concat()).unwrap();
    swtpm.run("tpm2_activatecredential -c ak.ctx -C 0x81010016 -i credential -o secret");
    verifier.finish_enrolment("a", &swtpm.read("secret"), now).unwrap();
}
