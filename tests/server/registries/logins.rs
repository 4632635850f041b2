//! TLS, passwords, credential helpers and bearer tokens, against a real registry.

use std::os::unix::fs::PermissionsExt;
use std::time::SystemTime;

use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair};
use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD};
use rcgen::{CertificateParams, CertifiedKey, KeyPair};
use serde_json::json;

use super::stub::{Stub, answer, basic};
use super::{log_in, with_keys};
use crate::registry::Registry;
use crate::server::Server;

const PASSWORD: &str = "hunter-2 é:x";
const HTPASSWD: &str = "alice:$2y$04$uNejSvUSZpxu/oc/etqiXezA1fGrKuZAqf3Tzre3yrpTqprqQ.i2m";

/// Pushes and pulls. The certificate `ca.pem` is trusted, and helpers are in the folder.
fn round_trip(folder: &Server, registry: &Registry) -> Result<(), String> {
    let reference = registry.reference("team/a:1");
    let path = format!("{}:{}", folder.path("").display(), std::env::var("PATH").unwrap());
    for arguments in [&["push", "builtin:yarn", &reference][..], &["pull", &reference]] {
        let mut command = folder.command(&["policy"]);
        command.args(arguments).env("PATH", &path);
        command.envs(folder.path("ca.pem").exists().then_some(("SSL_CERT_FILE", "ca.pem")));
        let output = command.output().unwrap();
        if !output.status.success() {
            return Err(String::from_utf8(output.stderr).unwrap());
        }
    }
    Ok(())
}

#[track_caller]
fn assert_fails(outcome: Result<(), String>, words: &str) {
    let output = outcome.unwrap_err();
    assert!(output.contains(words) && !output.contains("hunter"), "{output}");
}

#[test]
#[ignore = "needs a registry, oras and cosign"]
fn a_registry_with_tls_and_a_password_takes_dockers_login_or_its_helper() {
    let mut registry = Registry::prepare();
    let identity = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
    registry.write("tls.crt", identity.cert.pem());
    registry.write("tls.key", identity.signing_key.serialize_pem());
    registry.write("htpasswd", HTPASSWD);
    registry.start(json!({
        "http": {"tls": {"certificate": "tls.crt", "key": "tls.key"}},
        "auth": {"htpasswd": {"realm": "test", "path": "htpasswd"}},
    }));
    let folder = with_keys(&registry, "");
    assert_fails(round_trip(&folder, &registry), "SSL_CERT_FILE can name its authority");
    folder.write("ca.pem", identity.cert.pem());
    assert_fails(round_trip(&folder, &registry), "the registry wants a login");
    log_in(&folder, "elsewhere.example", "alice", PASSWORD);
    assert_fails(round_trip(&folder, &registry), &format!("has no login for {}", registry.host));
    log_in(&folder, &registry.host, "alice", "hunter-3");
    assert_fails(round_trip(&folder, &registry), "the registry refuses the stored login");
    log_in(&folder, &registry.host, "alice", PASSWORD);
    assert_eq!(round_trip(&folder, &registry), Ok(()));

    folder.write("docker/config.json", "\u{feff}{\"credsStore\": \"test\"}\r\n");
    assert_fails(round_trip(&folder, &registry), "cannot be run");
    let login = json!({"Username": "alice", "Secret": PASSWORD});
    let install_helper = |status: u8| {
        let script = format!("#!/bin/sh\ncat >/dev/null\necho '{login}'\nexit {status}\n");
        folder.write("docker-credential-test", script);
        let executable = std::fs::Permissions::from_mode(0o755);
        std::fs::set_permissions(folder.path("docker-credential-test"), executable).unwrap();
    };
    install_helper(1);
    assert_fails(round_trip(&folder, &registry), "has given no login");
    install_helper(0);
    assert_eq!(round_trip(&folder, &registry), Ok(()));
}

/// A JWT that lets its bearer pull from and push to `team/a`.
fn token(issuer: &CertifiedKey<KeyPair>) -> String {
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs();
    let header =
        json!({"typ": "JWT", "alg": "ES256", "x5c": [BASE64_STANDARD.encode(issuer.cert.der())]});
    let claims = json!({
        "iss": "test", "aud": "test", "sub": "alice", "nbf": now - 60, "exp": now + 3600,
        "access": [{"type": "repository", "name": "team/a", "actions": ["pull", "push"]}],
    });
    let signed = [header, claims].map(|it| BASE64_URL_SAFE_NO_PAD.encode(it.to_string())).join(".");
    let key = issuer.signing_key.serialized_der();
    let key = EcdsaKeyPair::from_pkcs8(&ECDSA_P256_SHA256_FIXED_SIGNING, key).unwrap();
    let signature = key.sign(&SystemRandom::new(), signed.as_bytes()).unwrap();
    format!("{signed}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature))
}

#[test]
#[ignore = "needs a registry, oras and cosign"]
fn a_registry_with_bearer_tokens_is_used_and_no_secret_is_logged() {
    let signing_key = KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).unwrap();
    let cert = CertificateParams::default().self_signed(&signing_key).unwrap();
    let issuer = CertifiedKey { cert, signing_key };
    let (token, secret) = (token(&issuer), basic("alice", PASSWORD));
    let (own_token, expected) = (token.clone(), format!("Basic {secret}"));
    let service = Stub::new(move |request, stream| {
        let form = String::from_utf8_lossy(&request.body);
        if request.authorization.as_ref() == Some(&expected) {
            answer(stream, "200 OK", json!({"token": own_token}).to_string());
        } else if form.contains("grant_type=refresh_token&refresh_token=hunter%2B4") {
            answer(stream, "200 OK", json!({"access_token": own_token}).to_string());
        } else {
            let refusal = json!({"errors": [{"message": request.authorization}]});
            answer(stream, "401 Unauthorized", refusal.to_string());
        }
    });
    let mut registry = Registry::prepare();
    registry.write("issuer.crt", issuer.cert.pem());
    let realm = format!("http://{}/token", service.host);
    registry.start(json!({"auth": {"token": {
        "realm": realm, "service": "test", "issuer": "test", "rootcertbundle": "issuer.crt",
    }}}));
    let mut server = with_keys(&registry, "policies: {sharing: {module: 'oci://HOST/team/a:1'}}");
    assert_fails(round_trip(&server, &registry), "the registry wants a login");
    log_in(&server, &registry.host, "alice", PASSWORD);
    assert_eq!(round_trip(&server, &registry), Ok(()));
    let config = json!({"auths": {&registry.host: {"identitytoken": "hunter+4"}}});
    server.write("docker/config.json", config.to_string());
    assert_eq!(round_trip(&server, &registry), Ok(()));
    log_in(&server, &registry.host, "alice", PASSWORD);

    server.flags = vec!["--log-level", "trace"];
    server.start();
    log_in(&server, &registry.host, "alice", "hunter-3");
    let (status, refusal) =
        server.call("PUT", "policies/sharing", json!({"module": registry.reference("team/a:1")}));
    assert_eq!((status, &refusal["code"]), (502, &json!("registry")), "{refusal}");
    let told = [server.read("log"), refusal.to_string(), server.get("audit").to_string()].concat();
    for secret in ["hunter", &secret, &basic("alice", "hunter-3"), &token] {
        assert!(!told.contains(secret), "{told}");
    }
}
