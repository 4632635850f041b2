//! `heddle attest`, on the example's evidence.

use std::fs;

use base64::prelude::{BASE64_STANDARD, Engine};
use heddle_attest::PublicKey;
use insta::assert_snapshot;
use serde_json::json;

use crate::{Output, ROOT, folder_with, heddle, heddle_in};

const FILES: [&str; 6] =
    ["ak.pem", "quote.msg", "quote.sig", "pcrs.tsv", "firmware.log", "txt.log"];

const INPUTS: &str = "--ak ak.pem --quote quote.msg --signature quote.sig --pcrs pcrs.tsv \
                      --log firmware.log --log txt.log";

fn example(name: &str) -> Vec<u8> {
    fs::read(format!("{ROOT}/examples/evidence/{name}")).unwrap()
}

fn text(name: &str) -> String {
    String::from_utf8(example(name)).unwrap()
}

/// Runs `heddle attest` on the example, with some files replaced.
fn attest(arguments: &str, replaced: &[(&str, Vec<u8>)]) -> Output {
    let folder = folder_with(&[&FILES.map(|name| (name, example(name)))[..], replaced].concat());
    heddle_in(folder, &Vec::from_iter(format!("attest {arguments} {INPUTS}").split(' ')))
}

fn verify(replaced: &[(&str, Vec<u8>)]) -> Output {
    attest("verify --nonce c0ffee", replaced)
}

#[test]
fn verify_prints_what_is_proved() {
    assert_snapshot!(verify(&[]).success());
    let report = attest("verify --nonce 0xC0FFEE --format json", &[]).json();
    assert_eq!((&report["valid"], &report["secure_boot"]), (&json!(true), &json!(true)));
    assert_eq!(report["pcrs"][0]["events"][0]["data"], hex::encode("example firmware 1.0"));
}

#[test]
fn changed_evidence_is_refused_with_1() {
    let flipped = |name, at: usize| {
        let mut bytes = example(name);
        bytes[at] ^= 1;
        verify(&[(name, bytes)])
    };
    let outputs = [
        attest("verify --nonce c0ffef", &[]),
        verify(&[("pcrs.tsv", text("pcrs.tsv").replace("\t0000", "\t0001").into())]),
        flipped("quote.sig", 20),
        flipped("firmware.log", 90),
        verify(&[("quote.msg", example("quote.msg")[..30].into())]),
        verify(&[("txt.log", b"[{\"pcr\": 17}]".into())]),
        attest("profile --nonce 00", &[]),
    ];
    assert!(outputs.iter().all(|output| output.status == 1 && output.stdout.is_empty()));
    assert_snapshot!(outputs.map(|output| output.stderr).concat());
    assert!(attest("verify --nonce 00 --format json", &[]).stdout.contains(r#""reason": "nonce""#));
}

#[test]
fn the_operators_mistakes_exit_with_2() {
    let pcrs = |text: String| verify(&[("pcrs.tsv", text.into())]);
    let outputs = [
        verify(&[("ak.pem", b"ssh-rsa AAAA".into())]),
        verify(&[("txt.log", vec![0; 3 << 20])]),
        pcrs("sha256\t0\tabc".into()),
        pcrs("md5\t0\tab".into()),
        pcrs(format!("{}sha256\t19\t{}", text("pcrs.tsv"), "11".repeat(32))),
        attest("profile --nonce c0ffee --select 19", &[]),
        attest("profile --nonce c0ffee --select 0,8", &[]),
        heddle(&["attest", "replay", "examples/evidence/pcrs.tsv"]),
    ];
    assert!(outputs.iter().all(|output| output.status == 2));
    assert_snapshot!(outputs.map(|output| output.stderr).concat());
}

#[test]
fn how_the_text_files_were_saved_does_not_matter() {
    let clean = verify(&[]).success();
    let savers: [fn(String) -> Vec<u8>; 3] = [
        |text| format!("\u{feff}{}", text.replace('\n', " \r\n")).into(),
        |text| text.replace('\n', "\r").replace('\t', ",").into(),
        |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
    ];
    for save in savers {
        assert_eq!(
            verify(&["ak.pem", "pcrs.tsv"].map(|name| (name, save(text(name))))).success(),
            clean
        );
    }
}

#[test]
fn replay_prints_the_values_that_the_tpm_had() {
    let replay = |log| heddle(&["attest", "replay", &format!("examples/evidence/{log}")]).success();
    let untouched = format!("sha256\t19\t{}\n", "00".repeat(32));
    assert_eq!(replay("firmware.log") + &replay("txt.log") + &untouched, text("pcrs.tsv"));
}

#[test]
fn a_printed_profile_trusts_its_machine() {
    let profile = attest("profile --nonce c0ffee --level 3 --name a:\"b\"#", &[]).success();
    assert_snapshot!(profile);
    let pcrs = text("pcrs.tsv").replace("sha256\t", "").replace('\t', ": ").replace('\n', ", ");
    let scenario = format!(
        "nodes: [{{name: a, evidence: {{secure-boot: true, pcrs: {{{pcrs}}}}}}}]
policies:\n  trust:\n    module: builtin:measured-boot\n    config:\n      profiles:\n        {}",
        profile.replace('\n', "\n        ")
    );
    let folder = folder_with(&[("s.yaml", scenario)]);
    assert_eq!(heddle_in(folder, &["match", "s.yaml", "trust.level == 3"]).success(), "a\n");
}

#[test]
fn a_key_must_be_one_whole_public_key() {
    let pem = text("ak.pem");
    let lines = pem.lines().filter(|line| !line.starts_with("-----"));
    let der = BASE64_STANDARD.decode(String::from_iter(lines)).unwrap();
    verify(&[("ak.pem", der.clone())]).success();

    let bare_point = der[der.len() - 65..].to_vec();
    let with_more = [&der[..], b"more"].concat();
    for key in [bare_point, with_more] {
        let refusal = verify(&[("ak.pem", key)]).stderr;
        assert!(refusal.contains("is not an RSA, P-256 or P-384 `PUBLIC KEY`"), "{refusal}");
    }
}

#[test]
fn a_key_may_have_its_point_compressed() {
    let key = PublicKey::parse(&example("ak.pem")).unwrap();
    let der = key.to_der();
    let (algorithm, x, y) = (&der[2..23], &der[27..59], &der[59..]);
    let sign = 2 + y[31] % 2;
    let compressed = [&[0x30, 57], algorithm, &[0x03, 34, 0, sign], x].concat();
    verify(&[("ak.pem", compressed.clone())]).success();
    assert_eq!(PublicKey::parse(&compressed).unwrap().fingerprint(), key.fingerprint());
}
