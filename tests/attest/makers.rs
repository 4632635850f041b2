//! What makers put into their TPMs: certificates, and the templates and nonces of the certified keys.

use std::fs;
use std::time::SystemTime;

use heddle_attest::{EkKind, Roots, Verifier};

use crate::assert_refused;
use crate::swtpm::Swtpm;

/// Replaces the content of an NV index with a file's. `reader` is `authread` or `ownerread`.
fn store(swtpm: &Swtpm, index: u32, file: &str, reader: &str) {
    swtpm.run(&format!(
        "tpm2_nvundefine {index:#x} -C p || true
         tpm2_nvdefine {index:#x} -C p -s $(wc -c < {file}) -a 'ppwrite|platformcreate|no_da|{reader}'
         tpm2_nvwrite {index:#x} -C p -i {file}"
    ));
}

/// A verifier that trusts a new root, which has certified `ek.pem` in `ek.der` through a P-384 issuer.
fn certify(swtpm: &Swtpm, root_key: &str, root_signing: &str) -> Verifier {
    swtpm.run(&format!(
        "echo basicConstraints=critical,CA:TRUE > issuer.ext
         echo extendedKeyUsage=2.23.133.8.1 > ek.ext
         openssl req -x509 -newkey {root_key} -nodes -subj /CN=root -keyout root.key -out root.pem
         openssl req -newkey ec -pkeyopt ec_paramgen_curve:P-384 -nodes -subj /CN=issuer \
           -keyout issuer.key -out issuer.csr
         openssl x509 -req -in issuer.csr -CA root.pem -CAkey root.key {root_signing} \
           -extfile issuer.ext -outform der -out issuer.der
         openssl x509 -new -subj /CN=ek -force_pubkey ek.pem -CA issuer.der -CAkey issuer.key \
           -extfile ek.ext -outform der -out ek.der"
    ));
    trusting(&swtpm.read("root.pem"), &swtpm.read("issuer.der"))
}

fn trusting(root: &[u8], issuer: &[u8]) -> Verifier {
    let mut roots = Roots::default();
    roots.add_roots(root).unwrap();
    roots.add_intermediates(issuer).unwrap();
    Verifier::new(roots)
}

fn curve(name: &str) -> String {
    format!("ec -pkeyopt ec_paramgen_curve:{name}")
}

#[test]
#[ignore = "needs swtpm, tpm2-tools and OpenSSL"]
fn a_root_may_have_any_usual_key_and_hash() {
    let swtpm = Swtpm::start();
    swtpm.run("tpm2_createek -G rsa -c ek.ctx -f pem -u ek.pem");
    let mut identity = swtpm.identity();
    let pss = "-sha384 -sigopt rsa_padding_mode:pss -sigopt rsa_pss_saltlen:digest";
    let mut roots = vec![("rsa:2048".to_owned(), pss)];
    for name in ["P-256", "P-384", "P-521"] {
        roots.extend(["-sha256", "-sha384", "-sha512"].map(|hash| (curve(name), hash)));
    }
    for (key, signing) in roots {
        let mut verifier = certify(&swtpm, &key, signing);
        identity.certificate = Some(swtpm.read("ek.der"));
        let now = SystemTime::now();
        let credential = verifier.begin_enrolment("a", &identity, now);
        assert!(credential.is_ok(), "{key} {signing}: {credential:?}");

        // The last byte is of the root's signature.
        let mut forged = swtpm.read("issuer.der");
        *forged.last_mut().unwrap() ^= 1;
        let mut verifier = trusting(&swtpm.read("root.pem"), &forged);
        assert_refused(verifier.begin_enrolment("a", &identity, now), "endorsement", "chain");
    }
}

#[test]
#[ignore = "needs swtpm, tpm2-tools and OpenSSL"]
fn the_certified_key_is_derived_from_the_stored_template_and_nonce() {
    let swtpm = Swtpm::start();
    let nonce = b"a maker's nonce";
    fs::write(swtpm.path("nonce"), nonce).unwrap();
    let attributes = "fixedtpm|fixedparent|sensitivedataorigin|restricted|decrypt|userwithauth";
    // The nonce in the key's `unique`, as tpm2-tools have it in memory: sizes, each with its buffer.
    let rsa_unique = [&[0, 1][..], nonce, &vec![0; 256 - nonce.len()]].concat();
    let ecc_unique =
        [&[32, 0][..], nonce, &vec![0; 128 - nonce.len()], &[32, 0], &[0; 32]].concat();
    for (algorithm, unique, index, reader) in [
        ("rsa", rsa_unique, 0x01C0_0002, "authread"),
        ("ecc", ecc_unique, 0x01C0_000A, "ownerread"),
    ] {
        let create = format!("tpm2_createprimary -C e -G {algorithm} -a '{attributes}'");
        swtpm.run(&format!("{create} --template-data template"));
        // A maker may leave room after the template.
        fs::write(swtpm.path("template"), [&swtpm.read("template")[..], &[0xFF; 7]].concat())
            .unwrap();
        store(&swtpm, index + 2, "template", reader);
        store(&swtpm, index + 1, "nonce", reader);
        // Not `tpm2_createek -t`, which in version 5.4 garbles the nonce.
        fs::write(swtpm.path("unique"), unique).unwrap();
        swtpm.run(&format!("{create} -u unique -f pem -o ek.pem"));
        let mut verifier = certify(&swtpm, &curve("P-521"), "-sha512");
        store(&swtpm, index, "ek.der", reader);
        swtpm.enrol("a", &mut verifier).unwrap();

        // Without the nonce the template gives another key, and so the certificate is not for it.
        swtpm.run(&format!("tpm2_nvundefine {:#x} -C p", index + 1));
        verifier.forget("a");
        assert_refused(swtpm.enrol("a", &mut verifier), "endorsement", "for another key");
        swtpm.run(&format!("tpm2_nvundefine {index:#x} -C p"));
    }
}

#[test]
#[ignore = "needs swtpm and tpm2-tools"]
fn an_unwritten_index_is_ignored_and_an_unusable_one_is_named() {
    let swtpm = Swtpm::start();
    let standard = swtpm.identity();
    swtpm.run("tpm2_nvdefine 0x1c00004 -C p -s 8 -a 'ppwrite|platformcreate|authread'");
    assert_eq!(swtpm.identity(), standard);

    fs::write(swtpm.path("junk"), [7; 300]).unwrap();
    for (index, words) in [(0x01C0_0003, "0x01c00003"), (0x01C0_0004, "0x01c00004")] {
        store(&swtpm, index, "junk", "authread");
        assert_refused(swtpm.open().identity(EkKind::Rsa2048), "tpm", words);
    }
}
