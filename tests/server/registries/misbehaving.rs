//! Registries that stall, lie, flood and redirect.

use std::io::Write;
use std::net::TcpStream;
use std::thread;
use std::time::Duration;

use heddle_origin::digest_of;
use serde_json::{Value, json};

use super::log_in;
use super::stub::{Request, Stub, answer, basic};
use crate::components::keeper;
use crate::server::Server;

const CHALLENGE: &str = "401 Unauthorized\nWWW-Authenticate: Basic realm=\"test\"";

const BEARER_CHALLENGE: &str = "401 Unauthorized\nWWW-Authenticate: Bearer realm=\"/token\"";

fn component() -> Vec<u8> {
    keeper("good", "1.0")
}

fn manifest() -> Value {
    let component = component();
    json!({
        "schemaVersion": 2,
        "config": {"mediaType": "application/vnd.wasm.config.v0+json", "digest": digest_of(b"{}"), "size": 2},
        "layers": [{"mediaType": "application/wasm", "digest": digest_of(&component), "size": component.len()}],
    })
}

/// As a registry that has `a:1` and no signature.
fn behave(request: &Request, stream: &mut TcpStream) {
    match request.path.as_str() {
        "/v2/" => answer(stream, "200 OK", "{}"),
        "/v2/a/manifests/1" => answer(stream, "200 OK", manifest().to_string()),
        path if path.contains("/blobs/") => answer(stream, "200 OK", component()),
        _ => answer(stream, "404 Not Found", ""),
    }
}

/// The same, but for the paths that contain `part`.
fn deviating(
    part: &'static str,
    deviate: impl Fn(&Request, &mut TcpStream) + Send + Sync + 'static,
) -> Stub {
    Stub::new(move |request, stream| match request.path.contains(part) {
        true => deviate(request, stream),
        false => behave(request, stream),
    })
}

/// Sends `piece` after each `pause`, until the client hangs up.
fn send_for_ever(stream: &mut TcpStream, piece: &[u8], pause: Duration) {
    _ = stream.write_all(b"HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n");
    while stream.write_all(piece).is_ok() {
        thread::sleep(pause);
    }
}

fn inspect(folder: &Server, host: &str) -> (i32, String) {
    folder.cli(&["policy", "inspect", &format!("oci://{host}/a:1")])
}

#[test]
fn a_bad_answer_is_refused_with_its_cause_and_the_policy_in_force_stays() {
    let with_manifest = |change: fn(&mut Value)| {
        let mut manifest = manifest();
        change(&mut manifest);
        deviating("manifests/1", move |_, stream| answer(stream, "200 OK", manifest.to_string()))
    };
    let flood = |_: &Request, stream: &mut _| send_for_ever(stream, &[b' '; 4096], Duration::ZERO);
    let drip = |_: &Request, stream: &mut _| send_for_ever(stream, b" ", Duration::from_secs(1));
    let says = |part, head: &'static str, body: &'static str| {
        deviating(part, move |_, stream| answer(stream, head, body))
    };
    let quota = r#"{"errors": [{"code": "TOOMANYREQUESTS", "message": "over quota"}]}"#;
    let cases = [
        (
            deviating("/v2/", |_, _| thread::sleep(Duration::from_secs(600))),
            "not answered within 15s",
        ),
        (deviating("manifests/1", drip), "has not answered within 15s"),
        (deviating("blobs", drip), "has not sent the component within 15s"),
        (deviating("manifests/1", flood), "a manifest over the limit of 64 KiB"),
        (deviating("blobs", flood), "the layer does not match its digest"),
        (says("blobs", "200 OK", "short"), "the layer does not match its digest"),
        (says("blobs", "404 Not Found", ""), "the registry lacks the layer"),
        (says("blobs", "307 Moved\nLocation: /v2/a/blobs/again", ""), "redirects over 10 times"),
        (says("blobs", "307 Moved\nLocation: http://0.0.0.0:9/x", ""), "0.0.0.0:9 without TLS"),
        (says("manifests/1", "200 OK", "<html>"), "is not an OCI manifest"),
        (says("manifests/1", "429 Too Many", quota), "the status 429 (over quota)"),
        (says("manifests/1", "200 OK", r#"{"schemaVersion": 2, "manifests": []}"#), "an index"),
        (
            deviating("", move |request, stream| match request.path.starts_with("/token") {
                true => flood(request, stream),
                false => answer(stream, BEARER_CHALLENGE, ""),
            }),
            "has sent no token",
        ),
        (with_manifest(|it| it["layers"][0]["size"] = json!(1_u64 << 40)), "limit of 128 MiB"),
        (with_manifest(|it| it["layers"][0]["size"] = json!(-1)), "is not an OCI manifest"),
        (
            with_manifest(|it| it["layers"][0]["digest"] = json!("../../x")),
            "is not an OCI manifest",
        ),
    ];
    let server = Server::new(crate::LENDING);
    thread::scope(|scope| {
        for (registry, words) in &cases {
            let (server, module) = (&server, format!("oci://{}/a:1", registry.host));
            scope.spawn(move || {
                let (status, refusal) =
                    server.call("PUT", "policies/sharing", json!({"module": module}));
                let message = refusal["message"].as_str().unwrap_or_default();
                assert!(status >= 400 && message.contains(words), "{words}: {refusal}");
                assert!(message.starts_with(&module), "{message}");
            });
        }
    });
    assert_eq!(server.get("policies/sharing")["live"]["number"], 1);
}

#[test]
fn a_manifest_must_have_the_digest_that_was_asked_for() {
    let registry = deviating("manifests/sha256:", |_, stream| {
        answer(stream, "200 OK", manifest().to_string());
    });
    let inspect = |digest: String| {
        Server::prepare("").cli(&[
            "policy",
            "inspect",
            &format!("oci://{}/a@{digest}", registry.host),
        ])
    };
    assert_eq!(inspect(digest_of(manifest().to_string().as_bytes())).0, 0);
    let (status, output) = inspect(digest_of(b"another"));
    assert!(status == 2 && output.contains("the manifest does not match its digest"), "{output}");
}

#[test]
fn a_login_follows_no_redirect_and_takes_no_proxy_from_loopback() {
    let store = Stub::new(|request, stream| match request.path.as_str() {
        "/first" => answer(stream, "307 Moved\nLocation: /second", ""),
        _ => answer(stream, "200 OK", component()),
    });
    let redirect = format!("307 Moved\nLocation: http://{}/first", store.host);
    let registry = Stub::new(move |request, stream| match &request.authorization {
        None => answer(stream, CHALLENGE, ""),
        Some(_) if request.path.contains("/blobs/") => answer(stream, &redirect, ""),
        Some(_) => behave(request, stream),
    });
    let proxy = Stub::new(|_, stream| answer(stream, "502 Bad Gateway", ""));
    let folder = Server::prepare("");
    log_in(&folder, &registry.host, "alice", "hunter2");
    let mut command =
        folder.command(&["policy", "inspect", &format!("oci://{}/a:1", registry.host)]);
    command.env_remove("NO_PROXY").env_remove("no_proxy");
    let output = command.env("HTTP_PROXY", format!("http://{}", proxy.host)).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    let logins = Vec::from_iter(store.requests().into_iter().map(|it| it.authorization));
    assert_eq!(logins, [None, None]);
    assert_eq!(proxy.requests().len(), 0);
}

#[test]
fn no_secret_follows_a_token_service_or_an_upload_to_another_host() {
    let elsewhere = Stub::new(|request, stream| match request.path.as_str() {
        "/first" => answer(stream, "307 Moved\nLocation: /second", ""),
        _ => answer(stream, "201 Created", r#"{"token": "t"}"#),
    });
    let [redirect, upload] = [("307 Moved", "first"), ("202 Accepted", "upload")]
        .map(|(status, path)| format!("{status}\nLocation: http://{}/{path}", elsewhere.host));
    let registry = Stub::new(move |request, stream| match request.path.as_str() {
        path if path.starts_with("/token") => answer(stream, &redirect, ""),
        _ if request.authorization.is_none() => answer(stream, BEARER_CHALLENGE, ""),
        "/v2/a/blobs/uploads/" => answer(stream, &upload, ""),
        _ => answer(stream, &redirect, ""),
    });
    let folder = Server::prepare("");
    let push =
        || folder.cli(&["policy", "push", "builtin:yarn", &format!("oci://{}/a:1", registry.host)]);
    log_in(&folder, &registry.host, "alice", "hunter2");
    let (_, output) = push();
    assert!(output.contains(&format!("redirects a write to {}", elsewhere.host)), "{output}");
    let logins = Vec::from_iter(elsewhere.requests().into_iter().map(|it| it.authorization));
    assert_eq!(logins, [None, None, None, None]);

    let config = json!({"auths": {&registry.host: {"identitytoken": "hunter2"}}});
    folder.write("docker/config.json", config.to_string());
    assert!(push().1.contains("redirects a write"));
    assert_eq!(elsewhere.requests().len(), 4);
}

#[test]
fn a_repository_may_want_a_login_where_the_registry_does_not() {
    let registry = deviating("/a/", |request, stream| match request.authorization {
        Some(_) => behave(request, stream),
        None => answer(stream, CHALLENGE, ""),
    });
    let folder = Server::prepare("");
    assert!(inspect(&folder, &registry.host).1.contains("wants a login, but there is no"));
    log_in(&folder, &registry.host, "alice", "hunter2");
    assert_eq!(inspect(&folder, &registry.host).0, 0);
}

#[test]
fn no_password_is_sent_in_the_clear_or_repeated() {
    let folder = Server::prepare("");
    let echo = Stub::new(|request, stream| match &request.authorization {
        None => answer(stream, CHALLENGE, ""),
        Some(login) => {
            let refusal = json!({"errors": [{"code": "DENIED", "message": login}]});
            answer(stream, "403 Forbidden", refusal.to_string());
        }
    });
    log_in(&folder, &echo.host, "alice", "hunter2");
    let (_, output) = inspect(&folder, &echo.host);
    assert!(output.contains("refuses the stored login"), "{output}");
    assert!(!output.contains(&basic("alice", "hunter2")), "{output}");

    for reference in ["alice:hunter/2@HOST/a:1", "alice:hunter2@HOST", "alice:hunter@2@HOST/a"] {
        let reference = format!("oci://{}", reference.replace("HOST", &echo.host));
        let (_, output) = folder.cli(&["policy", "inspect", &reference]);
        assert!(output.contains("takes no password") && !output.contains("hunter"), "{output}");
    }

    let service = Stub::new(|_, stream| answer(stream, "200 OK", r#"{"token": "t"}"#));
    let realm = format!("http://{}/token", beyond_loopback(&service));
    let challenge = format!("401 Unauthorized\nWWW-Authenticate: Bearer realm=\"{realm}\"");
    let registry = Stub::new(move |_, stream| answer(stream, &challenge, ""));
    log_in(&folder, &registry.host, "alice", "hunter2");
    let (_, output) = inspect(&folder, &registry.host);
    assert!(output.contains("without TLS"), "{output}");
    assert_eq!(service.requests().len(), 0);
}

/// An address that is not loopback's, and yet leads to this machine.
fn beyond_loopback(stub: &Stub) -> String {
    stub.host.replace("127.0.0.1", "0.0.0.0")
}

#[test]
fn plain_http_beyond_loopback_must_be_allowed() {
    let (registry, folder) = (Stub::new(behave), Server::prepare(""));
    let host = beyond_loopback(&registry);
    let inspect = |allowed: &str| {
        let mut command = folder.command(&["policy", "inspect", &format!("oci://{host}/a:1")]);
        command.env("NO_PROXY", "0.0.0.0").env("HEDDLE_PLAIN_HTTP", allowed).output().unwrap()
    };
    let refusal = String::from_utf8(inspect("0.0.0.0").stderr).unwrap();
    assert!(refusal.contains(&format!("HEDDLE_PLAIN_HTTP={host} allows that")), "{refusal}");
    assert_eq!(registry.requests().len(), 0);
    assert!(inspect(&format!("registry.example, {host}")).status.success());
}

#[test]
fn a_malformed_reference_is_refused_without_a_request() {
    let folder = Server::prepare("");
    for (reference, words) in [
        ("oci://", "needs a registry's host"),
        ("127.0.0.1:9/night:1", "a reference begins with oci://"),
        ("oci://night:1", "needs a registry's host"),
        ("oci://team/night:1", "needs a registry's host"),
        ("oci://127.0.0.1:9/Night:1", "in lower case"),
        ("oci://127.0.0.1:9/night@sha256:abc", "expected oci://HOST/NAME:TAG"),
        ("oci://127.0.0.1:99999/night", "is not a host"),
    ] {
        let (status, output) = folder.cli(&["policy", "inspect", reference]);
        assert!(status == 2 && output.contains(words), "{reference}: {output}");
    }
}

#[test]
fn bundles_are_found_through_the_referrers_api() {
    let key = crate::signatures::Key::new();
    let bundle = key.bundle_for_manifest(&digest_of(manifest().to_string().as_bytes()));
    let mut referrer = manifest();
    referrer["layers"] = json!([{
        "mediaType": "application/vnd.dev.sigstore.bundle.v0.3+json",
        "digest": digest_of(bundle.as_bytes()),
        "size": bundle.len(),
    }]);
    let referrer = referrer.to_string();
    let index = json!({"schemaVersion": 2, "manifests": [{
        "mediaType": "application/vnd.oci.image.manifest.v1+json",
        "artifactType": "application/vnd.dev.sigstore.bundle.v0.3+json",
        "digest": digest_of(referrer.as_bytes()),
        "size": referrer.len(),
    }]});
    let registry = Stub::new(move |request, stream| {
        let is_asked_for = |body: &&String| request.path.ends_with(&digest_of(body.as_bytes()));
        match [&bundle, &referrer].into_iter().find(is_asked_for) {
            Some(body) => answer(stream, "200 OK", body),
            None if request.path.contains("/referrers/") => {
                answer(stream, "200 OK", index.to_string());
            }
            None => behave(request, stream),
        }
    });
    let folder = Server::prepare("");
    folder.write("a.pub", key.public());
    let reference = format!("oci://{}/a:1", registry.host);
    let (status, output) = folder.cli(&["policy", "inspect", &reference, "--signed-by", "a.pub"]);
    assert!(status == 0 && output.contains("signed by  a.pub"), "{output}");
}
