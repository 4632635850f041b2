//! The commands against a real registry, beside oras and cosign.

use serde_json::{Value, json};

use super::with_keys;
use crate::components::keeper;
use crate::registry::{Form, Registry, WASM_CONFIG};
use crate::server::Server;

/// Has `heddle check` read a scenario whose policy needs a signature by `keys`.
fn check(folder: &Server, module: &str, keys: &str) -> (i32, String) {
    let policy = format!("{{module: '{module}', signed-by: {keys}}}");
    folder.write("a.yaml", format!("server:\npolicies:\n  sharing: {policy}"));
    folder.cli(&["check", "a.yaml"])
}

#[track_caller]
fn assert_refused((status, output): (i32, String), words: &str) {
    assert!(status == 2 && output.contains(words), "{status}: {output}");
}

#[test]
#[ignore = "needs a registry, oras and cosign"]
fn what_oras_has_pushed_and_cosign_has_signed_loads_with_the_right_key_alone() {
    let registry = Registry::new();
    let folder = with_keys(&registry, "");
    for (name, form) in [("tag:1", Form::Tag), ("bundle:1", Form::Bundle)] {
        let reference = registry.reference(name);
        let digest = registry.push(name, &keeper("good", "1.0"));
        assert_refused(check(&folder, &reference, "ops.pub"), "it has no signature");
        registry.attest(name, "ops");
        assert_refused(check(&folder, &reference, "ops.pub"), "it has no signature");

        registry.sign(name, "ops", form);
        for module in [reference.clone(), format!("{reference}@{digest}")] {
            for keys in ["ops.pub", "[other.pub, ops.pub]"] {
                let (status, output) = check(&folder, &module, keys);
                assert_eq!(status, 0, "{output}");
            }
        }
        let refusal = check(&folder, &reference, "other.pub");
        assert!(refusal.1.contains("a.yaml:3:"), "{}", refusal.1);
        assert_refused(refusal, "no signature of it is by other.pub");
        // Attestations take none of the signatures' places.
        (0..17).for_each(|_| registry.attest(name, "ops"));
        // A second signature is added to the first.
        registry.sign(name, "other", form);
        assert_eq!(["ops.pub", "other.pub"].map(|key| check(&folder, &reference, key).0), [0, 0]);
    }
}

#[test]
#[ignore = "needs a registry, oras and cosign"]
fn a_signature_that_is_copied_from_another_artifact_is_refused() {
    let registry = Registry::new();
    let folder = with_keys(&registry, "");
    for (name, form, suffix) in [("tag", Form::Tag, ".sig"), ("bundle", Form::Bundle, "")] {
        let good = registry.push(&format!("{name}:good"), &keeper("good", "1.0"));
        let evil = registry.push(&format!("{name}:evil"), &keeper("evil", "1.0"));
        registry.sign(&format!("{name}:good"), "ops", form);
        let [from, to] = [&good, &evil].map(|digest| digest.replace(':', "-") + suffix);
        registry.run(&format!("oras tag --plain-http HOST/{name}:{from} {to}"));
        assert_refused(
            check(&folder, &registry.reference(&format!("{name}:evil")), "ops.pub"),
            &format!("the signature by ops.pub is for another artifact, {good}"),
        );
    }
}

#[test]
#[ignore = "needs a registry, oras and cosign"]
fn a_file_loads_with_the_bundle_of_sign_blob_in_either_format_and_by_an_rsa_key() {
    let registry = Registry::prepare();
    let folder = with_keys(&registry, "");
    registry.run("openssl genrsa -traditional -out rsa.pem 2048");
    registry.run("cosign import-key-pair --key rsa.pem --output-key-prefix rsa");
    folder.write("rsa.pub", registry.read("rsa.pub"));
    let component = keeper("good", "1.0");
    for (key, form) in [("ops", Form::Bundle), ("ops", Form::Tag), ("rsa", Form::Bundle)] {
        let public = format!("{key}.pub");
        folder.write("a.wasm", &component);
        folder.write("a.wasm.sigstore.json", registry.sign_blob(&component, key, form));
        let (status, output) = check(&folder, "a.wasm", &public);
        assert_eq!(status, 0, "{key} {form:?}: {output}");
        assert_refused(check(&folder, "a.wasm", "other.pub"), "no signature of it is by other.pub");
        folder.write("a.wasm", keeper("evil", "1.0"));
        assert_refused(check(&folder, "a.wasm", &public), "other bytes were signed");
    }
}

#[test]
#[ignore = "needs a registry, oras and cosign"]
fn what_heddle_has_pushed_is_pulled_by_oras_and_has_the_same_digest_each_time() {
    let registry = Registry::new();
    let folder = with_keys(&registry, "");
    let (component, reference) = (keeper("good", "1.0"), registry.reference("team/good:1"));
    folder.write("a.wasm", &component);
    let pushed = folder.cli(&["policy", "push", "a.wasm", &reference]);
    let digest = registry.run("oras resolve --plain-http HOST/team/good:1");
    assert_eq!(pushed, (0, format!("{reference}@{digest}\n")));
    registry.run("oras pull --plain-http HOST/team/good:1 --output pulled");
    assert_eq!(registry.read("pulled/policy.wasm"), component);

    let fetch = |what: &str| -> Value {
        let line = format!("oras manifest {what} --plain-http HOST/team/good:1");
        serde_json::from_str(&registry.run(&line)).unwrap()
    };
    let (manifest, config) = (fetch("fetch"), fetch("fetch-config"));
    assert_eq!(manifest["config"]["mediaType"], WASM_CONFIG);
    assert_eq!(manifest["annotations"]["org.opencontainers.image.version"], "1.0");
    assert_eq!(config["layerDigests"], json!([manifest["layers"][0]["digest"]]));
    assert_eq!(config["component"]["exports"], json!(["heddle:policy/sharing@0.2.0"]));

    registry.sign("team/good:1", "ops", Form::Bundle);
    assert_eq!(folder.cli(&["policy", "push", "a.wasm", &reference]), pushed);
    let (status, output) = folder.cli(&["policy", "pull", &reference, "--signed-by", "ops.pub"]);
    assert!(status == 0 && output.contains("Signed by ops.pub (sha256:"), "{output}");
    assert_eq!(std::fs::read(folder.path("good.wasm")).unwrap(), component);

    folder.write("good.wasm", "my own");
    assert_refused(folder.cli(&["policy", "pull", &reference]), "good.wasm is there already");
    let wrong = ["policy", "pull", &reference, "--signed-by", "other.pub", "-o", "good.wasm"];
    assert_refused(folder.cli(&wrong), "no signature of it is by other.pub");
    assert_eq!(folder.read("good.wasm"), "my own");
}

#[test]
#[ignore = "needs a registry, oras and cosign"]
fn a_reference_stands_wherever_a_module_may() {
    let registry = Registry::new();
    let reference = registry.reference("tenants:1");
    let scenario = std::fs::read_to_string(format!("{}/examples/lending.yaml", crate::ROOT));
    let scenario = scenario.unwrap();
    let folder = with_keys(&registry, &scenario.replace("builtin:tenants", &reference));
    assert_eq!(folder.cli(&["policy", "push", "builtin:tenants", &reference]).0, 0);
    for (arguments, words) in [
        (&["simulate", "cluster.yaml"][..], "all met"),
        (&["policy", "inspect", &reference], "signatures none"),
        (&["policy", "test", &reference, "--filter", "empty"], "1 passed"),
        (&["policy", "diff", "cluster.yaml", "--new", &reference], "Every decision is the same"),
    ] {
        let (status, output) = folder.cli(arguments);
        assert!(status == 0 && output.contains(words), "{arguments:?}: {output}");
    }
}

#[test]
#[ignore = "needs a registry, oras and cosign"]
fn what_is_not_there_or_is_no_wasm_artifact_is_refused_with_the_cause() {
    let mut registry = Registry::new();
    let folder = with_keys(&registry, "");
    let component = keeper("good", "1.0");
    registry.push("a:good", &component);
    let image = "application/vnd.oci.image.config.v1+json";
    for (tag, parts) in [
        ("bare", "policy.wasm:application/wasm".to_owned()),
        ("layer", format!("--config config.json:{WASM_CONFIG} policy.wasm")),
        ("image", format!("--config config.json:{image} policy.wasm:application/wasm")),
        ("two", "policy.wasm:application/wasm ops.pub:application/wasm".into()),
        ("text", "ops.pub:application/wasm".into()),
    ] {
        registry.run(&format!("oras push --plain-http HOST/a:{tag} {parts}"));
    }
    let host = registry.host.clone();
    let inspect = |name: &str| folder.cli(&["policy", "inspect", &format!("oci://{host}/{name}")]);
    assert_eq!(inspect("a:bare").0, 0);
    for (name, words) in [
        ("a:absent", "the registry has no tag `absent` in `a`"),
        ("b:good", "the registry has no tag `good` in `b`"),
        (&format!("a@sha256:{}", "0".repeat(64)), "the registry has no digest"),
        ("a:layer", "its layer has the media type application/vnd.oci.image.layer.v1.tar, and not"),
        ("a:image", &format!("its config has the media type {image}, and not")),
        ("a:two", "it has 2 layers"),
        ("a:text", "is not WebAssembly"),
    ] {
        assert_refused(inspect(name), words);
    }

    let digest = heddle_origin::digest_of(&component);
    let hex = digest.trim_start_matches("sha256:");
    let blob = format!("store/docker/registry/v2/blobs/sha256/{}/{hex}/data", &hex[..2]);
    registry.write(&blob, keeper("evil", "1.0"));
    assert_refused(inspect("a:good"), "the layer does not match its digest");
    registry.stop();
    assert_refused(inspect("a:good"), &format!("{host} cannot be reached: Connection refused"));
}
