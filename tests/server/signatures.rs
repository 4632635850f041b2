//! That no way into a slot skips `signed-by`. The tests in `registries` hold the formats to cosign's own.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use heddle_origin::digest_of;
use rcgen::{KeyPair, SigningKey};
use serde_json::{Value, json};

use crate::components::{keeper, vetter};
use crate::server::{Server, request};
use crate::{column, until};

pub(crate) struct Key(KeyPair);

impl Key {
    pub(crate) fn new() -> Self {
        Self(KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).unwrap())
    }

    pub(crate) fn public(&self) -> String {
        self.0.public_key_pem()
    }

    fn sign(&self, bytes: &[u8]) -> String {
        BASE64_STANDARD.encode(self.0.sign(bytes).unwrap())
    }

    fn bundle(&self, component: &[u8]) -> String {
        json!({"messageSignature": {"signature": self.sign(component)}}).to_string()
    }

    pub(crate) fn bundle_for_manifest(&self, digest: &str) -> String {
        let statement = json!({
            "subject": [{"digest": {"sha256": digest.trim_start_matches("sha256:")}}],
            "predicateType": "https://sigstore.dev/cosign/sign/v1",
        });
        let (statement, kind) = (statement.to_string(), "application/vnd.in-toto+json");
        let signed = format!("DSSEv1 {} {kind} {} {statement}", kind.len(), statement.len());
        let envelope = json!({
            "payload": BASE64_STANDARD.encode(statement),
            "payloadType": kind,
            "signatures": [{"sig": self.sign(signed.as_bytes())}],
        });
        json!({"dsseEnvelope": envelope}).to_string()
    }
}

const POOL: &str = "policies/partition:pool";

fn files(policies: &str) -> String {
    format!("partitions: {{pool: {{}}}}\npolicies: {{{policies}}}\nserver:")
}

/// With `ops.pub` and `team.pub`, a component that each has signed, and `bare.wasm`. Not yet started.
fn prepare(config: &str) -> (Server, Key) {
    let server = Server::prepare(config);
    let [ops, _] = [("ops", "1.0"), ("team", "2.0")].map(|(name, version)| {
        let (key, component) = (Key::new(), keeper("keep", version));
        server.write(&format!("{name}.pub"), key.public());
        server.write(&format!("{name}.wasm.sigstore.json"), key.bundle(&component));
        server.write(&format!("{name}.wasm"), component);
        key
    });
    server.write("bare.wasm", keeper("keep", "3.0"));
    (server, ops)
}

fn start(config: &str) -> Server {
    let (mut server, _) = prepare(config);
    server.start();
    server
}

#[track_caller]
fn run(server: &Server, line: &str) -> String {
    let (status, output) = server.cli(&Vec::from_iter(line.split(' ')));
    assert_eq!(status, 0, "{line}: {output}");
    output
}

#[track_caller]
fn assert_refused(server: &Server, line: &str, words: &str) {
    let (status, output) = server.cli(&Vec::from_iter(line.split(' ')));
    assert!(status != 0 && output.contains(words), "{line}: {output}");
}

fn signers(server: &Server, slot: &str) -> String {
    column(&server.get(slot)["live"]["signed-by"], "key")
}

#[test]
fn every_slot_and_shadow_needs_the_operators_key_and_a_built_in_does_not() {
    let server = start(&files("signed-by: ops.pub"));
    server.write("vetter.wasm", vetter());
    for way in ["", " --shadow", " --dry-run", " --force"] {
        for slot in ["", " --partition=pool", " --kind=ceiling"] {
            let line = format!("policy load bare.wasm{slot}{way}");
            assert_refused(&server, &line, "it has no signature, and needs one by ops.pub");
        }
        assert_refused(&server, &format!("policy load vetter.wasm{way}"), "it has no signature");
    }
    assert_refused(&server, "policy load team.wasm", "no signature of it is by ops.pub");
    run(&server, "policy load builtin:tenants --partition=pool");
    run(&server, "policy load ops.wasm --partition=pool");
    // Its signature stays with it.
    run(&server, "policy load --fuel=1G --partition=pool");
    assert_eq!(signers(&server, POOL), "ops.pub");
    run(&server, "policy load ops.wasm --shadow");
    assert!(run(&server, "policy status").contains("It is signed by ops.pub (sha256:"));
}

#[test]
fn a_slots_own_keys_narrow_the_operators_and_do_not_widen_them() {
    let config = "partitions: {pool: {sharing: {module: 'builtin:tenants', signed-by: team.pub}}}
policies: {signed-by: KEYS}";
    let server = start(&config.replace("KEYS", "[ops.pub, team.pub]"));
    assert_refused(&server, "policy load ops.wasm --partition=pool", "is by team.pub");
    run(&server, "policy load team.wasm --partition=pool");
    assert_eq!(signers(&server, POOL), "team.pub");
    let server = start(&config.replace("KEYS", "ops.pub"));
    assert_refused(&server, "policy load team.wasm --partition=pool", "is by ops.pub");
}

#[test]
fn a_signature_that_an_uploader_sends_must_lead_to_its_component() {
    let (mut server, key) = prepare(&files("signed-by: ops.pub"));
    server.start();
    let upload = |component: Vec<u8>| {
        request(server.admin(), "POST", "components").wasm(component).send().unwrap()["digest"]
            .take()
    };
    let (good, evil) = (upload(keeper("good", "1.0")), upload(keeper("evil", "1.0")));
    let manifest = |digest: &Value| json!({"layers": [{"digest": digest}]}).to_string();
    let bundle = key.bundle_for_manifest(&digest_of(manifest(&good).as_bytes()));
    let envelope = serde_json::from_str::<Value>(&bundle).unwrap()["dsseEnvelope"].take();
    let signature = json!({
        "form": "bundle", "payload": envelope["payload"], "signature": envelope["signatures"][0]["sig"],
    });
    let load = |module: &Value, manifest: String, signatures: Value| {
        let provenance = json!({"manifest": manifest, "signatures": signatures});
        let (status, answer) =
            server.call("PUT", POOL, json!({"module": module, "provenance": provenance}));
        format!("{status} {}", answer["code"])
    };
    let refused = r#"400 "signature""#;
    assert_eq!(load(&evil, manifest(&good), json!([signature])), refused);
    assert_eq!(load(&evil, manifest(&evil), json!([signature])), refused);
    assert_eq!(load(&good, manifest(&good), json!(vec![&signature; 33])), r#"400 "invalid""#);
    assert_eq!(load(&good, manifest(&good), json!([{"form": "blob"}])), r#"400 "invalid""#);
    assert_eq!(load(&good, manifest(&good), json!([signature])), "200 null");
}

#[test]
fn taking_a_key_out_revokes_what_it_alone_has_signed() {
    let server = start(&files("signed-by: [ops.pub, team.pub], sharing: {module: ops.wasm}"));
    run(&server, "policy load team.wasm");
    run(&server, "policy load team.wasm --partition=pool");
    run(&server, "policy load team.wasm --kind=ceiling --shadow");
    server.write("cluster.yaml", files("signed-by: ops.pub, sharing: {module: ops.wasm}"));
    until("the shadow ends", || server.call("GET", "policies/ceiling", "").0 == 404);
    assert_eq!(server.get("policies/sharing")["live"]["module"], "ops.wasm");
    assert_eq!(server.get(POOL)["live"], Value::Null);
    assert!(server.read("log").contains("partition:pool: team.wasm is taken out"));
    assert_refused(&server, "policy rollback", "no signature of it is by ops.pub");
    assert_refused(&server, "policy rollback --partition=pool", "no signature of it is by ops.pub");
}

#[test]
fn keys_that_come_while_the_server_is_down_hold_at_its_start() {
    let mut server = start(&files(""));
    server.write("vetter.wasm", vetter());
    run(&server, "policy load vetter.wasm");
    run(&server, "policy load bare.wasm");
    run(&server, "policy load ops.wasm --partition=pool");
    assert_eq!(signers(&server, POOL), "");
    server.kill();
    server.write("cluster.yaml", files("signed-by: ops.pub"));
    let log = server.try_start().unwrap_err();
    assert!(log.contains("vetter.wasm: it has no signature") && log.contains("--force"), "{log}");
    server.flags = vec!["--force"];
    server.start();
    assert_eq!(server.get("policies/trust")["live"], Value::Null);
    assert_eq!(server.get("policies/sharing")["live"]["module"], "builtin:yarn");
    assert_eq!(signers(&server, POOL), "ops.pub");
}

#[test]
fn new_keys_add_no_version_and_a_broken_slot_does_not_hold_them_up() {
    let mut server = start(&files(""));
    run(&server, "policy load team.wasm --partition=pool");
    run(&server, "policy load ops.wasm --kind=ceiling --fuel=1G");
    run(&server, "policy load ops.wasm --kind=ceiling --fuel=2G");
    let digest = digest_of(&keeper("keep", "2.0")).replace("sha256:", "");
    std::fs::remove_file(server.path(&format!("data/components/{digest}.wasm"))).unwrap();
    server.start();
    assert!(run(&server, "policy status").contains("the live version could not be started"));
    server.write("cluster.yaml", files("signed-by: [ops.pub, team.pub]"));
    until("the keys hold", || signers(&server, "policies/ceiling") == "ops.pub");
    run(&server, "policy rollback --kind=ceiling");
    assert_eq!(server.get("policies/ceiling")["live"]["fuel"], 1_000_000_000);

    server.write("cluster.yaml", files("signed-by: team.pub"));
    let words = "ops.wasm is taken out, since no required key has signed it; the former keys hold until a reload succeeds";
    assert_refused(&server, "reload", words);
}

#[test]
fn a_policy_that_was_not_started_for_its_key_runs_once_the_key_is_back() {
    let mut server = start(&files("signed-by: ops.pub"));
    run(&server, "policy load ops.wasm --partition=pool");
    server.kill();
    server.write("cluster.yaml", files("signed-by: team.pub, sharing: {module: absent.wasm}"));
    server.start();
    assert_refused(&server, "policy calls --partition=pool", "has no live policy");
    server.write("cluster.yaml", files("signed-by: ops.pub"));
    run(&server, "reload");
    run(&server, "policy calls --partition=pool");
}

#[test]
fn a_label_cannot_pass_for_a_signer() {
    let server = start(&files(""));
    server.write("a, signed by ops.pub", keeper("keep", "3.0"));
    let (_, output) = server.cli(&["policy", "load", "a, signed by ops.pub"]);
    assert!(output.starts_with("sharing: \"a, signed by ops.pub\" (sha256:"), "{output}");
}

#[test]
fn a_new_file_waits_for_its_bundle() {
    let (mut server, key) = prepare(&files("sharing: {module: ops.wasm, signed-by: ops.pub}"));
    server.start();
    let (component, policy) = (keeper("keep", "1.1"), || server.get("policies/sharing"));
    server.write("ops.wasm", &component);
    until("it is refused", || policy()["refused"].to_string().contains("cluster.yaml:2:"));
    assert_eq!(policy()["live"]["version"], "1.0");
    server.write("ops.wasm.sigstore.json", key.bundle(&component));
    until("it is live", || policy()["live"]["version"] == "1.1");
}

#[test]
fn keys_and_bundles_are_read_as_people_save_them_or_refused_with_the_cause() {
    let (server, key) = prepare(&files("sharing: {module: ops.wasm, signed-by: ops.pub}"));
    let (public, bundle) = (key.public(), server.read("ops.wasm.sigstore.json"));
    let utf16 = |text: &str| {
        Vec::from_iter(format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes))
    };
    server.write("ops.wasm.sigstore.json", utf16(&bundle));
    for saved in [
        format!("\u{feff}{}", public.replace('\n', "\r\n")).into_bytes(),
        format!("# ours\n{}\n{}", Key::new().public(), public.trim_end()).into_bytes(),
        utf16(&public),
    ] {
        server.write("ops.pub", saved);
        run(&server, "check cluster.yaml");
    }
    server.write("ops.wasm.sigstore.json", &bundle[..20]);
    assert_refused(&server, "check cluster.yaml", "ops.wasm.sigstore.json: it is no bundle");

    let edwards = KeyPair::generate_for(&rcgen::PKCS_ED25519).unwrap().public_key_pem();
    for (saved, words) in [
        (String::new(), "it has no line `-----BEGIN PUBLIC KEY-----`"),
        (public[..60].to_owned(), "its PEM is damaged"),
        (key.0.serialize_pem(), "it is a private key"),
        (edwards, "it is neither ECDSA on P-256 nor RSA"),
    ] {
        server.write("ops.pub", saved);
        assert_refused(&server, "check cluster.yaml", words);
    }
    for (keys, words) in [
        ("", "`signed-by` needs the file of a public key"),
        ("[]", "`signed-by` needs the file of a public key"),
        ("[team.pub, absent.pub]", "the key absent.pub cannot be used"),
    ] {
        server.write("cluster.yaml", files(&format!("signed-by: {keys}")));
        assert_refused(&server, "check cluster.yaml", words);
    }
}

#[test]
fn a_simulations_later_policies_need_signatures_too() {
    let scenario = "nodes: [{name: a}]
policies: {signed-by: ops.pub}
events: [{at: 1h, policies: {sharing: {module: MODULE}}}]";
    let (folder, _) = prepare(&scenario.replace("MODULE", "bare.wasm"));
    assert_refused(&folder, "simulate cluster.yaml", "it has no signature");
    folder.write("cluster.yaml", scenario.replace("MODULE", "ops.wasm"));
    run(&folder, "simulate cluster.yaml");
    let own_keys = "{sharing: {module: team.wasm, signed-by: team.pub}}";
    let scenario = scenario.replace("{signed-by: ops.pub}", own_keys);
    folder.write("cluster.yaml", scenario.replace("MODULE", "ops.wasm"));
    assert_refused(&folder, "simulate cluster.yaml", "no signature of it is by team.pub");
}
