//! A server whose policies are in a real registry.

use serde_json::{Value, json};

use super::with_keys;
use crate::components::keeper;
use crate::registry::{Form, Registry};
use crate::server::{Server, outcome, request};
use crate::{column, until};

/// The cluster's policy is `keep:TAG`, and all policies need a signature by `ops`.
fn files(registry: &Registry, tag: &str, more: &str) -> String {
    let module = registry.reference(&format!("keep:{tag}"));
    format!(
        "partitions: {{pool: {{}}}}\npolicies: {{signed-by: ops.pub, sharing: {{module: '{module}', {more}}}}}"
    )
}

/// Returns the manifest's digest.
fn release(registry: &Registry, tag: &str, version: &str, form: Form) -> String {
    let name = format!("keep:{tag}");
    let digest = registry.push(&name, &keeper("keep", version));
    registry.sign(&name, "ops", form);
    digest
}

fn live(server: &Server) -> Value {
    server.get("policies/sharing")["live"].take()
}

#[test]
#[ignore = "needs a registry, oras and cosign"]
fn a_server_restarts_and_rolls_back_with_the_registry_gone() {
    let mut registry = Registry::new();
    let first = release(&registry, "1", "1.0", Form::Tag);
    release(&registry, "2", "2.0", Form::Bundle);
    release(&registry, "3", "3.0", Form::Bundle);
    let mut server = with_keys(&registry, &files(&registry, "1", ""));
    server.start();
    server.write("cluster.yaml", files(&registry, "2", ""));
    until("the second is live", || live(&server)["version"] == "2.0");
    let (status, output) = server.cli(&["policy", "load", &registry.reference("keep:3")]);
    assert!(status == 0 && output.contains(", uploaded, signed by ops.pub"), "{output}");

    registry.stop();
    server.start();
    assert_eq!(server.get("policies/sharing")["refused"], Value::Null);
    assert_eq!(live(&server)["version"], "3.0");
    server.send("POST", "policies/sharing/rollback", "");
    assert_eq!(live(&server)["version"], "2.0");
    // The files go back too, and take another config.
    server.write("cluster.yaml", files(&registry, "1", "budget: {fuel: 1G}"));
    until("the first is live", || live(&server)["version"] == "1.0");

    let (live, origin) = (live(&server), format!("{}@{first}", registry.reference("keep:1")));
    assert_eq!((&live["module"], &live["uploaded"]), (&json!(origin), &json!(false)));
    registry.run("openssl pkey -pubin -in ops.pub -outform DER -out ops.der");
    let fingerprint = heddle_origin::digest_of(&registry.read("ops.der"));
    assert_eq!(live["signed-by"], json!([{"key": "ops.pub", "fingerprint": fingerprint}]));
    let audit = column(&server.get("audit")["items"], "detail");
    let digest = live["digest"].as_str().unwrap();
    let entry = format!("{origin} ({digest}), signed by ops.pub ({fingerprint})");
    assert!(audit.contains(&entry), "{audit}");
    let page = server.raw("GET /policies", &server.authorization(), "");
    for shown in [server.cli(&["policy", "status"]).1, page] {
        for words in [&registry.reference("keep:1"), &first[..19], "ops.pub", &fingerprint[..19]] {
            assert!(shown.contains(words), "{words}: {shown}");
        }
    }
}

#[test]
#[ignore = "needs a registry, oras and cosign"]
fn a_tag_is_resolved_once_unless_a_reload_asks_again() {
    let registry = Registry::new();
    release(&registry, "stable", "1.0", Form::Bundle);
    let mut server = with_keys(&registry, &files(&registry, "stable", ""));
    server.start();
    release(&registry, "stable", "2.0", Form::Bundle);
    assert_eq!(server.cli(&["reload"]), (0, "Nothing changes.\n".into()));
    server.start();
    assert_eq!(server.cli(&["reload", "--pull", "--dry-run"]).0, 0);
    assert_eq!(server.cli(&["reload"]), (0, "Nothing changes.\n".into()));
    assert_eq!(live(&server)["version"], "1.0");
    assert_eq!(server.cli(&["reload", "--pull"]).0, 0);
    assert_eq!(live(&server)["version"], "2.0");

    registry.push("keep:stable", &keeper("keep", "3.0"));
    assert!(server.cli(&["reload", "--pull"]).1.contains("it has no signature"));
    registry.sign("keep:stable", "ops", Form::Bundle);
    until("the retry pulls too", || live(&server)["version"] == "3.0");

    release(&registry, "stable", "4.0", Form::Bundle);
    let pin = heddle_origin::digest_of(&keeper("keep", "4.0"));
    server.write("cluster.yaml", files(&registry, "stable", &format!("digest: '{pin}'")));
    until("a new pin resolves it again", || live(&server)["version"] == "4.0");
}

#[test]
#[ignore = "needs a registry, oras and cosign"]
fn a_key_is_rotated_without_a_new_version() {
    let mut registry = Registry::new();
    release(&registry, "1", "1.0", Form::Bundle);
    let with = |keys: &str| files(&registry, "1", "").replace("ops.pub", keys);
    let (both, new_alone) = (with("[ops.pub, other.pub]"), with("other.pub"));
    let mut server = with_keys(&registry, &both);
    server.start();
    let signers = || column(&live(&server)["signed-by"], "key");
    registry.sign("keep:1", "other", Form::Bundle);
    assert_eq!(signers(), "ops.pub");
    assert!(server.cli(&["reload", "--pull"]).1.contains("the same component, now oci://"));
    assert_eq!(signers(), "ops.pub other.pub");
    registry.stop();
    server.write("cluster.yaml", new_alone);
    until("the old key is out", || signers() == "other.pub");
    assert_eq!(live(&server)["number"], 1);
    assert!(column(&server.get("audit")["items"], "detail").contains("removes ops.pub (sha256:"));
}

#[test]
#[ignore = "needs a registry, oras and cosign"]
fn files_wait_for_their_registry_and_their_signature() {
    let mut registry = Registry::new();
    release(&registry, "1", "1.0", Form::Bundle);
    registry.push("keep:2", &keeper("keep", "2.0"));
    let mut server = with_keys(&registry, &files(&registry, "2", ""));
    assert!(server.try_start().unwrap_err().contains("it has no signature"));
    server.write("cluster.yaml", files(&registry, "1", ""));
    server.start();

    let await_refusal = |words: &str| {
        until(words, || server.get("policies/sharing")["refused"].to_string().contains(words));
        assert_eq!(live(&server)["version"], "1.0");
    };
    registry.stop();
    server.write("cluster.yaml", files(&registry, "2", ""));
    await_refusal("cannot be reached");
    registry.start(json!({}));
    await_refusal("it has no signature");
    registry.sign("keep:2", "ops", Form::Tag);
    until("it is live", || live(&server)["version"] == "2.0");
}

#[test]
#[ignore = "needs a registry, oras and cosign"]
fn an_admin_has_the_server_pull_and_an_owner_pulls_for_itself() {
    let registry = Registry::new();
    release(&registry, "1", "1.0", Form::Bundle);
    registry.push("keep:bare", &keeper("keep", "2.0"));
    let mut server = with_keys(&registry, &files(&registry, "1", ""));
    server.start();
    let [signed, bare] = ["keep:1", "keep:bare"].map(|name| registry.reference(name));
    let slot = "policies/partition:pool";
    let (status, refusal) = server.call("PUT", slot, json!({"module": bare}));
    assert_eq!((status, &refusal["code"]), (400, &json!("signature")));
    server.send("PUT", slot, json!({"module": signed}));
    assert_eq!(server.get(slot)["live"]["uploaded"], false);
    server.send("DELETE", slot, "");

    let token = server.token("olga", json!({"role": "owner", "partition": "pool"}));
    let owner = server.client(&token);
    assert_eq!(outcome(request(&owner, "PUT", slot).json(json!({"module": signed}))).0, 403);
    server.write("olga", token);
    let load = |reference| {
        server.cli(&["policy", "load", reference, "--partition=pool", "--token-file=olga"])
    };
    let (status, output) = load(&bare);
    assert!(status != 0 && output.contains("it has no signature"), "{output}");
    assert_eq!(load(&signed).0, 0);
    let live = server.get(slot)["live"].take();
    assert_eq!(
        (&live["uploaded"], &live["signed-by"][0]["key"]),
        (&json!(true), &json!("ops.pub"))
    );
}
